"""Pooling and resizing. Quantized values are blended raw, without rescaling."""

from typing import NamedTuple

import numpy as np

from nnexec.arithmetic.fixedpoint import activate, round_away, rounding_shift
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.windows import taps
from nnexec.graph import Array
from nnexec.ops.definitions.image import Pool, Resize
from nnexec.ops.node import Node

_HALF = np.float32(0.5)
_UNIT = 1024  # signed bilinear weights are multiples of its reciprocal


@implements("MAX_POOL_2D")
def max_pool(node: Node[Pool], image: Array) -> Array:
    lowest = -np.inf if image.dtype.kind == "f" else np.iinfo(image.dtype).min
    peaks = np.full(node.output.shape, lowest, image.dtype)
    for tap in taps(node.params.window, image.shape):
        cells, best = image[tap.inputs], peaks[tap.outputs]
        np.copyto(best, cells, where=cells > best)  # NaN never wins, and the first zero does
    return activate(peaks, node.output, node.params.activation)


def _window_means(node: Node[Pool], image: Array) -> Array:
    """Padding counts for nothing."""
    sums = np.zeros(node.output.shape)
    counts = np.zeros((1, *node.output.shape[1:3], 1))
    for tap in taps(node.params.window, image.shape):
        sums[tap.outputs] += image[tap.inputs]
        counts[tap.outputs] += 1
    return sums / counts


@implements("AVERAGE_POOL_2D")
def average_pool(node: Node[Pool], image: Array) -> Array:
    means = _window_means(node, image)
    means = means if image.dtype.kind == "f" else round_away(means)
    return activate(means, node.output, node.params.activation)


@implements("L2_POOL_2D")
def l2_pool(node: Node[Pool], image: Array) -> Array:
    norms = np.sqrt(_window_means(node, np.square(image, dtype=np.float64)))
    return activate(norms, node.output, node.params.activation)


def _ratio(node: Node[Resize], axis: int) -> tuple[int, int]:
    source, target = node.input.shape[axis], node.output.shape[axis]
    return (
        (source - 1, target - 1) if node.params.align_corners and target > 1 else (source, target)
    )


def nearest_sources(node: Node[Resize], axis: int) -> Array:
    """The input index for each output index along `axis`."""
    source, target = _ratio(node, axis)
    offset = _HALF if node.params.half_pixel_centers else np.float32(0)
    indices = np.arange(node.output.shape[axis], dtype=np.float32)
    positions = (indices + offset) * (np.float32(source) / np.float32(target))
    rounded = round_away(positions) if node.params.align_corners else np.floor(positions)
    return np.minimum(rounded.astype(np.int64), node.input.shape[axis] - 1)


@implements("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest(node: Node[Resize], image: Array) -> Array:
    resized: Array = image[:, nearest_sources(node, 1)[:, None], nearest_sources(node, 2)]
    return resized


class Blend(NamedTuple):
    """For each output index, two input indices and the weight of the upper one."""

    lower: Array
    upper: Array
    weight: Array  # in 1024ths for a file's int8 and int16, otherwise float32


def blends_as_uint8(node: Node[Resize]) -> bool:
    """NNAPI's int8 form is its uint8 form, 128 steps lower. A file's int8 form rounds the ratio
    of the sizes to 1024ths, so its samples drift along a long axis."""
    return node.is_nnapi and node.input.dtype == np.int8


def bilinear_blend(node: Node[Resize], axis: int) -> Blend:
    source, target = _ratio(node, axis)
    indices, last = np.arange(node.output.shape[axis]), node.input.shape[axis] - 1
    centers = node.params.half_pixel_centers
    if node.input.dtype.kind == "i" and not blends_as_uint8(node):
        step = (_UNIT * source + target // 2) // target
        positions = indices * step + (step // 2 - _UNIT // 2 if centers else 0)
        lower, upper = np.clip([positions // _UNIT, -(-positions // _UNIT)], 0, last)
        # Where both indices are the same, the weight has no effect.
        return Blend(lower, upper, (positions - lower * _UNIT) * (upper > lower))
    ratio, reals = np.float32(source) / np.float32(target), indices.astype(np.float32)
    reals = (reals + _HALF) * ratio - _HALF if centers else reals * ratio
    lower, upper = np.clip([np.floor(reals), np.ceil(reals)], 0, last)
    return Blend(lower.astype(np.int64), upper.astype(np.int64), reals - lower)


def _blend(node: Node[Resize], image: Array) -> Array:
    rows, columns = bilinear_blend(node, 1), bilinear_blend(node, 2)
    whole = _UNIT if image.dtype.kind == "i" else np.float32(1)
    total = np.zeros(node.output.shape, rows.weight.dtype)
    # The order of the float32 products and sums is part of the result.
    for x, x_weight in (columns.lower, whole - columns.weight), (columns.upper, columns.weight):
        for y, y_weight in (rows.lower, whole - rows.weight), (rows.upper, rows.weight):
            total += image[:, y[:, None], x] * y_weight[:, None, None] * x_weight[:, None]
    if image.dtype.kind == "i":
        return rounding_shift(total, 20)
    return np.trunc(total + _HALF) if image.dtype == np.uint8 else total


@implements("RESIZE_BILINEAR")
def resize_bilinear(node: Node[Resize], image: Array) -> Array:
    if blends_as_uint8(node):
        return _blend(node, image.view(np.uint8) ^ 128) - 128
    return _blend(node, image)
