"""Replaces each STABLEHLO_COMPOSITE by the operations of its decomposition.

They take its place among the caller's own, so folding, cuts and the drivers' passes see one
straight graph. The caller's operands keep their indices, and the decompositions' follow them.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from nnexec.graph import Lifetime, Model, Operand, Operation
from nnexec.graph.composite import Composite, Origin
from nnexec.ops.definitions.control import COMPOSITE, COMPOSITE_PARAMETERS, same_kind
from nnexec.tflite.control_operators import CompositeOptions

Source = tuple[int, int]  # a subgraph, and an operand of it


class Placed(NamedTuple):
    """`position` is the file's: the operation's own, or that of the outermost composite."""

    position: int
    operation: Operation
    origin: Origin | None


class _InnerIndex(int):
    """The index of a decomposition's operand in the caller. Messages show the file's instead."""

    source: Source

    def __repr__(self) -> str:
        return f"{self.source[1]} of subgraph {self.source[0]}"


class Expansion:
    """One subgraph without composites. `ops/calls.py` has checked its size, and for cycles.

    `read` is `read_composite`, with a cache that all of the model's subgraphs share.
    """

    def __init__(self, model: Model, number: int, read: Callable[..., CompositeOptions]) -> None:
        self._model, self.number, self._read = model, number, read
        self._shared: dict[Source, int] = {}
        self.operands = list(model.subgraphs[number].operands)
        self.operations: list[Placed] = []
        for position, operation in model.subgraphs[number].running():
            self._add(Placed(position, operation, None))

    def variables(self) -> dict[int, Source]:
        """The variable tensors, each with its key in the state."""
        sources = {index: source for source, index in self._shared.items()}
        return {
            k: sources.get(k, (self.number, k))
            for k, each in enumerate(self.operands)
            if each.lifetime is Lifetime.VARIABLE
        }

    def _add(self, placed: Placed) -> None:
        if placed.operation.type != COMPOSITE:
            self.operations.append(placed)
            return
        position, operation, origin = placed
        count = len(operation.inputs) - COMPOSITE_PARAMETERS
        parameters = self._read(*(self.operands[index] for index in operation.inputs[count:]))
        composite = Composite(*parameters, operation.inputs[:count], operation.outputs, origin)
        self._expand(position, composite)

    def _expand(self, position: int, composite: Composite) -> None:
        number = composite.decomposition
        graph, indices = self._model.subgraphs[number], dict[int, int]()

        def outer(inner: Iterable[int]) -> tuple[int, ...]:
            return tuple(
                indices[k] if k in indices else indices.setdefault(k, self._index((number, k)))
                for k in inner
            )

        def copy(source: int, target: int) -> None:
            operation = Operation("BITCAST", (source,), (target,))
            self.operations.append(Placed(position, operation, Origin(composite, None)))

        for inner, given in zip(graph.inputs, composite.inputs, strict=True):
            indices[inner] = self._argument((number, inner), given, copy)
        written = {index for each in graph.operations for index in each.outputs}
        for inner, wanted in zip(graph.outputs, composite.outputs, strict=True):
            if inner in written and same_kind(graph.operands[inner], self.operands[wanted]):
                indices.setdefault(inner, wanted)
        for k, each in graph.running():
            ends = outer(each.inputs), outer(each.outputs)
            operation = Operation(each.type, *ends, outer(each.intermediates))
            self._add(Placed(position, operation, Origin(composite, k)))
        for result, wanted in zip(outer(graph.outputs), composite.outputs, strict=True):
            if result != wanted:
                copy(result, wanted)

    def _argument(self, source: Source, given: int, copy: Callable[[int, int], None]) -> int:
        """As in LiteRT, the bytes pass as they are, and each side has its own quantization."""
        declared, passed = self._declared(source), self.operands[given]
        if same_kind(declared, passed):
            return given
        if passed.value is not None:
            constant = replace(passed, type=declared.type, quantization=declared.quantization)
            return self._append(source, constant)
        index = self._append(source, declared)
        copy(given, index)
        return index

    def _index(self, source: Source) -> int:
        """Every use of a decomposition has the same constants and variables."""
        operand = self._declared(source)
        if operand.value is None and operand.lifetime is not Lifetime.VARIABLE:
            return self._append(source, operand)
        if source not in self._shared:
            self._shared[source] = self._append(source, operand)
        return self._shared[source]

    def _declared(self, source: Source) -> Operand:
        return self._model.subgraphs[source[0]].operands[source[1]]

    def _append(self, source: Source, operand: Operand) -> int:
        index = _InnerIndex(len(self.operands))
        index.source = source
        self.operands.append(operand)
        return index
