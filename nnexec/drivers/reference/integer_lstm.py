"""Quantized recurrent layers. Gates go into their activations as Q3 and come out as Q0."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nnexec.arithmetic.fixedmath import (
    ONE,
    inverse_sqrt,
    logistic16,
    multiply16,
    saturate16,
    tanh16,
)
from nnexec.arithmetic.fixedpoint import (
    INT32_MAX,
    centered,
    rescale,
    rounding_shift,
    store,
    to_multiplier,
    wrap32,
)
from nnexec.arithmetic.lstm import GATE_SCALE, LARGEST_RATIO, clip_steps, lstm_ratios, norm_guard
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.definitions.lstm import BIAS, GATES, INPUT, NORM, PEEPHOLE, RECURRENT, IntegerLstm
from nnexec.ops.node import AnyNode, Node

_NORM_UNIT = 1024  # a normalized value counts its reciprocals


def times(values: Array, factor: float) -> Array:
    """Where Android's left shift would wrap, this stays large enough to saturate what follows."""
    multiplier = to_multiplier(min(float(factor), LARGEST_RATIO))
    limit = INT32_MAX >> max(int(multiplier.exponent), 0)
    return rescale(np.clip(values, -limit, limit), multiplier)


def _toward_zero(values: Array, divisor: int) -> Array:
    quotient: Array = np.sign(values) * (np.abs(values) // divisor)
    return quotient


def step_16bit(
    admit: Array, forget: Array, update: Array, emit: Array, cell: Array
) -> tuple[Array, Array]:
    """From the four gates and a Q4 cell state: the next state, and the output in 128ths."""
    added, kept = (
        multiply16(logistic16(admit), tanh16(update)),
        multiply16(logistic16(forget), cell),
    )
    cell = saturate16(rounding_shift(added, 4) + kept)
    return cell, rounding_shift(multiply16(logistic16(emit), tanh16(saturate16(2 * cell))), 8)


@implements("QUANTIZED_16BIT_LSTM")
def quantized_16bit_lstm(node: AnyNode, *arrays: Array) -> list[Array]:
    given = node.named(list(map(centered, arrays, node.inputs)))
    sources = np.hstack([given["input"], given["output_state"]])

    def gate(name: str) -> Array:
        # Android joins the weights in the opposite order to their sources, and its vectors agree.
        weights = np.hstack([given[RECURRENT.format(name)], given[INPUT.format(name)]])
        scale = node.named(node.inputs)[BIAS.format(name)].scale
        total = sources @ weights.T + given[BIAS.format(name)]
        return saturate16(times(total, scale / GATE_SCALE))

    admit, forget, update, emit = map(gate, GATES)
    cell, steps = step_16bit(admit, forget, update, emit, given["cell_state"])
    return [cell, store(steps, node.outputs[1])]


def _layer_norm(values: Array, weights: Array, bias: Array, ratio: float, guard: int) -> Array:
    """To Q3. The bias counts 1024ths of the weights' scale. `guard` replaces a variance of 0."""
    units = values.shape[1]
    mean = _toward_zero(_NORM_UNIT * values.sum(axis=1, keepdims=True), units)
    squares = (values * values).sum(axis=1, keepdims=True) * (_NORM_UNIT**2 // units)
    variance = np.maximum(squares - mean * mean, 0) // _NORM_UNIT**2
    normal = rescale(_NORM_UNIT * values - mean, inverse_sqrt(np.where(variance, variance, guard)))
    total = rounding_shift(normal * weights + bias, 10)
    return saturate16(times(total, ratio))


class _Cell:
    """The step that NNAPI's QUANTIZED_LSTM and a file's LSTMs share. Values are centered."""

    def __init__(self, node: Node[IntegerLstm], arrays: Sequence[Array]) -> None:
        self.params, self.ratios, self.tensors = (
            node.params,
            lstm_ratios(node),
            node.named(node.inputs),
        )
        self.in_file = node.type == "QUANTIZED_SEQUENCE_LSTM"
        self.given = node.named(list(map(centered, arrays, node.inputs)))

    def _gate(self, gate: str, source: Array, state: Array, cell: Array) -> Array:
        given, ratios = self.given, self.ratios
        direct, recurrent, bias, norm, peephole = (
            part.format(gate) for part in (INPUT, RECURRENT, BIAS, NORM, PEEPHOLE)
        )
        product = source @ given[direct].T + (0 if norm in given else given[bias])
        total = saturate16(times(product, ratios[direct]))
        total = saturate16(total + times(state @ given[recurrent].T, ratios[recurrent]))
        if peephole in given:
            total = saturate16(total + times(cell * given[peephole], ratios[peephole]))
        if norm not in given:
            return total
        guard = norm_guard(self.tensors[norm]) if self.in_file else 0
        return _layer_norm(total, given[norm], given[bias], ratios[norm], guard)

    def step(self, source: Array, state: Array, cell: Array) -> tuple[Array, Array]:
        """The hidden steps, unclamped, and the next cell state."""
        params, gate = self.params, partial(self._gate, source=source, state=state)
        forget = logistic16(gate("forget", cell=cell))
        coupled = BIAS.format("input") not in self.given
        admit = ONE - forget if coupled else logistic16(gate("input", cell=cell))
        update = rounding_shift(admit * tanh16(gate("cell", cell=cell)), 15 + params.cell_bits)
        cell = saturate16(rounding_shift(forget * cell, 15) + update)
        bound = clip_steps(params.cell_clip, self.tensors["cell_state"])
        if bound or (params.cell_clip and not self.in_file):
            cell = cell.clip(-bound, bound)
        hidden = logistic16(gate("output", cell=cell)) * tanh16(cell, params.cell_bits)
        return times(hidden, self.ratios["hidden"]), cell

    def project(self, hidden: Array) -> Array:
        product = hidden @ self.given["projection_weights"].T + self.given.get("projection_bias", 0)
        return times(product, self.ratios["projection_weights"])


def clamp8(steps: Array, zero_point: int) -> Array:
    return np.clip(steps, -128 - zero_point, 127 - zero_point)


@implements("QUANTIZED_LSTM")
def quantized_lstm(node: Node[IntegerLstm], *arrays: Array) -> list[Array]:
    params, lstm = node.params, _Cell(node, arrays)
    hidden, cell = lstm.step(*(lstm.given[k] for k in ("input", "output_state", "cell_state")))
    hidden = clamp8(hidden, params.hidden_zero_point)
    output = hidden + params.hidden_zero_point
    if "projection_weights" in lstm.given:
        steps, bound = lstm.project(hidden), clip_steps(params.projection_clip, node.output)
        output = store(steps.clip(-bound, bound) if params.projection_clip else steps, node.output)
    return [output, cell, output]


@implements("QUANTIZED_SEQUENCE_LSTM")
def quantized_sequence_lstm(node: Node[IntegerLstm], *arrays: Array) -> Array:
    """A file's LSTM. An input of rank 2 is one step. The projection's clip is of stored values."""
    params, lstm, variables = node.params, _Cell(node, arrays), node.named(arrays)
    source, state = lstm.given["input"], lstm.tensors["output_state"]
    axis, bound = (
        int(not params.time_major),
        min(clip_steps(params.projection_clip, node.output), 127),
    )
    outputs, output, cell = [], variables["output_state"], lstm.given["cell_state"]
    for rows in source.swapaxes(0, axis) if source.ndim == 3 else [source]:
        hidden, cell = lstm.step(rows, centered(output, state), cell)
        if "projection_weights" in lstm.given:
            output = store(lstm.project(clamp8(hidden, -params.hidden_zero_point)), state)
            output = output.clip(-bound, bound) if bound else output
        else:
            output = np.clip(hidden + params.hidden_zero_point, -128, 127)
        outputs.append(output)
    variables["output_state"][...], variables["cell_state"][...] = output, cell
    return np.stack(outputs, axis).reshape(node.output.shape)


@implements("QUANTIZED_SVDF")
def quantized_svdf(node: AnyNode, *arrays: Array) -> Array:
    """As in LiteRT, the activation has no effect, and the ratios are formed in float32."""
    given, scales = node.named(arrays), node.named([np.float32(each.scale) for each in node.inputs])
    history = given["state"].reshape(-1, *given["time_weights"].shape)
    features = centered(given["input"], node.input) @ given["feature_weights"].T
    ratio = scales["input"] * scales["feature_weights"] / scales["state"]
    newest = saturate16(times(features, float(ratio)))
    history = np.concatenate([history[..., 1:], newest[..., None]], axis=2)
    given["state"][...] = history.reshape(given["state"].shape)
    total = (history * given["time_weights"]).reshape(*node.output.shape, -1).sum(axis=2)
    ratio = scales["state"] * scales["time_weights"] / np.float32(node.output.scale)
    return store(times(wrap32(total + given.get("bias", 0)), float(ratio)), node.output)
