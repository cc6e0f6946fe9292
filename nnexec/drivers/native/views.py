"""Strided views of tensors, and the calls that copy one to another."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nnexec.drivers.native.layout import Layout, Strides, strided, strides_of
from nnexec.drivers.native.target import Target
from nnexec.graph import Array, Lifetime, Operand, OperandType, Shape
from nnexec.ops.node import Tensor
from nnexec.ops.tensors import constant, temporary
from nnexec.program.calls import Call

_SMALL_BLOCK = 64  # rows
_LONGEST_SHUFFLE = 64


class View(NamedTuple):
    tensor: Tensor
    shape: Shape
    strides: Strides
    start: int = 0  # the first element's offset in bytes

    @property
    def lowest(self) -> int:
        """The least offset of any element."""
        axes = zip(self.shape, self.strides, strict=True)
        return self.start + sum((size - 1) * stride for size, stride in axes if stride < 0)

    @property
    def is_dense(self) -> bool:
        return self.strides == strides_of(self.shape, self.tensor.dtype.itemsize)

    def sliced(self, slices: Sequence[slice]) -> "View":
        ranges = [range(size)[each] for size, each in zip(self.shape, slices, strict=True)]
        axes = list(zip(ranges, self.strides, strict=True))
        start = self.start + sum(each.start * stride for each, stride in axes)
        strides = tuple(each.step * stride for each, stride in axes)
        return View(self.tensor, tuple(map(len, ranges)), strides, start)

    def inside(self, margins: Sequence[tuple[int, int]]) -> "View":
        axes = zip(margins, self.shape, strict=True)
        return self.sliced([slice(before, size - after) for (before, after), size in axes])

    def transposed(self, order: Sequence[int]) -> "View":
        shape, strides = (tuple(each[k] for k in order) for each in (self.shape, self.strides))
        return View(self.tensor, shape, strides, self.start)

    def broadcast(self, shape: Shape) -> "View":
        strides = (0,) * (len(shape) - len(self.shape)) + self.strides
        return View(self.tensor, shape, strides, self.start)


def view(tensor: Tensor, shape: Shape | None = None) -> View:
    """All of the tensor, in its own shape or another."""
    shape = tensor.shape if shape is None else shape
    return View(tensor, shape, strides_of(shape, tensor.dtype.itemsize))


def plain_temporary(kind: OperandType, shape: Shape) -> Tensor:
    return Tensor(None, Operand(kind, None, Lifetime.TEMPORARY_VARIABLE), shape)


def plain_constant(kind: OperandType, value: Array) -> Tensor:
    return constant(plain_temporary(kind, value.shape), value)


def layout_of(*views: View) -> Layout:
    return strided(views[0].shape, [k.tensor for k in views], [k.strides for k in views])


def _across_blocks(layout: Layout) -> Layout | None:
    """If the inner loops are short, and a row is a few bytes, a long loop moved inside them."""
    rows = 1
    for k, (count, _) in enumerate(
        layout.loops if layout.length * layout.item_bytes[0] <= 4 else ()
    ):
        if count > _SMALL_BLOCK:
            loops = [layout.loops[k], *layout.loops[:k], *layout.loops[k + 1 :]]
            return layout._replace(loops=loops) if 1 < rows <= _SMALL_BLOCK else None
        rows *= count
    return None


def _shuffle(target: Target, layout: Layout) -> Any:
    """A kernel for single items, if the innermost loops are short and fill the output in order."""
    item, loops, offsets = layout.item_bytes[0], list(layout.loops), np.zeros(1, np.int64)
    while len(loops) > 1:
        count, (out_step, step) = loops[0]
        if step < 0 or out_step != item * offsets.size or count * offsets.size > _LONGEST_SHUFFLE:
            break
        offsets = (step * np.arange(count)[:, None] + offsets).ravel()
        del loops[0]
    repeats = layout.loops[0][1][1] == 0
    if offsets.size == 1 or (not repeats and any(step == item for _, (_, step) in loops)):
        return None  # Transpose takes whole vectors along such a loop
    count, (out_step, step) = loops[0]
    if step > 0 and out_step == item * offsets.size:  # several blocks make a longer row
        blocks = max(k for k in range(1, _LONGEST_SHUFFLE // offsets.size + 1) if count % k == 0)
        offsets = (step * np.arange(blocks)[:, None] + offsets).ravel()
        loops[0] = count // blocks, (blocks * out_step, blocks * step)
    return target.kernels.Shuffle(Layout(offsets.size, (item, 0), loops), offsets)


def copy_cycles(layout: Layout) -> float:
    rows = math.prod(count for count, _ in layout.loops)
    return rows * (layout.length * layout.item_bytes[0] / 16 + 2)


def copy(target: Target, output: View | Tensor, source: View) -> Call:
    """A tensor is filled in order."""
    if isinstance(output, Tensor):
        output = view(output, source.shape)
    layout, item = layout_of(output, source), source.tensor.dtype.itemsize
    tensors, offsets = (output.tensor, source.tensor), (output.lowest, source.lowest)
    size = math.prod(output.shape)
    across = _across_blocks(layout)
    if layout.length == 1 and len(layout.loops) > 1 and item <= 4:
        if kernel := _shuffle(target, layout):
            return Call(kernel, tensors, size, offsets)
        (length, (out_step, step)), *loops = layout.loops
        loops.sort(key=lambda loop: loop[1][1] != item)
        is_small = across and length * loops[0][0] <= _SMALL_BLOCK
        if out_step == loops[0][1][1] == item and step > 0 and not is_small:
            kernel = target.kernels.Transpose(Layout(length, layout.item_bytes, loops), step)
            return Call(kernel, tensors, size * item / 4, offsets)
    if across:  # threads would share every cache line
        return Call(target.kernels.Copy(across), tensors, 0, offsets)
    return Call(target.kernels.Copy(layout), tensors, copy_cycles(layout), offsets)


def in_order(target: Target, source: View) -> tuple[list[Call], Tensor]:
    """A tensor that holds the view's elements in their order, and any call that fills it."""
    if source.is_dense:
        return [], source.tensor
    dense = temporary(source.tensor, source.shape)
    return [copy(target, dense, source)], dense


def deal_out(target: Target, source: Tensor, places: Sequence[tuple[Tensor, int]]) -> list[Call]:
    """Fills each tensor from an item of `source` on. A kernel with many outputs writes them so."""
    whole = view(source, (source.size,))
    return [
        copy(target, output, whole.sliced([slice(first, first + output.size)]))
        for output, first in places
        if output.size
    ]


def fill(target: Target, output: Tensor, value: Tensor | None = None) -> Call:
    """By default, with the zero point."""
    value = value or constant(output, np.array(output.zero_point, output.dtype))
    return copy(target, output, view(value, ()).broadcast((output.size,)))


def broadcast(target: Target, whole: Tensor, source: Tensor) -> Call:
    return copy(target, whole, view(source).broadcast(whole.shape))


def transpose(target: Target, output: Tensor, source: Tensor, order: tuple[int, ...]) -> Call:
    return copy(target, output, view(source).transposed(order))
