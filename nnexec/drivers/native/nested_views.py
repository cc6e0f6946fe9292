"""Views whose axes may each take several strides, which is what a reshape of a transpose needs.

They let a kernel read and write through the operations that only move elements.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nnexec.drivers.native.layout import Loops, strides_of
from nnexec.graph import Shape
from nnexec.ops.node import Tensor

# Counts and their strides in bytes, the outermost first. No count is 1.
Nest = tuple[tuple[int, int], ...]


def _count(nest: Nest) -> int:
    return math.prod(count for count, _ in nest)


def joined(nests: Iterable[Nest]) -> Nest:
    """Each within the one before it, in as few loops as will do."""
    loops: list[tuple[int, int]] = []
    for count, stride in (loop for nest in nests for loop in nest):
        if loops and loops[-1][1] == count * stride:
            loops[-1] = loops[-1][0] * count, stride
        elif count > 1:
            loops.append((count, stride))
    return tuple(loops)


def repeated(times: int, nest: Nest = ()) -> Nest:
    return joined([((times, 0),), nest])


def common_loops(nests: Sequence[Nest]) -> Loops | None:
    """Loops that walk all these in step, if their counts divide each other. The totals agree."""
    left, loops = [list(nest) for nest in nests], []
    while left[0]:
        inner = [each.pop() for each in left]
        step = min(count for count, _ in inner)
        loops.append((step, tuple(stride for _, stride in inner)))
        for each, (count, stride) in zip(left, inner, strict=True):
            if count % step:
                return None
            if count > step:
                each.append((count // step, stride * step))
    return loops


class NestedView(NamedTuple):
    """It has at least one element. A method gives None for a result that no strides describe."""

    tensor: Tensor
    axes: tuple[Nest, ...]
    start: int = 0  # in bytes

    @property
    def is_dense(self) -> bool:
        """Whether it is all of the tensor, in order."""
        return joined(self.axes) == joined([((self.tensor.size, self.tensor.dtype.itemsize),)])

    @property
    def has_dense_rows(self) -> bool:
        return self.stride(-1) == self.tensor.dtype.itemsize

    @property
    def rows(self) -> Nest:
        return joined(self.axes[:-1])

    def stride(self, axis: int) -> int | None:
        """An axis of one element counts as dense."""
        nest = self.axes[axis] or ((1, self.tensor.dtype.itemsize),)
        return nest[0][1] if len(nest) == 1 else None

    def reshaped(self, shape: Shape) -> "NestedView | None":
        left, axes = list(joined(self.axes)), []
        for size in reversed(shape):
            nest: Nest = ()
            while (needed := size // _count(nest)) > 1:
                count, stride = left.pop()
                if max(count, needed) % min(count, needed):
                    return None
                if count > needed:
                    left.append((count // needed, stride * needed))
                nest = ((min(count, needed), stride), *nest)
            axes.append(nest)
        return self._replace(axes=tuple(reversed(axes)))

    def transposed(self, order: Iterable[int]) -> "NestedView":
        return self._replace(axes=tuple(self.axes[axis] for axis in order))

    def tiled(self, shape: Shape) -> "NestedView":
        """Repeated along each axis until it has this shape, which may have more axes."""
        axes = zip(shape, ((),) * (len(shape) - len(self.axes)) + self.axes, strict=True)
        return self._replace(axes=tuple(repeated(size // _count(k), k) for size, k in axes))

    def sliced(self, slices: Sequence[slice]) -> "NestedView | None":
        axes, start = list(self.axes), self.start
        for axis, (nest, each) in enumerate(zip(self.axes, slices, strict=True)):
            taken, stride = range(_count(nest))[each], self.stride(axis)
            if taken == range(_count(nest)):
                continue
            if stride is None or taken.step < 0:
                return None
            axes[axis] = joined([((len(taken), stride * taken.step),)])
            start += taken.start * stride
        return NestedView(self.tensor, tuple(axes), start)


def whole(tensor: Tensor) -> NestedView:
    loops = zip(tensor.shape, strides_of(tensor.shape, tensor.dtype.itemsize), strict=True)
    return NestedView(
        tensor, tuple(((size, stride),) if size > 1 else () for size, stride in loops)
    )
