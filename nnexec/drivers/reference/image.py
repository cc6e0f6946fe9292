"""Pooling and resizing. Quantized values are blended raw, without rescaling."""

import numpy as np

from nnexec.arithmetic.fixedpoint import activate, round_away, rounding_shift
from nnexec.arithmetic.sampling import (
    WEIGHT_UNIT,
    bilinear_blend,
    blends_as_uint8,
    nearest_sources,
)
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.windows import taps
from nnexec.graph import Array
from nnexec.ops.definitions.image import Pooling, Resize
from nnexec.ops.node import Node


@implements("MAX_POOL_2D")
def max_pool(node: Node[Pooling], image: Array) -> Array:
    lowest = -np.inf if image.dtype.kind == "f" else np.iinfo(image.dtype).min
    peaks = np.full(node.output.shape, lowest, image.dtype)
    for tap in taps(node.params.window, image.shape):
        cells, best = image[tap.inputs], peaks[tap.outputs]
        wins = cells > best  # so the first of two zeros does
        np.copyto(best, cells, where=wins | (cells != cells) if node.is_accurate else wins)
    return activate(peaks, node, node.params.activation)


def _window_means(node: Node[Pooling], image: Array) -> Array:
    """Padding counts for nothing."""
    sums = np.zeros(node.output.shape)
    counts = np.zeros((1, *node.output.shape[1:3], 1))
    for tap in taps(node.params.window, image.shape):
        sums[tap.outputs] += image[tap.inputs]
        counts[tap.outputs] += 1
    return sums / counts


@implements("AVERAGE_POOL_2D")
def average_pool(node: Node[Pooling], image: Array) -> Array:
    means = _window_means(node, image)
    means = means if image.dtype.kind == "f" else round_away(means)
    return activate(means, node, node.params.activation)


@implements("L2_POOL_2D")
def l2_pool(node: Node[Pooling], image: Array) -> Array:
    norms = np.sqrt(_window_means(node, np.square(image, dtype=np.float64)))
    return activate(norms, node, node.params.activation)


@implements("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest(node: Node[Resize], image: Array) -> Array:
    resized: Array = image[:, nearest_sources(node, 1)[:, None], nearest_sources(node, 2)]
    return resized


def _blend(node: Node[Resize], image: Array) -> Array:
    rows, columns = bilinear_blend(node, 1), bilinear_blend(node, 2)
    whole = WEIGHT_UNIT if image.dtype.kind == "i" else np.float32(1)
    total = np.zeros(node.output.shape, rows.weight.dtype)
    # The order of the float32 products and sums is part of the result.
    for x, x_weight in (columns.lower, whole - columns.weight), (columns.upper, columns.weight):
        for y, y_weight in (rows.lower, whole - rows.weight), (rows.upper, rows.weight):
            total += image[:, y[:, None], x] * y_weight[:, None, None] * x_weight[:, None]
    if image.dtype.kind == "i":
        return rounding_shift(total, 20)
    return np.trunc(total + np.float32(0.5)) if image.dtype == np.uint8 else total


@implements("RESIZE_BILINEAR")
def resize_bilinear(node: Node[Resize], image: Array) -> Array:
    if blends_as_uint8(node):
        return _blend(node, image.view(np.uint8) ^ 128) - 128
    return _blend(node, image)
