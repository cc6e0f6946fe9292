"""Conversions that are not tables: from 32 bits or more, from 16-bit floats, and by channel."""

import math

import numpy as np

from nnexec.arithmetic.fixedpoint import to_multiplier
from nnexec.arithmetic.quantization import spread
from nnexec.drivers.native.descriptions import coding, flip, read_coding, scalings
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import Layout, flat, repeating
from nnexec.drivers.native.lowering.movement import reshape
from nnexec.drivers.native.table_entries import has_many_scales
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import layout_of, plain_constant, plain_temporary, view
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.types import F32, I32
from nnexec.program.calls import Call

_HALVES = ("float16", "bfloat16")
_CAST_SOURCES = ("int32", "uint32", "int64", "uint64", "float32", *_HALVES)
_CAST_TARGETS = ("bool", "int8", "uint8", "int16", "uint16", *_CAST_SOURCES)


def _converts(node: AnyNode) -> str:
    return f"it converts {node.input.operand.label} to {node.output.operand.label}"


def cast_refusal(node: AnyNode) -> str | None:
    source, output = node.input.dtype.name, node.output.dtype.name
    fits = source == output or (source in _CAST_SOURCES and output in _CAST_TARGETS)
    return None if fits and not node.output.operand.bits else _converts(node)


def cast_calls(target: Target, output: Tensor, source: Tensor) -> list[Call]:
    """A 16-bit float comes and goes by way of float32."""
    names = source.dtype.name, output.dtype.name
    if "float32" not in names and not set(names).isdisjoint(_HALVES):
        return _cast_through_float32(target, output, source)
    return [Call(target.kernels.Cast(flat(output, source), *names), (output, source), output.size)]


def _cast_through_float32(target: Target, output: Tensor, source: Tensor) -> list[Call]:
    reals = plain_temporary(F32, source.shape)
    return cast_calls(target, reals, source) + cast_calls(target, output, reals)


def cast(job: Job, target: Target) -> Lowered:
    source, output, saturates = job.node.input, job.node.output, job.node.params
    if source.dtype == output.dtype:
        return reshape(job, target)
    if saturates and source.dtype == np.int32 and output.dtype == np.uint8:
        # NNAPI's only cast between integers. The kernel would wrap them, but it saturates floats.
        return Lowered("cast", _cast_through_float32(target, output, source))
    return Lowered("cast", cast_calls(target, output, source))


def bitcast(job: Job, target: Target) -> Lowered:
    source, output = job.node.input, job.node.output
    kernel = target.kernels.Copy(Layout(source.nbytes, (1, 1), []))
    return Lowered("copy", [Call(kernel, (output, source), source.nbytes / 16)])


def quantize_refusal(node: AnyNode) -> str | None:
    fits = node.input.dtype in (np.float32, np.float16, np.int32) and node.output.is_quantized
    return None if fits else _converts(node)


def _rescale(target: Target, output: Tensor, source: Tensor) -> Call:
    """As a product with 1."""
    one = plain_constant(I32, np.ones((), np.int32))
    layout = Layout(output.size, (output.dtype.itemsize, 4, 0), [])
    codings = read_coding(source), read_coding(one), coding(output)
    by = scalings(to_multiplier(source.scale / output.scale))
    kernel = target.kernels.IntegerBinary(layout, "MUL", *codings, by)
    return Call(kernel, (output, source, one), output.size)


def quantize(job: Job, target: Target) -> Lowered:
    source, output, calls = job.node.input, job.node.output, []
    if source.dtype == np.int32:
        return Lowered("quantize", [_rescale(target, output, source)])
    if source.dtype == np.float16:
        source = plain_temporary(F32, source.shape)
        calls = cast_calls(target, source, job.node.input)
    kernel = target.kernels.Quantize(flat(output, source), output.scale, coding(output))
    return Lowered("quantize", [*calls, Call(kernel, (output, source), output.size)])


def dequantize_refusal(node: AnyNode) -> str | None:
    fits = node.input.dtype.name in _HALVES or has_many_scales(node.input)
    return None if fits and node.output.dtype == np.float32 else _converts(node)


def dequantize(job: Job, target: Target) -> Lowered:
    """With many scales, the stored values become floats, and the rest is done in place."""
    source, output, kernels = job.node.input, job.node.output, target.kernels
    if not has_many_scales(source):
        return Lowered("dequantize", cast_calls(target, output, source))
    assert source.operand.quantization is not None
    shape, scales, zero_points = spread(source.operand.quantization, source.shape)
    as_stored = read_coding(source) | {"zero_point": flip(source)}
    widen = kernels.Dequantize(flat(output, source), 1, as_stored)
    calls, reals = [Call(widen, (output, source), output.size / 4)], view(output, shape)
    for name, numbers in [("SUB", zero_points)] * bool(zero_points.any()) + [("MUL", scales)]:
        operand = plain_constant(F32, numbers.astype(np.float32, copy=False))
        layout = repeating(layout_of(reals, reals, view(operand).broadcast(shape)))
        kernel = kernels.FloatBinary(layout, name, -math.inf, math.inf, False)
        calls.append(Call(kernel, (output, output, operand), output.size / 3))
    return Lowered("dequantize", calls)


def requantize(job: Job, target: Target) -> Lowered:
    """The parameter is how many units of the int32 input make one step of the output."""
    source, output = job.node.input, job.node.output
    kernel = target.kernels.Quantize(flat(output, source), job.node.params, coding(output), True)
    return Lowered("requantize", [Call(kernel, (output, source), output.size / 2)])
