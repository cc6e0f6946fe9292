"""Layers whose weights or bias arrive at run time. They are packed again whenever they change."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnexec._kernels.call import Arena, Form, TensorBuffer
from nnexec.drivers.native.job import WITH_WEIGHTS, Job
from nnexec.drivers.native.lowering.table import lower
from nnexec.drivers.native.target import Target
from nnexec.memory.allocation import allocate
from nnexec.ops.tensors import constant, temporary
from nnexec.program.calls import Memory, written_by
from nnexec.program.constants import Constants
from nnexec.program.executable import Executable
from nnexec.program.plan import Plan, Step


def needs_repacking(job: Job) -> bool:
    node = job.node
    if node.type == "FULLY_CONNECTED" and node.inputs[1].dtype.kind == "f":
        return False  # its kernels read the weights and the bias as operands
    return node.type in WITH_WEIGHTS and any(each.value is None for each in node.inputs[1:])


class _Packed(NamedTuple):
    job: Job
    contents: list[bytes]  # of the operands that arrived at run time
    executable: Executable


class RepackingLayer:
    """Serves one arena, which keeps one packed form of the operation for all its plans."""

    def __init__(self, job: Job, target: Target, memory: Memory) -> None:
        self._job, self._target, self._kept = job, target, memory.kept
        source, *weights = job.node.inputs
        self._weights = {each: memory.array(each) for each in weights if each.value is None}
        form = Form(source.dtype, source.shape)
        self._inputs = [TensorBuffer.over(memory.padded_bytes(source), 0, form)]
        self._outputs = list(map(memory.array, job.outputs))
        self._key = job.covers[-1].output.operand
        self._arena = self._kept.setdefault(RepackingLayer, Arena(memory.threads, allocate))

    def __call__(self) -> None:
        packed: _Packed | None = self._kept.get(self._key)
        # `startswith` is the one comparison of bytes with an array that copies neither.
        arrays = (array.data for array in self._weights.values())
        if not (
            packed
            and packed.job is self._job
            and all(map(bytes.startswith, packed.contents, arrays))
        ):
            packed = self._kept[self._key] = None  # so that the old and the new never coexist
            packed = self._kept[self._key] = self._pack()
        results = packed.executable.execute_in(self._arena, self._inputs, self._outputs)
        assert results is not None

    def _pack(self) -> _Packed:
        job, options = self._job, self._target.options
        contents = {each: array.tobytes() for each, array in self._weights.items()}
        source, *weights = job.node.inputs
        source = temporary(source, source.shape)  # even a constant comes as an input
        for k, each in enumerate(weights):
            if each in contents:
                value = np.frombuffer(contents[each], each.dtype).reshape(each.shape)
                weights[k] = constant(each, value)
        fixed = replace(job, node=replace(job.node, inputs=(source, *weights)))
        name, calls, _ = lower(fixed, Target(self._target.kernels, options))
        writes = written_by(calls, [source], job.outputs)
        step = Step(name, "", job.covers, (source,), writes, calls)
        plan = Plan([step], [source], job.outputs)
        executable = Executable(plan, Constants().buffer, options.threads, options.limits)
        return _Packed(job, list(contents.values()), executable)
