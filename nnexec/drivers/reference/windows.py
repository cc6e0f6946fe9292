"""Walks a sliding window one tap at a time, without padding the image."""

from collections.abc import Iterator
from typing import NamedTuple

from nnexec.graph import Shape
from nnexec.ops.definitions.window import Axis, Window

Region = tuple[slice, slice, slice]


class Tap(NamedTuple):
    """The output pixels whose tap (row, column) falls inside the image, and what they read."""

    row: int
    column: int
    outputs: Region
    inputs: Region


def axis_taps(axis: Axis, size: int) -> Iterator[tuple[int, slice, slice]]:
    tap = 0
    while tap < axis.taps:
        offset = tap * axis.dilation - axis.before
        first = max(-(offset // axis.stride), 0)
        last = min((size - 1 - offset) // axis.stride, axis.outputs - 1)
        start, end = first * axis.stride + offset, last * axis.stride + offset
        if last < 0:
            return
        if first <= last:
            yield tap, slice(first, last + 1), slice(start, end + 1, axis.stride)
            tap += 1
        else:  # a window may be far wider than the image, so skip to where `last` enters it
            tap -= end // axis.dilation


def taps(window: Window, shape: Shape) -> Iterator[Tap]:
    batch = slice(None)
    for row, out_rows, in_rows in axis_taps(window.rows, shape[1]):
        for column, out_columns, in_columns in axis_taps(window.columns, shape[2]):
            yield Tap(row, column, (batch, out_rows, out_columns), (batch, in_rows, in_columns))
