"""A program that can run, whether it was assembled here or mapped from the cache.

kernels/host/executable.pxi runs it.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from nnexec._kernels.call import BoundProgram, WrongGuess
from nnexec.errors import DeadlineError, ExecutionError, NnexecError, OutputShape
from nnexec.graph.carried import is_carried

if TYPE_CHECKING:
    from nnexec.program.calls import Call
    from nnexec.program.plan import Step


def deadline_error() -> DeadlineError:
    return DeadlineError("the deadline passed during the execution")


def loop_error(seconds: float) -> DeadlineError:
    return DeadlineError(f"the loop did not end within {seconds:g} s")


class Runnable(BoundProgram):
    """It owns no arena, so runs may share it. If it `is_guess`, it may raise WrongGuess; see
    runtime/planning/loop_slices.py."""

    is_guess: bool
    steps: Sequence["Step"]
    explained: Mapping[int, "Call"]  # those that can say more of a fault, by their positions

    @cached_property
    def output_shapes(self) -> tuple[OutputShape, ...]:
        ports = self.outputs[: len(self.outputs) - len(self.stored)]
        return tuple(OutputShape(port.form.shape) for port in ports)

    def _carry_in_place(self) -> None:
        if not self.is_guess:  # or the run may have to start again, from the old values
            self._update_in_place([key for key in self.stored if is_carried(key)])

    def _kernel_error(
        self, number: int, cause: str, position: int, addresses: list[int]
    ) -> Exception:
        """`addresses` are those of the operands of the instruction at `position`."""
        if call := self.explained.get(position):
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
