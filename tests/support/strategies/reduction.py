"""MEAN, ARG_MAX, ARG_MIN and SOFTMAX."""

import math
from dataclasses import replace

import numpy as np

from tests.support.layers import middle
from tests.support.strategies.drawing import QUANT8, REAL, centered, family, like, rms
from tests.support.writer import Operator, Tensor, constant, type_code


def _mean(draw, kind, shape, axes):
    source, scale = draw.input(shape, kind), None
    if kind in QUANT8:
        reduced = tuple({axis % len(shape) for axis in axes})
        sums = centered(source, draw.fed[source]).sum(reduced)
        spread = rms(sums) / max(math.prod(shape[axis] for axis in reduced), 1)
        scale = draw.scale(source.scale / draw.ratio(spread), octaves=1)
    else:
        draw.feed(source, abs(draw.fed[source]))  # a sum that cancels has no relative accuracy
    output = like(source) if draw.one_in(3) else draw.tensor((), kind, scale)
    return Operator("MEAN", [source, constant(axes, np.int32)], [output], keep_dims=draw.one_in(2))


@family("MEAN", types=REAL)
def mean_over_adjacent_axes(draw, _, kind):
    if draw.one_in(2):
        return _mean(draw, kind, draw.image_shape(draw.channels()), draw.choice([1, 2], [2, 1]))
    shape = draw.shape(min_rank=1, empty=False)
    first = draw.integer(0, len(shape) - 1)
    axes = range(first, draw.integer(first + 1, len(shape)))
    return _mean(draw, kind, shape, [axis - draw.choice(0, len(shape)) for axis in axes])


@family("MEAN", types=["any"])
def mean_over_any_axes(draw, *_):
    shape = draw.shape(min_rank=1, empty=False)
    axes = [draw.axis(shape) for _ in range(draw.integer(0, 4))]
    return _mean(draw, draw.choice(*REAL), shape, axes)


@family("ARG_MAX", "ARG_MIN", types=(*REAL, "int32", "plain_uint8", "plain_int8"))
def arg_extreme(draw, name, kind):
    source = draw.input(draw.shape(min_rank=1, empty=False), kind)
    if draw.beyond_litert:
        draw.feed(source, draw.spiked(draw.fed[source]))
    axis = draw.choice(-1, draw.axis(source.shape))
    axis = constant(draw.choice(axis, [axis]), draw.choice(np.int32, np.int64))
    index = draw.choice(np.int32, np.int64)
    return Operator(name, [source, axis], [Tensor((), index)], output_type=type_code(index))


@family("SOFTMAX", types=REAL)
def softmax(draw, name, kind):
    shape = draw.shape(min_rank=1, max_rank=4)
    if draw.one_in(5):  # LiteRT aborts on a flat row of 512
        shape = (draw.integer(1, 3), draw.integer(200, 5000 if draw.beyond_litert else 511))
    scale = draw.scale(0.05, draw.choice(3, 3, 30 if draw.beyond_litert else 12))
    source = draw.feed(draw.tensor(shape, kind, scale))
    output = like(source)
    if kind in QUANT8:
        output = replace(output, scale=1 / 256, zero_point=middle(source.dtype) - 128)
    return Operator(name, [source], [output], beta=draw.choice(1.0, draw.scale(1)))
