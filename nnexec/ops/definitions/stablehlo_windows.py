"""StableHLO's operations on windows of any rank, and the two builtins that are parts of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from nnexec.graph import Shape
from nnexec.ops.definitions.stablehlo import ORDERED
from nnexec.ops.definitions.window import Axis
from nnexec.ops.entry import Arguments, Resolved, litert, require
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.types import (
    BOOL8,
    FIXED_SIZE,
    I32,
    I64,
    by_storage,
    uniform,
)

_PADDED = by_storage(uniform(FIXED_SIZE, 2))
_SLICING = "window_axes collapsed_axes start_axes index_axis"


class Combiner(IntEnum):
    """What a body does with an old value and a new one. REDUCE_WINDOW's option has these codes."""

    REPLACE = 0
    ADD = 1
    MULTIPLY = 2
    MINIMUM = 3
    MAXIMUM = 4
    ALL = 5
    ANY = 6


class Spacing(NamedTuple):
    """Along one axis, input i goes to place `before + i * step`, if that is in `range(size)`."""

    before: int
    step: int
    size: int


@dataclass(frozen=True)
class WindowReduction:
    spacing: tuple[Spacing, ...]  # the gaps hold the initial value
    window: tuple[Axis, ...]  # over the spaced input, so its `before` is 0
    combiner: Combiner


@dataclass(frozen=True)
class Slices:
    """Windows of the input, which are a gather's output or a scatter's updates.

    Their `window_axes` run along the input's `spanned_axes`, and their others along the axes of the
    indices, less `index_axis`. That one holds a window's start along each of `start_axes`.
    """

    window_axes: tuple[int, ...]
    spanned_axes: tuple[int, ...]
    start_axes: tuple[int, ...]
    index_axis: int  # if it is the indices' rank, each index is a whole start
    combiner: Combiner = Combiner.REPLACE


def _each_axis(
    arguments: Arguments, name: str, least: float, absent: int | None = None, count: int = 1
) -> list[int]:
    """`count` numbers for each axis of the input. With none, all are `absent`."""
    size = count * len(arguments["input"].shape)
    values = arguments.integers(name) if name in arguments else []
    if not values and absent is not None:
        return [absent] * size
    require(len(values) == size, f"its {name} has {len(values)} numbers, but needs {size}")
    require(all(each >= least for each in values), f"its {name}, {values}, must be {least} or more")
    return values


def _spacing(
    arguments: Arguments, befores: Sequence[int], afters: Sequence[int], steps: Sequence[int]
) -> tuple[Spacing, ...]:
    source, value = arguments.data
    require(value.size == 1, f"its value, {value}, must be one number")
    return tuple(
        Spacing(before, step, max(before + max((size - 1) * step + 1, 0) + after, 0))
        for size, before, after, step in zip(source.shape, befores, afters, steps, strict=True)
    )


def spaced_shape(spacing: Sequence[Spacing]) -> Shape:
    return tuple(axis.size for axis in spacing)


@litert("STABLEHLO_PAD", data="input value", parameters="low high interior", typings=_PADDED)
def pad(arguments: Arguments) -> Resolved:
    """A negative margin crops."""
    low, high = (_each_axis(arguments, name, -math.inf) for name in ("low", "high"))
    interior = _each_axis(arguments, "interior", 0)
    spacing = _spacing(arguments, low, high, [gap + 1 for gap in interior])
    shapes, only_margins = [spaced_shape(spacing)], min(low + high, default=-1) >= 0
    if only_margins and not any(interior):
        return Resolved(tuple(zip(low, high, strict=True)), shapes, type="PAD")
    return Resolved(spacing, shapes)


@litert("DILATE", data="input value", parameters="dilations", typings=_PADDED)
def dilate(arguments: Arguments) -> Resolved:
    steps = _each_axis(arguments, "dilations", 1)
    spacing = _spacing(arguments, [0] * len(steps), [0] * len(steps), steps)
    return Resolved(spacing, [spaced_shape(spacing)], type="STABLEHLO_PAD")


@litert(
    "REDUCE_WINDOW",
    "STABLEHLO_REDUCE_WINDOW",
    data="input value",
    parameters="sizes strides dilations base_dilations padding combiner",
    typings=by_storage(uniform(ORDERED, 2)),
)
def reduce_window(arguments: Arguments) -> Resolved:
    source, code = arguments["input"], arguments.integer("combiner")
    require(Combiner.ADD <= code <= Combiner.ANY, f"its function must be 1 to 6, not {code}")
    margins = _each_axis(arguments, "padding", -math.inf, absent=0, count=2)
    steps, strides, dilations = (
        _each_axis(arguments, name, 1, absent=1)
        for name in ("base_dilations", "strides", "dilations")
    )
    spacing = _spacing(arguments, margins[::2], margins[1::2], steps)
    check_tensor(Tensor(source.index, source.operand, spaced_shape(spacing)), arguments.limits)
    axes = zip(spacing, _each_axis(arguments, "sizes", 1), strides, dilations, strict=True)
    window = tuple(
        Axis(taps, stride, dilation, 0, max((size - 1 - (taps - 1) * dilation) // stride + 1, 0))
        for (_, _, size), taps, stride, dilation in axes
    )
    params = WindowReduction(spacing, window, Combiner(code))
    return Resolved(params, [tuple(k.outputs for k in window)], type="STABLEHLO_REDUCE_WINDOW")


def _axes(arguments: Arguments, name: str, rank: int) -> tuple[int, ...]:
    axes = arguments.integers(name)
    require(
        len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes),
        f"its {name}, {axes!s:.80}, must be distinct axes of a tensor of rank {rank}",
    )
    return tuple(axes)


def _slices(arguments: Arguments, combiner: Combiner = Combiner.REPLACE) -> tuple[Slices, Shape]:
    """Also the shape of the batch of windows."""
    rank, indices = len(arguments["input"].shape), arguments["indices"]
    index_axis, shape = arguments.integer("index_axis"), indices.shape
    require(
        0 <= index_axis <= len(shape),
        f"its index_axis must be from 0 to {len(shape)}, not {index_axis}",
    )
    batch, starts = (
        shape[:index_axis] + shape[index_axis + 1 :],
        _axes(arguments, "start_axes", rank),
    )
    require(
        (*shape, 1)[index_axis] == len(starts),
        f"its indices, {indices}, of shape {list(shape)}, need size {len(starts)} "
        f"along axis {index_axis}",
    )
    collapsed = _axes(arguments, "collapsed_axes", rank)
    spanned = tuple(axis for axis in range(rank) if axis not in collapsed)
    window = _axes(arguments, "window_axes", len(batch) + len(spanned))
    require(
        len(window) == len(spanned) and list(window) == sorted(window),
        f"its window_axes, {list(window)}, must be {len(spanned)} ascending axes",
    )
    return Slices(window, spanned, starts, index_axis, combiner), batch


@litert(
    "STABLEHLO_GATHER",
    data="input indices",
    parameters=f"{_SLICING} sizes",
    typings=by_storage((kind, index, kind) for kind in FIXED_SIZE for index in (I32, I64)),
)
def gather(arguments: Arguments) -> Resolved:
    """A window that would leave the input is moved back inside."""
    source, (params, batch) = arguments["input"], _slices(arguments)
    sizes, shape = _each_axis(arguments, "sizes", 0), list(batch)
    require(
        all(map(int.__le__, sizes, source.shape)),
        f"a window of shape {sizes} does not fit in shape {list(source.shape)}",
    )
    require(
        all(size == 1 or axis in params.spanned_axes for axis, size in enumerate(sizes)),
        f"its sizes, {sizes}, must be 1 along its collapsed_axes",
    )
    for place, axis in zip(params.window_axes, params.spanned_axes, strict=True):
        shape.insert(place, sizes[axis])
    return Resolved(params, [tuple(shape)])


@litert(
    "STABLEHLO_SCATTER",
    data="input indices updates",
    parameters=f"{_SLICING} combiner",
    typings=by_storage((kind, index, kind, kind) for kind in ORDERED for index in (I32, I64)),
)
def scatter(arguments: Arguments) -> Resolved:
    """Updates are applied in order. Any element that falls outside the input is dropped."""
    source, updates = arguments["input"], arguments["updates"]
    params, batch = _slices(arguments, Combiner(arguments.integer("combiner")))
    require(
        params.combiner < Combiner.ALL or source.operand.type is BOOL8,
        f"its body is logical, but its input, {source}, is {source.operand.label}",
    )
    others = tuple(size for k, size in enumerate(updates.shape) if k not in params.window_axes)
    require(
        others == batch and len(updates.shape) == len(batch) + len(params.window_axes),
        f"its updates, {updates}, has shape {list(updates.shape)}, but needs {list(batch)} "
        f"with a window's axes at {list(params.window_axes)}",
    )
    return Resolved(params, [source.shape])
