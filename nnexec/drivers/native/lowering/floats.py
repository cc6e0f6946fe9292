"""Elementwise functions of float32 tensors."""

import math

import numpy as np

from nnexec.drivers.native.job import FAST_ELU, SILU, Job
from nnexec.drivers.native.layout import flat, repeating
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import View, layout_of, view
from nnexec.ops.node import Activation, AnyNode, Tensor
from nnexec.ops.tensors import constant
from nnexec.program.calls import Call

_CLAMPS = {"RELU": (0, math.inf), "RELU1": (-1, 1), "RELU6": (0, 6), "RELU_0_TO_1": (0, 1)}
_CYCLES = {  # for an element
    **dict.fromkeys([*_CLAMPS, "LEAKY_RELU", "HARD_SWISH", "ABS", "NEG", "SQUARE"], 0.3),
    **dict.fromkeys(["FLOOR", "CEIL", "ROUND", "SIGN"], 0.4),
    **dict.fromkeys(["LOGISTIC", SILU, "TANH", "GELU", FAST_ELU, "SQRT", "RSQRT"], 0.8),
    **dict.fromkeys(["ELU", "EXP", "LOG", "COMPLEX_ABS"], 2),
    **dict.fromkeys(["SIN", "COS"], 30),
}
_SLOW_PAIRS = {"POW": 4, "FLOOR_DIV": 5, "FLOOR_MOD": 10, "ATAN2": 40}
_ACTIVATED = ("ADD", "SUB", "MUL", "DIV")
_WHOLE_POWERS = {2: "SQUARE", 3: "CUBE"}
_LONG_ROW = 256


def _curve(node: AnyNode) -> tuple[str | float, ...]:
    if node.type in _CLAMPS:
        return "CLAMP", *_CLAMPS[node.type]
    if node.type == SILU:
        return SILU, *node.bounds(node.params)
    if node.type == "GELU" and node.params:
        return ("TANH_GELU",)
    has_alpha = node.type in ("LEAKY_RELU", "ELU", FAST_ELU)
    return (node.type, node.params) if has_alpha else (node.type,)


def curve(job: Job, target: Target) -> Lowered:
    node, operands = job.node, (job.node.output, job.node.input)
    kernel = target.kernels.FloatUnary(flat(*operands), *_curve(node))
    cycles = node.output.size * _CYCLES[node.type]
    return Lowered(node.type.lower(), [Call(kernel, operands, cycles)])


def gated(job: Job, target: Target) -> Lowered:
    node, (gate, activation) = job.node, job.node.params
    operands = node.output, *node.inputs
    kernel = target.kernels.Gated(flat(*operands), *node.bounds(activation), *_curve(gate))
    cycles = node.output.size * (_CYCLES[gate.type] + 0.3)
    return Lowered(f"gated_{gate.type.lower()}", [Call(kernel, operands, cycles)])


def multiply_add(job: Job, target: Target) -> Lowered:
    node, operands = job.node, (job.node.output, *job.node.inputs)
    layout = layout_of(*(view(each).broadcast(node.output.shape) for each in operands))
    bounds = node.bounds(Activation.NONE)[1], *node.bounds(node.params)
    kernel = target.kernels.MultiplyAdd(layout, *bounds)
    return Lowered("multiply_add", [Call(kernel, operands, node.output.size * 0.4)])


def _tiled(output: Tensor, sources: tuple[Tensor, ...]) -> list[View] | None:
    """With a short constant for each channel, several pixels make one row."""
    channels = output.shape[-1] if output.shape else 1
    narrow = [each for each in sources if each.size not in (1, output.size)]
    if len(narrow) != 1 or narrow[0].value is None or channels > _LONG_ROW // 2:
        return None
    if not narrow[0].size == narrow[0].shape[-1] == channels:
        return None
    pixels = output.size // channels
    repeats = max(k for k in range(1, _LONG_ROW // channels + 1) if pixels % k == 0)
    shape = pixels // repeats, repeats * channels
    tile = view(constant(narrow[0], np.tile(narrow[0].value.ravel(), repeats)))
    return [
        (tile if each in narrow else view(each, shape if each.size > 1 else ())).broadcast(shape)
        for each in (output, *sources)
    ]


def pair(job: Job, target: Target) -> Lowered:
    node, output = job.node, job.node.output
    views = _tiled(output, node.inputs) or [
        view(each).broadcast(output.shape) for each in (output, *node.inputs)
    ]
    bounds = node.bounds(node.params) if node.type in _ACTIVATED else (-math.inf, math.inf)
    layout = repeating(layout_of(*views))
    kernel = target.kernels.FloatBinary(layout, node.type, *bounds, node.keeps_nan)
    cycles = output.size * (_SLOW_PAIRS.get(node.type, 0.3) + 4 / layout.length)
    return Lowered(node.type.lower(), [Call(kernel, tuple(k.tensor for k in views), cycles)])


def power(job: Job, target: Target) -> Lowered:
    (base, exponent), output = job.node.inputs, job.node.output
    value = exponent.value.item() if exponent.value is not None and exponent.size == 1 else None
    if value not in _WHOLE_POWERS:
        return pair(job, target)
    kernel = target.kernels.FloatUnary(flat(output, base), _WHOLE_POWERS[value])
    return Lowered("pow", [Call(kernel, (output, base), output.size / 2)])
