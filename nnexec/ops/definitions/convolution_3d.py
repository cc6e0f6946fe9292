"""Convolutions of volumes, whose axes are batch, depth, height, width and channels."""

import math
from dataclasses import dataclass

from nnexec.ops.definitions.window import Axis, reversed_axis, window_axis
from nnexec.ops.entry import Arguments, Resolved, litert, require, require_rank
from nnexec.ops.node import Activation
from nnexec.ops.types import F32, uniform

_AXES = ("depth", "height", "width")
_DATA = "input weights bias?"
_WINDOW = "padding activation " + " ".join(f"stride_{name} dilation_{name}" for name in _AXES)
_TYPINGS = uniform([F32], 2) + uniform([F32], 3)


@dataclass(frozen=True)
class Convolution3D:
    window: tuple[Axis, ...]  # of the depth, the height and the width
    activation: Activation


def _channels(arguments: Arguments, input_axis: int, output_axis: int) -> int:
    """Of the output. The weights have the taps, and then the two kinds of channel."""
    volume, weights, *bias = arguments.data
    require_rank(volume, 5)
    require_rank(weights, 5)
    require(weights.size, f"its weights, {weights}, are empty")
    require(
        weights.shape[input_axis] == volume.shape[4],
        f"weights of shape {list(weights.shape)} do not fit {volume.shape[4]} input channels",
    )
    channels = weights.shape[output_axis]
    for each in bias:
        require(
            each.size == channels,
            f"its bias, {each}, has {each.size} values for {channels} channels",
        )
    return channels


@litert("CONV_3D", data=_DATA, parameters=_WINDOW, typings=_TYPINGS)
def conv_3d(arguments: Arguments) -> Resolved:
    channels = _channels(arguments, input_axis=3, output_axis=4)
    volume, weights = arguments.data[:2]
    axes = zip(_AXES, volume.shape[1:], weights.shape, strict=False)
    window = tuple(window_axis(arguments, *each) for each in axes)
    cells = (volume.shape[0], *(axis.outputs for axis in window))
    params = Convolution3D(window, arguments.activation())
    return Resolved(params, [(*cells, channels)], math.prod(cells) * weights.size)


@litert("CONV_3D_TRANSPOSE", data=_DATA, parameters=f"output_shape {_WINDOW}", typings=_TYPINGS)
def conv_3d_transpose(arguments: Arguments) -> Resolved:
    """Along each axis, input i adds to output i * stride + tap * dilation - before."""
    channels = _channels(arguments, input_axis=4, output_axis=3)
    (volume, weights), shape = arguments.data[:2], arguments.integers("output_shape")
    require(
        len(shape) == 5 and shape[::4] == [volume.shape[0], channels],
        f"its output_shape is {shape}, but needs [{volume.shape[0]}, ?, ?, ?, {channels}]",
    )
    axes = zip(_AXES, volume.shape[1:], weights.shape, shape[1:], strict=False)
    window = tuple(reversed_axis(arguments, *each) for each in axes)
    params = Convolution3D(window, arguments.activation())
    return Resolved(params, [tuple(shape)], math.prod(volume.shape[:4]) * weights.size)
