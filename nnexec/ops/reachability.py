"""Leaves out of a file's model what no entry point can reach, so that it refuses nothing."""

from collections.abc import Iterable
from dataclasses import replace

from nnexec.graph import Dialect, Lifetime, Model, OperandType, Operation, Subgraph
from nnexec.ops.definitions.control import CALLS, calls_in
from nnexec.ops.entry import CUSTOM_ENTRIES
from nnexec.ops.validation import operation_lack

_NOTHING = Subgraph((), (), (), ())


def reachable(model: Model, kept: Iterable[int] = ()) -> Model:
    """Everything keeps its number: a subgraph that nothing calls is emptied, and an operation is
    `skipped`. The main subgraph's `kept` tensors count as outputs."""
    if model.dialect is not Dialect.LITERT:
        return model
    wanted = {0: set(kept)}
    for entry in model.signatures.values():
        wanted.setdefault(entry.subgraph, set()).update(entry.outputs.values())
    subgraphs, waiting = [_NOTHING] * len(model.subgraphs), list(wanted)
    for number in waiting:
        graph = model.subgraphs[number]
        skipped = _skipped(graph, wanted[number].union(graph.outputs))
        subgraphs[number] = graph if skipped == graph.skipped else replace(graph, skipped=skipped)
        for _, callee in calls_in(graph):
            if callee not in wanted:
                wanted[callee] = set()
                waiting.append(callee)
    return model if tuple(subgraphs) == model.subgraphs else replace(model, subgraphs=(*subgraphs,))


def _may_have_effects(graph: Subgraph, operation: Operation) -> bool:
    if not operation.outputs or operation.type in CALLS or operation.type in CUSTOM_ENTRIES:
        return True
    operands = (graph.operands[index] for index in operation.inputs)
    return any(k.lifetime is Lifetime.VARIABLE or k.type is OperandType.RESOURCE for k in operands)


def _skipped(graph: Subgraph, needed: set[int]) -> frozenset[int]:
    """Of the operations that nothing needs, those that we cannot run, and what follows from them.

    The others still run, as they do in LiteRT.
    """
    idle = []
    for position, operation in reversed(list(enumerate(graph.operations))):
        if needed.isdisjoint(operation.outputs) and not _may_have_effects(graph, operation):
            idle.append((position, operation))
        else:
            needed.update(operation.inputs)
    skipped, absent = [], set[int]()
    for position, operation in reversed(idle):
        if operation_lack(graph, operation) or not absent.isdisjoint(operation.inputs):
            skipped.append(position)
            absent.update(operation.outputs)
    return frozenset(skipped)
