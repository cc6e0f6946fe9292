"""Writes IF, CASE, WHILE and CALL_ONCE into a plan, with their subgraphs in line.

That needs shapes that stay fixed: the arms of a branch must agree, and a loop must give back the
shapes that it took, for variables too. Otherwise `running/control.py` runs the operation in Python.

Each value that a loop changes, or that the arms give, gets a tensor of its own and is moved there.
`program/coalescing.py` then removes the moves that are not needed.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from nnexec.errors import UnsupportedError
from nnexec.graph import Array
from nnexec.ops.definitions.control import CALL_ONCE, CASE
from nnexec.ops.node import Activation, Tensor
from nnexec.ops.resolution import Resolver
from nnexec.ops.tensors import constant, temporary
from nnexec.program.plan import Jump, Label, LoopClock, Move, Step, View
from nnexec.runtime.planning.variables import FLAG, GENERATOR_START, call_once_key, plain_tensor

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
    for key in (key for number in callees for key in tracer.trace.subgraph(number).generators):
        _assign(tracer, key, GENERATOR_START)
    if kind == "WHILE":
        results = _loop(tracer, step, place, callees, arguments)
    else:
        chooser = _one_element(arguments[0])
        conditions = _cases(tracer, resolver, chooser, len(callees)) if kind == CASE else [chooser]
        results = _branch(tracer, step, place, callees, conditions, arguments[1:])
    for index, result in zip(resolver.operation.outputs, results, strict=False):
        tracer.bind(index, _given(result))


def _call_once(tracer: "Tracer", place: str, callee: int) -> None:
    """Plans depend on which variables have values, so only the first run's holds the call."""
    if (key := call_once_key(callee)) not in tracer.trace.variables:
        tracer.call(place, callee, (), tracer.loop_depth)
        _assign(tracer, key, FLAG)


def _assign(tracer: "Tracer", key: Hashable, value: Array) -> None:
    tensor = tracer.trace.variables[key] = plain_tensor(value.dtype, value.shape)
    tracer.trace.known[tensor] = value


def _given(tensor: Tensor | None) -> Tensor:
    if tensor is None:
        raise DynamicError
    return tensor


def _one_element(tensor: Tensor | None) -> Tensor:
    if tensor is None or tensor.size != 1:
        raise DynamicError
    return tensor


def _like(tensor: Tensor) -> Tensor:
    return temporary(tensor, tensor.shape)


def _moves(step: Step, sources: Sequence[Tensor], targets: Sequence[Tensor]) -> list[Move]:
    pairs = list(zip(sources, targets, strict=True))
    if any((a.dtype, a.shape) != (b.dtype, b.shape) for a, b in pairs):
        raise DynamicError
    return [Move(step, source, target) for source, target in pairs]


def _cases(tracer: "Tracer", resolver: Resolver, index: Tensor, count: int) -> list[Tensor]:
    """Whether the index names each arm but the last, which takes every other value."""
    numbers = (constant(index, np.full(index.shape, k, index.dtype)) for k in range(count - 1))
    nodes = [
        resolver.node(
            "EQUAL", Activation.NONE, [index, number], [plain_tensor(np.dtype(bool), index.shape)]
        )
        for number in numbers
    ]
    tracer.emit(nodes)
    return [node.output for node in nodes]


def _branch(
    tracer: "Tracer",
    step: Step,
    place: str,
    arms: Sequence[int],
    conditions: Sequence[Tensor],
    arguments: Sequence[Tensor | None],
) -> Sequence[Tensor | None]:
    """Takes the first arm whose condition holds, or else the last, which has none."""
    trace, end = tracer.trace, Label()
    items, before, traced = trace.items, trace.variables, []
    for arm in arms:
        trace.items, trace.variables = [], before.copy()
        results = tracer.call(place, arm, arguments, tracer.loop_depth)
        traced.append((trace.items, trace.variables, results))
    _, first, first_results = traced[0]
    if any(variables.keys() != first.keys() for _, variables, _ in traced):
        raise DynamicError
    assigned = [
        key for key in first if any(each[key] is not before.get(key) for _, each, _ in traced)
    ]
    outputs, values = list(map(_like, first_results)), {k: _like(first[k]) for k in assigned}
    for k, (body, variables, results) in enumerate(traced):
        sources = [*results, *map(variables.__getitem__, assigned)]
        body += _moves(step, sources, [*outputs, *values.values()])
        if k < len(conditions):
            following = Label()
            body = [Jump(step, following, conditions[k]), *body, Jump(step, end), following]
        items += body
    items += [end] if conditions else []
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
    items += [Jump(step, end, _one_element(condition)), LoopClock(step, depth, starts=False)]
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
