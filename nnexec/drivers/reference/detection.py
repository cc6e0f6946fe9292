"""Box transforms, proposals and suppression. All types are computed in float32."""

from functools import partial
from itertools import pairwise

import numpy as np

from nnexec.drivers.reference.boxes import (
    Rescore,
    best_first,
    check_boxes,
    drop_overlapping,
    move_boxes,
    suppress,
)
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.reals import on_reals
from nnexec.graph import Array
from nnexec.ops.checks import check_data, check_indices, is_first
from nnexec.ops.definitions.detection import Kernel, Postprocessing, Proposals, Suppression
from nnexec.ops.node import AnyNode, Node


@implements("AXIS_ALIGNED_BBOX_TRANSFORM")
@on_reals
def bbox_transform(
    node: AnyNode, boxes: Array, deltas: Array, batches: Array, image_sizes: Array
) -> Array:
    check_boxes(node, "boxes", boxes)
    check_indices(node, "batch_indices", batches, len(image_sizes))
    by_class = deltas.reshape(len(boxes), deltas.shape[1] // 4, 4)
    return move_boxes(boxes[:, None], by_class, image_sizes[batches, None]).reshape(deltas.shape)


def _suppress_each_class(
    boxes: Array,
    scores: Array,
    threshold: float,
    limits: tuple[int | None, int | None],  # for each class, and for all
    rescore: Rescore,
) -> tuple[Array, Array]:
    """The rows and classes chosen, best first. Class 0 is the background."""
    chosen = [
        suppress(boxes[:, label], column, np.flatnonzero(column > threshold), limits[0], rescore)
        for label, column in enumerate(scores.T[1:], 1)
    ]
    rows = np.concatenate(chosen)
    labels = np.repeat(np.arange(1, scores.shape[1]), list(map(len, chosen)))
    best = best_first(scores[rows, labels])[: limits[1]]
    return rows[best], labels[best]


def _decay(params: Suppression, scores: Array, overlaps: Array) -> tuple[Array, Array]:
    if params.kernel is Kernel.GAUSSIAN:
        scores = scores * np.exp(-overlaps * overlaps / params.sigma)
    else:
        lowered = scores * (1 - overlaps) if params.kernel is Kernel.LINEAR else 0
        scores = np.where(overlaps < params.iou_threshold, scores, lowered)
    return scores, scores >= params.nms_score_threshold


def _images(node: AnyNode, batches: Array) -> list[slice]:
    """The rows of each image."""
    check_data(node, "batch_indices", batches, batches >= 0, "an index cannot be negative")
    starts = np.diff(batches, prepend=-1) != 0
    grouped = starts == is_first(batches)
    check_data(node, "batch_indices", batches, grouped, "an image's boxes must lie together")
    return [slice(*ends) for ends in pairwise([*np.flatnonzero(starts), len(batches)])]


@implements("BOX_WITH_NMS_LIMIT")
@on_reals
def box_with_nms_limit(
    node: Node[Suppression], scores: Array, boxes: Array, batches: Array
) -> list[Array]:
    params, scores, boxes = node.params, scores.copy(), boxes.reshape(*scores.shape, 4)
    check_boxes(node, "boxes", boxes)
    limits, decay = (params.max_detections,) * 2, partial(_decay, params)
    kept = [np.empty((2, 0), np.intp)]
    for image in _images(node, batches):
        rows, labels = _suppress_each_class(
            boxes[image], scores[image], params.score_threshold, limits, decay
        )
        kept.append(np.stack([rows + image.start, labels])[:, labels.argsort(kind="stable")])
    rows, labels = np.hstack(kept)
    return [scores[rows, labels], boxes[rows, labels], labels, batches[rows]]


@implements("GENERATE_PROPOSALS")
@on_reals
def generate_proposals(
    node: Node[Proposals], scores: Array, deltas: Array, anchors: Array, image_sizes: Array
) -> list[Array]:
    params, (batch, height, width, _) = node.params, scores.shape
    check_boxes(node, "anchors", anchors)
    y, x = np.indices((height, width, 1), np.float32)[:2]
    shifts = np.stack([x, y, x, y], axis=-1) * np.array(params.strides * 2, np.float32)
    placed, scores = (anchors + shifts).reshape(-1, 4), scores.reshape(batch, -1).copy()
    rescore, kept = drop_overlapping(params.iou_threshold), []
    for image, (ratings, size) in enumerate(zip(scores, image_sizes, strict=True)):
        boxes = move_boxes(placed, deltas[image].reshape(-1, 4), size)
        sides = boxes[:, 2:] - boxes[:, :2]
        fit = ((sides > params.min_size) & (boxes[:, :2] + sides / 2 < size[::-1])).all(axis=1)
        rows = np.arange(len(boxes))
        if params.max_candidates and params.max_candidates < len(rows):
            rows = best_first(ratings)[: params.max_candidates]
        rows = suppress(boxes, ratings, rows[fit[rows]], params.max_proposals, rescore)
        kept.append((ratings[rows], boxes[rows], np.full(len(rows), image)))
    return [np.concatenate(parts) for parts in zip(*kept, strict=True)]


def _detect(params: Postprocessing, boxes: Array, scores: Array) -> tuple[Array, Array]:
    """The rows and classes of one image's detections."""
    rescore = drop_overlapping(params.iou_threshold)
    if params.regular:
        boxes = np.broadcast_to(boxes[:, None], (*scores.shape, 4))
        limits = params.max_per_class, params.max_detections
        return _suppress_each_class(boxes, scores.copy(), params.score_threshold, limits, rescore)
    peaks = scores[:, 1:].max(axis=1)
    candidates = np.flatnonzero(peaks > params.score_threshold)
    rows = suppress(boxes, peaks, candidates, params.max_detections, rescore)
    labels = best_first(scores[rows, 1:])[:, : params.max_classes] + 1
    return rows.repeat(labels.shape[1]), labels.ravel()


@implements("DETECTION_POSTPROCESSING")
@on_reals
def detection_postprocessing(
    node: Node[Postprocessing], scores: Array, deltas: Array, anchors: Array
) -> list[Array]:
    """Here y comes before x, and an anchor is a center and a size. Unused rows hold zeros."""
    scales = np.array(node.params.scales, np.float32)
    centers = anchors[:, :2] + anchors[:, 2:] * deltas[..., :2] / scales[:2]
    halves = anchors[:, 2:] * np.exp(deltas[..., 2:4] / scales[2:]) / 2
    outputs = [np.zeros(tensor.shape, tensor.dtype) for tensor in node.outputs]
    kept_scores, kept_boxes, classes, counts = outputs
    for image, boxes in enumerate(np.concatenate([centers - halves, centers + halves], axis=-1)):
        rows, labels = _detect(node.params, boxes, scores[image])
        counts[image] = count = len(rows)
        kept_scores[image, :count] = scores[image, rows, labels]
        kept_boxes[image, :count] = boxes[rows]
        classes[image, :count] = labels - 1 + node.params.first_label
    return outputs
