"""What the detection operations share. A box is two opposite corners: x1, y1, x2, y2."""

from collections.abc import Callable

import numpy as np

from nnexec.graph import Array
from nnexec.ops.checks import check_data
from nnexec.ops.node import AnyNode

# From the pending boxes' scores and their overlaps with the last choice: new scores, and who stays.
Rescore = Callable[[Array, Array], tuple[Array, Array]]


def check_boxes(node: AnyNode, name: str, boxes: Array) -> None:
    ordered = (boxes[..., 0] <= boxes[..., 2]) & (boxes[..., 1] <= boxes[..., 3])
    check_data(node, name, boxes, ordered, "a box needs x1 <= x2 and y1 <= y2")


def move_boxes(boxes: Array, deltas: Array, image_sizes: Array) -> Array:
    """A delta shifts the center by fractions of the size, then gives the logarithms of factors."""
    low, high = boxes[..., :2], boxes[..., 2:]
    centers = (low + high) / 2 + deltas[..., :2] * (high - low)
    halves = np.exp(deltas[..., 2:]) * (high - low) / 2
    corners = np.concatenate([centers - halves, centers + halves], axis=-1)
    clipped: Array = np.minimum(np.maximum(corners, 0), image_sizes[..., [1, 0, 1, 0]])
    return clipped


def overlaps_of(box: Array, others: Array) -> Array:
    """Intersection over union, which is 0 for boxes without area."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared
    ratios: Array = np.where(shared > 0, shared / union, shared)
    return ratios


def drop_overlapping(threshold: float) -> Rescore:
    return lambda scores, overlaps: (scores, overlaps < threshold)


def suppress(
    boxes: Array, scores: Array, candidates: Array, limit: int | None, rescore: Rescore
) -> Array:
    """Greedy non-maximum suppression: the indices chosen, in order. It rescores in place."""
    pending = candidates.copy()
    chosen: list[int] = []
    while len(pending) and len(chosen) != limit:
        best = scores[pending].argmax()
        chosen.append(pending[best])
        # Gaps are filled from the ends, as Android does: the order settles ties.
        pending[best], pending = pending[0], pending[1:]
        overlaps = overlaps_of(boxes[chosen[-1]], boxes[pending])
        scores[pending], stay = rescore(scores[pending], overlaps)
        count = np.count_nonzero(stay)
        pending, rest = pending[:count], pending[count:]
        pending[~stay[:count]] = rest[stay[count:]][::-1]
    return np.array(chosen, np.intp)


def best_first(scores: Array) -> Array:
    return np.argsort(-scores, axis=-1, kind="stable")
