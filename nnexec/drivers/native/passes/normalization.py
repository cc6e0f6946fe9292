"""Finds layer and RMS normalization. kernels/reduce/layer_normalization.pxi lists the forms."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from nnexec.drivers.native.fused import Normalization
from nnexec.drivers.native.job import LAYER_NORMALIZATION
from nnexec.drivers.native.passes.dataflow import Dataflow, either_way, is_plain, number
from nnexec.ops.node import AnyNode, Tensor


class _Factor(NamedTuple):
    """1 / sqrt(variance + epsilon), for each row of `source`."""

    source: Tensor
    mean: Tensor | None  # that the variance is taken around
    epsilon: float
    clamps_squares: bool


class _Rows:
    """Matches tensors against the rows of a result of this shape."""

    def __init__(self, flow: Dataflow, result: Tensor) -> None:
        self.flow, self._size, self._length = flow, result.size, result.shape[-1]

    def is_whole(self, tensor: Tensor) -> bool:
        return tensor.size == self._size and tensor.shape[-1] == self._length

    def is_column(self, tensor: Tensor) -> bool:
        """Whether it has one value for each row, which it broadcasts along that row."""
        return tensor.size * self._length == self._size and tensor.shape[-1:] in ((), (1,))

    def is_row(self, tensor: Tensor) -> bool:
        return tensor.shape[-1:] == (tensor.size,) == (self._length,)

    def is_same(self, one: Tensor, other: Tensor | None) -> bool:
        return other is not None and self.flow.unshaped(one) is self.flow.unshaped(other)

    def made_by(self, tensor: Tensor, *types: str) -> AnyNode | None:
        """The node, if its result is all the rows."""
        node = self.flow.made_by(tensor, *types)
        return node if node and self.is_whole(node.output) else None

    def operands(self, tensor: Tensor, kind: str) -> tuple[tuple[Tensor, ...], ...]:
        return either_way(node) if (node := self.made_by(tensor, kind)) else ()

    def averaged(self, tensor: Tensor) -> Tensor | None:
        """The rows whose means it holds."""
        node = self.flow.made_by(tensor, "MEAN")
        if not (node and self.is_whole(node.input) and tensor.size * self._length == self._size):
            return None
        return node.input if len(node.input.shape) - 1 in node.params else None

    def centers(self, node: AnyNode) -> bool:
        """Whether its second input is the means of its first."""
        source, mean = node.inputs
        is_broadcast = self.is_whole(source) and self.is_column(mean)
        return is_broadcast and self.is_same(source, self.averaged(mean))

    def _squared(self, squares: Tensor) -> tuple[Tensor, Tensor | None, bool] | None:
        """The rows, the means that are taken from them, and whether the squares are clamped."""
        if not (node := self.made_by(squares, "SQUARED_DIFFERENCE", "SQUARE", "MUL", "POW")):
            return None
        if node.type == "SQUARED_DIFFERENCE":
            return (node.input, node.inputs[1], False) if self.centers(node) else None
        if node.type == "POW" and number(node.inputs[1]) != 2:
            return None
        is_whole = all(map(self.is_whole, node.inputs))
        if node.type == "MUL" and not (is_whole and self.is_same(*node.inputs)):
            return None
        difference = self.made_by(node.input, "SUB")
        if difference and self.centers(difference):
            return difference.input, difference.inputs[1], node.type == "MUL"
        return node.input, None, node.type == "MUL"

    def factor(self, tensor: Tensor) -> _Factor | None:
        root = self.flow.made_by(tensor, "RSQRT")
        for variance, small in (
            self.flow.operands(self.flow.unshaped(root.input), "ADD") if root else ()
        ):
            epsilon, squares = number(small), self.averaged(variance)
            if epsilon is not None and squares and (found := self._squared(squares)):
                return _Factor(found[0], found[1], epsilon, found[2])
        return None

    def factors_with_gains(self, scales: Tensor) -> Iterator[tuple[_Factor, Tensor]]:
        """If it is the product of the two."""
        for column, gains in self.operands(scales, "MUL") if self.is_whole(scales) else ():
            if self.is_column(column) and self.is_row(gains) and (by := self.factor(column)):
                yield by, gains


_Match = tuple[str, _Factor, tuple[Tensor, ...]]  # a form, its factor, and any gains and offsets


def _scaled(rows: _Rows, node: AnyNode) -> Iterator[_Match]:
    for source, column in either_way(node):
        if not (rows.is_whole(source) and rows.is_column(column) and (by := rows.factor(column))):
            continue
        if by.mean is None and rows.is_same(source, by.source):
            yield "RMS", by, ()
        difference = rows.made_by(source, "SUB") if by.mean else None
        if difference and rows.centers(difference) and rows.is_same(difference.input, by.source):
            yield "CENTERED", by, ()


def _scaled_with_gains(rows: _Rows, node: AnyNode) -> Iterator[_Match]:
    for source, scales in either_way(node):
        difference = rows.made_by(source, "SUB")
        if not (difference and rows.is_whole(source) and rows.centers(difference)):
            continue
        for by, gains in rows.factors_with_gains(scales):
            if by.mean and rows.is_same(difference.input, by.source):
                yield "GAINED", by, (gains,)


def _is_positive_zero(tensor: Tensor) -> bool:
    return (value := number(tensor)) == 0 and math.copysign(1, value) > 0


def _shifted(rows: _Rows, source: Tensor, column: Tensor, shift: Tensor) -> Iterator[_Match]:
    by, difference = rows.factor(column), rows.flow.made_by(shift, "SUB")
    if not (by and difference and rows.is_column(column) and rows.is_column(shift)):
        return
    if rows.is_same(source, by.source) and _is_positive_zero(difference.input):
        for factor, mean in rows.flow.operands(rows.flow.unshaped(difference.inputs[1]), "MUL"):
            if rows.is_same(factor, column) and rows.is_same(mean, by.mean):
                yield "SHIFTED", by, ()


def _folded(rows: _Rows, source: Tensor, scales: Tensor, shift: Tensor) -> Iterator[_Match]:
    difference = rows.made_by(shift, "SUB")
    if not (difference and rows.is_row(difference.input) and rows.is_whole(difference.inputs[1])):
        return
    for by, gains in rows.factors_with_gains(scales):
        for mean, again in rows.operands(difference.inputs[1], "MUL"):
            is_mean = rows.is_column(mean) and rows.is_same(mean, by.mean)
            if is_mean and again is scales and rows.is_same(source, by.source):
                yield "FOLDED", by, (gains, difference.input)


def _summed(rows: _Rows, node: AnyNode) -> Iterator[_Match]:
    for product, shift in either_way(node):
        for source, scales in rows.operands(product, "MUL") if rows.is_whole(product) else ():
            if rows.is_whole(source):
                yield from (_folded if rows.is_whole(shift) else _shifted)(
                    rows, source, scales, shift
                )


def _with_affine(rows: _Rows, node: AnyNode) -> AnyNode | None:
    """A normalization takes over the MUL by a row that follows it, and then such an ADD."""
    for source, row in either_way(node):
        earlier = rows.flow.private_writer(source)
        if not (earlier and earlier.type == LAYER_NORMALIZATION and rows.is_whole(source)):
            continue
        params = earlier.params
        if not rows.is_row(row) or params.has_offsets or (params.has_gains and node.type == "MUL"):
            continue
        params = params._replace(**{"has_gains" if node.type == "MUL" else "has_offsets": True})
        return replace(earlier, params=params, inputs=(*earlier.inputs, row), outputs=node.outputs)
    return None


def fuse_normalization(node: AnyNode, flow: Dataflow) -> AnyNode | None:
    if not is_plain(node, "ADD", "MUL") or node.output.shape[-1:] in ((), (1,)):
        return None
    rows = _Rows(flow, node.output)
    matchers = (_scaled, _scaled_with_gains) if node.type == "MUL" else (_summed,)
    for form, by, affine in (match for matcher in matchers for match in matcher(rows, node)):
        params = Normalization(form, by.epsilon, by.clamps_squares, bool(affine), len(affine) > 1)
        return replace(node, type=LAYER_NORMALIZATION, params=params, inputs=(by.source, *affine))
    return _with_affine(rows, node)
