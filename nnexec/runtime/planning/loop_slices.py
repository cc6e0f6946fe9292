"""Slices whose position follows a loop's counter, written as operations with fixed shapes.

`x[i]` is a slice with a parameter that changes in each iteration, and Keras writes `y[i] = row` as
CONCATENATION(y[:i], row, y[i + 1:]). Taken as they stand, each iteration needs a plan of its own.
Here the first becomes a GATHER, and the second a DYNAMIC_UPDATE_SLICE.

That is a guess: it is right while the index lies inside the tensor, but a slice would count a
negative index from the end, or come out shorter. So each has a GATHER as its *guard*. If that
fails, the run starts again on the operations as they stand, which gives their own result or error.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnexec.graph import Array
from nnexec.ops.definitions.control import same_kind
from nnexec.ops.definitions.indexing import Gather
from nnexec.ops.node import Activation, AnyNode, Tensor
from nnexec.ops.resolution import Resolver, Tensors
from nnexec.ops.tensors import constant, temporary
from nnexec.runtime.planning.control_flow import DynamicError
from nnexec.runtime.planning.subgraph import FoldedSubgraph

_MOST_ELEMENTS = 32  # of a parameter
_UNCHANGING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "PACK", "CONCATENATION")


class Index(NamedTuple):
    """The one element of `base`, if there is a base, plus `offset`."""

    base: Tensor | None
    offset: int


class _Part(NamedTuple):
    """Along one axis, all of `whole` before an index, or all from it on. No node computes it."""

    whole: Tensor
    axis: int
    edge: Index
    is_before: bool


class LoopSlices:
    """Serves the trace of one subgraph that lies in a loop, and shares its collections."""

    def __init__(
        self,
        subgraph: FoldedSubgraph,
        tensors: Tensors,
        known: dict[Tensor, Array],
        guards: set[AnyNode],
        spare: set[AnyNode],
    ) -> None:
        self._subgraph, self._tensors, self._known = subgraph, tensors, known
        self._guards, self._spare = guards, spare
        self._indices: dict[Tensor, list[Index]] = {}
        self._parts: dict[int, _Part] = {}

    def note(self, nodes: Iterable[AnyNode]) -> None:
        """Follows the arithmetic that makes a slice's parameters out of a counter."""
        for node in nodes:
            if node.type in (*_UNCHANGING, "ADD", "SUB") and (indices := self._follow(node)):
                self._indices[node.output] = indices
                self._spare.add(node)

    def require_whole(self, operands: Iterable[int]) -> None:
        if not self._parts.keys().isdisjoint(operands):
            raise DynamicError

    def rewrite(self, resolver: Resolver) -> list[AnyNode] | None:
        """The operation's nodes, or None if it needs no rewriting."""
        kind, inputs = resolver.operation.type, resolver.operation.inputs
        if kind == "CONCATENATION" and len(inputs) == 4 and inputs[0] in self._parts:
            return self._update(resolver)
        self.require_whole(inputs)
        if kind not in ("SLICE", "STRIDED_SLICE") or not self._tensors.keys() >= set(inputs):
            return None
        names = (slot.name for slot in resolver.slots[1:])
        parameters = {
            n: self._elements(self._tensors[k]) for n, k in zip(names, inputs[1:], strict=True)
        }
        if not any(index.base for each in parameters.values() for index in each or ()):
            return None
        given = {name: each for name, each in parameters.items() if each is not None}
        if len(given) < len(parameters):
            raise DynamicError
        if kind == "SLICE" and (part := self._part(resolver, given["begin"], given["size"])):
            self._parts[resolver.operation.outputs[0]] = part
            return []
        return self._window(resolver, given)

    def _elements(self, tensor: Tensor) -> list[Index] | None:
        if tensor in self._indices:
            return self._indices[tensor]
        if tensor.size > _MOST_ELEMENTS or tensor.operand.quantization:
            return None
        value = self._known.get(tensor, tensor.value)
        if value is not None and tensor.dtype.kind in "ib":
            return [Index(None, int(each)) for each in value.flat]
        is_counter = tensor.size == 1 and tensor.dtype in (np.int32, np.int64)
        return [Index(tensor, 0)] if is_counter else None

    def _follow(self, node: AnyNode) -> list[Index] | None:
        parts = [each for each in map(self._elements, node.inputs) if each]
        if len(parts) < len(node.inputs) or node.output.dtype not in (np.int32, np.int64):
            return None
        if node.type in _UNCHANGING:
            is_in_order = len(parts) == 1 or len(node.output.shape) == 1
            is_short = node.output.size <= _MOST_ELEMENTS
            return [index for part in parts for index in part] if is_in_order and is_short else None
        if node.params != Activation.NONE or len(node.output.shape) > 1:
            return None
        sums, sign = [], 1 if node.type == "ADD" else -1
        for k in range(node.output.size):
            a, b = (part[k % len(part)] for part in parts)
            offset = a.offset + sign * b.offset
            if (b.base and (a.base or sign < 0)) or abs(offset) >= 2**30:  # it must not wrap
                return None
            sums.append(Index(a.base or b.base, offset))
        return sums

    def _part(self, resolver: Resolver, begin: list[Index], size: list[Index]) -> _Part | None:
        whole = self._tensors[resolver.operation.inputs[0]]
        result = self._subgraph.operands[resolver.operation.outputs[0]]
        if not (len(begin) == len(size) == len(whole.shape) and same_kind(whole.operand, result)):
            return None
        parts = []
        for axis, (start, length, extent) in enumerate(zip(begin, size, whole.shape, strict=True)):
            if start == (None, 0) and length.base:
                parts.append(_Part(whole, axis, length, is_before=True))
            elif start.base and length == (None, -1):
                parts.append(_Part(whole, axis, start, is_before=False))
            elif start != (None, 0) or length not in ((None, -1), (None, extent)):
                return None
        if len(parts) != 1:
            return None
        if self._subgraph.rules.declared_shapes_bind and result.shape is not None:
            free = tuple(None if k == parts[0].axis else n for k, n in enumerate(whole.shape))
            if not result.admits(free) or result.shape[parts[0].axis] is not None:
                return None
        return parts[0]

    def _update(self, resolver: Resolver) -> list[AnyNode]:
        first, middle, last, _ = resolver.operation.inputs
        before, after, rows = self._parts[first], self._parts.get(last), self._tensors.get(middle)
        if not (after and rows and before.is_before and not after.is_before):
            raise DynamicError
        whole, axis, start, _ = before
        length = after.edge.offset - start.offset
        shape = tuple(length if k == axis else n for k, n in enumerate(whole.shape))
        is_update = (after.whole, after.axis, after.edge.base) == (whole, axis, start.base)
        if not (is_update and rows.shape == shape and 0 < length <= whole.shape[axis]):
            raise DynamicError
        # The shape rule checks the rest, as for the first iteration.
        sizes = {first: 0, last: whole.shape[axis] - length}
        probe = {
            k: temporary(whole, (*shape[:axis], n, *shape[axis + 1 :])) for k, n in sizes.items()
        }
        node = self._probe(resolver, probe)
        if node.params != axis or not all(
            same_kind(whole.operand, each.operand) for each in (rows, node.output)
        ):
            raise DynamicError
        assert start.base
        corners = np.zeros((whole.shape[axis] - length + 1, len(shape)), start.base.dtype)
        corners[:, axis] = np.arange(len(corners))
        nodes = self._gather(resolver, constant(start.base, corners), 0, start, 1)
        corner = temporary(start.base, (len(shape),))
        nodes.append(resolver.node("RESHAPE", None, nodes[-1].outputs, (corner,)))
        inputs = whole, rows, corner
        return [*nodes, resolver.node("DYNAMIC_UPDATE_SLICE", None, inputs, node.outputs)]

    def _window(self, resolver: Resolver, parameters: dict[str, list[Index]]) -> list[AnyNode]:
        """A slice of fixed size: a GATHER along each axis on which it moves, then the rest."""
        begin, end = parameters["begin"], parameters.get("end")
        moving = {axis: index for axis, index in enumerate(begin) if index.base}
        masks = {name: each[0].offset for name, each in parameters.items() if "mask" in name}
        if masks.get("ellipsis_mask") or masks.get("new_axis_mask"):
            raise DynamicError
        if parameters.get("offset", [(None, 0)]) != [(None, 0)] or (end and len(end) != len(begin)):
            raise DynamicError
        for axis, start in moving.items():
            begin = parameters["begin"] = [*begin[:axis], Index(None, 0), *begin[axis + 1 :]]
            if end is None:
                is_fixed = parameters["size"][axis : axis + 1] != [(None, -1)]
            else:
                # A file takes one element from an axis that it shrinks, wherever the end is.
                shrinks = "offset" in parameters and bool(masks["shrink_axis_mask"] >> axis & 1)
                is_masked = (masks["begin_mask"] | masks["end_mask"] * (not shrinks)) >> axis & 1
                length = 1 if shrinks else end[axis].offset - start.offset
                is_fixed = (shrinks or end[axis].base is start.base) and length > 0
                is_fixed = is_fixed and not is_masked
                is_fixed = is_fixed and parameters["strides"][axis : axis + 1] == [(None, 1)]
                end = parameters["end"] = [*end[:axis], Index(None, length), *end[axis + 1 :]]
            if not is_fixed:
                raise DynamicError
        if any(index.base for each in parameters.values() for index in each):
            raise DynamicError
        return self._read(resolver, parameters, moving)

    def _read(
        self, resolver: Resolver, parameters: dict[str, list[Index]], moving: dict[int, Index]
    ) -> list[AnyNode]:
        """`parameters` are constants, which put the window at the start of each moving axis."""
        probe: Tensors = {}
        for index, elements in zip(resolver.operation.inputs[1:], parameters.values(), strict=True):
            like = self._tensors[index]
            value = np.array([each.offset for each in elements], like.dtype).reshape(like.shape)
            if np.any(probe.setdefault(index, constant(like, value)).value != value):
                raise DynamicError  # one tensor serves as two parameters
        node, nodes = self._probe(resolver, probe), list[AnyNode]()
        source, slices = node.input, list(node.params)
        for axis, start in moving.items():
            length = slices[axis].stop
            if not (0 < length <= source.shape[axis] and source.size):  # or no guard would run
                raise DynamicError
            nodes += self._gather(resolver, source, axis, start, length)
            source = nodes[-1].output
        if source.size == node.output.size and all((each.step or 1) > 0 for each in slices):
            return [*nodes, resolver.node("RESHAPE", None, (source,), node.outputs)]
        return [*nodes, replace(node, inputs=(source,))]

    def _probe(self, resolver: Resolver, replaced: Tensors) -> AnyNode:
        """Resolves the operation with other tensors in place of some of its inputs."""
        tensors = {k: self._tensors[k] for k in resolver.operation.inputs if k not in replaced}
        (node,) = resolver.resolve(tensors | replaced)
        self._tensors[resolver.operation.outputs[0]] = node.output
        return node

    def _gather(
        self, resolver: Resolver, source: Tensor, axis: int, start: Index, length: int
    ) -> list[AnyNode]:
        assert start.base
        indices = temporary(start.base, (1,))
        nodes = [resolver.node("RESHAPE", None, (start.base,), (indices,))]
        if (start.offset, length) != (0, 1):
            offsets = constant(indices, np.arange(length, dtype=indices.dtype) + start.offset)
            inputs, indices = (indices, offsets), temporary(indices, (length,))
            nodes.append(resolver.node("ADD", Activation.NONE, inputs, (indices,)))
        shape: Sequence[int] = [*source.shape[:axis], length, *source.shape[axis + 1 :]]
        result = temporary(source, tuple(shape))
        nodes.append(resolver.node("GATHER", Gather(axis, 0), (source, indices), (result,)))
        self._guards.add(nodes[-1])
        return nodes
