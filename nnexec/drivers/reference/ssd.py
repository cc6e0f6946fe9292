"""An SSD detector's last step. Of equal scores, the earlier class or anchor comes first."""

import numpy as np

from nnexec.drivers.reference.boxes import best_first, overlaps_of
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.reals import on_reals
from nnexec.graph import Array
from nnexec.ops.checks import check_data
from nnexec.ops.definitions.ssd import POSTPROCESS, Detector
from nnexec.ops.node import Node


def _decode(params: Detector, deltas: Array, anchors: Array) -> Array:
    """y comes before x, and an anchor is a center and a size."""
    moves, sizes = deltas[:, :4] / np.array(params.scales), anchors[:, 2:]
    centers = (moves[:, :2] * sizes + anchors[:, :2]).astype(np.float32)
    halves = (0.5 * np.exp(moves[:, 2:]) * sizes).astype(np.float32)
    return np.hstack([centers - halves, centers + halves])


def _suppress(params: Detector, boxes: Array, scores: Array, least: float, limit: int) -> Array:
    pending = np.flatnonzero(scores >= least)
    pending = pending[best_first(scores[pending])]
    chosen: list[int] = []
    while len(pending) and len(chosen) < limit:
        chosen.append(pending[0])
        overlaps = overlaps_of(boxes[pending[0]], boxes[pending[1:]])
        pending = pending[1:][~(overlaps > params.iou_threshold)]
    return np.array(chosen, np.intp)


def _by_class(params: Detector, boxes: Array, scores: Array, limit: int) -> Array:
    """The anchors and classes of the best detections, where only a class's own boxes compete."""
    best, least = np.empty((2, 0), np.intp), params.score_threshold
    for label, column in enumerate(scores.T):
        rows = _suppress(params, boxes, column, least, min(limit, params.max_detections))
        best = np.hstack([best, [rows, np.full_like(rows, label)]])
        best = best[:, best_first(scores[best[0], best[1]])[: params.max_detections]]
        if best.shape[1] == params.max_detections:  # no lower score can get in now
            least = scores[best[0, -1], best[1, -1]]
    return best


@implements(POSTPROCESS)
@on_reals
def postprocess(node: Node[Detector], deltas: Array, scores: Array, anchors: Array) -> list[Array]:
    """Unused rows hold zeros."""
    params, sized = node.params, ~(anchors[:, 2:].min(axis=1) < 0)
    check_data(node, "anchors", anchors, sized, "a size cannot be negative")
    boxes, scores = _decode(params, deltas[0], anchors), scores[0, :, -params.classes :]
    if params.max_per_class:
        rows, labels = _by_class(params, boxes, scores, params.max_per_class)
        places = np.arange(count := len(rows))
    else:
        peaks = scores.max(axis=1)
        rows = _suppress(params, boxes, peaks, params.score_threshold, params.max_detections)
        count, labels = len(rows), best_first(scores[rows])[:, : params.max_classes]
        places = params.max_classes * np.arange(count)[:, None] + np.arange(labels.shape[1])
        rows = rows[:, None]
    outputs = [np.zeros(tensor.shape, np.float32) for tensor in node.outputs[:3]]
    for output, values in zip(outputs, (boxes[rows], labels, scores[rows, labels]), strict=True):
        output[0, places] = values
    return [*outputs, np.array([count])]
