"""Operations on regions of interest: resampling them, and finding keypoints in them."""

from dataclasses import dataclass

from nnexec.errors import UnsupportedError
from nnexec.ops.definitions.detection import WITH_BOXES, check_coordinates
from nnexec.ops.entry import Arguments, Resolved, nnapi, require
from nnexec.ops.limits import MAX_ROI_SAMPLES
from nnexec.ops.sizes import measure

_ROI = (
    "input: T image, boxes: B rank 2, batch_indices: I32 rank 1, "
    "output_height output_width: int, stride_height stride_width: real"
)


@dataclass(frozen=True)
class Regions:
    strides: tuple[float, float]  # x, y: pixels of the image for each of the feature map
    samples: tuple[int, int]  # x, y: for each output pixel; 0 is one for each input pixel


def _samples(arguments: Arguments, name: str) -> int:
    count = arguments.integer(name) if name in arguments else 0
    require(count >= 0, f"its {name} must not be negative, but is {count}")
    if count > MAX_ROI_SAMPLES:
        raise UnsupportedError(f"its {name} is {count}; the limit is {MAX_ROI_SAMPLES}")
    return count


@nnapi(
    "ROI_ALIGN",
    inputs=f"{_ROI}, samples_height samples_width: int = 0, nchw: bool = False",
    outputs="output: T image",
    types=WITH_BOXES,
    level=3,
    check_scales=check_coordinates,
)
@nnapi(
    "ROI_POOLING",
    inputs=f"{_ROI}, nchw: bool = False",
    outputs="output: T image like input",
    types=WITH_BOXES,
    level=3,
    check_scales=check_coordinates,
)
def resample_regions(arguments: Arguments) -> Resolved:
    shapes = {"input": "batch height width channels", "boxes": "rois 4", "batch_indices": "rois"}
    sizes = measure(arguments, shapes, may_be_empty=["rois"])
    params = Regions(
        (arguments.positive_real("stride_width"), arguments.positive_real("stride_height")),
        (_samples(arguments, "samples_width"), _samples(arguments, "samples_height")),
    )
    height, width = arguments.positive("output_height"), arguments.positive("output_width")
    return Resolved(params, [(sizes["rois"], height, width, sizes["channels"])])


@nnapi(
    "HEATMAP_MAX_KEYPOINT",
    inputs="heatmaps: T image, boxes: B rank 2, nchw: bool = False",
    outputs="scores: T, keypoints: B like boxes",
    types=WITH_BOXES,
    level=3,
    check_scales=check_coordinates,
)
def heatmap_max_keypoint(arguments: Arguments) -> Resolved:
    shapes = {"heatmaps": "rois side side keypoints", "boxes": "rois 4"}
    sizes = measure(arguments, shapes, may_be_empty=["rois"])
    require(sizes["side"] > 1, f"its heatmaps, {arguments['heatmaps']}, must be at least 2 by 2")
    shape = sizes["rois"], sizes["keypoints"]
    return Resolved(None, [shape, (*shape, 2)])
