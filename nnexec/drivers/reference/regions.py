"""Resampling regions of interest, and finding keypoints in them."""

import math
from itertools import product

import numpy as np

from nnexec.arithmetic.fixedpoint import round_away
from nnexec.drivers.reference.boxes import check_boxes
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.reals import on_reals
from nnexec.graph import Array
from nnexec.ops.checks import check_data, check_indices
from nnexec.ops.definitions.regions import Regions
from nnexec.ops.node import AnyNode, Node


def _corners(node: Node[Regions], boxes: Array, batches: Array) -> Array:
    """The boxes in the feature map's pixels."""
    batch, height, width, _ = node.input.shape
    check_indices(node, "batch_indices", batches, batch)
    check_boxes(node, "boxes", boxes)
    # A float16 stride is coarse. Rounding as it does keeps a box that ends on the edge inside.
    precision = np.dtype(np.float32) if node.input.is_quant8 else node.input.dtype
    factors = (1 / np.array(node.params.strides * 2, np.float32)).astype(precision)
    corners: Array = (boxes.astype(precision) * factors).astype(np.float32)
    inside = (boxes.min(axis=1) >= 0) & (corners[:, 2] <= width) & (corners[:, 3] <= height)
    rule = f"a box over the strides must lie in the input's {width} by {height} pixels"
    check_data(node, "boxes", boxes, inside, rule)
    return corners


def _mean_of_samples(rows: Array, start: float, stop: float, bins: int, samples: int) -> Array:
    """Cuts a span of the first axis into bins, and averages evenly spaced points in each."""
    step = max(float(stop - start), 1) / bins
    samples = samples or math.ceil(step)
    total = np.zeros((bins, *rows.shape[1:]))
    for sample in range(samples):
        points = np.minimum(
            start + step * (np.arange(bins) + (sample + 0.5) / samples), len(rows) - 1
        )
        weights = (points % 1)[:, None, None]
        total += rows[points.astype(int)] * (1 - weights)
        total += rows[np.ceil(points).astype(int)] * weights
    return total / samples


@implements("ROI_ALIGN")
@on_reals
def roi_align(node: Node[Regions], images: Array, boxes: Array, batches: Array) -> Array:
    output = np.empty(node.output.shape, np.float32)
    (_, height, width, _), (across, down) = output.shape, node.params.samples
    for k, (x1, y1, x2, y2) in enumerate(_corners(node, boxes, batches)):
        columns = _mean_of_samples(images[batches[k]], y1, y2, height, down).swapaxes(0, 1)
        output[k] = _mean_of_samples(columns, x1, x2, width, across).swapaxes(0, 1)
    return output


def _bins(first: int, last: int, count: int) -> list[slice]:
    """Whole pixels from `first` to `last`. Bins share a pixel that their border cuts."""
    size = last - first + 1
    return [
        slice(first + k * size // count, first - (k + 1) * size // -count) for k in range(count)
    ]


@implements("ROI_POOLING")
@on_reals
def roi_pooling(node: Node[Regions], images: Array, boxes: Array, batches: Array) -> Array:
    """A bin that lies past the edge gives 0."""
    output = np.zeros(node.output.shape, np.float32)
    _, height, width, _ = output.shape
    corners = round_away(_corners(node, boxes, batches)).astype(int).tolist()
    for k, (x1, y1, x2, y2) in enumerate(corners):
        rows, columns = enumerate(_bins(y1, y2, height)), enumerate(_bins(x1, x2, width))
        for (i, down), (j, across) in product(rows, columns):
            if (cells := images[batches[k], down, across]).size:
                output[k, i, j] = cells.max(axis=(0, 1))
    return output


@implements("HEATMAP_MAX_KEYPOINT")
@on_reals
def heatmap_max_keypoint(node: AnyNode, heatmaps: Array, boxes: Array) -> list[Array]:
    """Refines each peak by one Newton step on the quadratic through its neighbors."""
    check_boxes(node, "boxes", boxes)
    count, side, _, keypoints = heatmaps.shape
    y, x = np.divmod(heatmaps.reshape(count, side * side, keypoints).argmax(axis=1), side)
    box, keypoint = np.indices(y.shape)
    mirrored = np.pad(np.arange(side), 1, "reflect")

    def near(dx: int, dy: int) -> Array:
        values: Array = heatmaps[box, mirrored[y + 1 + dy], mirrored[x + 1 + dx], keypoint]
        return values

    peak = near(0, 0)
    fx, fy = (near(1, 0) - near(-1, 0)) / 2, (near(0, 1) - near(0, -1)) / 2
    fxx, fyy = near(-1, 0) - 2 * peak + near(1, 0), near(0, -1) - 2 * peak + near(0, 1)
    fxy = (near(1, 1) - near(-1, 1) - near(1, -1) + near(-1, -1)) / 4
    determinant = fxx * fyy - fxy * fxy
    tolerance = 1e-3 if node.input.dtype == np.float16 else 1e-5
    flat = np.abs(determinant) < tolerance * (1 + fxx * fyy)
    step = np.where(flat, 0, np.stack([fxy * fy - fyy * fx, fxy * fx - fxx * fy]) / determinant)
    dx, dy = step * (1.5 / np.maximum(np.abs(step).max(axis=0), 1.5))
    scores = peak + fx * dx + fy * dy + (fxx * dx * dx + 2 * fxy * dx * dy + fyy * dy * dy) / 2
    fractions = (np.stack([x + dx, y + dy], axis=-1) + 0.5) / side
    low, high = boxes[:, None, :2], boxes[:, None, 2:]
    return [scores, low + fractions * (high - low)]
