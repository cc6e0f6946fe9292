"""IF, WHILE and CALL_ONCE, which call the routines of other subgraphs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Protocol

import numpy as np

from nnexec.drivers.protocol import Step
from nnexec.errors import DeadlineError, ExecutionError, ModelError, NnexecError
from nnexec.graph import Array, Lifetime, Shape
from nnexec.ops.resolution import format_shape
from nnexec.runtime.planning.subgraph import Scope
from nnexec.runtime.running.run import Frame, Run, Values


class Callee(Protocol):
    def foresee(self, inputs: Sequence[Shape | None]) -> list[Step]: ...

    def __call__(self, arrays: Values, frame: Frame, run: Run) -> list[Array]: ...


class Control(ABC):
    def __init__(self, scope: Scope, position: int, routine: Callable[[int], Callee]) -> None:
        operation, operands = scope.subgraph.operations[position], scope.subgraph.operands
        self.reads = [k for k in operation.inputs if operands[k].lifetime is not Lifetime.SUBGRAPH]
        self.writes = operation.outputs
        references = (operands[k].subgraph for k in operation.inputs)
        self._numbers = [number for number in references if number is not None]
        self._callees = list(map(routine, self._numbers))
        self._operands = operands
        self._is_nnapi = scope.may_omit  # a file's own shapes are only hints
        self._steps = [scope.step(operation.type.lower(), [position])]

    @abstractmethod
    def _results(self, arrays: Values, run: Run) -> Values: ...

    @abstractmethod
    def _arguments(self) -> Sequence[int]: ...

    def foresee(self, shapes: dict[int, Shape]) -> list[Step]:
        steps = list(self._steps)
        for callee in self._callees:
            # A subgraph that these shapes do not suit may be one that is never called with them.
            with suppress(ModelError):
                try:
                    steps += callee.foresee([shapes.get(index) for index in self._arguments()])
                except NnexecError as error:
                    raise error._within(self._steps[0].nodes[0]) from None
        return steps

    def __call__(self, arrays: Values, spares: Values | None, run: Run) -> list[Array]:
        run.steps[self] = self._steps
        try:
            results = self._results(arrays, run)
            spares = spares or [None] * len(self.writes)
            return list(map(self._copy, self.writes, results, spares))
        except NnexecError as error:
            raise error._within(self._steps[0].nodes[0]) from None

    def _copy(self, index: int, result: Array | None, spare: Array | None) -> Array:
        if result is None:
            raise ExecutionError(f"the value of its output, operand {index}, is omitted")
        if self._is_nnapi and not self._operands[index].admits(result.shape):
            declared = format_shape(self._operands[index].shape)
            raise ExecutionError(
                f"its output, operand {index}, comes out with shape {list(result.shape)}, "
                f"but is declared as {declared}"
            )
        if spare is None or spare.shape != result.shape:
            return np.array(result)
        spare[...] = result
        return spare


def _holds(condition: Array | None) -> bool:
    if condition is None:
        raise ExecutionError("its condition is omitted")
    if condition.size != 1:
        raise ExecutionError(f"its condition has shape {list(condition.shape)}, not one element")
    return bool(condition)


class Branch(Control):
    def _arguments(self) -> Sequence[int]:
        return self.reads[1:]

    def _results(self, arrays: Values, run: Run) -> Values:
        arm = 0 if _holds(arrays[0]) else 1
        return self._callees[arm](arrays[1:], run.frames[self, arm], run)


class Loop(Control):
    def _arguments(self) -> Sequence[int]:
        return self.reads

    def _results(self, arrays: Values, run: Run) -> Values:
        condition, body = self._callees
        # The body writes into one frame while it reads the last iteration's values in the other.
        tested, current, previous = (run.frames[self, k] for k in range(3))
        state = list(arrays)
        limit = perf_counter() + run.loop_timeout
        while _holds(condition(state, tested, run)[0]):
            if perf_counter() > limit:
                raise DeadlineError(f"the loop did not end within {run.loop_timeout:g} s")
            run.check_deadline()
            carried = body(state, current, run)
            state[: len(carried)] = carried
            current, previous = previous, current
        return state[: len(self.writes)]


class Once(Control):
    def _arguments(self) -> Sequence[int]:
        return ()

    def _results(self, arrays: Values, run: Run) -> Values:
        if self._numbers[0] not in run.state.called:
            self._callees[0]((), {}, run)
            run.state.called.add(self._numbers[0])
        return ()


CONTROLS: dict[str, Callable[[Scope, int, Callable[[int], Callee]], Control]] = {
    "IF": Branch,
    "WHILE": Loop,
    "CALL_ONCE": Once,
}
