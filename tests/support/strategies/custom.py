"""The custom operators of stock LiteRT that users may replace."""

import struct

import numpy as np

from tests.support.strategies.drawing import family
from tests.support.writer import Operator, Tensor

SAME, VALID = 1, 2  # as MediaPipe numbers them


def pooling(padding, height, width, activation=0, strides=None):
    """The options of MediaPipe's pools, which end in the padding that a kernel computes."""
    fields = padding, *(strides or (height, width))[::-1], width, height, activation
    return struct.pack("<6i16x", *fields)


@family("AudioSpectrogram", types=["float32"])
def spectrogram(draw, name, kind):
    options = {
        "window_size": draw.choice(draw.integer(2, 100), 64, 2),
        "stride": draw.integer(1, 120),
        "magnitude_squared": draw.one_in(2),
    }
    samples = draw.input((draw.choice(400, 100, 64, 7), draw.integer(1, 3)), kind)
    return Operator(name, [samples], [Tensor(())], custom=options)


@family("Mfcc", types=["float32"])
def mfcc(draw, name, kind):
    shape = draw.integer(1, 2), draw.integer(1, 4), draw.choice(129, 33, 257, draw.integer(2, 99))
    rate, bands = draw.choice(16000, 8000, 44100), draw.choice(40, draw.integer(1, 70))
    options = {
        "lower_frequency_limit": draw.choice(20.0, 0, 125.7),
        "upper_frequency_limit": draw.choice(4000.0, 3333.9, rate // 2),
        "filterbank_channel_count": bands,
        "dct_coefficient_count": draw.choice(min(13, bands), bands, 1),
    }
    powers = draw.feed(Tensor(shape), draw.values(Tensor(shape)) ** 2)
    inputs = [powers, draw.feed(Tensor((), np.int32), rate, constant=draw.one_in(2))]
    return Operator(name, inputs, [Tensor(())], custom=options)


@family("aeq.hadamard_rotation", types=["float32"])
def hadamard_rotation(draw, name, kind):
    size = 2 ** draw.choice(3, 0, 1, 4, 5, 6, 7, 9)
    shape = (*draw.choice((3,), (1, 1), (2, 3)), size * draw.integer(1, 3))
    options = {"hadamard_size": size, "random_binary_vector": [draw.choice(1, -1)] * size}
    return Operator(name, [draw.input(shape, kind)], [Tensor(shape)], custom=options)


@family("NumericVerify", types=["uint8", "int8", "quant16", "float16"])
def numeric_verify(draw, name, kind):
    source = draw.input(draw.shape(max_rank=3, empty=False), kind)
    scale = source.scale or 1
    steps = draw.fed[source] + draw.rng.uniform(-1, 1, source.shape) - source.zero_point
    tolerance, is_strict = draw.choice((0.5, False), (0.05, True), (1.5, kind != "float16"))
    inputs = [source, draw.feed(Tensor(source.shape), steps * scale)]
    options = {"tolerance": tolerance, "log_if_failed": is_strict}
    return Operator(name, inputs, [Tensor(())], custom=options)


@family("MaxPoolingWithArgmax2D", "MaxUnpooling2D", types=["float32"])
def argmax_pooling(draw, name, kind):
    height, width = draw.choice((2, 2), (3, 3), (1, 2), (4, 3), (2, 5))
    shape = draw.integer(1, 2), draw.integer(4, 11), draw.integer(5, 11), draw.integer(1, 20)
    image, padding = draw.input(shape, kind), draw.choice(SAME, VALID)
    if name == "MaxUnpooling2D":  # XNNPACK refuses its SAME
        indices = draw.rng.integers(height * width, size=shape, dtype=np.int32).view(np.float32)
        output = Tensor((shape[0], shape[1] * height, shape[2] * width, shape[3]))
        inputs = [image, draw.feed(Tensor(shape), indices)]
        return Operator(name, inputs, [output], custom=pooling(VALID, height, width))
    rounding = np.ceil if padding == SAME else np.floor
    pooled = tuple(map(int, rounding(np.divide(shape, [1, height, width, 1]))))
    outputs = [Tensor(pooled), Tensor(pooled)]
    return Operator(name, [image], outputs, custom=pooling(padding, height, width))
