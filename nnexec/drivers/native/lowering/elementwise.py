"""Functions of one tensor: tables and conversions."""

from weakref import WeakValueDictionary

import numpy as np

from nnexec.drivers.native.descriptions import coding
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import flat
from nnexec.drivers.native.lowering.movement import reshape
from nnexec.drivers.native.table_entries import every_value
from nnexec.drivers.native.target import Lowered, Target
from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Tensor
from nnexec.program.calls import Call

_CAST_TYPES = (np.bool_, np.int32, np.int64, np.float32)
# A table of int16 takes 128 kB or more. Equal ones are one array, for as long as a kernel reads it.
_TABLES: WeakValueDictionary[bytes, Array] = WeakValueDictionary()


def _interned(entries: Array) -> Array:
    content = entries.tobytes()
    return _TABLES.setdefault(content, np.frombuffer(content, np.uint8))


def _only_dequantizes(source: Tensor, entries: Array) -> bool:
    if not source.is_quant8 or entries.dtype != np.float32:
        return False
    steps = every_value(source).astype(np.float32) - np.float32(source.zero_point)
    with np.errstate(all="ignore"):  # a huge scale overflows, as it does in the kernel
        return entries.tobytes() == (steps * np.float32(source.scale)).tobytes()


def table(job: Job, target: Target) -> Lowered:
    source, output, entries = job.node.input, job.node.output, job.node.params
    if source.value is None and entries.tobytes() == every_value(source).tobytes():
        return Lowered("view", [])
    if _only_dequantizes(source, entries):
        kernel = target.kernels.Dequantize(flat(output, source), source.scale, coding(source))
        return Lowered("dequantize", [Call(kernel, (output, source), output.size / 4)])
    kernel = target.kernels.LookUp(flat(output, source), _interned(entries))
    cycles = output.size / 3 if source.nbytes == output.nbytes == output.size else output.size
    return Lowered("table", [Call(kernel, (output, source), cycles)])


def conversion_refusal(node: AnyNode) -> str | None:
    source, output = node.input.dtype, node.output.dtype
    if node.type == "CAST":
        fits = source in _CAST_TYPES and output in _CAST_TYPES
    else:
        fits = source == np.float32 and node.output.is_quantized
    return None if fits else f"it converts {source} to {output}"


def cast(job: Job, target: Target) -> Lowered:
    """From 32 or 64 bits. From fewer it is a table.

    NNAPI's integers saturate where the kernel's wrap, but NNAPI has no int64 to narrow.
    """
    source, output = job.node.input, job.node.output
    if source.dtype == output.dtype:
        return reshape(job, target)
    kernel = target.kernels.Cast(flat(output, source), source.dtype.name, output.dtype.name)
    return Lowered("cast", [Call(kernel, (output, source), output.size)])


def quantize(job: Job, target: Target) -> Lowered:
    source, output = job.node.input, job.node.output
    kernel = target.kernels.Quantize(flat(output, source), output.scale, coding(output))
    return Lowered("quantize", [Call(kernel, (output, source), output.size)])


def requantize(job: Job, target: Target) -> Lowered:
    """The parameter is how many units of the int32 input make one step of the output."""
    source, output = job.node.input, job.node.output
    kernel = target.kernels.Quantize(flat(output, source), job.node.params, coding(output), True)
    return Lowered("requantize", [Call(kernel, (output, source), output.size / 2)])
