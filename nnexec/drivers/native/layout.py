"""Describes strided operands to the row-wise kernels, with as few loops as will do."""

from collections.abc import Sequence
from typing import NamedTuple

from nnexec.graph import Shape
from nnexec.ops.node import Tensor

Strides = tuple[int, ...]  # in bytes
Loops = list[tuple[int, Strides]]  # innermost first: a count, and each operand's stride


class Layout(NamedTuple):
    length: int  # of a row, in which every operand's elements are adjacent
    item_bytes: tuple[int, ...]
    loops: Loops


def strides_of(shape: Shape, item_bytes: int) -> Strides:
    """Those of a dense array, with 0 along each axis of size 1 so that it broadcasts."""
    strides = []
    for size in reversed(shape):
        strides.append(item_bytes if size > 1 else 0)
        item_bytes *= size
    return tuple(reversed(strides))


def flat(*tensors: Tensor) -> Layout:
    return Layout(tensors[0].size, tuple(tensor.dtype.itemsize for tensor in tensors), [])


def strided(shape: Shape, tensors: Sequence[Tensor], strides: Sequence[Strides]) -> Layout:
    item_bytes = tuple(tensor.dtype.itemsize for tensor in tensors)
    loops = [(1, item_bytes)]
    for size, steps in reversed(list(zip(shape, zip(*strides, strict=True), strict=True))):
        count, inner = loops[-1]
        if steps == tuple(count * step for step in inner):
            loops[-1] = (count * size, inner)
        elif size > 1:
            loops.append((size, steps))
    return Layout(loops[0][0], item_bytes, loops[1:])


def repeating(layout: Layout) -> Layout:
    """Where rows are single items, the innermost loop as the row, along which an input repeats."""
    if layout.length > 1 or not layout.loops:
        return layout
    return Layout(*layout.loops[0], layout.loops[1:])
