"""Operations that multiply by weights and accumulate."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nnexec.errors import ModelError
from nnexec.ops.definitions.window import (
    EXPLICIT,
    IMPLICIT,
    Window,
    resolve_transposed_window,
    resolve_window,
)
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require, require_rank
from nnexec.ops.node import QUANT8, Activation, Tensor
from nnexec.ops.signature import Declaration
from nnexec.ops.types import (
    F16,
    F32,
    FLOATS,
    GROUPED,
    GROUPED_S16,
    I32,
    I64,
    PER_CHANNEL,
    QS8,
    QS16,
    QU8,
    Typing,
)

_INT8_WEIGHTS = (QS8, PER_CHANNEL)


def _typings(*extra: Typing) -> list[Typing]:
    """Of the input, the weights, the bias and the output, and the same without the bias."""
    biased = [
        (F32, F32, F32, F32),
        *((kind, F16, bias, kind) for kind in FLOATS for bias in FLOATS),
        (QU8, QU8, I32, QU8),
        *((QS8, weights, I32, QS8) for weights in _INT8_WEIGHTS),
        *((QS16, weights, bias, QS16) for weights in _INT8_WEIGHTS for bias in (I32, I64)),
        *((F32, weights, F32, F32) for weights in _INT8_WEIGHTS),
        *extra,
    ]
    return biased + [(source, weights, output) for source, weights, _, output in biased]


_OLD_DYNAMIC_RANGE = (F32, QU8, F32, F32)  # early converters labelled int8 weights as uint8
_BY_GROUPS = (F32, F32), (F16, F16), (F16, F32), (QS8, I32)  # inputs and biases
_BIAS_SCALE_TOLERANCE = 0.02  # in output steps; LiteRT checks it for uint8 alone
_DATA = "input weights bias?"
_WINDOW = "padding stride_width stride_height activation dilation_width dilation_height"

# The types of the image, the weights and the bias.
_UNIFORM = [*((kind,) * 3 for kind in FLOATS), *((kind, kind, I32) for kind in QUANT8)]
_ANY_WEIGHTS = [*_UNIFORM, *((kind, PER_CHANNEL, I32) for kind in QUANT8)]
_TENSORS = "input: T image, weights: W rank 4, bias: B rank 1"
_IMAGE = "output: T image"
_UNDILATED = "activation: int = 0, nchw: bool = False"
_DILATED = "activation: int = 0 | nchw: bool = False | dilation_width dilation_height: int = 1"


@dataclass(frozen=True)
class Convolution:
    window: Window
    activation: Activation
    groups: int
    wide_sums: bool = False  # int16 products add up in 64 bits
    asymmetric: bool = False  # a float input that meets integer weights gets a zero point


@dataclass(frozen=True)
class FullyConnected:
    activation: Activation
    wide_sums: bool = False
    asymmetric: bool = False
    rounds_last: bool = False  # the input's zero point is added before it is rounded


def has_real_sums(source: Tensor, weights: Tensor) -> bool:
    """Whether the weights' scales or zero points are applied before the products are added."""
    return weights.operand.type in GROUPED and source.dtype != np.int16


def _has_wide_sums(arguments: Arguments) -> bool:
    """The bias's type decides; without a bias, an option does."""
    if arguments.data[0].dtype != np.int16:
        return False
    if "bias" in arguments:
        return arguments["bias"].operand.type is I64
    return not ("narrow_sums" in arguments and arguments.flag("narrow_sums"))


def _level_of_scales(declaration: Declaration) -> tuple[int, str]:
    """Before level 3, the sums could only be scaled down."""
    source, weights = declaration.inputs[:2]
    product = np.float32(source.scale) * np.float32(weights.scale)
    level = 3 if source.type is QU8 and declaration["output"].scale <= product else 1
    return level, "its output's scale is not above the input's times the weights'"


def _check_channel_axis(declaration: Declaration, channel_axis: int = 0) -> None:
    weights = declaration["weights"]
    if weights.quantization and weights.type is PER_CHANNEL:
        axis = weights.quantization.axis
        require(
            axis == channel_axis,
            f"{declaration.describe('weights')} has scales along axis {axis}, not {channel_axis}",
        )


def _check_bias_scale(declaration: Declaration) -> None:
    source, weights, bias = declaration.inputs[:3]
    if source.type in QUANT8 and weights.type is not PER_CHANNEL:
        product = source.scale * weights.scale
        require(
            math.isclose(bias.scale, product, rel_tol=1.1e-6),
            f"{declaration.describe('bias')} has scale {bias.scale:.8g}, but needs {product:.8g}",
        )


def _check_weights(arguments: Arguments, rank: int, channel_axis: int) -> None:
    source, weights, *bias = arguments.data
    require_rank(weights, rank)
    require(weights.size, f"its weights, {weights}, are empty")
    channels = weights.shape[channel_axis]
    if bias:
        require(
            bias[0].size == channels,
            f"its bias, {bias[0]}, has {bias[0].size} values for {channels} channels",
        )
    if arguments.is_nnapi:
        return
    if source.dtype == np.int16 and (by := weights.operand.quantization):
        is_plain = by.block is None and by.zero_points is None
        require(is_plain, f"its weights, {weights}, need one zero point, and no blocks")
    if bias and bias[0].scale and source.operand.type is QU8:
        product = source.scale * weights.scale
        require(
            abs(bias[0].scale - product) <= _BIAS_SCALE_TOLERANCE * arguments.outputs[0].scale,
            f"its bias, {bias[0]}, has scale {bias[0].scale:g}, but needs {product:g}",
        )
    # Of the layers with quantized inputs, only FULLY_CONNECTED subtracts it.
    if rank == 4 and source.is_quantized and weights.operand.type is QS8:
        require(weights.zero_point == 0, f"its int8 weights, {weights}, need zero point 0")
    quantization = weights.operand.quantization
    if quantization is not None and quantization.axis is not None:
        require(
            quantization.axis == channel_axis,
            f"{weights} has scales along axis {quantization.axis}, not {channel_axis}",
        )


def _padded(rest: str) -> list[str]:
    return [f"{_TENSORS}, {padding}, {rest}" for padding in (IMPLICIT, EXPLICIT)]


def _require_depth(fits: object, image: Tensor, weights: Tensor) -> None:
    if not fits:
        raise ModelError(
            f"weights of shape {list(weights.shape)} do not fit {image.shape[3]} input channels"
        )


def _has_unequal_scales(weights: Tensor) -> bool:
    quantization = weights.operand.quantization
    return quantization is not None and bool((quantization.scales != quantization.scales[0]).any())


@litert(
    "CONV_2D", data=_DATA, parameters=f"{_WINDOW} narrow_sums", typings=_typings(_OLD_DYNAMIC_RANGE)
)
@nnapi(
    "CONV_2D",
    inputs=_padded(_DILATED),
    outputs=_IMAGE,
    types=_ANY_WEIGHTS,
    extra_level=_level_of_scales,
    check=_check_channel_axis,
    check_scales=_check_bias_scale,
)
@nnapi(
    "GROUPED_CONV_2D",
    inputs=_padded(f"groups: int, {_UNDILATED}"),
    outputs=_IMAGE,
    types=_ANY_WEIGHTS,
    level=3,
    check=_check_channel_axis,
    check_scales=_check_bias_scale,
)
def conv_2d(arguments: Arguments) -> Resolved:
    """In a file, the weights' depth implies the groups."""
    _check_weights(arguments, rank=4, channel_axis=0)
    image, weights = arguments.data[:2]
    channels, height, width, depth = weights.shape
    window = resolve_window(arguments, height, width)
    if arguments.is_nnapi:
        groups = arguments.positive("groups") if "groups" in arguments else 1
    else:
        groups = image.shape[3] // depth
    _require_depth(groups and groups * depth == image.shape[3], image, weights)
    require(channels % groups == 0, f"{channels} channels do not divide into {groups} groups")
    shape = (image.shape[0], window.rows.outputs, window.columns.outputs, channels)
    is_asked = arguments.asymmetric() or groups > 1
    asymmetric = image.dtype.kind == "f" and (is_asked or _has_unequal_scales(weights))
    params = Convolution(
        window, arguments.activation(), groups, _has_wide_sums(arguments), asymmetric
    )
    return Resolved(params, [shape], math.prod(shape) * height * width * depth, "CONV_2D")


@litert("DEPTHWISE_CONV_2D", data=_DATA, parameters=_WINDOW, typings=_typings())
@nnapi(
    "DEPTHWISE_CONV_2D",
    inputs=_padded(f"multiplier: int = 1, {_DILATED}"),
    outputs=_IMAGE,
    types=_ANY_WEIGHTS,
    extra_level=_level_of_scales,
    check=partial(_check_channel_axis, channel_axis=3),
    check_scales=_check_bias_scale,
)
def depthwise_conv_2d(arguments: Arguments) -> Resolved:
    _check_weights(arguments, rank=4, channel_axis=3)
    image, weights = arguments.data[:2]
    one, height, width, channels = weights.shape
    window = resolve_window(arguments, height, width)
    _require_depth(one == 1 and image.shape[3] and channels % image.shape[3] == 0, image, weights)
    if "multiplier" in arguments:
        given, needed = arguments.integer("multiplier"), channels // image.shape[3]
        require(given == needed, f"its multiplier is {given}, but its weights make it {needed}")
    shape = (image.shape[0], window.rows.outputs, window.columns.outputs, channels)
    params = Convolution(
        window, arguments.activation(), image.shape[3], _has_wide_sums(arguments), asymmetric=True
    )
    return Resolved(params, [shape], math.prod(shape) * height * width)


@litert(
    "Convolution2DTransposeBias",
    data="input weights bias",
    parameters="padding stride_width stride_height activation",
    typings=[(F32,) * 4],
)
@litert(
    "TRANSPOSE_CONV_2D",
    data=_DATA,
    parameters="output_shape padding stride_width stride_height activation narrow_sums",
    typings=_typings(),
)
@nnapi(
    "TRANSPOSE_CONV_2D",
    inputs=[
        f"{_TENSORS}, {padding}, {_UNDILATED}"
        for padding in (f"output_shape: ints rank 1, {IMPLICIT}", EXPLICIT)
    ],
    outputs=_IMAGE,
    types=_ANY_WEIGHTS,
    level=3,
    check=_check_channel_axis,
    check_scales=_check_bias_scale,
)
def transpose_conv_2d(arguments: Arguments) -> Resolved:
    _check_weights(arguments, rank=4, channel_axis=0)
    image, weights = arguments.data[:2]
    require_rank(image, 4)
    channels, height, width, depth = weights.shape
    _require_depth(depth == image.shape[3], image, weights)
    window = resolve_transposed_window(arguments, height, width)
    shape = (image.shape[0], window.rows.outputs, window.columns.outputs, channels)
    if not arguments.is_nnapi and "output_shape" in arguments:
        wanted = arguments.integers("output_shape")
        require(wanted == list(shape), f"its output_shape is {wanted}, but needs {list(shape)}")
    activation = arguments.activation()
    params = Convolution(window, activation, 1, _has_wide_sums(arguments), asymmetric=True)
    return Resolved(params, [shape], image.size * height * width * channels, "TRANSPOSE_CONV_2D")


@litert(
    "FULLY_CONNECTED",
    data=_DATA,
    parameters="activation keep_dims narrow_sums asymmetric",
    typings=_typings(
        _OLD_DYNAMIC_RANGE,
        (QU8, QU8, I32, QS16),
        *((QS16, weights, bias, QS16) for weights in (QS16, GROUPED_S16) for bias in (I32, I64)),
        *((F16, weights, bias, F16) for weights in _INT8_WEIGHTS for bias in FLOATS),
        *((source, weights, bias, source) for source, bias in _BY_GROUPS for weights in GROUPED),
    ),
)
@nnapi(
    "FULLY_CONNECTED",
    inputs="input: T rank 2..4, weights: W rank 2, bias: B rank 1, activation: int = 0",
    types=_UNIFORM,
    extra_level=_level_of_scales,
    check_scales=_check_bias_scale,
)
def fully_connected(arguments: Arguments) -> Resolved:
    _check_weights(arguments, rank=2, channel_axis=0)
    rows, weights = arguments.data[:2]
    units, depth = weights.shape
    keep_dims = "keep_dims" in arguments and arguments.flag("keep_dims")
    require(
        rows.shape[-1:] == (depth,) if keep_dims else rows.size % depth == 0,
        f"an input of shape {list(rows.shape)} does not divide into rows of {depth}",
    )
    shape = (*rows.shape[:-1], units) if keep_dims else (rows.size // depth, units)
    asymmetric = arguments.asymmetric()
    params = FullyConnected(arguments.activation(), _has_wide_sums(arguments), asymmetric)
    by = weights.operand.quantization
    # LiteRT has a kernel for each of these forms, and they quantize their input differently.
    if by and by.block and not by.by_size:
        params = replace(params, rounds_last=True)
    elif by and (by.by_size or rows.operand.type is F16):
        params = replace(params, asymmetric=True)
    if has_real_sums(rows, weights) and rows.is_quantized and "bias" in arguments:
        bias = arguments["bias"]
        require(bias.operand.quantization, f"its bias, {bias}, needs a scale")
    return Resolved(params, [shape], rows.size * units)
