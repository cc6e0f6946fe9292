"""The fixed-point functions of the integer LSTMs, equal to gemmlowp's in every bit.

Qm is an int16 with m integer bits, held in an int64 array. Q0 spans [-1, 1).
"""

import math
from functools import cache

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    INT32_MAX,
    Multiplier,
    high_multiply,
    rounding_shift,
)
from nnexec.graph import Array

ONE = 2**15 - 1  # the nearest that Q0 has


def saturate16(values: Array) -> Array:
    return np.clip(values, -(2**15), ONE)


def multiply16(a: Array, b: Array | int) -> Array:
    """Qm times Qn is Q(m + n). Ties round up."""
    return saturate16(high_multiply(a << 16, b))


def _constant(real: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(real, 15 - integer_bits))


def _exp(x: Array, integer_bits: int) -> Array:
    """Of x <= 0, as Q0: a series for the last quarter, and a factor for each bit above it."""
    quarter = 1 << (13 - integer_bits)
    rest = x % quarter - quarter
    t = (rest << integer_bits) + _constant(1 / 8)
    t2 = multiply16(t, t)
    high_terms = rounding_shift(multiply16(t2, t2), 2) + multiply16(t2, t)
    series = t + rounding_shift(multiply16(high_terms, _constant(1 / 3)) + t2, 1)
    center = _constant(math.exp(-1 / 8))
    result = saturate16(center + multiply16(series, center))
    quarters = (rest - x) // quarter
    for bit in range(integer_bits + 2):
        scaled = multiply16(result, _constant(math.exp(-(2**bit) / 4)))
        result = np.where(quarters >> bit & 1, scaled, result)
    return np.where(x == 0, ONE, result)


def _two_over_one_plus(x: Array) -> Array:
    """Of a Q0 x >= 0, as Q2, by Newton's method."""
    half = (x + ONE + 1) >> 1
    guess = _constant(48 / 17, 2) + multiply16(half, _constant(-32 / 17, 2))
    for _ in range(3):
        guess = guess + saturate16(4 * multiply16(guess, _constant(1, 2) - multiply16(half, guess)))
    return guess


@cache
def _logistic_of_magnitude() -> Array:
    return saturate16(2 * _two_over_one_plus(_exp(-np.arange(2**15 + 1), 3)))


@cache
def _tanh_of_magnitude(integer_bits: int) -> Array:
    # The same bits read with one more integer bit are twice the value.
    decay = _exp(-np.arange(2**15 + 1), integer_bits + 1)
    return saturate16(4 * (_two_over_one_plus(decay) - _constant(1, 2)))


def logistic16(x: Array) -> Array:
    """From Q3 to Q0."""
    upper = _logistic_of_magnitude()[np.abs(x)]
    return np.select([x > 0, x < 0], [upper, ONE - upper], _constant(1 / 2))


def tanh16(x: Array, integer_bits: int = 3) -> Array:
    """To Q0."""
    result: Array = np.sign(x) * _tanh_of_magnitude(integer_bits)[np.abs(x)]
    return result


def inverse_sqrt(values: Array) -> Multiplier:
    """Of int32 values, by Newton's method on numbers with 28 fraction bits. 0 counts as 1."""
    pairs = (29 - np.frexp(values)[1].astype(np.int64)) // 2  # into [2**27, 2**29)
    normal = values << 2 * np.maximum(pairs, 0) >> 2 * np.maximum(-pairs, 0)
    half, x = rounding_shift(normal >> 1, 1), np.full_like(values, 2**28)
    for _ in range(5):
        cube = np.minimum(high_multiply(high_multiply(x, x), x) << 6, INT32_MAX)
        x = (high_multiply(3 << 27, x) - high_multiply(half, cube)) << 3
    mantissa = high_multiply(x, round(2**30 * math.sqrt(2))) << np.maximum(pairs - 11, 0)
    small = values <= 1
    return Multiplier(np.where(small, INT32_MAX, mantissa), np.minimum(pairs - 11, 0) * ~small)
