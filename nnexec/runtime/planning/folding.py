"""Computes a file's operations ahead of its runs, where their inputs are known by then.

*Constants* follow from the file's own. They are computed once, and drivers may pack them. *Derived*
values also follow from shapes, so they are computed for each plan, and no driver takes them for
constants.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnexec._kernels.call import address
from nnexec.drivers.protocol import Options
from nnexec.drivers.reference import evaluate
from nnexec.errors import NnexecError
from nnexec.graph import Array, Lifetime, Model, Operand
from nnexec.memory.identity import identity
from nnexec.ops.definitions.control import CALLS
from nnexec.ops.definitions.text import TABLE_OPERATIONS
from nnexec.ops.definitions.variables import ASSIGN, HANDLE, READ
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.resolution import Resolver, Tensors

_SHAPE_READERS = ("SHAPE", "RANK")
_IMPURE = (*CALLS, HANDLE, READ, ASSIGN, *TABLE_OPERATIONS)
_SMALL_BYTES = 2**20  # a constant of this size is always worth keeping
_PARAMETER_BYTES = 64
_MOST_GROWTH = 4  # of a larger one over its inputs, which is that from int8 to float32
_SPARE_BYTES = 2**26


def is_pure(resolver: Resolver) -> bool:
    kind = resolver.operation.type
    return kind not in _IMPURE and not kind.startswith("custom")


def compute(
    resolver: Resolver, nodes: Sequence[AnyNode], value: Callable[[Tensor], Array]
) -> dict[Tensor, Array]:
    """The results of one operation's nodes."""
    outputs = nodes[-1].outputs
    if not resolver.entry.data_dependent and not any(each.size for each in outputs):
        # Drivers skip such an operation, so its reference function need not cope with it.
        return {each: np.empty(each.shape, each.dtype) for each in outputs}
    results: dict[Tensor, Array] = {}
    for node in nodes:
        if node.type in _SHAPE_READERS:
            arrays = [np.broadcast_to(np.zeros((), node.input.dtype), node.input.shape)]
        else:
            arrays = [results[each] if each in results else value(each) for each in node.inputs]
        results.update(zip(node.outputs, evaluate(node, arrays), strict=True))
    return results


def constant_bytes(model: Model) -> int:
    """A buffer counts once, however many tensors name it."""
    values = [k.value for graph in model.subgraphs for k in graph.operands if k.value is not None]
    sizes = {(address(k), k.nbytes) for k in values if k.nbytes > _PARAMETER_BYTES}
    return sum(size for _, size in sizes)


def _description(operand: Operand, source: Hashable) -> Hashable:
    """All that an operation's result may depend on, of one of its inputs or outputs. A folded value
    is known by its `source`, since another may come to have its address."""
    value, by = operand.value, operand.quantization
    is_small = value is not None and value.nbytes <= _PARAMETER_BYTES
    contents = np.asarray(value).tobytes() if is_small else source or identity(value)
    return (
        operand.type,
        operand.shape,
        contents,
        operand.bits,
        by and (by.scales.tobytes(), by.zero_point, by.axis, by.block),
        by and by.zero_points is not None and by.zero_points.tobytes(),
    )


def _held_bytes(array: Array) -> int:
    return array.nbytes + (sum(map(len, array.flat)) if array.dtype.hasobject else 0)


def _frozen(result: Array) -> Array:
    value = np.asarray(result, order="C").view()
    value.flags.writeable = False
    return value


class Folder:
    """Folds one model's constants. All that it adds stays in proportion to the model's own.

    Operations that do the same to the same buffers, as signatures do to their float16 weights,
    share one result.
    """

    def __init__(self, options: Options) -> None:
        spare = min(_SPARE_BYTES, max(options.limits.arena_bytes, _SMALL_BYTES))
        self._room = spare + 2 * _MOST_GROWTH * options.constant_bytes
        self._handles: dict[bytes, int] = {}
        self._numbers: dict[Hashable, int] = {}  # of the distinct operations
        self._folded: dict[int, list[Array]] = {}

    def fold(
        self,
        resolvers: Sequence[Resolver],
        operands: list[Operand],
        constants: Tensors,
        wanted: Collection[int] | None,
    ) -> list[Resolver]:
        """The operations that remain. The others' results join `operands` and `constants`.

        A result that only folded operations read is dropped again, unless it is `wanted`. None
        stands for all.
        """
        known = {k for k, each in enumerate(operands) if each.lifetime is Lifetime.NO_VALUE}
        known.update(constants)
        remaining, declared = [], operands.copy()
        reads = Counter(index for each in resolvers for index in each.operation.inputs)
        sources: dict[int, tuple[int, int]] = {}  # an operation's number, and which of its results
        for resolver in resolvers:
            operation = resolver.operation
            is_known = known.issuperset(operation.inputs)
            number = self._compute(resolver, operands, constants, sources) if is_known else None
            if number is None:
                remaining.append(resolver)
                continue
            results = zip(operation.outputs, self._folded[number], strict=True)
            for position, (index, value) in enumerate(results):
                operands[index] = replace(
                    operands[index], shape=value.shape, lifetime=Lifetime.CONSTANT_COPY, value=value
                )
                constants[index] = Tensor(index, operands[index], value.shape)
                sources[index] = number, position
                known.add(index)
                if operation.type == "DEQUANTIZE":
                    constants[index].stored = constants.get(operation.inputs[0])
            reads.subtract(operation.inputs)
            for index in sources.keys() & operation.inputs:
                if not (reads[index] or wanted is None or index in wanted):
                    operands[index] = declared[index]
                    del constants[index]
                    self._folded.pop(sources[index][0], None)
        return remaining

    def _compute(
        self,
        resolver: Resolver,
        operands: list[Operand],
        constants: Tensors,
        sources: Mapping[int, Hashable],
    ) -> int | None:
        """The number under which `_folded` then has its results, if it can be folded."""
        operation = resolver.operation
        sides = operation.inputs, operation.outputs, operation.intermediates
        key = (tuple(_description(operands[k], sources.get(k)) for k in side) for side in sides)
        number = self._numbers.setdefault((operation.type, *key), len(self._numbers))
        if number not in self._folded and (results := self._results(resolver, constants)):
            self._folded[number] = list(map(_frozen, results))
        return number if number in self._folded else None

    def _results(self, resolver: Resolver, constants: Tensors) -> list[Array] | None:
        given = {k: constants[k] for k in resolver.operation.inputs if k in constants}
        if resolver.operation.type == HANDLE:
            (name,) = (np.asarray(each.value).tobytes() for each in given.values())
            return [np.array(self._handles.setdefault(name, len(self._handles)), np.int32)]
        if not is_pure(resolver):
            return None
        most = self._allowance(sum(each.nbytes for each in given.values()))
        try:
            nodes = resolver.resolve(given)
            if sum(each.nbytes for node in nodes for each in node.outputs) > most:
                return None
            values = compute(resolver, nodes, lambda tensor: np.asarray(tensor.value))
        except NnexecError:
            return None  # it may never run, and if it does, it fails then
        results = [values[each] for each in nodes[-1].outputs]
        size = sum(map(_held_bytes, results))
        if size > self._room:  # only now known, if its shapes depend on its data
            return None
        self._room -= size
        return results

    def _allowance(self, input_bytes: int) -> int:
        return min(self._room, max(_SMALL_BYTES, _MOST_GROWTH * input_bytes))


def parameters_of(resolver: Resolver) -> list[int]:
    pairs = zip(resolver.slots, resolver.operation.inputs, strict=True)
    return [index for slot, index in pairs if not slot.is_data]


class Derivation:
    """Which of a subgraph's operands are `derived`, and which of those a shape depends on."""

    def __init__(self, resolvers: Sequence[Resolver], fixed: Collection[int]) -> None:
        self.operations: set[Resolver] = set()
        self.derived: set[int] = set()
        self.needed: set[int] = set()
        if not any(each.operation.type in _SHAPE_READERS for each in resolvers):
            return
        for resolver in resolvers:
            varying = [index for index in resolver.operation.inputs if index not in fixed]
            follows = varying and self.derived.issuperset(varying) and is_pure(resolver)
            if follows or reads_shape(resolver):
                self.operations.add(resolver)
                self.derived.update(resolver.operation.outputs)
        for resolver in reversed(resolvers):
            self.needed.update(self.derived.intersection(parameters_of(resolver)))
            if resolver in self.operations and not reads_shape(resolver):
                if resolver.entry.data_dependent:
                    self.needed.update(resolver.operation.outputs)
                if not self.needed.isdisjoint(resolver.operation.outputs):
                    self.needed.update(self.derived.intersection(resolver.operation.inputs))


def reads_shape(resolver: Resolver) -> bool:
    return resolver.operation.type in _SHAPE_READERS
