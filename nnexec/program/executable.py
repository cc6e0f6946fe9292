"""A plan made ready to run."""

from collections.abc import Callable
from typing import Any

from nnexec._kernels.call import Arena, TensorBuffer
from nnexec.graph import Array
from nnexec.memory.allocation import OVERREAD, padded_copy
from nnexec.memory.placement import aligned
from nnexec.memory.subbyte import is_packed
from nnexec.ops.limits import Limits
from nnexec.ops.node import Tensor
from nnexec.program.assembly import Assembler
from nnexec.program.layout import Layout
from nnexec.program.plan import Plan
from nnexec.program.runnable import Runnable

_BYTES_PER_STEP = 4000  # of Python's objects and of small records, roughly


class Executable(Runnable):
    """A program with its kernels and constants.

    `nbytes` is roughly the memory that it holds beyond what all plans share.
    """

    def __init__(
        self,
        plan: Plan,
        buffer: Callable[[Array, bool], TensorBuffer],
        threads: int,
        limits: Limits,
    ) -> None:
        layout = Layout(plan)
        assembler = Assembler(layout, buffer)
        kernels = dict.fromkeys(call.kernel for call in assembler.calls)
        scratch_bytes = aligned(max((kernel.scratch_bytes for kernel in kernels), default=0))
        limits._check("arena_bytes", layout.size + threads * scratch_bytes, "a run needs {} bytes")
        self._set_program(
            assembler.instructions, aligned(layout.size + OVERREAD), scratch_bytes, threads
        )
        loaded, stored, *forms = plan.variables or ((), (), None, None)
        inputs = [assembler.port(tensor) if tensor else None for tensor in layout.inputs]
        outputs = list(map(assembler.port, layout.outputs))
        self._set_ports(inputs, outputs, list(loaded), list(stored), *forms)

        self.steps, self.arena_bytes = assembler.steps, layout.size
        self.is_guess = any(step.checks_guess for step in self.steps)
        self._carry_in_place()
        self.constants = list(assembler.constants.values())
        self._host_calls, self.explained = assembler.host_calls, assembler.explained
        self.layout: Layout | None = layout
        derived = [k for k in assembler.constants if k.value is None]
        self.held_bytes = sum(step.held_bytes for step in self.steps)
        self.nbytes = self.program_bytes + _BYTES_PER_STEP * len(self.steps)
        self.nbytes += self.held_bytes + sum(each.nbytes for each in derived)

    def drop_layout(self) -> None:
        """Saves memory. Only pictures and host calls need the layout."""
        if not self._host_calls:
            self.layout = None

    def _bind(self, arena: Arena) -> list[Callable[[], None]]:
        assert self.layout
        memory = _ArenaMemory(self.layout, arena)
        return [call.bind(memory) for call in self._host_calls]


class _ArenaMemory:
    """It refers to neither the arena nor the executable, which both outlive its functions."""

    def __init__(self, layout: Layout, arena: Arena) -> None:
        self._layout, self._bytes = layout, arena.memory
        self.threads = arena.threads
        self.kept: dict[Any, Any] = arena.kept

    def array(self, tensor: Tensor) -> Array:
        if (value := self._layout.constant(tensor)) is not None:
            return value if is_packed(value) else value.reshape(tensor.shape)
        return self.padded_bytes(tensor)[: tensor.nbytes].view(tensor.dtype).reshape(tensor.shape)

    def padded_bytes(self, tensor: Tensor) -> Array:
        if (value := self._layout.constant(tensor)) is not None:
            return padded_copy(value)
        start = self._layout.offsets[self._layout.block(tensor)]
        return self._bytes[start : start + tensor.nbytes + OVERREAD]
