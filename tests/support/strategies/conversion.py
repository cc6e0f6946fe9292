"""Conversions beyond float32 and one scale: channels, narrow integers, int32 and short floats."""

import ml_dtypes
import numpy as np

from tests.support.strategies.drawing import QUANT8, family
from tests.support.writer import Operator, Tensor

_ENDS = {
    "INT8": (-128, 127),
    "UINT8": (0, 255),
    "INT16": (-32768, 32767),
    "INT4": (-8, 7),
    "UINT4": (0, 15),
    "INT2": (-2, 1),
}


def _quantized(draw, shape, name, by_channel):
    """With its scales, in a shape that broadcasts against it."""
    axis = draw.axis(shape) % len(shape)
    count = shape[axis] if by_channel else 1
    low, high = (0, 0) if name == "INT16" else _ENDS[name]
    scales = draw.scale(np.full(count, 4 / _ENDS[name][1]))
    zero_points = draw.rng.integers(low, high + 1, draw.choice(count, 1))
    tensor = Tensor(shape, name, scales, zero_points, axis)
    return tensor, scales.reshape(-1, *[1] * (len(shape) - 1 - axis))


def _fed(draw, tensor):
    low, high = _ENDS[tensor.dtype]
    draw.fed[tensor] = draw.rng.integers(low, high + 1, tensor.shape, np.int8 if low else np.uint8)
    return tensor


@family("QUANTIZE", types=["channels", "narrow", "float16"])
def quantize(draw, name, kind):
    shape, wide = draw.shape(1, empty=False), ["INT8", "UINT8", "INT16"]
    stored = draw.choice(
        *{"channels": wide, "narrow": ["INT4", "UINT4"]}.get(kind, [*wide, "INT4"])
    )
    by_channel = kind == "channels" or (stored in wide and draw.one_in(3))
    output, scales = _quantized(draw, shape, stored, by_channel)
    steps = draw.rng.normal(0, _ENDS[stored][1] / 2, shape)
    if draw.one_in(2):
        steps = np.floor(steps) + 0.5
    source = Tensor(shape, np.float16 if kind == "float16" else np.float32)
    return Operator(name, [draw.feed(source, steps * scales)], [output])


@family("QUANTIZE", types=["int32"])
def requantize(draw, name, _):
    shape, zero_point = draw.shape(), draw.choice(0, 1000, -77)
    if draw.one_in(2):
        source = draw.input(shape, "quant16")
        output = Tensor((), np.int32, float(draw.scale(source.scale, 10)), zero_point)
        return Operator(name, [source], [output])
    output = draw.tensor((), draw.choice("int8", "quant16"))
    ratio = draw.scale(2**-6, 8)
    source = Tensor(shape, np.int32, float(output.scale * ratio), zero_point)
    steps = draw.rng.normal(0, np.iinfo(output.dtype).max / 2 / ratio, shape)
    return Operator(name, [draw.feed(source, steps.clip(-(2**30), 2**30))], [output])


@family("DEQUANTIZE", types=["channels", "narrow"])
def dequantize(draw, name, kind):
    stored = draw.choice("INT4", "UINT4") if kind == "narrow" else draw.choice(*QUANT8).upper()
    shape = draw.shape(1, empty=False)
    source, _ = _quantized(draw, shape, stored, kind == "channels" or draw.one_in(2))
    return Operator(name, [_fed(draw, source)], [Tensor(())])


@family("CAST", types=["narrow"])
def cast_of_narrow_integers(draw, name, _):
    shape = draw.shape(1, empty=False)
    if draw.one_in(3):
        return Operator(
            name, [_fed(draw, Tensor(shape, draw.choice("INT4", "UINT4")))], [Tensor(())]
        )
    output = Tensor((), draw.choice("INT4", "UINT4", "INT2"))
    return Operator(name, [draw.spiked_input(shape, "float32")], [output])


@family("CAST", types=["bfloat16"])
def cast_of_bfloat16(draw, name, _):
    shape = draw.shape(1, empty=False)
    other = draw.choice("float32", "float16", "float64", "int32", "int16", "bool", "complex64")
    short = Tensor(shape, ml_dtypes.bfloat16)
    if draw.one_in(2):
        return Operator(name, [draw.input(shape, other)], [short])
    source = draw.feed(short, draw.rng.normal(0, 100, shape))
    return Operator(name, [source], [draw.tensor((), other)])
