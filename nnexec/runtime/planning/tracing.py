"""Follows operations in order, with known shapes, and writes down the nodes that they become."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nnexec.errors import ExecutionError, InputError, ModelError
from nnexec.graph import Array, Lifetime
from nnexec.graph.carried import is_carried
from nnexec.ops.definitions.control import CALLS
from nnexec.ops.definitions.randomness import RANDOM
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.resolution import Resolver, Tensors
from nnexec.ops.tensors import temporary
from nnexec.program.plan import Item, View
from nnexec.runtime.planning import control_flow
from nnexec.runtime.planning.folding import compute, is_pure, parameters_of, reads_shape
from nnexec.runtime.planning.loop_slices import LoopSlices
from nnexec.runtime.planning.subgraph import FoldedSubgraph
from nnexec.runtime.planning.variables import resource_key

_SMALL_BYTES = 2**14


class Nodes(NamedTuple):
    """A straight run of one subgraph's nodes, which drivers have yet to turn into steps."""

    subgraph: FoldedSubgraph
    place: str
    nodes: list[AnyNode]


@dataclass
class Trace:
    """What all the subgraphs of one plan write to.

    `known` has the values that hold for this plan alone. A tensor has one of them as its `value`
    only while a shape rule reads it, or a driver would take it for a constant of the model.
    """

    subgraph: Callable[[int], FoldedSubgraph]
    known: dict[Tensor, Array]
    variables: dict[Hashable, Tensor]  # the present value of each that has one
    items: list[Item | Nodes] = field(default_factory=list)
    guards: set[AnyNode] = field(default_factory=set)  # see `LoopSlices`
    spare: set[AnyNode] = field(default_factory=set)  # to be dropped, if nothing reads their result


class Tracer:
    """Traces one call of one subgraph. `place` names the calls that lead to it."""

    def __init__(
        self,
        trace: Trace,
        subgraph: FoldedSubgraph,
        tensors: Tensors,
        place: str = "",
        loop_depth: int = 0,
    ) -> None:
        self.trace, self.subgraph, self.tensors = trace, subgraph, tensors
        self.place, self.loop_depth = place, loop_depth
        self._variables = {k: key for k, key in subgraph.variables.items() if k not in tensors}
        self._slices = None
        if loop_depth:
            self._slices = LoopSlices(subgraph, tensors, trace.known, trace.guards, trace.spare)

    def add(self, resolver: Resolver) -> None:
        try:
            if resolver in self.subgraph.on_strings:
                raise control_flow.DynamicError
            if resolver.operation.type in CALLS:
                control_flow.inline(self, resolver)
                return
            nodes = self._slices.rewrite(resolver) if self._slices else None
            if nodes is None:
                nodes = self._resolve_with_known_values(resolver)
        except control_flow.DynamicError as error:
            error.args = (str(error) or f"{self.place}{resolver}",)  # the innermost one's
            raise
        if self._slices:
            self._slices.note(nodes)
        self.emit(nodes)

    def emit(self, nodes: Sequence[AnyNode]) -> None:
        items = self.trace.items
        # A call ends with an item of another kind, or leaves another place.
        if not (items and isinstance(items[-1], Nodes) and items[-1].place is self.place):
            items.append(Nodes(self.subgraph, self.place, []))
        assert isinstance(items[-1], Nodes)
        items[-1].nodes.extend(nodes)

    def optional(self, index: int) -> Tensor | None:
        """None if the operand is omitted."""
        if self._slices:
            self._slices.require_whole([index])
        if index in self._variables:
            return self.trace.variables[self._variables[index]]
        return self.tensors.get(index)

    def result(self, index: int) -> Tensor:
        if (tensor := self.optional(index)) is None:
            raise ModelError(f"operand {index} is wanted as a result, but is omitted")
        return tensor

    def bind(self, index: int, source: Tensor) -> None:
        """Gives an operand the value of another subgraph's tensor, without a copy."""
        operand = self.subgraph.operands[index]
        if self.subgraph.rules.declared_shapes_bind and not operand.admits(source.shape):
            raise control_flow.DynamicError
        if source.value is not None:
            operand = replace(operand, lifetime=Lifetime.CONSTANT_COPY, value=source.value)
        tensor = self.tensors[index] = Tensor(index, operand, source.shape)
        if source in self.trace.known:
            self.trace.known[tensor] = self.trace.known[source]
        elif source.value is None:
            self.trace.items.append(View(source, tensor))

    def call(
        self, place: str, number: int, arguments: Sequence[Tensor | None], loop_depth: int
    ) -> list[Tensor]:
        """Traces another subgraph in line, and returns its outputs."""
        callee = self.trace.subgraph(number)
        place = f"{place}subgraph {number}: "
        inner = Tracer(self.trace, callee, callee.constants.copy(), place, loop_depth)
        for index, argument in zip(callee.inputs, arguments, strict=True):
            if argument:
                inner.bind(index, argument)
        for resolver in callee.resolvers:
            inner.add(resolver)
        return list(map(inner.result, callee.outputs))

    def _resolve_with_known_values(self, resolver: Resolver) -> list[AnyNode]:
        known = self.trace.known
        if not known:
            return self._resolve(resolver)
        # A rule that depends on data reads that too, but its nodes never reach a driver.
        read = (
            resolver.operation.inputs if resolver.entry.data_dependent else parameters_of(resolver)
        )
        shown = [tensor for tensor in map(self.tensors.get, read) if tensor and tensor in known]
        for tensor in shown:
            tensor.value = known[tensor]
        nodes = self._resolve(resolver)
        for tensor in shown:
            tensor.value = None
        return nodes

    def _resolve(self, resolver: Resolver) -> list[AnyNode]:
        copies = self._copy_variable_tensors(resolver) if self._variables else []
        if resolver.operation.type in (READ, ASSIGN):
            return [*copies, *self._access_resource(resolver)]
        nodes = resolver.resolve(self.tensors)
        if self._may_fold(resolver) and self._fold(resolver, nodes):
            return copies
        if resolver.entry.data_dependent:
            raise control_flow.DynamicError
        return copies + nodes

    def _copy_variable_tensors(self, resolver: Resolver) -> list[AnyNode]:
        """The operation updates the copies, which then are the variables."""
        nodes: list[AnyNode] = []
        for index in dict.fromkeys(k for k in resolver.operation.inputs if k in self._variables):
            key = self._variables[index]
            nodes.append(self._read(resolver, self.trace.variables[key], index))
            # Each use of a composite finds its generators at their start.
            if not (resolver.origin and resolver.operation.type in RANDOM):
                self.trace.variables[key] = self.tensors[index]
        return nodes

    def _access_resource(self, resolver: Resolver) -> list[AnyNode]:
        *given, handle = (self.tensors[index] for index in resolver.operation.inputs)
        key, variables = resource_key(handle.value), self.trace.variables
        if is_carried(key):
            self._access_carried(resolver, key, handle.operand.name)
            return []
        if given:
            variables[key] = temporary(given[0], given[0].shape)
            return [resolver.node(ASSIGN, None, given, [variables[key]])]
        (index,) = resolver.operation.outputs
        if key not in variables:
            raise ModelError(f"{resolver}: its variable, {handle}, has not been assigned a value")
        held, wanted = variables[key].dtype, self.subgraph.operands[index].dtype
        if held != wanted:
            raise ModelError(f"{resolver}: its variable, {handle}, holds {held}, not {wanted}")
        return [self._read(resolver, variables[key], index)]

    def _access_carried(self, resolver: Resolver, key: int, name: str) -> None:
        """It needs no driver, and the nodes around it stay in one run for their passes."""
        held = self.trace.variables[key]
        for index in resolver.operation.outputs:
            self.tensors[index] = Tensor(index, self.subgraph.operands[index], held.shape)
            self.trace.items.insert(0, View(held, self.tensors[index]))
        for index in resolver.operation.inputs[:-1]:
            if (shape := self.tensors[index].shape) != held.shape:
                raise InputError(
                    f"cannot carry {name!r}: its input has shape {list(held.shape)}, "
                    f"but its output comes out with shape {list(shape)}"
                )
            self.trace.variables[key] = self.tensors[index]

    def _read(self, resolver: Resolver, value: Tensor, index: int) -> AnyNode:
        self.tensors[index] = Tensor(index, self.subgraph.operands[index], value.shape)
        return resolver.node(READ, None, [value], [self.tensors[index]])

    def _may_fold(self, resolver: Resolver) -> bool:
        """What follows from shapes and, in a called subgraph, from arguments that are known."""
        if resolver in self.subgraph.derivation.operations:
            return True
        return bool(self.place) and self.subgraph.rules.folds_constants and is_pure(resolver)

    def _fold(self, resolver: Resolver, nodes: list[AnyNode]) -> bool:
        """A large result that no shape depends on is left to the drivers."""
        outputs, known = resolver.operation.outputs, self.trace.known
        if not reads_shape(resolver):
            given = map(self.tensors.get, resolver.operation.inputs)
            if any(each and each.value is None and each not in known for each in given):
                return False
            is_large = sum(each.nbytes for each in nodes[-1].outputs) > _SMALL_BYTES
            if is_large and self.subgraph.derivation.needed.isdisjoint(outputs):
                return False
        try:
            values = compute(resolver, nodes, lambda k: np.asarray(known.get(k, k.value)))
        except MemoryError:  # which is no fault of the model
            raise
        except ExecutionError as error:
            raise ModelError(str(error)) from None
        results = [values[each] for each in nodes[-1].outputs]
        if resolver.entry.data_dependent:
            resolver.settle(self.tensors, results)
        for index, result in zip(outputs, results, strict=True):
            self.tensors[index].value = None
            known[self.tensors[index]] = result
        return True
