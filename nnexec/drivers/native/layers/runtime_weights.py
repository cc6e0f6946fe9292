"""Layers whose weights or bias arrive at run time. They are packed again whenever they change."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nnexec.drivers.native.job import WITH_WEIGHTS, Job
from nnexec.drivers.native.lowering.table import lower
from nnexec.drivers.native.target import Call, Target
from nnexec.drivers.native.tensors import constant
from nnexec.drivers.protocol import Memory
from nnexec.graph import Array
from nnexec.memory.allocation import OVERREAD, allocate
from nnexec.memory.placement import aligned
from nnexec.ops.node import Tensor

Program = Callable[[], None]


def is_late(job: Job) -> bool:
    node = job.node
    if node.type == "FULLY_CONNECTED" and node.inputs[1].dtype.kind == "f":
        return False  # its kernels read the weights and the bias as operands
    return node.type in WITH_WEIGHTS and any(each.value is None for each in node.inputs[1:])


class _Overlay:
    """The plan's memory, and room for what only the weights' values decide."""

    def __init__(self, memory: Memory, planned: Sequence[Tensor], calls: Sequence[Call]) -> None:
        self.array, self._memory = memory.array, memory
        used = {each for call in calls for each in call.operands if each.value is None}
        self._own = {
            tensor: allocate(tensor.nbytes + OVERREAD) for tensor in used.difference(planned)
        }
        threads, size = len(memory.scratch), max(call.kernel.scratch_bytes for call in calls)
        self.scratch = allocate(threads * aligned(size)).reshape(threads, -1)

    def padded_bytes(self, tensor: Tensor) -> Array:
        return self._own[tensor] if tensor in self._own else self._memory.padded_bytes(tensor)


class LateLayer:
    """It belongs to one context."""

    def __init__(
        self,
        job: Job,
        target: Target,
        memory: Memory,
        bind: Callable[[Sequence[Call], Memory], Program],
    ) -> None:
        self._job, self._target, self._memory, self._bind = job, target, memory, bind
        self._late = {
            each: memory.array(each) for each in job.node.inputs[1:] if each.value is None
        }
        self._packed: list[bytes] = []
        self._program: Program = lambda: None

    def __call__(self) -> None:
        contents = [array.tobytes() for array in self._late.values()]
        if contents != self._packed:
            self._program, self._packed = self._lower(), contents
        self._program()

    def _lower(self) -> Program:
        job, (source, *rest) = self._job, self._job.node.inputs
        fixed = [constant(k, np.array(self._late[k])) if k in self._late else k for k in rest]
        job = replace(job, node=replace(job.node, inputs=(source, *fixed)))
        calls = lower(job, replace(self._target, packed={})).calls
        return self._bind(calls, _Overlay(self._memory, (source, *job.outputs), calls))
