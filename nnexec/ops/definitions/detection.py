"""Bounding boxes: moving them, proposing them and suppressing those that overlap."""

from dataclasses import dataclass
from enum import IntEnum

from nnexec.ops.entry import Arguments, Resolved, nnapi, require
from nnexec.ops.matching import require_quantization
from nnexec.ops.signature import Declaration
from nnexec.ops.sizes import measure
from nnexec.ops.types import F16, F32, FLOATS, QS8, QS16, QU8, QU16

# The type of the scores or features, and that of the coordinates that go with them.
WITH_BOXES = ((F32, F32), (F16, F16), (QU8, QU16), (QS8, QU16))


def check_coordinates(declaration: Declaration) -> None:
    """Quantized coordinates, the only 16-bit operands here, count eighths of a pixel."""
    for member in declaration.members.values():
        if member.operand.type in (QU16, QS16):
            require_quantization(member, 1 / 8, 0)


class Kernel(IntEnum):
    """How a box's score falls with its overlap with a better one."""

    HARD = 0
    LINEAR = 1
    GAUSSIAN = 2


@dataclass(frozen=True)
class Suppression:
    score_threshold: float
    max_detections: int | None
    kernel: Kernel
    iou_threshold: float
    sigma: float
    nms_score_threshold: float


@dataclass(frozen=True)
class Proposals:
    strides: tuple[float, float]  # x, y
    max_candidates: int | None
    max_proposals: int | None
    iou_threshold: float
    min_size: float


@dataclass(frozen=True)
class Postprocessing:
    scales: tuple[float, ...]  # y, x, height, width
    regular: bool
    max_detections: int
    max_classes: int  # for each detection, if not regular
    max_per_class: int  # if regular
    score_threshold: float
    iou_threshold: float
    first_label: int  # of the first class after the background


@nnapi(
    "AXIS_ALIGNED_BBOX_TRANSFORM",
    inputs="boxes: B rank 2, deltas: T rank 2, batch_indices: I32 rank 1, image_sizes: B rank 2",
    outputs="output: B like boxes",
    types=[typing[::-1] for typing in WITH_BOXES],
    level=3,
    check_scales=check_coordinates,
)
def bbox_transform(arguments: Arguments) -> Resolved:
    shapes = {
        "boxes": "rois 4",
        "deltas": "rois 4*classes",
        "batch_indices": "rois",
        "image_sizes": "batch 2",
    }
    measure(arguments, shapes, may_be_empty=["rois"])
    return Resolved(None, [arguments["deltas"].shape])


def _require_foreground(arguments: Arguments, classes: int) -> None:
    require(classes > 1, f"its scores, {arguments['scores']}, has no class but the background")


@nnapi(
    "BOX_WITH_NMS_LIMIT",
    inputs="scores: T rank 2, boxes: B rank 2, batch_indices: I32 rank 1, score_threshold: real, "
    "max_detections: int = -1, kernel: int = 0, iou_threshold: real, sigma: real = 1.0, "
    "nms_score_threshold: real",
    outputs="kept_scores: T like scores, kept_boxes: B like boxes, classes kept_batch_indices: I32",
    types=WITH_BOXES,
    level=3,
    check_scales=check_coordinates,
    data_dependent=True,
)
def box_with_nms_limit(arguments: Arguments) -> Resolved:
    shapes = {"scores": "rois classes", "boxes": "rois 4*classes", "batch_indices": "rois"}
    _require_foreground(arguments, measure(arguments, shapes, may_be_empty=["rois"])["classes"])
    kernel, limit = arguments.integer("kernel"), arguments.integer("max_detections")
    require(kernel in list(Kernel), f"its kernel must be 0, 1 or 2, not {kernel}")
    params = Suppression(
        arguments.real("score_threshold"),
        limit if limit >= 0 else None,
        Kernel(kernel),
        arguments.real("iou_threshold"),
        arguments.positive_real("sigma") if kernel == Kernel.GAUSSIAN else 1.0,
        arguments.real("nms_score_threshold"),
    )
    return Resolved(params, None)


@nnapi(
    "GENERATE_PROPOSALS",
    inputs="scores deltas: T image, anchors: A rank 2, image_sizes: B rank 2, "
    "stride_height stride_width: real, max_candidates max_proposals: int = -1, "
    "iou_threshold min_size: real, nchw: bool = False",
    outputs="kept_scores: T like scores, boxes: B like image_sizes, batch_indices: I32",
    types=[(kind, QS16 if boxes is QU16 else boxes, boxes) for kind, boxes in WITH_BOXES],
    level=3,
    check_scales=check_coordinates,
    data_dependent=True,
)
def generate_proposals(arguments: Arguments) -> Resolved:
    shapes = {
        "scores": "batch height width anchors",
        "deltas": "batch height width 4*anchors",
        "anchors": "anchors 4",
        "image_sizes": "batch 2",
    }
    measure(arguments, shapes)
    params = Proposals(
        (arguments.real("stride_width"), arguments.real("stride_height")),
        max(arguments.integer("max_candidates"), 0) or None,
        max(arguments.integer("max_proposals"), 0) or None,
        arguments.real("iou_threshold"),
        arguments.real("min_size"),
    )
    return Resolved(params, None)


@nnapi(
    "DETECTION_POSTPROCESSING",
    inputs="scores deltas: T rank 3, anchors: T rank 2, "
    "scale_y scale_x scale_height scale_width: real, regular_nms: bool = False, "
    "max_detections: int, max_classes_per_detection: int = 1, max_detections_per_class: int = 100, "
    "score_threshold iou_threshold: real, background_in_labels: bool = False",
    outputs="kept_scores boxes: T, classes counts: I32",
    types=FLOATS,
    level=3,
)
def detection_postprocessing(arguments: Arguments) -> Resolved:
    shapes = {
        "scores": "batch anchors classes",
        "deltas": "batch anchors encoding",
        "anchors": "anchors 4",
    }
    sizes = measure(arguments, shapes)
    _require_foreground(arguments, sizes["classes"])
    require(sizes["encoding"] >= 4, f"its deltas, {arguments['deltas']}, needs 4 values for a box")
    regular = arguments.flag("regular_nms")
    params = Postprocessing(
        tuple(arguments.positive_real(f"scale_{axis}") for axis in ("y", "x", "height", "width")),
        regular,
        arguments.positive("max_detections"),
        1 if regular else arguments.positive("max_classes_per_detection"),
        arguments.positive("max_detections_per_class") if regular else 0,
        arguments.positive_real("score_threshold", or_zero=True),
        arguments.positive_real("iou_threshold", or_zero=True),
        int(arguments.flag("background_in_labels")),
    )
    rows = sizes["batch"], params.max_detections * params.max_classes
    return Resolved(params, [rows, (*rows, 4), rows, rows[:1]])
