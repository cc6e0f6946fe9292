"""The custom operator that ends an SSD detector's file."""

from dataclasses import dataclass
from itertools import product

from nnexec.ops.entry import Arguments, Resolved, litert, require
from nnexec.ops.sizes import measure
from nnexec.ops.types import F32, QU8

POSTPROCESS = "TFLite_Detection_PostProcess"
# The options, under the file's names, with their defaults.
OPTIONS: dict[str, bool | int | float] = {
    "num_classes": 0,
    "max_detections": 0,
    "max_classes_per_detection": 0,
    "detections_per_class": 100,
    "use_regular_nms": False,
    "nms_score_threshold": 0.0,
    "nms_iou_threshold": 0.0,
    **{f"{axis}_scale": 0.0 for axis in "yxhw"},
}


@dataclass(frozen=True)
class Detector:
    classes: int  # the last of the scores; a first one more is the background
    scales: tuple[float, ...]  # of y, x, height and width
    max_detections: int
    max_classes: int  # for each detection
    max_per_class: int | None  # None if boxes compete by their best class
    score_threshold: float
    iou_threshold: float


@litert(
    POSTPROCESS,
    data="deltas scores anchors",
    parameters=" ".join(OPTIONS),
    typings=[(*inputs, F32) for inputs in product([F32, QU8], repeat=3)],
)
def postprocess(arguments: Arguments) -> Resolved:
    """The outputs are boxes, classes, scores and their count."""
    shapes = {"deltas": "1 anchors encoding", "scores": "1 anchors labels", "anchors": "anchors 4"}
    sizes = measure(arguments, shapes, may_be_empty=["anchors"])
    require(sizes["encoding"] >= 4, f"its deltas, {arguments['deltas']}, needs 4 values for a box")
    params = Detector(
        arguments.positive("num_classes"),
        tuple(arguments.positive_real(f"{axis}_scale") for axis in "yxhw"),
        arguments.positive("max_detections"),
        arguments.positive("max_classes_per_detection"),
        arguments.positive("detections_per_class") if arguments.flag("use_regular_nms") else None,
        arguments.real("nms_score_threshold"),
        arguments.positive_real("nms_iou_threshold"),
    )
    require(
        params.iou_threshold <= 1, f"its nms_iou_threshold, {params.iou_threshold:g}, is over 1"
    )
    require(
        sizes["labels"] - params.classes in (0, 1),
        f"its scores, {arguments['scores']}, has {sizes['labels']} labels "
        f"for {params.classes} classes",
    )
    rows = 1, params.max_detections * params.max_classes
    return Resolved(params, [(*rows, 4), rows, rows, (1,)])
