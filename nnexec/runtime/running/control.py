"""IF, CASE, WHILE and CALL_ONCE in Python, for when their shapes are not fixed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Protocol

from nnexec._kernels.call import Run, State, TensorBuffer
from nnexec.errors import ExecutionError, ModelError, NnexecError
from nnexec.graph import Shape
from nnexec.ops.definitions.control import CALL_ONCE, CASE
from nnexec.ops.resolution import Resolver, format_shape
from nnexec.program.plan import Step
from nnexec.program.runnable import deadline_error, loop_error
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Buffers, Preview, Segment
from nnexec.runtime.planning.subgraph import FoldedSubgraph
from nnexec.runtime.planning.variables import FLAG, GENERATOR_START, call_once_key


class Callee(Protocol):
    def preview_call(self, inputs: Sequence[Shape | None], preview: Preview) -> list[Step]: ...

    def __call__(self, buffers: Buffers, run: Run) -> Sequence[TensorBuffer]: ...


class Control(ABC):
    """It first tries the operation as a program of its own. `schedule` gives a subgraph's."""

    def __init__(
        self,
        planner: Planner,
        subgraph: FoldedSubgraph,
        resolver: Resolver,
        schedule: Callable[[int], Callee],
    ) -> None:
        self.reads, self.writes = subgraph.arguments(resolver), resolver.operation.outputs
        self.steps = [subgraph.step_for(resolver)]
        self._subgraph, self._numbers = subgraph, subgraph.callees(resolver)
        self._callees = list(map(schedule, self._numbers))
        keys = (key for number in self._numbers for key in planner.subgraph(number).generators)
        self._restarted = {key: TensorBuffer.copy_of(GENERATOR_START) for key in keys}
        varying = {k: at for at, k in enumerate(self.reads) if k not in subgraph.fixed}
        self._positions = list(varying.values())
        self._segment = None
        if planner.can_inline and resolver not in subgraph.on_strings:
            self._segment = Segment(planner, subgraph, [resolver], list(varying), self.writes)

    @abstractmethod
    def _results(self, buffers: Buffers, run: Run) -> Buffers: ...

    def _arguments(self) -> Sequence[int]:
        return self.reads

    def infer_shapes(self, shapes: dict[int, Shape], preview: Preview) -> list[Step]:
        if self._segment and (steps := self._segment.infer_shapes(shapes, preview)) is not None:
            return steps
        steps, operands = list(self.steps), self._subgraph.operands
        given = [shapes.get(index) for index in self._arguments()]
        for callee in self._callees:
            # A subgraph that these shapes do not suit may be one that is never called with them.
            with suppress(ModelError):
                try:
                    steps += callee.preview_call(given, preview)
                except NnexecError as error:
                    raise error._within(self.steps[0].nodes[0]) from None
        if not self._subgraph.rules.declared_shapes_bind:  # the file's hints are the best guess
            shapes.update({index: operands[index].fixed_shape for index in self.writes})
        return steps

    def __call__(self, buffers: Buffers, run: Run) -> list[TensorBuffer]:
        if self._segment:
            results = self._segment([buffers[k] for k in self._positions], run)
            if results is not None:
                return results
        if run.record is not None:
            run.record[self] = self, None
        if self._restarted:
            run.state = State(run.state.values | self._restarted)
        try:
            return list(map(self._checked, self.writes, self._results(buffers, run)))
        except NnexecError as error:
            raise error._within(self.steps[0].nodes[0]) from None

    def _checked(self, index: int, result: TensorBuffer | None) -> TensorBuffer:
        if result is None:
            raise ExecutionError(f"the value of its output, operand {index}, is omitted")
        operand = self._subgraph.operands[index]
        if self._subgraph.rules.declared_shapes_bind and not operand.admits(result.shape):
            raise ExecutionError(
                f"its output, operand {index}, comes out with shape {list(result.shape)}, "
                f"but is declared as {format_shape(operand.shape)}"
            )
        return result


def _holds(condition: TensorBuffer | None) -> bool:
    if condition is None:
        raise ExecutionError("its condition is omitted")
    if condition.form.nbytes != 1:
        raise ExecutionError(f"its condition has shape {list(condition.shape)}, not one element")
    return condition.is_true


class Branch(Control):
    def _arguments(self) -> Sequence[int]:
        return self.reads[1:]

    def _results(self, buffers: Buffers, run: Run) -> Buffers:
        return self._callees[0 if _holds(buffers[0]) else 1](buffers[1:], run)


class Case(Branch):
    def _results(self, buffers: Buffers, run: Run) -> Buffers:
        """An index that names no branch takes the last."""
        index = buffers[0]
        assert index is not None  # a file omits no input
        if index.array.size != 1:
            raise ExecutionError(f"its index has shape {list(index.shape)}, not one element")
        number = index.array.item()
        return self._callees[number if 0 <= number < len(self._callees) else -1](buffers[1:], run)


class Loop(Control):
    def _results(self, buffers: Buffers, run: Run) -> Buffers:
        condition, body = (each.__call__ for each in self._callees)  # quicker to call
        state, limit, deadline = list(buffers), perf_counter() + run.loop_seconds, run.deadline
        while _holds(condition(state, run)[0]):
            now = perf_counter()
            if now > limit:
                raise loop_error(run.loop_seconds)
            if deadline is not None and now > deadline:
                raise deadline_error()
            carried = body(state, run)
            state[: len(carried)] = carried
        return state


class Once(Control):
    def _results(self, buffers: Buffers, run: Run) -> Buffers:
        if (key := call_once_key(self._numbers[0])) not in run.state:
            self._callees[0]((), run)
            run.state = State(run.state.values | {key: TensorBuffer.copy_of(FLAG)})
        return ()


CONTROLS: dict[str, type[Control]] = {"IF": Branch, CASE: Case, "WHILE": Loop, CALL_ONCE: Once}
