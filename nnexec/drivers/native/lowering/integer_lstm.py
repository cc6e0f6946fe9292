"""A file's integer LSTM."""

from functools import cache
from typing import Any

import numpy as np

from nnexec.arithmetic.fixedmath import ONE, logistic16, tanh16
from nnexec.arithmetic.fixedpoint import INT32_MAX, to_multiplier
from nnexec.arithmetic.lstm import LARGEST_RATIO, clip_steps, lstm_ratios, norm_guard
from nnexec.drivers.native.descriptions import coding, scalings
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.target import Lowered, Target
from nnexec.graph import Array
from nnexec.ops.definitions.lstm import BIAS, INPUT, NORM, PEEPHOLE, RECURRENT
from nnexec.ops.node import AnyNode, Tensor
from nnexec.program.calls import Call

_GATES = ("forget", "cell", "output", "input")  # in the kernel's order
_VARYING = ("input", "output_state", "cell_state")
_LARGEST_TERM = 255 * 128


@cache
def _curve(tanh_bits: int | None = None) -> Array:
    """Indexed by an int16's bits: tanh, or by default the logistic function."""
    values = np.arange(2**16).astype(np.int16).astype(np.int64)
    return (logistic16(values) if tanh_bits is None else tanh16(values, tanh_bits)).astype(np.int16)


def refusal(node: AnyNode) -> str | None:
    tensors = node.named(node.inputs)
    depth = max(node.input.shape[-1], *(tensors[name].shape[-1] for name in _VARYING[1:]))
    for name, tensor in tensors.items():
        if not tensor.size:
            return f"its {name} is empty"
        if name != "input" and (tensor.value is None) != (name in _VARYING):
            return f"its {name} is {'a' if name in _VARYING else 'not a'} constant"
        if tensor.zero_point and name not in _VARYING[:2]:
            return f"its {name} has a zero point"
        if name.endswith("bias") and _largest(tensor) + depth * _LARGEST_TERM > INT32_MAX:
            return "its sums may not fit int32"
    return None


def _largest(tensor: Tensor) -> int:
    return int(np.abs(np.asarray(tensor.value, np.int64)).max())


def _widened(array: Array, *multiples: int) -> Array:
    sizes = zip(array.shape, multiples, strict=True)
    wide = np.zeros([size + -size % multiple for size, multiple in sizes], array.dtype)
    wide[tuple(map(slice, array.shape))] = array
    return wide


def _dense(target: Target, weights: Array, bias: Array | int, zero_point: int) -> Any:
    """For the bytes of an int8 source that has this zero point."""
    staged_zero = zero_point + 128 - target.kernels.staged_center
    bias = bias - staged_zero * weights.sum(axis=1, dtype=np.int64)
    padded = _widened(weights, target.panel, 4)
    panels = padded.reshape(-1, target.panel, padded.shape[1] // 4, 4).swapaxes(1, 2)
    return target.kernels.Dense(panels.copy(), _widened(bias.astype(np.int32), target.panel))


def _pack(node: AnyNode, gates: list[str], target: Target) -> tuple[list[Any], Array]:
    """The three products, and each gate's vectors."""
    tensors, lanes = node.named(node.inputs), target.kernels.lanes
    values = {name: each.value for name, each in tensors.items() if each.value is not None}
    zeros = np.zeros(tensors["cell_state"].shape[-1], np.int32)

    def weights(part: str) -> Array:
        return np.vstack([_widened(values[part.format(gate)], lanes, 1) for gate in gates])

    def vectors(part: str) -> Array:
        return np.stack([_widened(values.get(part.format(gate), zeros), lanes) for gate in gates])

    bias = 0 if NORM.format("forget") in values else vectors(BIAS).ravel()
    layers = [
        _dense(target, weights(INPUT), bias, node.input.zero_point),
        _dense(target, weights(RECURRENT), 0, tensors["output_state"].zero_point),
        None,
    ]
    if (matrix := values.get("projection_weights")) is not None:
        bias = values.get("projection_bias", 0)
        layers[2] = _dense(target, matrix, bias, -node.params.hidden_zero_point)
    return layers, np.stack(list(map(vectors, (PEEPHOLE, NORM, BIAS))), axis=1).astype(np.int32)


def _describe_cell(node: AnyNode, by: dict[str, Any]) -> dict[str, Any]:
    params, tensors = node.params, node.named(node.inputs)
    output, zero_point = coding(tensors["output_state"]), params.hidden_zero_point
    hidden = output | {"flip": 0, "zero_point": 128 - zero_point}
    if "projection_weights" not in tensors:
        output["zero_point"] = 128 + zero_point
    elif bound := min(clip_steps(params.projection_clip, node.output), 127):
        output |= {"low": 128 - bound, "high": 128 + bound}
    bound = clip_steps(params.cell_clip, tensors["cell_state"])
    return {
        "features": node.input.shape[-1],
        "units": tensors["cell_state"].shape[-1],
        "outputs": node.output.shape[-1],
        "bits": params.cell_bits,
        "low": -(bound or ONE + 1),
        "high": bound or ONE,
        "to_hidden": by["hidden"],
        "to_output": by.get("projection_weights", by["hidden"]),
        "hidden": hidden,
        "output": output,
    }


def _describe_gate(node: AnyNode, gate: str, by: dict[str, Any]) -> dict[str, Any]:
    parts = {"direct": INPUT, "recurrent": RECURRENT, "peephole": PEEPHOLE, "norm": NORM}
    norm = node.named(node.inputs).get(NORM.format(gate))
    return {
        **{name: by.get(part.format(gate), by["hidden"]) for name, part in parts.items()},
        "has_peephole": PEEPHOLE.format(gate) in by,
        "has_norm": norm is not None,
        "guard": norm_guard(norm) if norm else 0,
    }


def sequence_lstm(job: Job, target: Target) -> Lowered:
    node, tensors = job.node, job.node.named(job.node.inputs)
    gates = [gate for gate in _GATES if BIAS.format(gate) in tensors]
    zero_points = [tensors[name].zero_point for name in _VARYING[:2]]
    form = node.type, node.names, node.params.hidden_zero_point, *zero_points
    constants = [each.value for each in node.inputs[1:]]
    packed = shared(target, form, constants, lambda: _pack(node, gates, target))
    with np.errstate(all="ignore"):  # a ratio of scales may overflow float32
        ratios = lstm_ratios(node)
        multipliers = to_multiplier(np.minimum(list(ratios.values()), LARGEST_RATIO))
        by = dict(zip(ratios, scalings(multipliers), strict=True))
        cell, described = _describe_cell(node, by), [_describe_gate(node, k, by) for k in gates]
    batch = tensors["cell_state"].shape[0]
    steps = node.input.size // (batch * cell["features"])
    kernel = target.kernels.IntegerLstm(
        {"batch": batch, "steps": steps, "time_major": node.params.time_major},
        cell,
        described,
        *packed,
        (_curve(), _curve(3), _curve(node.params.cell_bits)),
    )
    cycles = batch * steps * cell["units"] * (10 + (cell["features"] + cell["outputs"]) / 16)
    return Lowered(
        "lstm", [Call(kernel, (node.output, *map(tensors.__getitem__, _VARYING)), cycles)]
    )
