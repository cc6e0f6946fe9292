"""Arithmetic on stored values: that of integers without a scale, which wraps, and plain sums."""

import math
from typing import Any

import numpy as np

from nnexec.arithmetic.fixedpoint import clamp_range
from nnexec.drivers.native.descriptions import stored
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import Layout, flat
from nnexec.drivers.native.lowering.movement import reshape
from nnexec.drivers.native.target import Lowered, Target
from nnexec.ops.node import Activation, AnyNode, Tensor
from nnexec.ops.types import I8, I16, I32, I64
from nnexec.program.calls import Call

ONLY_PLAIN = ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "RIGHT_SHIFT")
_ON_BOOLS = {"ADD": "MAXIMUM", "MUL": "MINIMUM"}
_UNARY = ("ABS", "NEG", "SIGN")
_OPERATIONS = (*ONLY_PLAIN, *_UNARY, "ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE")


def wraps(node: AnyNode) -> bool:
    """NNAPI's DIV rounds another way, and narrower extremes have a quicker kernel."""
    kind = node.output.operand.type
    if node.type in ("MAXIMUM", "MINIMUM"):
        return kind is I64
    if node.type == "DIV" and node.is_nnapi:
        return False
    is_plain = kind in (I8, I16, I32, I64) and not node.output.operand.bits
    return is_plain and node.type in _OPERATIONS and node.input.operand.type is kind


def kernel(
    target: Target,
    layout: Layout,
    name: str,
    output: Tensor,
    activation: Activation = Activation.NONE,
) -> Any:
    return target.kernels.WrappingArithmetic(layout, name, *clamp_range(output, activation))


def unary(job: Job, target: Target) -> Lowered:
    node, operands = job.node, (job.node.output, job.node.input, job.node.input)
    call = Call(kernel(target, flat(*operands), node.type, node.output), operands, node.output.size)
    return Lowered(node.type.lower(), [call])


def combiner_refusal(name: str, output: Tensor) -> str | None:
    is_bounded = name in ("MAXIMUM", "MINIMUM")
    fits = output.dtype.kind in "bi" or output.dtype in (np.uint8, np.float32)
    fits |= output.dtype.kind == "u" and not is_bounded  # the sign changes no bit of these
    return None if fits and not output.operand.bits else f"it is on {output.operand.label}"


def combiner(target: Target, layout: Layout, name: str, output: Tensor) -> Any:
    """ADD, MUL, MAXIMUM or MINIMUM of stored values, with no clamp and with no NaN lost."""
    if output.dtype == np.float32:
        return target.kernels.FloatBinary(layout, name, -math.inf, math.inf, True)
    if output.dtype == bool:
        name = _ON_BOOLS.get(name, name)
    if name in ("MAXIMUM", "MINIMUM") and output.dtype.itemsize < 4:
        return target.kernels.IntegerBinary(layout, name, *[stored(output)] * 3)
    limits = np.iinfo(f"i{output.dtype.itemsize}")
    return target.kernels.WrappingArithmetic(layout, name, limits.min, limits.max)


def sum_refusal(node: AnyNode) -> str | None:
    return combiner_refusal("ADD", node.output)


def fold(job: Job, target: Target) -> Lowered:
    """ADD_N, or StableHLO's sum or product of two tensors."""
    (first, *others), output = job.node.inputs, job.node.output
    if not others:
        return reshape(job, target)
    name = "MUL" if job.node.type == "STABLEHLO_MULTIPLY" else "ADD"
    combine = combiner(target, flat(output, output, output), name, output)
    calls = [
        Call(combine, (output, output if k else first, part), output.size / 3)
        for k, part in enumerate(others)
    ]
    return Lowered(name.lower(), calls)
