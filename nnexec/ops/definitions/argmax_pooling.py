"""MediaPipe's pooling that notes where each maximum lay, and the unpooling that puts it back.

They are defined as XNNPACK runs them. Windows lie side by side, and an index counts down each
column of a window in turn. It is an integer's bits, even if its tensor is declared as float32.
"""

from typing import NamedTuple

from nnexec.errors import UnsupportedError
from nnexec.ops.definitions.window import Axis, Padding, Window
from nnexec.ops.entry import Arguments, Resolved, require
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.sizes import measure
from nnexec.ops.types import F32

_IMAGE = "batch height width channels"


class Pooling(NamedTuple):
    """The fields of the C struct that a file has for its options."""

    padding: int
    stride_width: int
    stride_height: int
    filter_width: int
    filter_height: int
    activation: int


def _window_size(options: Pooling) -> tuple[int, int]:
    size = options.filter_height, options.filter_width
    strides = options.stride_height, options.stride_width
    require(min(size) > 0, f"its filter must have a positive size, not {list(size)}")
    require(
        options.padding in list(Padding),
        f"its padding must be 1 (same) or 2 (valid), not {options.padding}",
    )
    if strides != size:
        raise UnsupportedError(
            f"its strides, {list(strides)}, differ from its filter, {list(size)}"
        )
    if options.activation:
        raise UnsupportedError(f"it has fused activation {options.activation}")
    return size


def _axis(size: int, taps: int, padding: int) -> Axis:
    if padding == Padding.VALID:
        return Axis(taps, taps, 1, 0, size // taps)
    return Axis(taps, taps, 1, -size % taps // 2, -(-size // taps))


def pool(arguments: Arguments, options: Pooling) -> Resolved:
    """The parameter is the window. The padding repeats the image's edges."""
    image, (height, width) = arguments["input"], _window_size(options)
    sizes = measure(arguments, {"input": _IMAGE}, may_be_empty=["batch"])
    require(arguments.outputs[0].type is F32, "its first output must be float32")
    rows = _axis(sizes["height"], height, options.padding)
    columns = _axis(sizes["width"], width, options.padding)
    shape = (sizes["batch"], rows.outputs, columns.outputs, sizes["channels"])
    check_tensor(Tensor(image.index, image.operand, (*shape, height * width)), arguments.limits)
    return Resolved(Window(rows, columns), [shape, shape], type="ARGMAX_POOL_2D")


def unpool(arguments: Arguments, options: Pooling) -> Resolved:
    """The parameter is a window's height and width. What no index names is 0."""
    height, width = _window_size(options)
    sizes = measure(arguments, {"input": _IMAGE, "indices": _IMAGE}, may_be_empty=["batch"])
    shape = (sizes["batch"], sizes["height"] * height, sizes["width"] * width, sizes["channels"])
    return Resolved((height, width), [shape], type="UNPOOL_2D")
