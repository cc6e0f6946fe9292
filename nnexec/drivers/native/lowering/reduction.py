"""Operations along whole axes of quantized and integer tensors."""

import math
from typing import Any

import numpy as np

from nnexec.arithmetic.fixedpoint import to_multiplier
from nnexec.arithmetic.reduction import mean_multiplier, product_share
from nnexec.arithmetic.softmax import (
    softmax16_knots,
    softmax16_multiplier,
    softmax_arguments,
    softmax_exponentials,
)
from nnexec.drivers.native.descriptions import coding, flip, scalings, stored
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.refusals import empty_input, not_among, not_quantized
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import copy, view
from nnexec.graph import Shape
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.tensors import temporary
from nnexec.program.calls import Call

_SHORT_ROW = 96  # a softmax of so few is faster transposed
_LONGEST_COLUMN = 2048
_SUMS = ("MEAN", "REDUCE_SUM")
_LEAST = ("REDUCE_MIN", "REDUCE_ALL")


def around(shape: Shape, first: int, end: int) -> dict[str, int]:
    outer, count, inner = map(math.prod, (shape[:first], shape[first:end], shape[end:]))
    return {"outer": outer, "count": count, "inner": inner}


def reduce_refusal(node: AnyNode) -> str | None:
    if not node.input.size:
        return empty_input(node)
    if node.type == "REDUCE_PROD" and node.input.is_quantized and product_share(node).exponent > 14:
        return "its rescale is too large"
    if node.type in (*_SUMS, "REDUCE_PROD"):
        return not_quantized(node)
    return not_among(node.input, bool, np.uint8, np.int8, np.int16)


def with_adjacent_axes(target: Target, node: AnyNode) -> tuple[list[Call], Tensor, dict[str, int]]:
    """Any calls that bring the reduced axes together, their result, and its three sizes."""
    source, calls = node.input, []
    axes = sorted(axis for axis in node.params if source.shape[axis] > 1)
    first, end = (axes[0], axes[-1] + 1) if axes else (0, 0)
    shape = around(source.shape, first, end)
    if between := [k for k in range(first, end) if source.shape[k] > 1 and k not in axes]:
        order = sorted(range(len(source.shape)), key=lambda k: first - 0.5 if k in between else k)
        adjacent = view(source).transposed(order)
        source = temporary(source, adjacent.shape)
        calls.append(copy(target, source, adjacent))
        shape = around(source.shape, first + len(between), end)
    return calls, source, shape


def reduce(job: Job, target: Target) -> Lowered:
    node = job.node
    calls, source, shape = with_adjacent_axes(target, node)
    if node.type in _SUMS:
        ratio = node.input.scale / node.output.scale
        (by,) = scalings(mean_multiplier(node) if node.type == "MEAN" else to_multiplier(ratio))
        kernel = target.kernels.Reduce(shape, coding(source), coding(node.output), by)
    elif node.type == "REDUCE_PROD":
        (by,) = scalings(product_share(node))
        kernel = target.kernels.ReduceProduct(shape, coding(source), coding(node.output), by)
    else:
        kernel = target.kernels.Reduce(
            shape, stored(source), stored(source), None, node.type in _LEAST
        )
    calls.append(Call(kernel, (node.output, source), source.nbytes / 16 + 4 * shape["outer"]))
    return Lowered(node.type.lower(), calls)


def accumulates(node: AnyNode) -> bool:
    """Whether the values are int32 or int64, or the factors of a float32 product."""
    is_float_product = node.type == "REDUCE_PROD" and node.input.dtype == np.float32
    return is_float_product or node.input.dtype in (np.int32, np.int64)


def accumulate(job: Job, target: Target) -> Lowered:
    node, dtype = job.node, job.node.input.dtype
    calls, source, shape = with_adjacent_axes(target, node)
    kernel = target.kernels.Accumulate(shape, node.type, dtype.itemsize, dtype == np.float32)
    return Lowered(node.type.lower(), [*calls, Call(kernel, (node.output, source), source.size)])


def cumsum_refusal(node: AnyNode) -> str | None:
    return not_among(node.input, np.float32, np.int32, np.int64)


def cumsum(job: Job, target: Target) -> Lowered:
    source, (axis, *options) = job.node.input, job.node.params
    shape, dtype = around(source.shape, axis, axis + 1), source.dtype
    kernel = target.kernels.Accumulate(
        shape, "CUMSUM", dtype.itemsize, dtype == np.float32, *options
    )
    cycles = source.size * (3 if shape["inner"] == 1 else 0.5)
    return Lowered("cumsum", [Call(kernel, (job.node.output, source), cycles)])


def _normalization_kernel(node: AnyNode, count: int, kernels: Any) -> Any:
    source, output = node.input, node.output

    def rows(stores: dict[str, int]) -> tuple[int, dict[str, Any]]:
        return source.size // count, {"count": count, "input": coding(source), "output": stores}

    if node.type == "L2_NORMALIZATION":
        multiplier_bits = 7 * (source.dtype == np.int8 and not node.is_nnapi)
        return kernels.L2Normalization(rows(coding(output)), multiplier_bits)
    if not source.is_quant8:
        knots = (each.astype(np.int16) for each in softmax16_knots())
        return kernels.Softmax16(
            rows(stored(output)), *knots, *scalings(softmax16_multiplier(node))
        )
    exponentials = softmax_exponentials(node).astype(np.int32)
    if node.type == "LOG_SOFTMAX":
        arguments, fits = softmax_arguments(node)
        arguments = np.where(fits, arguments, 1).astype(np.int32)
        return kernels.WideningSoftmax(rows(coding(output)), exponentials, arguments)
    kind = kernels.Softmax if output.is_quant8 else kernels.WideningSoftmax
    return kind(rows(stored(output)), exponentials)


def along_axis(
    target: Target, node: AnyNode, axis: int, kernel: Any, order: Shape | None, cycles: float
) -> list[Call]:
    """Runs a kernel on [outer, axis, inner], with two of them exchanged by any `order`."""
    source, output = node.input, node.output
    if not order:
        return [Call(kernel, (output, source), cycles)]
    swapped = view(source, tuple(around(source.shape, axis, axis + 1).values())).transposed(order)
    logits, results = (temporary(each, swapped.shape) for each in (source, output))
    return [
        copy(target, logits, swapped),
        Call(kernel, (results, logits), cycles),
        copy(target, output, view(results).transposed(order)),
    ]


def normalize(job: Job, target: Target) -> Lowered:
    node, source, output = job.node, job.node.input, job.node.output
    axis = node.params if node.type == "L2_NORMALIZATION" else node.params.axis
    outer, count, inner = around(source.shape, axis, axis + 1).values()
    name, rows, cycles = node.type.lower(), outer * inner, source.size + 80 * outer * inner
    by_columns = node.type == "SOFTMAX" and output.is_quant8 and count <= _LONGEST_COLUMN
    if by_columns and (inner >= 16 or (count <= _SHORT_ROW and rows >= 16)):
        moves, order = inner < 16 and outer > 1, (1, 0, 2)
        shape = around((1, count, rows) if moves else (outer, count, inner), 1, 2)
        exponentials = softmax_exponentials(node).astype(np.int32)
        kernel, cycles = (
            target.kernels.ColumnSoftmax(shape, flip(source), exponentials),
            source.size,
        )
    else:
        moves, order = inner > 1, (0, 2, 1)
        kernel = _normalization_kernel(node, count, target.kernels)
    return Lowered(name, along_axis(target, node, axis, kernel, order if moves else None, cycles))
