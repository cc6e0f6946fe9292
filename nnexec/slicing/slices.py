"""Cuts out of a model the operations that a feature level takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from weakref import WeakKeyDictionary, WeakValueDictionary

from nnexec.errors import ModelError, NnexecError, guard_memory
from nnexec.graph import Dialect, Lifetime, Model, Operand, Subgraph
from nnexec.ops.levels import model_level
from nnexec.ops.nnapi_validation import validate
from nnexec.slicing.level import parse_level
from nnexec.slicing.survey import Survey, survey

_FIXED = (Lifetime.NO_VALUE, Lifetime.SUBGRAPH)


@dataclass(frozen=True, eq=False)
class Slice:
    """`model` is a valid NNAPI model of at most `level`. If it is None, `reason` says why.

    `operations`, `inputs` and `outputs` give the original's index for each of the slice's.
    `dropped` says why each of the original's other operations is not in it.
    """

    level: int
    model: Model | None
    operations: tuple[int, ...] = ()
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    dropped: Mapping[int, str] = field(default_factory=dict, repr=False)
    reason: str | None = None
    _is_faulty: bool = field(default=False, repr=False)


def _boundary(subgraph: Subgraph, kept: Sequence[int]) -> tuple[list[int], list[int]]:
    """The inputs and outputs of the kept operations, taken together."""
    operations = [subgraph.operations[position] for position in kept]
    read = {index for each in operations for index in each.inputs}
    written = [index for each in operations for index in each.outputs]
    sources = [*subgraph.inputs, *(k for each in subgraph.operations for k in each.outputs)]
    wanted = {index for each in subgraph.operations for index in each.inputs} - read
    wanted.update(subgraph.outputs)
    read.difference_update(written)
    return [k for k in sources if k in read], [k for k in written if k in wanted]


def _extract(
    found: Survey,
    number: int,
    kept: Sequence[int],
    inputs: Sequence[int],
    outputs: Sequence[int],
    callees: Mapping[int, int],
) -> Subgraph:
    """`callees` gives the new number of each subgraph."""
    operands: list[Operand] = []
    indices: dict[object, int] = {}
    roles = dict.fromkeys(inputs, Lifetime.SUBGRAPH_INPUT)
    roles |= dict.fromkeys(outputs, Lifetime.SUBGRAPH_OUTPUT)

    def place(index: int, operand: Operand) -> int:
        # Two forms may spell one of a file's constants in different ways.
        is_fixed = operand.value is not None or operand.lifetime in _FIXED
        key = operand if is_fixed else index
        if key not in indices:
            indices[key] = len(operands)
            if operand.subgraph is not None:
                operand = replace(operand, subgraph=callees[operand.subgraph])
            elif not is_fixed:
                lifetime = roles.get(index, Lifetime.TEMPORARY_VARIABLE)
                operand = replace(operand, lifetime=lifetime, has_rank=True)  # as its shape says
            operands.append(operand)
        return indices[key]

    def places(listed: Sequence[int], table: Sequence[Operand]) -> tuple[int, ...]:
        return tuple(place(index, table[index]) for index in listed)

    declared, findings = found.subgraphs[number].operands, found.findings(number)
    first = places(inputs, declared)
    operations = [
        replace(each, inputs=places(each.inputs, table), outputs=places(each.outputs, table))
        for each, table in filter(None, (findings[position].form for position in kept))
    ]
    last = places(outputs, declared)
    return Subgraph(tuple(operands), tuple(operations), first, last)


def _cut(model: Model, found: Survey, level: int) -> Slice:
    findings = found.findings()
    dropped = {k: why for k, each in enumerate(findings) if (why := each.level.refusal(level))}
    kept = [position for position in range(len(findings)) if position not in dropped]

    def no_slice(reason: str, is_faulty: bool = False) -> Slice:
        every = {k: dropped.get(k, f"there is no slice: {reason}") for k in range(len(findings))}
        return Slice(level, None, (), (), (), MappingProxyType(every), reason, is_faulty)

    if not kept:
        return no_slice(f"level {level} takes none of the operations")
    callers = [position for position in kept if findings[position].calls]
    if callers and found.level().refusal(level):
        caller = f"operation {callers[0]} ({model.main.operations[callers[0]].type})"
        return no_slice(f"{caller} would stay, and only a whole model keeps its subgraphs")
    inputs, outputs = _boundary(model.main, kept)
    if not outputs:
        return no_slice("nothing reads the results of the operations that would stay")

    callees = {old: new for new, old in enumerate(found.reachable() if callers else [0])}
    subgraphs = [_extract(found, 0, kept, inputs, outputs, callees)]
    for number in list(callees)[1:]:
        whole = model.subgraphs[number]
        every = range(len(whole.operations))
        subgraphs.append(_extract(found, number, every, whole.inputs, whole.outputs, callees))
    cut = Model(f"{model.name} at level {level}", tuple(subgraphs), dialect=Dialect.NNAPI)
    try:
        validate(cut)
    except NnexecError as error:
        return no_slice(f"the slice is invalid: {error}", is_faulty=True)
    if (needed := model_level(cut)) > level:
        return no_slice(f"the slice still needs level {needed}", is_faulty=True)
    return Slice(level, cut, tuple(kept), tuple(inputs), tuple(outputs), MappingProxyType(dropped))


_SLICES: WeakKeyDictionary[Survey, dict[int, Slice]] = WeakKeyDictionary()
# A model that is its own slice would never be freed if the cache owned that slice.
_WHOLE: WeakValueDictionary[tuple[Survey, int], Slice] = WeakValueDictionary()


@guard_memory
def slice(model: Model, level: int | str, *, strict: bool = False) -> Slice:
    """The largest valid model at a feature level, or the reason why there is none.

    With `strict`, a slice that fails validation or still exceeds the level raises ModelError.
    """
    number, found = parse_level(level), survey(model)
    if model.dialect is Dialect.NNAPI and not found.level().refusal(number):
        main = model.main
        whole = Slice(number, model, tuple(range(len(main.operations))), main.inputs, main.outputs)
        return _WHOLE.setdefault((found, number), whole)
    slices = _SLICES.setdefault(found, {})
    result = slices.get(number) or slices.setdefault(number, _cut(model, found, number))
    if strict and result._is_faulty:
        raise ModelError(f"{model.name}: {result.reason}")
    return result
