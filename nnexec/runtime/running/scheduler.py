"""A subgraph, cut into pieces wherever what comes next cannot be planned before it runs."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import groupby, takewhile

import numpy as np

from nnexec.drivers.protocol import Driver, Options, Step
from nnexec.errors import ExecutionError, ModelError, NnexecError
from nnexec.graph import Array, Model, Shape
from nnexec.ops.definitions.control import CALL_ONCE
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.resolution import Resolver, format_shape
from nnexec.runtime.planning.folding import Folder, is_pure, parameters_of
from nnexec.runtime.planning.gathering import gather_around
from nnexec.runtime.planning.plan import Plan
from nnexec.runtime.planning.segment import Stretch
from nnexec.runtime.planning.subgraph import Scope
from nnexec.runtime.running.control import CONTROLS, Callee, Control
from nnexec.runtime.running.immediate import Immediate
from nnexec.runtime.running.run import Frame, Piece, Run, Values


def _hoist(scope: Scope) -> tuple[list[Resolver], list[Resolver]]:
    """Those CALL_ONCE operations that nothing with an effect precedes, and all the others."""
    resolvers = scope.resolvers
    if not scope.is_stateful:
        return [], resolvers
    leading = takewhile(lambda each: each.operation.type == CALL_ONCE or is_pure(each), resolvers)
    first = dict.fromkeys(each for each in leading if each.operation.type == CALL_ONCE)
    return list(first), [each for each in resolvers if each not in first]


def _alone(scope: Scope, resolver: Resolver) -> Resolver | None:
    """An operation with a parameter that arrives at run time is a stretch of its own, so that a
    new value, such as a loop's counter, has only that operation planned again."""
    if resolver in scope.derivation.operations:
        return None
    if resolver.entry.data_dependent and resolver.operation.type not in (READ, ASSIGN):
        return resolver
    late = (k for k in parameters_of(resolver) if k not in scope.fixed)
    return None if scope.derivation.derived.issuperset(late) else resolver


def _cut(
    scope: Scope,
    groups: Sequence[tuple[Resolver | None, list[Resolver]]],
    outputs: Sequence[int],
    callee: Callable[[int], Callee],
    is_called: bool,
) -> list[Piece]:
    pieces: list[Piece] = []
    needed = set(outputs)
    for single, group in reversed(groups):
        written = dict.fromkeys(index for each in group for index in each.operation.outputs)
        read = dict.fromkeys(index for each in group for index in each.operation.inputs)
        reads = [index for index in read if index not in written and index not in scope.fixed]
        kind = single and single.operation.type
        if single and kind in CONTROLS:
            pieces.append(CONTROLS[kind](scope, single.position, callee))
        elif single and single.entry.data_dependent and kind not in (READ, ASSIGN):
            pieces.append(Immediate(scope, single, reads))
        else:
            writes = [index for index in written if index in needed]
            parameters = scope.derivation.needed.intersection(reads)
            parameters.update(parameters_of(single) if single else ())
            reads = [k for k in reads if k in parameters or k not in scope.variables]
            pieces.append(Stretch(scope, group, reads, writes, parameters, is_called))
        needed.update(reads)
    return pieces[::-1]


class Routine:
    """`whole` is set if a caller from outside needs only one stretch, after the `preludes`."""

    def __init__(
        self,
        scope: Scope,
        inputs: Sequence[int],
        outputs: Sequence[int],
        callee: Callable[[int], Callee],
        is_entry: bool = False,
    ) -> None:
        first, rest = _hoist(scope)
        self.preludes = [CONTROLS[CALL_ONCE](scope, each.position, callee) for each in first]
        if scope.partitioner.has_devices and not scope.is_stateful:
            rest = gather_around(rest, [bool(_alone(scope, each)) for each in rest])
        groups = [(single, list(group)) for single, group in groupby(rest, partial(_alone, scope))]
        is_whole = is_entry and not any(single for single, _ in groups)
        self.whole = Stretch(scope, rest, inputs, outputs) if is_whole else None
        self.pieces = (
            [self.whole] if self.whole else _cut(scope, groups, outputs, callee, not is_entry)
        )
        self.scope, self.inputs, self.outputs = scope, inputs, outputs
        self._declared = [(k, scope.subgraph.operands[k]) for k in inputs if scope.may_omit]
        self._foreseen = False
        # Results that no piece makes, or that repeat one, must not share memory.
        unclaimed = {index for piece in self.pieces for index in piece.writes}
        self._copied = []
        for position, index in enumerate(outputs):
            if index not in unclaimed:
                self._copied.append(position)
            unclaimed.discard(index)
        used = {index for piece in self.pieces for index in piece.reads}.union(outputs)
        self._given = {index: scope.subgraph.operands[index].value for index in used}

    def foresee(self, inputs: Sequence[Shape | None], is_certain: bool = True) -> list[Step]:
        """Only for its first caller, which keeps compiling linear in the model's size.

        A file's stored shapes are guesses, unless they are inputs' and `is_certain`. What a guess
        does not suit waits for the real shapes.
        """
        if self._foreseen:
            return []
        self._foreseen = True
        operands, is_file = self.scope.subgraph.operands, not self.scope.may_omit
        declared = self.inputs if is_file else range(len(operands))
        shapes = {k: operands[k].fixed_shape for k in declared if operands[k].is_fixed}
        for index, shape in zip(self.inputs, inputs, strict=True):
            if shape is not None and (is_file or operands[index].admits(shape)):
                shapes[index] = shape
        steps = []
        try:
            for prelude in self.preludes:
                prelude.foresee(shapes)  # its steps are no part of a warm run
            for piece in self.pieces:
                try:
                    steps += piece.foresee(shapes)
                except ModelError:
                    if not (is_file and isinstance(piece, Stretch)) or is_certain:
                        raise
                    steps += piece.deferred()
                if isinstance(piece, Control) and is_file:
                    shapes.update({k: operands[k].fixed_shape for k in piece.writes})
                is_certain &= isinstance(piece, Stretch) and not piece.is_stateful
        except NnexecError as error:
            raise self._placed(error) from None
        return steps

    def __call__(self, arrays: Values, frame: Frame, run: Run) -> list[Array]:
        values = self._given.copy()
        values.update(zip(self.inputs, arrays, strict=True))
        variables = self.scope.variables
        try:
            for index, operand in self._declared:
                if (array := values[index]) is not None and not operand.admits(array.shape):
                    raise ExecutionError(
                        f"its input, operand {index} {operand.name!r}, is given shape "
                        f"{list(array.shape)}, but is declared as {format_shape(operand.shape)}"
                    )
            for prelude in self.preludes:
                prelude((), None, run)
            if variables:
                values.update({k: run.state.values[key] for k, key in variables.items()})
            for piece in self.pieces:
                given = [values[index] for index in piece.reads]
                results = frame[piece] = piece(given, frame.get(piece), run)
                if variables:
                    values.update({k: run.state.values[key] for k, key in variables.items()})
                values.update(zip(piece.writes, results, strict=True))
            outputs = [values[index] for index in self.outputs]
            for position in self._copied:
                if outputs[position] is None:
                    raise ExecutionError(f"operand {self.outputs[position]} is omitted")
                outputs[position] = np.array(outputs[position])
        except NnexecError as error:
            raise self._placed(error) from None
        return outputs  # type: ignore[return-value]  # what is not copied, a piece has written

    def _placed(self, error: NnexecError) -> NnexecError:
        return error._within(f"subgraph {self.scope.number}") if self.scope.number else error


class Routines:
    """Each routine and each subgraph's scope is made once, when it is first referred to."""

    def __init__(self, model: Model, drivers: Sequence[Driver], options: Options) -> None:
        self._model, self._drivers, self._options = model, drivers, options
        self._folder = Folder(model)
        self.scopes: dict[int, Scope] = {}
        self._repeated_bytes = 0
        self._routines: dict[Hashable, Routine] = {}

    def entry(self, number: int, inputs: Sequence[int], outputs: Sequence[int]) -> Routine:
        """For a caller from outside."""
        key = number, inputs, outputs
        if key not in self._routines:
            self._routines[key] = Routine(self._scope(number), inputs, outputs, self._callee, True)
        return self._routines[key]

    @property
    def plans(self) -> list[Plan]:
        pieces = (piece for routine in self._routines.values() for piece in routine.pieces)
        stretches = (piece for piece in pieces if isinstance(piece, Stretch))
        return [each.plan for piece in stretches for each in piece.plans.values()]

    def _callee(self, number: int) -> Routine:
        if number not in self._routines:
            scope = self._scope(number)
            ends = scope.subgraph.inputs, scope.subgraph.outputs
            self._routines[number] = Routine(scope, *ends, self._callee)
        return self._routines[number]

    def _scope(self, number: int) -> Scope:
        if number not in self.scopes:
            self.scopes[number] = Scope(
                self._model, number, self._drivers, self._options, self._folder
            )
            self._repeated_bytes += self.scopes[number].repeated_bytes()
            fact = "its operations' own copies of constants and tables take {} bytes"
            self._options.limits._check("arena_bytes", self._repeated_bytes, fact)
        return self.scopes[number]
