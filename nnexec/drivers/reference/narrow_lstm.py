"""The 8x8_8 LSTM. Its layer norms and activations are float32, between int16 values."""

import numpy as np

from nnexec.arithmetic.fixedmath import ONE, saturate16
from nnexec.arithmetic.fixedpoint import centered, round_away, rounding_shift, store
from nnexec.arithmetic.lstm import GATE_SCALE, clip_steps
from nnexec.arithmetic.requantization import rescale_short, to_short_multiplier
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.integer_lstm import clamp8, times
from nnexec.drivers.reference.libm import expf, tanhf
from nnexec.graph import Array
from nnexec.ops.definitions.lstm import BIAS, INPUT, NORM, RECURRENT
from nnexec.ops.definitions.narrow_lstm import NarrowLstm
from nnexec.ops.node import Node

_NO_VARIANCE = np.float32(1e-8)  # stands for 0


def _to_q0(reals: Array, like: Array) -> Array:
    return saturate16((reals * np.float32(2**15)).astype(np.int64)).reshape(like.shape)


def _logistic(steps: Array) -> Array:
    return _to_q0(1 / (1 + expf(steps.ravel() * -GATE_SCALE)), steps)


def _tanh(steps: Array, scale: float) -> Array:
    return _to_q0(tanhf(steps.ravel() * scale), steps)


def _layer_norm(steps: Array, weights: Array, bias: Array, scale: np.float32) -> Array:
    """To Q3. The sums run in order, and the bias counts 1024ths of the weights' scale."""
    values, weights, bias = (each.astype(np.float32) for each in (steps, weights, bias))
    mean, square = (k.cumsum(axis=1)[:, -1:] / np.float32(k.shape[1]) for k in (values, values**2))
    variance = square - mean * mean
    normal = (values - mean) * (1 / np.sqrt(np.where(variance > 0, variance, _NO_VARIANCE)))
    reals = normal * weights * scale + bias * (scale * np.float32(2**-10))
    return saturate16(round_away(np.nan_to_num(reals / np.float32(GATE_SCALE)))).astype(np.int64)


@implements("NARROW_LSTM")
def narrow_lstm(node: Node[NarrowLstm], *arrays: Array) -> Array:
    params, variables, tensors = node.params, node.named(arrays), node.named(node.inputs)
    given = node.named(list(map(centered, arrays, node.inputs)))
    scales = {name: np.float32(each.scale) for name, each in tensors.items()}

    def gate(name: str) -> Array:
        whole, *parts = params.gates[name]
        total = np.zeros((), np.int64)
        sources = ("input", INPUT.format(name)), ("output_state", RECURRENT.format(name))
        for (source, weights), part in zip(sources, parts, strict=True):
            scale, products = np.float32(part.scale), given[source] @ given[weights].T
            steps = times(products, float(scales[weights] * scales[source] / scale))
            total = total + times(
                clamp8(steps, part.zero_point), float(scale / np.float32(whole.scale))
            )
        norm = NORM.format(name)
        return _layer_norm(saturate16(total), given[norm], given[BIAS.format(name)], scales[norm])

    forget, update = _logistic(gate("forget")), _tanh(gate("cell"), GATE_SCALE)
    kept = rounding_shift(forget * given["cell_state"], 15)
    cell = saturate16(kept + rounding_shift((ONE - forget) * update, 15))
    if params.cell_clip < 1 and (bound := clip_steps(params.cell_clip, tensors["cell_state"])):
        cell = cell.clip(-bound, bound)
    hidden = rounding_shift(_logistic(gate("output")) * _tanh(cell, 2**-15), 15)
    products = hidden @ given["projection_weights"].T + given.get("projection_bias", 0)
    ratio = np.array(scales["projection_weights"] * np.float32(2**-15) / scales["output_state"])
    output = store(rescale_short(products, to_short_multiplier(ratio)), tensors["output_state"])
    if bound := min(clip_steps(params.projection_clip, node.output), 127):
        output = output.clip(-bound, bound)
    variables["output_state"][...], variables["cell_state"][...] = output, cell
    return output
