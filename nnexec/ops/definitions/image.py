"""Pooling and resizing."""

from dataclasses import dataclass

import numpy as np

from nnexec.ops.definitions.window import EXPLICIT, IMPLICIT, Window, resolve_window
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require, require_rank
from nnexec.ops.node import QUANT8, Activation
from nnexec.ops.signature import Declaration
from nnexec.ops.types import COPIED_NUMBERS, F32, FLOATS, I8, I16, QU8, U8, by_storage, uniform

_TYPINGS = by_storage(uniform([*FLOATS, I8, I16, U8]))
_POOL = "padding stride_width stride_height filter_width filter_height activation"
_RESIZE = "size align_corners half_pixel_centers"

_IMAGE = "output: T image like input"
_POOLS = [
    f"input: T image, {padding}, filter_width filter_height: int, activation: int = 0 "
    "| nchw: bool = False"
    for padding in (IMPLICIT, EXPLICIT)
]
_SIZES = ("input: T image, width height: int", "input: T image, width_scale height_scale: real")
_SAMPLING = "|4 align_corners: bool = False |4 half_pixel_centers: bool = False"


@dataclass(frozen=True)
class Pooling:
    window: Window
    activation: Activation


@dataclass(frozen=True)
class Resize:
    align_corners: bool
    half_pixel_centers: bool


@litert("AVERAGE_POOL_2D", "MAX_POOL_2D", data="input", parameters=_POOL, typings=_TYPINGS)
@litert("L2_POOL_2D", data="input", parameters=_POOL, typings=uniform([F32]))
@nnapi("AVERAGE_POOL_2D", "MAX_POOL_2D", inputs=_POOLS, outputs=_IMAGE, types=[*FLOATS, *QUANT8])
@nnapi("L2_POOL_2D", inputs=_POOLS, outputs=_IMAGE, types=FLOATS)
def pool(arguments: Arguments) -> Resolved:
    height, width = arguments.positive("filter_height"), arguments.positive("filter_width")
    window = resolve_window(arguments, height, width)
    batch, _, _, channels = arguments.data[0].shape
    output = arguments.outputs[0]
    require(
        output.type in FLOATS or output.scale or not arguments.activation(),
        f"its activation needs one scale, but its output is {output.label}",
    )
    shape = (batch, window.rows.outputs, window.columns.outputs, channels)
    return Resolved(Pooling(window, arguments.activation()), [shape])


def _target_size(arguments: Arguments, height: int, width: int) -> list[int]:
    if not arguments.is_nnapi:
        return arguments.integers("size")
    if "width" in arguments:
        return [arguments.integer("height"), arguments.integer("width")]
    scales = [arguments.real("height_scale"), arguments.real("width_scale")]
    require(all(0 < scale < 2**31 for scale in scales), f"it cannot scale by {scales}")
    # Rounding the product to float32 decides the size when it is nearly whole.
    return [int(size) for size in np.array([height, width], "f4") * np.array(scales, "f4")]


def _level_of_scaling(declaration: Declaration) -> tuple[int, str]:
    return 3 if "width_scale" in declaration else 1, "its size is given as scales"


@litert("RESIZE_BILINEAR", data="input", parameters=_RESIZE, typings=_TYPINGS)
@litert("RESIZE_NEAREST_NEIGHBOR", data="input", parameters=_RESIZE, typings=COPIED_NUMBERS)
@nnapi(
    "RESIZE_BILINEAR",
    inputs=[f"{size} | nchw: bool = False {_SAMPLING}" for size in _SIZES],
    outputs=_IMAGE,
    types=[*FLOATS, *QUANT8],
    levels={QU8: 3},
    extra_level=_level_of_scaling,
)
@nnapi(
    "RESIZE_NEAREST_NEIGHBOR",
    inputs=[f"{size}, nchw: bool = False {_SAMPLING}" for size in _SIZES],
    outputs=_IMAGE,
    types=[*FLOATS, *QUANT8],
    level=3,
)
def resize(arguments: Arguments) -> Resolved:
    image = arguments.data[0]
    require_rank(image, 4)
    batch, height, width, channels = image.shape
    require(height and width, f"{image} has no pixels to resize")
    size = _target_size(arguments, height, width)
    require(len(size) == 2 and min(size) > 0, f"its size must be two positive numbers, not {size}")
    params = Resize(arguments.flag("align_corners"), arguments.flag("half_pixel_centers"))
    if arguments.is_nnapi or arguments.type == "RESIZE_BILINEAR":
        require(
            not (params.align_corners and params.half_pixel_centers),
            "it cannot have both align_corners and half_pixel_centers",
        )
    return Resolved(params, [(batch, *size, channels)])
