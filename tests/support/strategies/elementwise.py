"""Arithmetic, activations and conversions."""

import math
from dataclasses import replace

import numpy as np

from tests.support.layers import middle
from tests.support.strategies.drawing import QUANT8, REAL, centered, family, like, rms
from tests.support.writer import Operator, Tensor

_CASTABLE = (*REAL, "int32", "int64", "int16", "plain_uint8", "plain_int8", "bool")
_WIDE = ("float32", "int32", "int64")


def broadcast_shapes(draw):
    shape = draw.image_shape(draw.channels()) if draw.one_in(5) else draw.shape()

    def thinned():
        sizes = [draw.choice(size, 1) for size in shape]
        return tuple(sizes[draw.integer(0, len(sizes)) if draw.one_in(3) else 0 :])

    other = draw.choice(shape, shape, shape[-1:], (), thinned(), thinned())
    shapes = [thinned() if draw.one_in(4) else shape, other]
    return shapes[:: draw.choice(1, -1)]


def operands(draw, kind):
    """Either may be a constant, and their scales may be equal or far apart."""
    fixed, first = draw.choice(None, None, 0, 1), draw.scale()
    scales = first, draw.choice(draw.scale(), draw.scale(), first, draw.scale(octaves=12))
    return [
        draw.spiked_input(shape, kind, scale, constant=side == fixed)
        for side, (shape, scale) in enumerate(zip(broadcast_shapes(draw), scales, strict=True))
    ]


def _spread(draw, tensor):
    return rms(centered(tensor, draw.fed[tensor]))


@family("ADD", "SUB", "MUL", types=(*REAL, "int32"))
def arithmetic(draw, name, kind):
    a, b = operands(draw, kind)
    if draw.one_in(12):
        b = a
    scale = None
    if kind in QUANT8 and name == "MUL":
        scale = a.scale * b.scale / draw.ratio(_spread(draw, a) * _spread(draw, b))
    elif kind in QUANT8:
        larger = max(a.scale, b.scale)
        spread = math.hypot(*(_spread(draw, each) * each.scale for each in (a, b))) / larger
        scale = larger / draw.ratio(spread, -16, 24 if draw.beyond_litert else 16)
    output = draw.tensor((), kind, scale and draw.scale(scale, octaves=1))
    return Operator(name, [a, b], [output], fused_activation_function=draw.activation())


@family("DIV", types=["float32"])
@family("FLOOR_DIV", types=["float32", "int32"])
def division(draw, name, kind):
    a, b = operands(draw, kind)
    if name == "DIV":
        return Operator(name, [a, b], [like(a)], fused_activation_function=draw.activation())
    divisors = np.where(draw.fed[b] == 0, 3, draw.fed[b])
    b = draw.feed(like(b, b.shape), divisors, constant=b.value is not None)
    return Operator(name, [a, b], [like(a)])


@family("SQRT", types=["float32"])
def sqrt(draw, name, kind):
    return Operator(name, [draw.spiked_input(draw.shape(), kind)], [Tensor(())])


def _rescaled(draw, source, kind):
    """An output whose scale is the input's, or fits its values."""
    if source.scale is None:
        return draw.tensor((), kind)
    fitted = draw.scale(source.scale / draw.ratio(_spread(draw, source), -16), octaves=1)
    return draw.tensor((), kind, draw.choice(fitted, fitted, source.scale))


@family("RELU", "RELU6", "RELU_N1_TO_1", types=REAL)
def relu(draw, name, kind):
    source = draw.spiked_input(draw.shape(), kind, draw.scale(0.01 if "N1" in name else 0.05, 1))
    return Operator(name, [source], [_rescaled(draw, source, kind)])


@family("HARD_SWISH", types=REAL)
def hard_swish(draw, name, kind):
    source = draw.spiked_input(draw.shape(), kind, draw.scale(octaves=draw.choice(2, 9)))
    scale = source.scale and draw.scale(source.scale, 9 if draw.beyond_litert else 3)
    return Operator(name, [source], [draw.tensor((), kind, scale)])


@family("LOGISTIC", "TANH", types=REAL)
def sigmoid(draw, name, kind):
    source = draw.spiked_input(draw.shape(), kind, draw.scale(octaves=draw.choice(2, 9)))
    output = like(source)
    if kind in QUANT8:
        scale, offset = (1 / 256, -128) if name == "LOGISTIC" else (1 / 128, 0)
        output = replace(output, scale=scale, zero_point=middle(source.dtype) + offset)
        if (name == "TANH" or draw.beyond_litert) and draw.one_in(4):
            output = draw.tensor((), kind, draw.scale(scale))
    return Operator(name, [source], [output])


@family("QUANTIZE", types=REAL)
def quantize(draw, name, kind):
    source = draw.tensor(draw.shape(), kind)
    if kind in QUANT8:
        return Operator(name, [source], [_rescaled(draw, draw.feed(source), draw.choice(*QUANT8))])
    output = draw.tensor((), draw.choice(*QUANT8))
    steps = draw.rng.normal(0, 60, source.shape)
    if draw.one_in(2):
        steps = np.floor(steps) + 0.5
    if draw.beyond_litert:
        steps = draw.spiked(np.asarray(steps))
    return Operator(name, [draw.feed(source, steps * output.scale)], [output])


@family("DEQUANTIZE", types=(*QUANT8, "float16"))
def dequantize(draw, name, kind):
    return Operator(name, [draw.input(draw.shape(), kind)], [Tensor(())])


@family("CAST", types=(*QUANT8, "int32", "plain_uint8", "plain_int8"))
def cast_to_float(draw, name, kind):
    return Operator(name, [draw.input(draw.shape(), kind)], [Tensor(())])


@family("CAST", types=["any"])
def cast(draw, name, _):
    source = draw.spiked_input(draw.shape(), draw.choice("float32", "float32", *_CASTABLE))
    return Operator(name, [source], [draw.tensor((), draw.choice(*_CASTABLE))])


@family("CAST", types=["wide"])
def cast_of_wide_numbers(draw, name, _):
    source = draw.spiked_input(draw.shape(), draw.choice(*_WIDE))
    return Operator(name, [source], [draw.tensor((), draw.choice(*_WIDE, "bool"))])
