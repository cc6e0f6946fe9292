"""The epilogue, which takes a layer's sums to its output."""

from collections.abc import Hashable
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
from nnexec.drivers.native.layers.packing import Packed
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.target import Target
from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.types import GROUPED

BY_ROW = ("FULLY_CONNECTED", "BATCH_MATMUL")  # with dynamic range, each row has its own scale


def _bias(node: AnyNode, dtype: type) -> Array:
    if len(node.inputs) < 3:
        return np.zeros(node.output.shape[-1], dtype)
    return np.array(node.inputs[2].value, dtype).reshape(-1)


def _multipliers(node: AnyNode, dtype: type) -> Array:
    """For each channel a float64 ratio, or else a row of mantissas and a row of exponents."""
    ratios, how, channels = output_ratios(node), rounding(node), node.output.shape[-1]
    if how is Rounding.FLOAT:
        return np.full(channels, ratios)
    convert = to_short_multiplier if how is Rounding.SHORT else to_multiplier
    rows: Array = np.empty((2, channels), dtype)
    rows[0], rows[1] = convert(ratios)
    return rows


def _farthest(tensor: Tensor) -> int:
    """From its zero point."""
    zero_point = tensor.zero_point + flip(tensor)
    return max(zero_point, 255 - zero_point)


def _to_bytes(target: Target, job: Job, packed: Packed | None, groups: int) -> Any:
    node, bias = job.node, _bias(job.node, np.int32)
    depth = node.inputs[1].size // len(bias)
    spread = _farthest(node.input) * _farthest(node.inputs[1]) * depth
    bounds = bias + np.array([[-spread], [spread]])
    if packed:  # activations are staged with their zero point, which the bias takes out again
        staged_zero = node.input.zero_point + flip(node.input) - packed.input_center
        bias -= packed.totals * np.int32(staged_zero)
    if node.output.dtype == np.int32:  # the hexagon driver rescales the sums in nodes of its own
        return target.kernels.SumsEpilogue(bias, groups)
    multipliers, output = _multipliers(node, np.int32), coding(node.output, node.params.activation)
    return target.kernels.ByteEpilogue(bias, multipliers, bounds, groups, output, job.table, True)


def _to_words(target: Target, node: AnyNode, groups: int) -> Any:
    bias, multipliers = _bias(node, np.int64), _multipliers(node, np.int64)
    wraps, output = not node.params.wide_sums, coding(node.output, node.params.activation)
    how = rounding(node).name
    return target.kernels.WideEpilogue(bias, multipliers, how, wraps, groups, output)


def _float_bounds(node: AnyNode) -> tuple[float, float]:
    return (-np.inf, np.inf) if node.type == "BATCH_MATMUL" else node.bounds(node.params.activation)


def _to_floats(target: Target, node: AnyNode, groups: int) -> Any:
    has_bias = len(node.inputs) > 2
    bias = node.inputs[2].value if has_bias else None
    return target.kernels.FloatEpilogue(
        node.output.shape[-1],
        groups,
        None if bias is None else np.ascontiguousarray(bias),
        has_bias and bias is None,
        *_float_bounds(node),
    )


def _dynamic_range(target: Target, node: AnyNode, packed: Packed, groups: int) -> Any:
    by_row = node.type in BY_ROW
    return target.kernels.DynamicRangeEpilogue(
        packed.totals * np.int32(packed.input_center),
        np.full(len(packed.totals), weight_scales(node.inputs[1]), np.float32),
        _bias(node, np.float32),
        packed.totals,
        groups,
        by_row,
        not by_row and node.params.asymmetric and node.type != "DEPTHWISE_CONV_2D",
        *_float_bounds(node),
    )


def new_epilogue(target: Target, job: Job, packed: Packed | None = None, groups: int = 1) -> Any:
    """`packed` is None for run-time weights."""
    node = job.node
    if packed and job.row_codings and node.inputs[1].operand.type not in GROUPED:
        return _dynamic_range(target, node, packed, groups)
    if node.output.dtype.kind == "f":
        return _to_floats(target, node, groups)
    if node.output.dtype == np.int16:
        return _to_words(target, node, groups)
    return _to_bytes(target, job, packed, groups)


def _describe(tensor: Tensor) -> Hashable:
    by = tensor.operand.quantization
    return tensor.dtype, tensor.zero_point, by and (by.block or by.scales.tobytes())


def shared_epilogue(target: Target, job: Job, packed: Packed, groups: int = 1) -> Any:
    """Nothing in it depends on the input's shape, so one serves every plan."""
    node, params = job.node, job.node.params
    form = (
        (node.type, node.arithmetic, params.activation, params.wide_sums, params.asymmetric),
        tuple(map(_describe, (node.input, node.inputs[1], node.output))),
        (groups, len(node.inputs), None if job.table is None else job.table.tobytes()),
    )
    # The totals stand for the packed weights, since no other form has the same array.
    constants = packed.totals, *(bias.value for bias in node.inputs[2:])
    return shared(target, form, constants, lambda: new_epilogue(target, job, packed, groups))
