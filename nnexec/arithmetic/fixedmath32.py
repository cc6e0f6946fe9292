"""Fixed-point functions of int32 values, equal to LiteRT's in every bit."""

import math

import numpy as np

from nnexec.arithmetic.fixedpoint import INT32_MAX, high_multiply, rounding_shift
from nnexec.graph import Array


def _fraction(real: float) -> int:
    return round(real * 2**31)


def bit_length(values: Array) -> Array:
    lengths: Array = np.frexp(values)[1].astype(np.int64)
    return lengths


def normalized(values: Array) -> Array:
    """Positive values, shifted into [2**30, 2**31)."""
    spare = 31 - bit_length(values)
    shifted: Array = values << np.maximum(spare, 0) >> np.maximum(-spare, 0)
    return shifted


def exponential(x: Array, integer_bits: int) -> Array:
    """Of int32 values <= 0, with 31 fractional bits."""
    # A Taylor series about -1/8 covers [-1/4, 0); the bits of the rest each add a factor.
    quarter = 29 - integer_bits
    fraction = x % 2**quarter - 2**quarter
    u = (fraction << integer_bits) + 2**28
    square = high_multiply(u, u)
    higher = rounding_shift(high_multiply(square, square), 2) + high_multiply(square, u)
    series = u + rounding_shift(high_multiply(higher, _fraction(1 / 3)) + square, 1)
    at_center = _fraction(math.exp(-1 / 8))
    result = at_center + high_multiply(at_center, series)
    for bit in range(integer_bits + 2):
        scaled = high_multiply(result, _fraction(math.exp(-(2.0 ** (bit - 2)))))
        result = np.where((fraction - x) >> (quarter + bit) & 1, scaled, result)
    return np.where(x == 0, INT32_MAX, result)


def inverse(x: Array) -> Array:
    """Three Newton steps, from [1/2, 1) with 31 fractional bits to a result with 29."""
    estimate: Array = 1515870810 + high_multiply(x, -1010580540)  # 48/17 - 32/17 * x
    for _ in range(3):
        estimate = estimate + 4 * high_multiply(estimate, 2**29 - high_multiply(x, estimate))
    return estimate


def reciprocal(half: Array) -> Array:
    """1 / (2 * half), for half in [1/2, 1), both with 31 fractional bits."""
    result: Array = np.minimum(2 * inverse(half), INT32_MAX)
    return result


def logarithm(values: Array) -> Array:
    """From values of at least 1 with 19 fractional bits, to 26 fractional bits."""
    root, center = _fraction(0.5**0.5), _fraction(0.5**0.25)
    # A value is rest * 2**power, with the power in half steps and the rest near `center`.
    lower = bit_length(high_multiply(values, root))
    rest = np.minimum(
        2 * high_multiply(normalized(values), root), values << np.maximum(31 - lower, 0)
    )
    power = np.maximum(4 * bit_length(values) - 79, 4 * lower - 77) << 23

    # A rational function of the distance from the center gives the logarithm of the rest.
    mean, distance = (rest + center + 1) >> 1, 2 * (rest - center)
    square, unit = high_multiply(distance, distance), 2**0.25
    cubic = high_multiply(high_multiply(distance, square), _fraction(11 / 240 * unit))
    numerator = high_multiply(distance, rest) + cubic
    series = _fraction(2 / unit - unit) + distance + high_multiply(square, _fraction(unit / 20))
    excess = high_multiply(mean, series) + high_multiply(distance, _fraction(unit / 4))
    quotient = high_multiply(rounding_shift(numerator, 6), reciprocal((excess + 2**31) >> 1))
    result: Array = 2 * (high_multiply(power, _fraction(math.log(2))) + quotient)
    return result
