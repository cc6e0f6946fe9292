"""The choices that all families make: sizes, quantization and contents."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
from hypothesis import strategies as st

from tests.support.layers import middle, noise
from tests.support.writer import NONE, RELU, RELU1, RELU6, Tensor, inputs_of, write

QUANT8 = ("uint8", "int8")
REAL = (*QUANT8, "float32")
_VECTOR_EDGES = [edge + step for edge in (8, 16, 32, 48, 64, 128) for step in (0, 1, -1)]

FAMILIES = {}


def family(*names, types):
    """Registers a function from (draw, name, type) to an operator, or a list of them."""

    def register(function):
        for name, kind in product(names, types):
            FAMILIES[f"{name}-{kind}"] = function
        return function

    return register


class Case:
    """A model's bytes and its inputs. It prints as its operators."""

    def __init__(self, operators, fed):
        self.operators, self.content = operators, write(*operators)
        self.inputs = [fed[tensor] for tensor in inputs_of(*operators)]

    def __repr__(self):
        return "\n".join(map(repr, self.operators))


@st.composite
def cases(draw, key, beyond_litert=False):
    """With `beyond_litert`, also models on which LiteRT fails and nnexec defines the result."""
    chooser = Draw(draw, beyond_litert)
    drawn = FAMILIES[key](chooser, *key.split("-"))
    return Case(drawn if isinstance(drawn, list) else [drawn], chooser.fed)


def dtype_of(kind):
    """A kind is a dtype's name. 8-bit kinds are quantized, unless they start with "plain_".

    "quant16" is quantized int16.
    """
    return np.dtype(kind.removeprefix("plain_").replace("quant", "int")).type


def centered(tensor, values):
    return values.astype(np.float64) - tensor.zero_point


def rms(values):
    return math.sqrt(np.mean(np.square(values))) if np.size(values) else 0.0


class Draw:
    """Structure comes from Hypothesis, so that it shrinks; numbers come from one drawn seed."""

    def __init__(self, draw, beyond_litert):
        self._draw, self.beyond_litert = draw, beyond_litert
        self.rng = np.random.default_rng(draw(st.integers(0, 2**32)))
        # Ratios of powers of two make ties; those of one-digit decimals miss them by a hair.
        self.scales = self.pick({"any": 3, "binary": 1, "decimal": 1})
        self.fed = {}

    def integer(self, low, high):
        value = self._draw(st.integers(low, high))
        # Hypothesis varies a case by changing a few choices; this varies the contents with them.
        self.rng.bit_generator.advance(value - low)
        return value

    def choice(self, *options):
        """An option that is repeated is more likely."""
        return options[self.integer(0, len(options) - 1)]

    def one_in(self, count):
        return self.choice(*[False] * (count - 1), True)

    def pick(self, weights):
        """A key, by the seed: Hypothesis would not keep to the weights."""
        odds = np.array(list(weights.values()))
        return list(weights)[self.rng.choice(len(odds), p=odds / odds.sum())]

    def activation(self):
        return self.pick({NONE: 6, RELU: 2, RELU6: 2, RELU1: 1})

    def channels(self):
        return self.choice(
            lambda: self.integer(1, 12),
            lambda: self.choice(*_VECTOR_EDGES),
            lambda: self.integer(1, 150),
        )()

    def shape(self, min_rank=0, max_rank=5, empty=True):
        """Small axes, and one that may span several vectors."""
        shape = [self.integer(1, 5) for _ in range(self.integer(min_rank, max_rank))]
        if shape:
            shape[self.choice(-1, -1, self.axis(shape))] = self.channels()
            if empty and self.one_in(16):
                shape[self.axis(shape)] = 0
        return tuple(shape)

    def axis(self, shape):
        """Counted from either end."""
        return self.integer(-len(shape), len(shape) - 1)

    def image_shape(self, channels):
        small, large, wide = ((1, 10), (1, 10)), ((11, 40), (11, 40)), ((1, 5), (300, 420))
        rows, columns = self.choice(small, small, small, large, large, wide)
        batch = 0 if self.one_in(40) else self.choice(1, 1, 1, 2, 3)
        return batch, self.integer(*rows), self.integer(*columns), channels

    def scale(self, near=0.03, octaves=2):
        """A float32 within `octaves` of `near`, which may be an array."""
        exponent = np.log2(near) + self.rng.uniform(-octaves, octaves, np.shape(near))
        scale = 2 ** (np.round(exponent) if self.scales == "binary" else exponent)
        if self.scales == "decimal":
            unit = 10 ** np.floor(np.log10(scale))
            scale = np.round(scale / unit) * unit
        return np.float32(scale).astype(float)[()]

    def ratio(self, spread, lowest=-34, highest=8):
        """Mostly one that takes `spread` to some 40 steps; at times any from 2**lowest up."""
        if self.rng.random() < 0.1:
            return np.full(np.shape(spread), 2.0 ** self.rng.integers(lowest, highest + 1))[()]
        return np.clip(40 / np.maximum(spread, 1), 2.0**lowest, 2.0**highest)

    def zero_point(self, dtype):
        central, any_ = self.rng.integers([-60, -128], [60, 128])
        offset = self.pick({central: 6, any_: 2, 0: 1, -128: 1, 127: 1})
        return middle(dtype) + int(offset)

    def tensor(self, shape, kind, scale=None):
        dtype = dtype_of(kind)
        if kind == "quant16":  # a given scale is for 8 bits
            return Tensor(
                tuple(shape), dtype, float(self.scale() if scale is None else scale) / 256
            )
        if kind not in QUANT8:
            return Tensor(tuple(shape), dtype)
        scale = self.scale() if scale is None else scale
        return Tensor(tuple(shape), dtype, float(scale), self.zero_point(dtype))

    def values(self, tensor):
        shape, dtype = tensor.shape, np.dtype(tensor.dtype)
        if dtype.kind == "c":
            return np.asarray(self.rng.normal(0, 4, (*shape, 2)) @ [1, 1j], dtype)
        if dtype.kind == "f":
            values = 4 * noise(shape, dtype, self.rng)
            return np.asarray(values if self.scales == "any" else np.round(2 * values) / 2, dtype)
        style = self.pick({"uniform": 8, "narrow": 3, "ends": 2, "one end": 1})
        if style == "uniform" or dtype.kind == "b":
            return np.asarray(noise(shape, dtype, self.rng))
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        if style == "narrow":  # small sums, and so multipliers above one
            values = np.clip(tensor.zero_point + self.rng.integers(-2, 3, shape), *ends)
        else:
            values = self.rng.choice(np.array(ends, dtype), shape if style == "ends" else ())
        return np.broadcast_to(values, shape).astype(dtype, order="C")

    def spiked(self, values):
        """Sometimes replaces some floats with zeros, huge ones, infinities and NaN."""
        if values.dtype.kind != "f" or not self.one_in(4):
            return values
        spikes = self.rng.choice([0, -0.0, 1e30, -1e20, np.inf, -np.inf, np.nan], values.shape)
        return np.where(self.rng.random(values.shape) < 0.3, spikes, values).astype(values.dtype)

    def feed(self, tensor, values=None, constant=False):
        """Gives `tensor` contents, which `fed` then holds, as an input or as a constant."""
        values = self.values(tensor) if values is None else np.asarray(values, tensor.dtype)
        if constant and values.size:
            tensor = replace(tensor, value=values)
        self.fed[tensor] = values
        return tensor

    def input(self, shape, kind, scale=None):
        return self.feed(self.tensor(shape, kind, scale))

    def spiked_input(self, shape, kind, scale=None, constant=False):
        tensor = self.tensor(shape, kind, scale)
        return self.feed(tensor, self.spiked(self.values(tensor)), constant)


def like(tensor, shape=()):
    """An output with `tensor`'s type and quantization. Runtimes infer its shape."""
    return replace(tensor, shape=tuple(shape), value=None)
