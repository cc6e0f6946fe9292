"""The NNAPI form and the level of each of a model's operations, worked out once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nnexec.errors import InputError, ModelError, NnexecError, UnsupportedError, guard_memory
from nnexec.graph import Dialect, Model, Subgraph
from nnexec.ops.calls import check_file
from nnexec.ops.levels import operand_needs, operation_needs
from nnexec.ops.limits import MAX_NESTING
from nnexec.ops.reachability import reachable
from nnexec.ops.types import TYPE_LEVELS
from nnexec.ops.validation import check_support
from nnexec.slicing.forms import Form, Translation, declared_for_nnapi
from nnexec.slicing.level import NO_LEVEL, Level, Reason
from nnexec.slicing.shapes import Outline, outline


class Finding(NamedTuple):
    """`level` covers the subgraphs that the operation `calls`."""

    form: Form | None
    level: Level
    calls: tuple[int, ...]


class Survey:
    """It does not refer to its Model, which the cache would then keep alive."""

    def __init__(self, model: Model) -> None:
        self._given, self._dialect = model.subgraphs, model.dialect
        self._findings: dict[int, list[Finding]] = {}
        self._levels: dict[int, Level] = {}

    @cached_property
    def outlines(self) -> list[Outline]:
        return [outline(each, self._dialect) for each in self._given]

    @cached_property
    def subgraphs(self) -> Sequence[Subgraph]:
        """With their operands as NNAPI would declare them."""
        if self._dialect is Dialect.NNAPI:
            return self._given
        return [replace(each.subgraph, operands=declared_for_nnapi(each)) for each in self.outlines]

    def findings(self, number: int = 0, depth: int = 0) -> list[Finding]:
        """One for each operation of a subgraph."""
        if depth > MAX_NESTING:
            raise UnsupportedError(f"its subgraphs nest more than {MAX_NESTING} deep")
        if number not in self._findings:
            positions = range(len(self._given[number].operations))
            self._findings[number] = [self._find(number, k, depth) for k in positions]
        return self._findings[number]

    def level(self, number: int = 0, depth: int = 0) -> Level:
        """That of a subgraph. Its reasons do not descend into the subgraphs that it calls."""
        if number not in self._levels:
            found = [why for each in self.findings(number, depth) for why in each.level.reasons]
            self._levels[number] = Level([*found, *self._boundary_reasons(number)])
        return self._levels[number]

    def reachable(self) -> list[int]:
        """The main subgraph, then those that it calls, however indirectly."""
        numbers, seen = [0], {0}
        for number in numbers:
            called = dict.fromkeys(k for each in self.findings(number) for k in each.calls)
            numbers += [k for k in called if k not in seen]
            seen.update(called)
        return numbers

    def _find(self, number: int, position: int, depth: int) -> Finding:
        subgraph = self.subgraphs[number]
        operation = subgraph.operations[position]
        references = (subgraph.operands[index].subgraph for index in operation.inputs)
        calls = tuple(dict.fromkeys(each for each in references if each is not None))
        inner = {callee: self.level(callee, depth + 1) for callee in calls}
        try:
            form = self._form(number, position)
        except ModelError as error:
            return Finding(None, Level([Reason(NO_LEVEL, str(error), number, position)]), calls)
        reasons = []
        for need in operation_needs(self.subgraphs, form.operands, form.operation):
            operand = need.operand if (need.operand or 0) < len(subgraph.operands) else None
            reasons.append(
                Reason(need.level, need.text, number, position, operand, need.runtime_only)
            )
        for callee, level in inner.items():
            if level > 1:
                text = f"it calls subgraph {callee}"
                reasons.append(Reason(int(level), text, number, position, None, level.runtime_only))
        return Finding(form, Level(reasons), calls)

    def _form(self, number: int, position: int) -> Form:
        subgraph = self.subgraphs[number]
        if self._dialect is Dialect.NNAPI:
            return Form(subgraph.operations[position], subgraph.operands)
        if fault := self.outlines[number].faults.get(position):
            raise ModelError(fault)
        return Translation(self.outlines[number], subgraph.operands, position).form(self.subgraphs)

    def _boundary_reasons(self, number: int) -> Iterator[Reason]:
        subgraph = self.subgraphs[number]
        for index in subgraph.inputs:
            operand = subgraph.operands[index]
            subject = f"an input, operand {index} {operand.name!r},"
            if operand.type in TYPE_LEVELS:
                for need in operand_needs(operand, index, subject):
                    yield Reason(need.level, need.text, number, None, index)
            else:
                yield Reason(NO_LEVEL, f"{subject} is {operand.label}", number, None, index)
        written = {index for operation in subgraph.operations for index in operation.outputs}
        for index in subgraph.outputs:
            if index not in written:
                name = subgraph.operands[index].name
                text = (
                    f"an output, operand {index} {name!r}, has no operation of its own to write it"
                )
                yield Reason(NO_LEVEL, text, number, None, index)
            written.discard(index)


_SURVEYS: WeakKeyDictionary[Model, Survey] = WeakKeyDictionary()


def survey(model: Model) -> Survey:
    if not isinstance(model, Model):
        raise InputError(f"only a Model has a feature level, not {type(model).__name__}")
    if model not in _SURVEYS:
        reached = reachable(model)
        found = Survey(reached)
        try:
            if model.dialect is Dialect.LITERT:
                with suppress(UnsupportedError):  # what we cannot run just has no level
                    check_support(reached)
                    check_file(reached)
            found.level()
        except NnexecError as error:
            raise error._within(model.name) from None
        _SURVEYS.setdefault(model, found)
    return _SURVEYS[model]


@guard_memory
def min_level(model: Model) -> Level:
    """The lowest feature level at which NNAPI takes the whole model, with the reasons."""
    found = survey(model)
    return Level(why for number in found.reachable() for why in found.level(number).reasons)
