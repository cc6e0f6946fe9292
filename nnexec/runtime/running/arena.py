"""The memory for one run at a time."""

from collections.abc import Mapping

from nnexec._kernels.call import Context
from nnexec.graph import Array
from nnexec.memory.allocation import OVERREAD, allocate, padded_copy
from nnexec.ops.node import Tensor
from nnexec.runtime.planning.plan import Plan


class Arena:
    def __init__(self, plan: Plan) -> None:
        self._offsets = plan.offsets
        self._bytes = allocate(plan.arena_bytes + OVERREAD)
        self.scratch = allocate(plan.threads * plan.scratch_bytes).reshape(plan.threads, -1)

    def array(self, tensor: Tensor) -> Array:
        if tensor.value is not None:
            return tensor.value
        return self.padded_bytes(tensor)[: tensor.nbytes].view(tensor.dtype).reshape(tensor.shape)

    def padded_bytes(self, tensor: Tensor) -> Array:
        if tensor.value is not None:
            return padded_copy(tensor.value)
        start = self._offsets[tensor]
        return self._bytes[start : start + tensor.nbytes + OVERREAD]


def new_context(plan: Plan, presets: Mapping[Tensor, Array]) -> Context:
    arena = Arena(plan)
    for tensor, value in presets.items():
        arena.array(tensor)[...] = value
    return Context(
        arena,
        [arena.array(tensor) if tensor else None for tensor in plan.inputs],
        [prepared.bind(steps, arena) for prepared, steps in plan.stages],
        [arena.array(tensor) for tensor in plan.outputs],
    )
