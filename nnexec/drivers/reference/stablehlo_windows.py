"""StableHLO's operations on windows of any rank."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array, Shape
from nnexec.ops.definitions.stablehlo_windows import (
    Combiner,
    Slices,
    Spacing,
    WindowReduction,
    spaced_shape,
)
from nnexec.ops.definitions.window import Axis
from nnexec.ops.node import Node

_COMBINERS: dict[Combiner, np.ufunc] = {
    Combiner.ADD: np.add,
    Combiner.MULTIPLY: np.multiply,
    Combiner.MINIMUM: np.minimum,
    Combiner.MAXIMUM: np.maximum,
    Combiner.ALL: np.logical_and,
    Combiner.ANY: np.logical_or,
}
_FEW_TAPS = 32  # NumPy reduces a shorter axis more slowly than it combines whole arrays


def _spaced(spacing: Sequence[Spacing], values: Array, fill: Array) -> Array:
    sources, targets = [], []
    for (before, step, size), count in zip(spacing, values.shape, strict=True):
        first = max(-(before // step), 0)
        end = max(min(-((before - size) // step), count), first)
        sources.append(slice(first, end))
        targets.append(slice(before + first * step, before + end * step, step))
    result = np.full(spaced_shape(spacing), fill.reshape(()))
    result[tuple(targets)] = values[tuple(sources)]
    return result


@implements("STABLEHLO_PAD")
def pad(node: Node[tuple[Spacing, ...]], values: Array, fill: Array) -> Array:
    return _spaced(node.params, values, fill)


def _reduce_last_axis(function: np.ufunc, values: Array, axis: Axis) -> Array:
    spans = sliding_window_view(values, (axis.taps - 1) * axis.dilation + 1, -1)
    taps = np.moveaxis(spans[..., :: axis.stride, :: axis.dilation], -1, 0)
    result: Array = reduce(function, taps) if axis.taps <= _FEW_TAPS else function.reduce(taps)
    return result


@implements("STABLEHLO_REDUCE_WINDOW")
def reduce_window(node: Node[WindowReduction], values: Array, initial: Array) -> Array:
    """One axis at a time, since every combiner is commutative and associative."""
    if not node.output.size:
        return np.empty(node.output.shape)
    function, values = (
        _COMBINERS[node.params.combiner],
        _spaced(node.params.spacing, values, initial),
    )
    for k, axis in enumerate(node.params.window):
        reduced = _reduce_last_axis(function, values.swapaxes(k, -1), axis)
        values = reduced.swapaxes(k, -1).astype(initial.dtype, copy=False)
    result: Array = function(initial.reshape(()), values)
    return result


def _starts(params: Slices, indices: Array, rank: int) -> list[Array]:
    """Of the windows, along each axis of the input. They broadcast against the windows."""
    is_implied = params.index_axis == indices.ndim
    vectors = indices[None] if is_implied else np.moveaxis(indices, params.index_axis, 0)
    starts = [np.zeros((), np.int64)] * rank
    for axis, along in zip(params.start_axes, vectors, strict=True):
        starts[axis] = np.expand_dims(along, params.window_axes).astype(np.int64)
    return starts


def _places(params: Slices, starts: list[Array], windows: Shape) -> list[Array]:
    """Where each element of the windows lies, along each axis of the input."""
    places = starts.copy()
    for k, axis in zip(params.window_axes, params.spanned_axes, strict=True):
        offsets = np.arange(windows[k]).reshape(-1, *[1] * (len(windows) - 1 - k))
        places[axis] = starts[axis] + offsets
    return places


@implements("STABLEHLO_GATHER")
def gather(node: Node[Slices], values: Array, indices: Array) -> Array:
    params, windows = node.params, node.output.shape
    if not node.output.size:
        return np.empty(windows, values.dtype)
    sizes = {
        axis: windows[k] for axis, k in zip(params.spanned_axes, params.window_axes, strict=True)
    }
    starts = [
        start.clip(0, values.shape[axis] - sizes.get(axis, 1))
        for axis, start in enumerate(_starts(params, indices, values.ndim))
    ]
    return np.broadcast_to(values[tuple(_places(params, starts, windows))], windows)


@implements("STABLEHLO_SCATTER")
def scatter(node: Node[Slices], values: Array, indices: Array, updates: Array) -> Array:
    """A place that wraps past the greatest int64 is negative, and so is still outside."""
    params, result = node.params, values.flatten()
    offsets, inside = np.zeros(updates.shape, np.int64), np.ones(updates.shape, bool)
    starts = _starts(params, indices, values.ndim)
    for axis, place in enumerate(_places(params, starts, updates.shape)):
        inside &= (place >= 0) & (place < values.shape[axis])
        offsets += place * math.prod(values.shape[axis + 1 :])
    if params.combiner is Combiner.REPLACE:
        result[offsets[inside]] = updates[inside]
    else:
        _COMBINERS[params.combiner].at(result, offsets[inside], updates[inside])
    return result.reshape(values.shape)
