"""Checks a file's subgraphs, and the operations and signatures that join them."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from nnexec.errors import ModelError, NnexecError, UnsupportedError
from nnexec.graph import Model, Operand, OperandType, Operation, Subgraph
from nnexec.ops.definitions.control import (
    CALL_ONCE,
    CALLS,
    CASE,
    COMPOSITE,
    COMPOSITE_PARAMETERS,
    calls_in,
    within_composites,
)
from nnexec.ops.definitions.variables import ASSIGN, HANDLE, READ
from nnexec.ops.entry import require
from nnexec.ops.limits import MAX_NESTING, Limits, check_counts
from nnexec.ops.validation import check_wiring

_NOT_NUMBERS = (OperandType.RESOURCE, OperandType.TENSOR_STRING, OperandType.OPAQUE)


class Size(NamedTuple):
    operations: int
    operands: int


def check_nesting(model: Model, most: int = MAX_NESTING) -> list[int]:
    """The subgraphs, each after those that it refers to."""
    references = {
        index: {operand.subgraph for operand in subgraph.operands if operand.subgraph is not None}
        for index, subgraph in enumerate(model.subgraphs)
    }
    depths: dict[int, int] = {}
    try:
        for index in TopologicalSorter(references).static_order():
            depths[index] = max((depths[inner] + 1 for inner in references[index]), default=0)
    except CycleError as error:
        raise ModelError(
            f"subgraphs {error.args[1][:0:-1]} refer to each other in a cycle"
        ) from None
    if (depth := max(depths.values())) > most:
        raise UnsupportedError(f"its subgraphs nest {depth} deep; the limit is {most}")
    return list(depths)


def expanded_size(model: Model) -> Size:
    """What composites add to the subgraphs that hold them. An operand counts at each mention."""
    added: dict[int, Size] = {}
    whole: dict[int, Size] = {}
    opened = {0, *(each.subgraph for each in model.signatures.values())}
    for number in check_nesting(model):
        graph = model.subgraphs[number]
        calls = list(calls_in(graph))
        opened.update(callee for each, callee in calls if each.type != COMPOSITE)
        added[number] = _total([whole[callee] for each, callee in calls if each.type == COMPOSITE])
        mentions = sum(len(k.inputs + k.outputs + k.intermediates) for k in graph.operations)
        own = Size(len(graph.operations), mentions + len(graph.inputs + graph.outputs))
        whole[number] = _total([own, added[number]])
    return _total([added[number] for number in opened])


def _total(sizes: Sequence[Size]) -> Size:
    return Size(sum(each.operations for each in sizes), sum(each.operands for each in sizes))


def check_size(model: Model, limits: Limits) -> None:
    """Calls can double the work at each level with no loop, so a subgraph counts at each call."""
    graphs = model.subgraphs
    entered = [graphs[each.subgraph] for each in model.signatures.values() if each.subgraph]
    for listed in graphs, entered:  # each of those signatures is planned apart
        operands = sum(len(each.operands) for each in listed)
        check_counts(operands, sum(len(each.operations) for each in listed), limits)
    if len(graphs) == 1:
        return
    counts: dict[int, int] = {}
    for number in check_nesting(model, limits.subgraph_depth):
        graph = graphs[number]
        counts[number] = len(graph.operations)
        for operation in graph.operations:
            callees = (graph.operands[index].subgraph for index in operation.inputs)
            called = [counts[each] for each in callees if each is not None]
            takes_one = operation.type in ("IF", CASE)
            counts[number] += max(called, default=0) if takes_one else sum(called)
    limits._check("operations", max(counts.values()), "its calls expand to {} operations")
    size = expanded_size(model)
    limits._check("operations", size.operations, "its composites expand to {} operations")
    limits._check("operands", size.operands, "its composites expand to {} operands")


def check_file(model: Model) -> None:
    """The model's operations must all be supported."""
    named: dict[int, list[int]] = {}
    inputs = [set(each.inputs) for each in model.subgraphs]
    for name, entry in model.signatures.items():
        stray = set(entry.inputs.values()) - inputs[entry.subgraph]
        require(not stray, f"signature {name!r} takes tensors {sorted(stray)}, which are no inputs")
        named.setdefault(entry.subgraph, []).extend(entry.outputs.values())
    require(model.main.outputs or model.signatures, "it has no outputs")
    for number, subgraph in enumerate(model.subgraphs):
        try:
            check_wiring(subgraph, named.get(number, ()))
            for position, operation in subgraph.running():
                try:
                    _check_operation(model, subgraph, operation)
                except ModelError as error:
                    raise error._within(f"operation {position} ({operation.type})") from None
        except NnexecError as error:
            place = f"subgraph {number}{within_composites(model).get(number, '')}"
            raise (error._within(place) if number else error) from None
    if any(each.type in CALLS for graph in model.subgraphs for each in graph.operations):
        check_nesting(model)


def _dtypes(operands: Sequence[Operand]) -> list[str]:
    """The names of NumPy's would not tell a resource from int32, or strings from no operand."""
    kinds = (each.type for each in operands)
    return [kind.label if kind in _NOT_NUMBERS else kind.dtype_name for kind in kinds]


def _check_callee(name: str, callee: Subgraph, takes: list[str], gives: list[str]) -> None:
    """Shapes pass freely, and quantization is each side's own affair, as in LiteRT."""
    for verb, indices, wanted in ("takes", callee.inputs, takes), ("gives", callee.outputs, gives):
        found = _dtypes([callee.operands[index] for index in indices])
        require(found == wanted, f"its {name} {verb} {found}, not {wanted}")


def _check_operation(model: Model, subgraph: Subgraph, operation: Operation) -> None:
    kind = operation.type
    if kind not in (*CALLS, HANDLE, READ, ASSIGN):
        return
    given = [subgraph.operands[index] for index in operation.inputs]
    callees = [model.subgraphs[each.subgraph] for each in given if each.subgraph is not None]
    inputs = _dtypes(given[: len(given) - len(callees)])
    outputs = _dtypes([subgraph.operands[index] for index in operation.outputs])
    if kind == "IF":
        require(inputs[0] == "bool", f"its condition is {inputs[0]}, not bool")
        _check_callee("then_branch", callees[0], inputs[1:], outputs)
        _check_callee("else_branch", callees[1], inputs[1:], outputs)
    elif kind == CASE:
        require(callees, "it has no branches")
        index = inputs[0] if inputs else "missing"
        require(index == "int32", f"its index is {index}, not int32")
        for position, callee in enumerate(callees):
            _check_callee(f"branch {position}", callee, inputs[1:], outputs)
    elif kind == COMPOSITE:
        _check_callee("decomposition", callees[0], inputs[: 1 - COMPOSITE_PARAMETERS], outputs)
    elif kind == "WHILE":
        require(inputs == outputs, f"it takes {inputs}, but gives {outputs}")
        _check_callee("condition", callees[0], inputs, ["bool"])
        _check_callee("body", callees[1], inputs, inputs)
    else:
        count = int(kind in (HANDLE, READ))
        require(len(outputs) == count, f"it has {len(outputs)} outputs, not {count}")
        if kind == CALL_ONCE:
            _check_callee("body", callees[0], [], [])
        elif kind != HANDLE:
            require(inputs[-1] == "resource", f"its variable is {inputs[-1]}, not a resource")
