"""Writes IF, WHILE and CALL_ONCE into a plan, with their subgraphs in line.

That needs shapes that stay fixed: the arms of an IF must agree, and a loop must give back the
shapes that it took, for variables too. Otherwise `running/control.py` runs the operation in Python.

Each value that a loop changes, or that the arms give, gets a tensor of its own and is moved there.
`program/coalescing.py` then removes the moves that are not needed.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from nnexec.errors import UnsupportedError
from nnexec.ops.definitions.control import CALL_ONCE
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import Resolver
from nnexec.ops.tensors import temporary
from nnexec.program.plan import Item, Jump, Label, LoopClock, Move, Step, View
from nnexec.runtime.planning.variables import FLAG, call_once_key, plain_tensor

if TYPE_CHECKING:
    from nnexec.runtime.planning.tracing import Tracer


class DynamicError(UnsupportedError):
    """The operations cannot be one program, because of strings or of a shape that varies."""


def inline(tracer: "Tracer", resolver: Resolver) -> None:
    subgraph, kind = tracer.subgraph, resolver.operation.type
    callees, place = subgraph.callees(resolver), f"{tracer.place}{resolver}: "
    if kind == CALL_ONCE:
        _call_once(tracer, place, *callees)
        return
    step = subgraph.step_for(resolver)
    step.place = tracer.place
    tracer.trace.items.append(step)
    arguments = list(map(tracer.optional, subgraph.arguments(resolver)))
    results = (_branch if kind == "IF" else _loop)(tracer, step, place, callees, arguments)
    for index, result in zip(resolver.operation.outputs, results, strict=False):
        tracer.bind(index, _given(result))


def _call_once(tracer: "Tracer", place: str, callee: int) -> None:
    """Plans depend on which variables have values, so only the first run's holds the call."""
    trace = tracer.trace
    if (key := call_once_key(callee)) not in trace.variables:
        tracer.call(place, callee, (), tracer.loop_depth)
        trace.variables[key] = plain_tensor(FLAG.dtype, FLAG.shape)
        trace.known[trace.variables[key]] = FLAG


def _given(tensor: Tensor | None) -> Tensor:
    if tensor is None:
        raise DynamicError
    return tensor


def _unless(step: Step, condition: Tensor | None, label: Label) -> Jump:
    if _given(condition).size != 1:
        raise DynamicError
    return Jump(step, label, condition)


def _like(tensor: Tensor) -> Tensor:
    return temporary(tensor, tensor.shape)


def _moves(step: Step, sources: Sequence[Tensor], targets: Sequence[Tensor]) -> list[Move]:
    pairs = list(zip(sources, targets, strict=True))
    if any((a.dtype, a.shape) != (b.dtype, b.shape) for a, b in pairs):
        raise DynamicError
    return [Move(step, source, target) for source, target in pairs]


def _branch(
    tracer: "Tracer",
    step: Step,
    place: str,
    arms: Sequence[int],
    arguments: Sequence[Tensor | None],
) -> Sequence[Tensor | None]:
    trace, otherwise, end = tracer.trace, Label(), Label()
    items, before, traced = trace.items, trace.variables, []
    items.append(_unless(step, arguments[0], otherwise))
    for arm in arms:
        trace.items, trace.variables = [], before.copy()
        results = tracer.call(place, arm, arguments[1:], tracer.loop_depth)
        traced.append((trace.items, trace.variables, results))
    (_, first, first_results), (_, second, _) = traced
    if first.keys() != second.keys():
        raise DynamicError
    assigned = [key for key in first if first[key] is not second[key]]
    outputs, values = list(map(_like, first_results)), {k: _like(first[k]) for k in assigned}
    endings: list[list[Item]] = [[Jump(step, end), otherwise], [end]]
    for (body, variables, results), ending in zip(traced, endings, strict=True):
        sources = [*results, *map(variables.__getitem__, assigned)]
        items += [*body, *_moves(step, sources, [*outputs, *values.values()]), *ending]
    trace.items, trace.variables = items, before | values
    return outputs


def _loop(
    tracer: "Tracer",
    step: Step,
    place: str,
    callees: Sequence[int],
    arguments: Sequence[Tensor | None],
) -> Sequence[Tensor | None]:
    trace, depth, top, end = tracer.trace, tracer.loop_depth, Label(), Label()
    items, body = trace.items, trace.subgraph(callees[1])
    # What the body hands on as it came stays the argument itself, which may be a constant.
    changing = [k for k, index in enumerate(body.outputs) if index != body.inputs[k]]
    carried = {k: _like(_given(arguments[k])) for k in changing}
    items += (Move(step, _given(arguments[k]), tensor) for k, tensor in carried.items())
    state = [carried.get(k, argument) for k, argument in enumerate(arguments)]

    # Only tracing the loop shows which variables it assigns, so each is carried until then.
    before, first_entry = trace.variables, len(items)
    homes: dict[Hashable, Tensor] = {key: _like(value) for key, value in before.items()}
    items += (Move(step, before[key], home) for key, home in homes.items())
    trace.variables = homes.copy()

    items += [LoopClock(step, depth, starts=True), top]
    (condition,) = tracer.call(place, callees[0], state, depth + 1)
    at_exit = trace.variables.copy()
    items += [_unless(step, condition, end), LoopClock(step, depth, starts=False)]
    results = tracer.call(place, callees[1], state, depth + 1)
    if trace.variables.keys() != homes.keys():
        raise DynamicError

    sources, targets = [results[k] for k in carried], list(carried.values())
    for position, (key, home) in enumerate(homes.items(), first_entry):
        if trace.variables[key] is home:
            items[position], at_exit[key] = View(before[key], home), before[key]
        else:
            sources.append(trace.variables[key])
            targets.append(home)
    # In two rounds, because one value may take another's place.
    held = list(map(_like, targets))
    items += [*_moves(step, sources, held), *_moves(step, held, targets), Jump(step, top), end]
    trace.variables = at_exit
    return state
