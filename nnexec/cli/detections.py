"""Reads a detector's outputs as boxes, each with a class and a score."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nnexec.cli.ends import End
from nnexec.cli.labels import label_of
from nnexec.cli.results import dequantized
from nnexec.cli.terminal import Columns, print_line, print_table
from nnexec.graph import Array, Model
from nnexec.graph.metadata import BoxFormat
from nnexec.ops.definitions.ssd import OPTIONS, POSTPROCESS

if TYPE_CHECKING:
    from nnexec.cli.images import Picture

_SSD_BOXES = BoxFormat("boundaries", (1, 0, 3, 2), in_pixels=False)
# Words in the metadata's names for the classes, the scores and the count.
_WORDS = ("class", "categor"), ("score",), ("num", "count")


class Detector(NamedTuple):
    """The positions of its outputs. `class_count` is None if the model does not say."""

    boxes: int
    classes: int
    scores: int
    total: int | None
    box_format: BoxFormat
    class_count: int | None


class Detection(NamedTuple):
    number: int
    score: float
    label: str
    box: Sequence[float]  # left, top, right and bottom


def find_detector(model: Model, outputs: Sequence[End], arrays: Sequence[Array]) -> Detector | None:
    found = _by_operator(model, outputs) or _by_metadata(outputs)
    if found is None:
        return None
    boxes, classes, scores = (arrays[position] for position in found[:3])
    is_sound = boxes.shape[-1:] == (4,) and boxes.size == 4 * classes.size == 4 * scores.size
    is_real = all(each.dtype.kind in "iuf" for each in arrays)
    has_count = found.total is None or arrays[found.total].size == 1
    return found if is_sound and is_real and has_count else None


def _by_operator(model: Model, outputs: Sequence[End]) -> Detector | None:
    positions = {end.place[1]: position for position, end in enumerate(outputs)}
    graph = model.subgraphs[outputs[0].place[0] if outputs else 0]
    for operation in graph.operations:
        if operation.type == POSTPROCESS and positions.keys() >= set(operation.outputs):
            options = dict(zip(OPTIONS, operation.inputs[-len(OPTIONS) :], strict=True))
            count = int(np.asarray(graph.operands[options["num_classes"]].value))
            boxes, classes, scores, total = map(positions.__getitem__, operation.outputs)
            return Detector(boxes, classes, scores, total, _SSD_BOXES, count)
    return None


def _by_metadata(outputs: Sequence[End]) -> Detector | None:
    names = {position: end.metadata.name.lower() for position, end in enumerate(outputs)}
    for boxes, end in enumerate(outputs):
        if end.metadata.box_format:
            del names[boxes]
            classes, scores, total = (
                next((k for k, name in names.items() if any(w in name for w in words)), None)
                for words in _WORDS
            )
            if classes is None or scores is None or classes == scores:
                return None
            return Detector(boxes, classes, scores, total, end.metadata.box_format, None)
    return None


def detections(
    detector: Detector,
    outputs: Sequence[End],
    arrays: Sequence[Array],
    labels: Sequence[str],
    picture: "Picture | None",
) -> list[Detection]:
    """The best first. With a picture, the boxes are in its pixels."""
    boxes, classes, scores = (dequantized(arrays[k], outputs[k].operand) for k in detector[:3])
    edges = _edges(boxes.reshape(-1, 4), detector.box_format, picture)
    classes, scores = classes.ravel(), scores.ravel()
    is_valid = np.isfinite(edges).all(1) & np.isfinite(classes) & np.isfinite(scores)
    if detector.total is not None:
        total = dequantized(arrays[detector.total], outputs[detector.total].operand)
        is_valid &= np.arange(len(scores)) < np.rint(total.item())
    found = []
    for k in np.flatnonzero(is_valid):
        number = round(classes[k])
        found.append(Detection(number, scores[k], label_of(number, labels), edges[k].tolist()))
    return sorted(found, key=lambda each: -each.score)


@np.errstate(all="ignore")
def _edges(boxes: Array, box_format: BoxFormat, picture: "Picture | None") -> Array:
    first, second = np.hsplit(boxes[:, box_format.order], 2)
    if box_format.layout != "boundaries":
        first = first - second / 2 * (box_format.layout == "center")
        second = first + second
    corners = np.stack([first, second], 1)
    if picture:
        start, end = np.reshape(picture.region, (2, 2))
        unit = picture.pixels.shape[1::-1] if box_format.in_pixels else 1
        corners = (start + corners / unit * (end - start)).clip(0, picture.image.size)
    return corners.reshape(-1, 4)


def print_detections(found: Sequence[Detection], least_score: float, in_pixels: bool) -> None:
    if not found:
        return print_line(f"No box has a score of {least_score:g} or more.")
    columns: Columns = dict.fromkeys(["class", "score", "left", "top", "right", "bottom"], "right")
    rows = [
        [str(number), f"{score:.4f}", *(f"{k:.{0 if in_pixels else 3}f}" for k in box), label]
        for number, score, label, box in found
    ]
    if any(each.label for each in found):
        print_table({**columns, "label": "left"}, rows)
    else:
        print_table(columns, (row[:-1] for row in rows))
