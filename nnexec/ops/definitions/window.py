"""The sliding window that convolutions and pools share."""

from enum import IntEnum
from typing import NamedTuple

from nnexec.errors import ModelError
from nnexec.ops.entry import Arguments, require, require_rank
from nnexec.ops.node import Tensor

# The slots of NNAPI's two ways to pad.
IMPLICIT = "padding: int, stride_width stride_height: int = 1"
EXPLICIT = (
    "padding_left padding_right padding_top padding_bottom: int = 0, "
    "stride_width stride_height: int = 1"
)
_SIDES = {"height": ("padding_top", "padding_bottom"), "width": ("padding_left", "padding_right")}


class Padding(IntEnum):
    SAME = 1
    VALID = 2


class Axis(NamedTuple):
    """A window along one axis: output i reads input i * stride + tap * dilation - before.

    In a transposed convolution, input i adds to output i * stride + tap - before.
    """

    taps: int
    stride: int
    dilation: int
    before: int
    outputs: int


class Window(NamedTuple):
    rows: Axis
    columns: Axis


def _require_pixels(image: Tensor) -> None:
    require(all(image.shape[1:]), f"{image} is empty, which only its batch may be")


def _is_same(arguments: Arguments) -> bool:
    scheme = arguments.integer("padding")
    if scheme not in (Padding.SAME, Padding.VALID):
        raise ModelError(f"its padding must be 1 (same) or 2 (valid), not {scheme}")
    return scheme == Padding.SAME


def _overhang(size: int, stride: int, span: int) -> int:
    """How far the last window of SAME padding would end past the image, with no padding before."""
    return (size - 1) // stride * stride + span - size


def window_axis(arguments: Arguments, name: str, size: int, taps: int) -> Axis:
    stride = arguments.positive(f"stride_{name}")
    dilation = arguments.positive(f"dilation_{name}") if f"dilation_{name}" in arguments else 1
    span = (taps - 1) * dilation + 1
    require(span < 2**31, f"its window spans {span} cells in {name}, which overflows int32")
    before = after = 0
    if "padding_left" in arguments:
        before, after = margins = [arguments.integer(side) for side in _SIDES[name]]
        for side, margin in zip(_SIDES[name], margins, strict=True):
            require(0 <= margin < span, f"its {side} must be from 0 to {span - 1}, not {margin}")
    elif _is_same(arguments):
        before = max(_overhang(size, stride, span), 0) // 2
        return Axis(taps, stride, dilation, before, -(-size // stride))
    padded = before + size + after
    outputs = (padded - span) // stride + 1
    require(outputs >= 0, f"its window's {name} of {span} exceeds the input's {padded}")
    return Axis(taps, stride, dilation, before, outputs)


def resolve_window(arguments: Arguments, height: int, width: int) -> Window:
    image = arguments.data[0]
    require_rank(image, 4)
    if arguments.is_nnapi:
        _require_pixels(image)
    return Window(
        window_axis(arguments, "height", image.shape[1], height),
        window_axis(arguments, "width", image.shape[2], width),
    )


def _transposed_axis(arguments: Arguments, name: str, size: int, taps: int, wanted: int) -> Axis:
    stride = arguments.positive(f"stride_{name}")
    before = after = 0
    if "padding_left" in arguments:
        # A negative margin after the image lengthens the output.
        before, after = (arguments.integer(side) for side in _SIDES[name])
        require(before >= 0, f"its {_SIDES[name][0]} must not be negative, but is {before}")
    elif _is_same(arguments):
        overhang = _overhang(wanted, stride, taps)
        before = max(overhang, 0) // 2
        after = overhang - before
    outputs = (size - 1) * stride + taps - before - after
    require(outputs > 0, f"its padding leaves the output a {name} of {outputs}")
    return Axis(taps, stride, 1, before, outputs)


def reversed_axis(arguments: Arguments, name: str, size: int, taps: int, wanted: int) -> Axis:
    """The convolution that takes `wanted` cells to `size`, run backward."""
    require(wanted > 0, f"its output's {name} must be positive, not {wanted}")
    forward = window_axis(arguments, name, wanted, taps)
    require(
        forward.outputs == size,
        f"an output of {name} {wanted} needs an input of {name} {forward.outputs}, not {size}",
    )
    return forward._replace(outputs=wanted)


def _implied_size(arguments: Arguments, name: str, axis: int, taps: int) -> int:
    """The size that the file declares for the output if the input suits it, or else the usual."""
    size, stride = arguments.data[0].shape[axis], arguments.positive(f"stride_{name}")
    least = (size - 1) * stride + (1 if _is_same(arguments) else taps)
    declared = arguments.outputs[0].shape or ()
    if len(declared) == 4 and least <= (wanted := declared[axis] or 0) < least + stride:
        return wanted
    return size * stride if _is_same(arguments) else least


def resolve_transposed_window(arguments: Arguments, height: int, width: int) -> Window:
    """In NNAPI, an `output_shape` only settles the padding, and the shape follows from that."""
    image = arguments.data[0]
    _require_pixels(image)
    wanted = [0, 0]
    if arguments.type == "Convolution2DTransposeBias":
        wanted = [
            _implied_size(arguments, "height", 1, height),
            _implied_size(arguments, "width", 2, width),
        ]
    elif "output_shape" in arguments or not arguments.is_nnapi:
        shape = arguments.integers("output_shape")
        require(len(shape) == 4, f"its output_shape must be four sizes, not {shape}")
        wanted = shape[2:] if "nchw" in arguments and arguments.flag("nchw") else shape[1:3]
    axis = _transposed_axis if arguments.is_nnapi else reversed_axis
    return Window(
        axis(arguments, "height", image.shape[1], height, wanted[0]),
        axis(arguments, "width", image.shape[2], width, wanted[1]),
    )
