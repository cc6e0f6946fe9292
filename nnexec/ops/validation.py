"""Checks on a file's model that need no shapes: its wiring, and whether we support all of it."""

from collections import defaultdict
from collections.abc import Sequence

from nnexec.errors import ModelError, UnsupportedError
from nnexec.graph import Lifetime, Model, Operand, OperandType, Operation, Subgraph
from nnexec.ops.definitions.control import CALLS, within_composites
from nnexec.ops.definitions.variables import WITHOUT_OUTPUTS
from nnexec.ops.entry import find_entry
from nnexec.ops.signature import FileForm
from nnexec.ops.types import F32, GROUPED_S8, PER_CHANNEL

_CLAMPING = ("CAST", "QUANTIZE")
_COPYING = (
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "REVERSE", "BROADCAST_TO", "TILE", "FILL"),
    *("GATHER", "GATHER_ND", "SLICE", "STRIDED_SLICE", "DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP"),
    *("CONCATENATION", "PACK", "SPLIT", "SPLIT_V", "UNPACK", "DENSIFY", "READ_VARIABLE"),
)


def file_form(name: str) -> FileForm | None:
    entry = find_entry(name)
    return entry.file_form if entry else None


def data_inputs(subgraph: Subgraph, operation: Operation, form: FileForm) -> list[int]:
    """The operation's data operands, less an optional last one that was omitted."""
    count = len(operation.inputs) - len(form.parameters)
    data = list(operation.inputs[:count])
    if data and subgraph.operands[data[-1]].lifetime is Lifetime.NO_VALUE:
        data.pop()
    return data


def _given(subgraph: Subgraph, data: list[int], form: FileForm) -> list[int]:
    return [
        index
        for position, index in enumerate(data)
        if not (subgraph.operands[index].lifetime is Lifetime.NO_VALUE and form.may_omit(position))
    ]


def _with_offset(operand: Operand) -> OperandType:
    """Only an operation that takes a zero point for each channel is sure to heed a shared one."""
    return GROUPED_S8 if operand.type is PER_CHANNEL and operand.zero_point else operand.type


def _stays_narrow(name: str, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> bool:
    """Whether any result of 4 or 2 bits is sure to lie in its range, though it has a whole byte."""
    narrow = [each for each in outputs if each.bits]
    if not narrow or name in _CLAMPING:
        return True
    sources = {each.bits for each in inputs if each.type.dtype_name == narrow[0].type.dtype_name}
    return name in _COPYING and all(sources <= {each.bits} for each in narrow)


def operation_lack(subgraph: Subgraph, operation: Operation) -> str | None:
    form = file_form(operation.type)
    if form is None:
        return operation.type
    if operation.type in CALLS:  # they pass on any type that can be held
        lacks = (subgraph.operands[k].lack for k in (*operation.inputs, *operation.outputs))
        return next((f"{operation.type} of {lack}" for lack in lacks if lack), None)
    data = data_inputs(subgraph, operation, form)
    ends = [
        [subgraph.operands[index] for index in side]
        for side in (_given(subgraph, data, form), operation.outputs)
    ]
    inputs, outputs = ([each.type for each in side] for side in ends)
    # A wrong count is the model's fault, which check_wiring reports.
    if not outputs or not form.accepts_count(len(data)):
        return None
    is_known = not any(each.lack for side in ends for each in side)  # a typing may not list all
    if is_known and form.accepts_types(inputs, outputs) and _stays_narrow(operation.type, *ends):
        # Dynamic range layers subtract it, but quantized layers would not.
        if outputs == [F32] or form.accepts_types(*(list(map(_with_offset, k)) for k in ends)):
            return None
        return f"{operation.type} with a zero point on per-channel int8"
    source, target = (" and ".join(dict.fromkeys(each.label for each in side)) for side in ends)
    return f"{operation.type} from {source} to {target}"


def check_support(model: Model) -> None:
    """Raises one error that lists everything in the model that we cannot run."""
    counts: dict[str, int] = defaultdict(int)
    places = within_composites(model)
    for number, subgraph in enumerate(model.subgraphs):
        for _, operation in subgraph.running():
            if lack := operation_lack(subgraph, operation):
                counts[lack + places.get(number, "")] += 1
        ends = (subgraph.operands[index] for index in (*subgraph.inputs, *subgraph.outputs))
        counts.update({f"tensors of {each.lack}": 1 for each in ends if each.lack})
    lacks = [lack if count == 1 else f"{lack} ({count} times)" for lack, count in counts.items()]
    if lacks:
        raise UnsupportedError(f"not supported: {'; '.join(lacks)}")


def check_wiring(subgraph: Subgraph, more_outputs: Sequence[int] = ()) -> None:
    """Every operand is written once, before it is read."""

    def describe(index: int) -> str:
        return f"operand {index} {subgraph.operands[index].name!r}"

    if len(set(subgraph.inputs)) != len(subgraph.inputs):
        raise ModelError(f"its inputs, {list(subgraph.inputs)}, repeat an operand")
    ready = {
        index
        for index, operand in enumerate(subgraph.operands)
        if operand.value is not None or operand.lifetime in (Lifetime.VARIABLE, Lifetime.SUBGRAPH)
    }
    ready.update(subgraph.inputs)
    for position, operation in subgraph.running():
        where = f"operation {position} ({operation.type})"
        form = file_form(operation.type)
        assert form is not None
        data = data_inputs(subgraph, operation, form)
        if not form.accepts_count(len(data)):
            takes = ", ".join(form.data) or "none"
            raise ModelError(f"{where} has {len(data)} inputs, but takes {takes}")
        if not operation.outputs and operation.type not in (*CALLS, *WITHOUT_OUTPUTS):
            raise ModelError(f"{where} has no outputs")
        for name, index in zip(form.data, data, strict=False):
            if (
                name.endswith("state")
                and subgraph.operands[index].lifetime is not Lifetime.VARIABLE
            ):
                raise ModelError(f"{where} updates {describe(index)}, which is not a variable")
        data = _given(subgraph, data, form)
        for index in operation.inputs:
            omitted = subgraph.operands[index].lifetime is Lifetime.NO_VALUE and index not in data
            if index not in ready and not omitted:
                raise ModelError(f"{where} reads {describe(index)} before it has a value")
        for index in operation.outputs:
            if index in ready:
                raise ModelError(f"{where} writes {describe(index)}, which already has a value")
            ready.add(index)
    for index in *subgraph.outputs, *more_outputs:
        if index not in ready:
            raise ModelError(f"its output, {describe(index)}, is never written")
