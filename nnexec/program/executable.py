"""A plan made ready to run. kernels/host/executable.pxi runs it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from nnexec._kernels.call import Arena, BoundProgram, TensorBuffer, WrongGuess
from nnexec.errors import DeadlineError, ExecutionError, NnexecError, OutputShape
from nnexec.graph import Array
from nnexec.graph.carried import is_carried
from nnexec.memory.allocation import OVERREAD, padded_copy
from nnexec.memory.placement import aligned
from nnexec.memory.subbyte import is_packed
from nnexec.ops.limits import Limits
from nnexec.ops.node import Tensor
from nnexec.program.assembly import Assembler
from nnexec.program.layout import Layout
from nnexec.program.plan import Plan

_BYTES_PER_STEP = 4000  # of Python's objects and of small records, roughly


def deadline_error() -> DeadlineError:
    return DeadlineError("the deadline passed during the execution")


def loop_error(seconds: float) -> DeadlineError:
    return DeadlineError(f"the loop did not end within {seconds:g} s")


class Executable(BoundProgram):
    """A program with its kernels and constants. It owns no arena, so runs may share it.

    `nbytes` is roughly the memory that it holds beyond what all plans share. If it `is_guess`, it
    may raise WrongGuess; see runtime/planning/loop_slices.py.
    """

    def __init__(
        self, plan: Plan, buffer: Callable[[Array], TensorBuffer], threads: int, limits: Limits
    ) -> None:
        layout = Layout(plan)
        assembler = Assembler(layout, buffer, threads)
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
        if not self.is_guess:  # or the run may have to start again, from the old values
            self._update_in_place([key for key in stored if is_carried(key)])
        self.constants = list(assembler.constants.values())
        self._host_calls, self._explained = assembler.host_calls, assembler.explained
        self.layout: Layout | None = layout
        derived = [k for k in assembler.constants if k.value is None]
        self.held_bytes = sum(step.held_bytes for step in self.steps)
        self.nbytes = self.program_bytes + _BYTES_PER_STEP * len(self.steps)
        self.nbytes += self.held_bytes + sum(each.nbytes for each in derived)

    @cached_property
    def output_shapes(self) -> tuple[OutputShape, ...]:
        ports = self.outputs[: len(self.outputs) - len(self.stored)]
        return tuple(OutputShape(port.form.shape) for port in ports)

    def drop_layout(self) -> None:
        """Saves memory. Only pictures and host calls need the layout."""
        if not self._host_calls:
            self.layout = None

    def _bind(self, arena: Arena) -> list[Callable[[], None]]:
        assert self.layout
        memory = _ArenaMemory(self.layout, arena)
        return [call.bind(memory) for call in self._host_calls]

    def _kernel_error(
        self, number: int, cause: str, position: int, addresses: list[int]
    ) -> Exception:
        """`addresses` are those of the operands of the instruction at `position`."""
        if call := self._explained.get(position):
            cause = call.fault(addresses) or cause
        return self._host_error(number, ExecutionError(f"{self.steps[number].nodes[-1]}: {cause}"))

    def _host_error(self, number: int, error: Exception) -> Exception:
        step = self.steps[number]
        if step.checks_guess and type(error) is ExecutionError:
            return WrongGuess()
        if step.place and isinstance(error, NnexecError):
            return error._within(step.place.removesuffix(": "))
        return error

    def _deadline_error(self) -> Exception:
        return deadline_error()

    def _loop_error(self, number: int, seconds: float) -> Exception:
        step = self.steps[number]
        return loop_error(seconds)._within(f"{step.place}{step.nodes[0]}")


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
