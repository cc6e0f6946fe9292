"""Turns a stretch's operations into the nodes of one plan."""

from collections.abc import Mapping

import numpy as np

from nnexec.errors import ExecutionError, ModelError
from nnexec.graph import Array
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.resolution import Resolver, Tensors
from nnexec.runtime.planning.folding import compute, parameters_of, reads_shape
from nnexec.runtime.planning.subgraph import Scope
from nnexec.runtime.running.state import Ledger

_SMALL_BYTES = 2**14


class Trace:
    """`known` has the values that hold for this plan alone.

    A tensor has one of them as its `value` only while a shape rule reads it as a parameter.
    Otherwise a driver would take it for a constant of the model.
    """

    def __init__(
        self, scope: Scope, tensors: Tensors, known: Mapping[Tensor, Array], ledger: Ledger
    ) -> None:
        self.nodes: list[AnyNode] = []
        self.tensors, self.known = tensors, dict(known)
        self._scope, self._ledger = scope, ledger
        self._variables = {k: key for k, key in scope.variables.items() if k not in tensors}

    def add(self, resolver: Resolver) -> None:
        if not self.known:
            return self._add(resolver)
        # A rule that depends on data reads that too, but its nodes never reach a driver.
        read = (
            resolver.operation.inputs if resolver.entry.data_dependent else parameters_of(resolver)
        )
        given = map(self.tensors.get, read)
        shown = [tensor for tensor in given if tensor and tensor in self.known]
        for tensor in shown:
            tensor.value = self.known[tensor]
        self._add(resolver)
        for tensor in shown:
            tensor.value = None

    def result(self, index: int) -> Tensor:
        if index in self._variables:
            operand = self._scope.subgraph.operands[index]
            return self._ledger.current(self._variables[index], index, operand)
        if index not in self.tensors:
            raise ModelError(f"operand {index} is wanted as a result, but is omitted")
        return self.tensors[index]

    def _add(self, resolver: Resolver) -> None:
        operands, position = self._scope.subgraph.operands, resolver.position
        updated = self._variables and dict.fromkeys(
            index for index in resolver.operation.inputs if index in self._variables
        )
        for index in updated:
            self.nodes.append(
                self._ledger.read(position, self._variables[index], index, operands[index])
            )
            self.tensors[index] = self.nodes[-1].output
            self._ledger.assign(position, self._variables[index], self.tensors[index])
        if resolver.operation.type in (READ, ASSIGN):
            self.nodes += self._ledger.access(resolver, operands, self.tensors)
            return
        nodes = resolver.resolve(self.tensors)
        if not (resolver in self._scope.derivation.operations and self._fold(resolver, nodes)):
            self.nodes += nodes

    def _fold(self, resolver: Resolver, nodes: list[AnyNode]) -> bool:
        """A large result that no shape depends on is left to the drivers."""
        outputs = resolver.operation.outputs
        if not reads_shape(resolver):
            given = (self.tensors.get(index) for index in resolver.operation.inputs)
            if any(each and each.value is None and each not in self.known for each in given):
                return False
            is_large = sum(each.nbytes for each in nodes[-1].outputs) > _SMALL_BYTES
            if is_large and self._scope.derivation.needed.isdisjoint(outputs):
                return False
        try:
            values = compute(resolver, nodes, lambda k: np.asarray(self.known.get(k, k.value)))
        except MemoryError:  # which is no fault of the model
            raise
        except ExecutionError as error:
            raise ModelError(str(error)) from None
        results = [values[each] for each in nodes[-1].outputs]
        if resolver.entry.data_dependent:
            resolver.settle(self.tensors, results)
        for index, result in zip(outputs, results, strict=True):
            self.tensors[index].value = None
            self.known[self.tensors[index]] = result
        return True
