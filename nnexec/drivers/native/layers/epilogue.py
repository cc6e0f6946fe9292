"""The stage that takes a layer's sums to its output."""

from typing import Any

import numpy as np

from nnexec.arithmetic.dynamic_range import weight_scales
from nnexec.arithmetic.fixedpoint import to_multiplier
from nnexec.arithmetic.requantization import (
    Rounding,
    output_ratios,
    rounding,
    to_short_multiplier,
)
from nnexec.drivers.native.descriptions import coding, flip
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.target import Target
from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Tensor

BY_ROW = ("FULLY_CONNECTED", "BATCH_MATMUL")  # with dynamic range, each row has its own scale


def _bias(node: AnyNode, dtype: type) -> Array:
    if len(node.inputs) < 3:
        return np.zeros(node.output.shape[-1], dtype)
    return np.array(node.inputs[2].value, dtype).reshape(-1)


def _farthest(tensor: Tensor) -> int:
    """From its zero point."""
    zero_point = tensor.zero_point + flip(tensor)
    return max(zero_point, 255 - zero_point)


def _byte_stage(target: Target, job: Job, totals: Array, depth: int, groups: int) -> Any:
    """Activations are staged with their zero point, which the bias takes out again."""
    node, bias = job.node, _bias(job.node, np.int32)
    spread = _farthest(node.input) * _farthest(node.inputs[1]) * depth
    bounds = bias + np.array([[-spread], [spread]])
    bias -= totals * np.int32(node.input.zero_point + flip(node.input))
    if node.output.dtype == np.int32:  # the hexagon driver rescales the sums in nodes of its own
        return target.kernels.SumsOutput(bias, groups)
    ratios = output_ratios(node)
    if rounding(node) is Rounding.FLOAT:
        multipliers = np.full(len(bias), ratios)
    else:
        multipliers = np.full((2, len(bias)), to_multiplier(ratios), np.int32)
    output = coding(node.output, node.params.activation)
    return target.kernels.OutputStage(bias, multipliers, bounds, groups, output, job.table, True)


def _wide_stage(target: Target, node: AnyNode, groups: int) -> Any:
    bias, ratios, how = _bias(node, np.int64), output_ratios(node), rounding(node)
    if how is Rounding.FLOAT:
        multipliers = np.full(len(bias), ratios)
    else:
        convert = to_short_multiplier if how is Rounding.SHORT else to_multiplier
        multipliers = np.full((2, len(bias)), convert(ratios), np.int64)
    wraps, output = not node.params.wide_sums, coding(node.output, node.params.activation)
    return target.kernels.WideOutput(bias, multipliers, how.name, wraps, groups, output)


def quantized_at_run_time(node: AnyNode) -> bool:
    return node.output.dtype.kind == "f" and node.input.dtype.kind != "f"


def _float_stage(target: Target, node: AnyNode, totals: Array, groups: int) -> Any:
    bias = _bias(node, np.float32)
    bounds = (-np.inf, np.inf) if node.type == "BATCH_MATMUL" else node.params.activation.bounds
    if not quantized_at_run_time(node):
        return target.kernels.FloatOutput(bias, groups, *bounds)
    constants = np.zeros((3, len(bias) + target.panel), np.float32)
    constants[0, : len(bias)] = weight_scales(node.inputs[1])
    constants[1:, : len(bias)].view(np.int32)[...] = bias.view(np.int32), totals
    by_row = node.type in BY_ROW
    apart = not by_row and node.params.asymmetric and node.type != "DEPTHWISE_CONV_2D"
    return target.kernels.HybridOutput(constants, groups, by_row, apart, *bounds)


def output_stage(target: Target, job: Job, totals: Array, groups: int = 1) -> Any:
    """`totals` holds each channel's sum of weights, less their zero point."""
    node = job.node
    if node.output.dtype.kind == "f":
        return _float_stage(target, node, totals, groups)
    if node.output.dtype == np.int16:
        return _wide_stage(target, node, groups)
    return _byte_stage(target, job, totals, node.inputs[1].size // len(totals), groups)
