"""Runs a subgraph: as one program if it can be, and otherwise in pieces.

It is cut wherever what comes next cannot be planned before the run gets there, and around strings.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import groupby

from nnexec._kernels.call import Run, TensorBuffer
from nnexec.errors import ExecutionError, ModelError, NnexecError
from nnexec.graph import Shape
from nnexec.ops.definitions.text import TABLE_OPERATIONS
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.resolution import Resolver, format_shape
from nnexec.program.plan import Step
from nnexec.runtime.planning.folding import parameters_of
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Buffers, Preview, Segment
from nnexec.runtime.planning.subgraph import FoldedSubgraph
from nnexec.runtime.running.control import CONTROLS, Callee, Control
from nnexec.runtime.running.hash_tables import TableOperation
from nnexec.runtime.running.immediate import Immediate
from nnexec.runtime.running.route import Route
from nnexec.runtime.running.strings import StringOperation, StringVariable

Piece = Segment | Control | Immediate | StringOperation

_ON_STRINGS: dict[str, type[StringOperation]] = {
    **dict.fromkeys((READ, ASSIGN), StringVariable),
    **dict.fromkeys(TABLE_OPERATIONS, TableOperation),
}


def _segment(
    planner: Planner,
    subgraph: FoldedSubgraph,
    resolvers: list[Resolver],
    needed: set[int],
    parameters: Sequence[int] = (),
) -> Segment:
    """It takes only what it reads, so that other shapes may change without a new plan."""
    written = dict.fromkeys(index for each in resolvers for index in each.operation.outputs)
    read = dict.fromkeys(index for each in resolvers for index in each.operation.inputs)
    reads = [index for index in read if index not in written and index not in subgraph.fixed]
    by_value = subgraph.derivation.needed.intersection(reads).union(parameters)
    reads = [k for k in reads if k in by_value or k not in subgraph.variables]
    writes = [index for index in written if index in needed]
    return Segment(planner, subgraph, resolvers, reads, writes, by_value)


def _cut(
    planner: Planner,
    subgraph: FoldedSubgraph,
    outputs: Sequence[int],
    schedule: Callable[[int], Callee],
) -> list[Piece]:
    """An operation with a parameter that arrives at run time is a segment of its own, so that a
    new value has only that operation planned again."""
    pieces: list[Piece] = []
    needed = set(outputs)
    groups = groupby(subgraph.resolvers, lambda each: each if subgraph.is_cut(each) else None)
    for single, group in reversed([(single, list(group)) for single, group in groups]):
        if single is None:
            pieces.append(_segment(planner, subgraph, group, needed))
        elif (kind := single.operation.type) in CONTROLS:
            pieces.append(CONTROLS[kind](planner, subgraph, single, schedule))
        elif single in subgraph.on_strings:
            pieces.append(_ON_STRINGS.get(kind, StringOperation)(planner, subgraph, single))
        elif single.entry.data_dependent and kind not in (READ, ASSIGN):
            pieces.append(Immediate(planner, subgraph, single))
        else:
            pieces.append(_segment(planner, subgraph, group, needed, parameters_of(single)))
        needed.update(pieces[-1].reads)
    return pieces[::-1]


class Schedule:
    """`whole` is all of the subgraph as one segment, if that is worth trying. For an entry point it
    takes and gives just `inputs` and `outputs`, so a caller can run its programs directly."""

    def __init__(
        self,
        planner: Planner,
        number: int,
        ends: tuple[Sequence[int], Sequence[int]] | None,
        schedule: Callable[[int], Callee],
    ) -> None:
        """An entry point gives its `ends`: its inputs and its outputs."""
        self.subgraph = subgraph = planner.subgraph(number)
        self.inputs, self.outputs = ends or (subgraph.inputs, subgraph.outputs)
        resolvers = subgraph.resolvers
        cuts = [each.operation.type for each in resolvers if subgraph.is_cut(each)]
        is_numeric = not (
            subgraph.on_strings or subgraph.has_strings([*self.inputs, *self.outputs])
        )
        may_be_whole = is_numeric and (
            not cuts or (planner.can_inline and CONTROLS.keys() >= {*cuts})
        )
        self.whole = None
        if ends and may_be_whole:
            self.whole = Segment(planner, subgraph, resolvers, *ends, is_entry=True)
        elif may_be_whole and cuts:
            self.whole = _segment(planner, subgraph, resolvers, set(self.outputs))
        self._pieces: Sequence[Piece] = (
            [self.whole]
            if self.whole and not cuts
            else _cut(planner, subgraph, self.outputs, schedule)
        )
        self._tried_first = self.whole if cuts else None

        operands = subgraph.operands
        is_checked = subgraph.rules.declared_shapes_bind and not ends
        self._declared = [(at, k, operands[k]) for at, k in enumerate(self.inputs) if is_checked]
        self._routes = [
            Route(subgraph, planner.constants, self.inputs, pieces, self.outputs)
            for pieces in ([self._tried_first] if self._tried_first else None, self._pieces)
            if pieces is not None
        ]

    def infer_shapes(
        self, inputs: Sequence[Shape | None], preview: Preview, is_certain: bool
    ) -> tuple[list[Step], dict[int, Shape]]:
        """Plans what follows from these shapes, or else from the declared ones. Returns its steps,
        and the shapes of operands by index.

        A file's stored shapes are guesses, unless they are inputs' and `is_certain`. What a guess
        does not suit waits for the real shapes.
        """
        operands, binds = self.subgraph.operands, self.subgraph.rules.declared_shapes_bind
        declared = range(len(operands)) if binds else self.inputs
        shapes = {k: operands[k].fixed_shape for k in declared if operands[k].is_fixed}
        for index, shape in zip(self.inputs, inputs, strict=True):
            if shape is not None and (not binds or operands[index].admits(shape)):
                shapes[index] = shape
        whole = self._tried_first
        if whole and (steps := whole.infer_shapes(shapes, preview)) is not None:
            return steps, shapes
        steps = []
        try:
            for piece in self._pieces:
                if not isinstance(piece, Segment):
                    steps += piece.infer_shapes(shapes, preview)
                    is_certain = False
                    continue
                try:
                    planned = piece.infer_shapes(shapes, preview)
                except ModelError:
                    if binds or is_certain:
                        raise
                    planned = None
                steps += piece.deferred() if planned is None else planned
                is_certain &= not piece.is_stateful
        except NnexecError as error:
            raise self._placed(error) from None
        return steps, shapes

    def preview_call(self, inputs: Sequence[Shape | None], preview: Preview) -> list[Step]:
        """Only for its first caller, which keeps compiling linear in the model's size."""
        if self in preview.visited:
            return []
        preview.visited.add(self)
        return self.infer_shapes(inputs, preview, is_certain=True)[0]

    def __call__(self, buffers: Buffers, run: Run) -> Sequence[TensorBuffer]:
        try:
            for position, index, operand in self._declared:
                if (given := buffers[position]) is not None and not operand.admits(given.shape):
                    raise ExecutionError(
                        f"its input, operand {index} {operand.name!r}, is given shape "
                        f"{list(given.shape)}, but is declared as {format_shape(operand.shape)}"
                    )
            for route in self._routes:
                if (outputs := route.follow(buffers, run)) is not None:
                    return outputs
        except NnexecError as error:
            raise self._placed(error) from None
        raise AssertionError("only a segment with control flow may decline")

    def _placed(self, error: NnexecError) -> NnexecError:
        return error._within(f"subgraph {self.subgraph.number}") if self.subgraph.number else error


class Schedules:
    """Each is made once, when it is first referred to."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._made: dict[Hashable, Schedule] = {}

    def get(
        self, number: int, ends: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    ) -> Schedule:
        if (number, ends) not in self._made:
            self._made[number, ends] = Schedule(self._planner, number, ends, self.get)
        return self._made[number, ends]
