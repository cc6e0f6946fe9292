"""Functions of one 8-bit or 16-bit tensor, as tables."""

from weakref import WeakValueDictionary

import numpy as np

from nnexec.drivers.native.descriptions import coding
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import flat
from nnexec.drivers.native.table_entries import every_value
from nnexec.drivers.native.target import Lowered, Target
from nnexec.graph import Array
from nnexec.ops.node import Tensor
from nnexec.program.calls import Call

# A table of int16 takes 128 kB or more. Equal ones are one array, for as long as a kernel reads it.
_TABLES: WeakValueDictionary[bytes, Array] = WeakValueDictionary()


def _interned(entries: Array) -> Array:
    content = entries.tobytes()
    return _TABLES.setdefault(content, np.frombuffer(content, np.uint8))


def _only_dequantizes(source: Tensor, entries: Array) -> bool:
    if not source.is_quantized or entries.dtype != np.float32:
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
