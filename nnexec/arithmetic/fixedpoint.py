"""The rounding steps of the reference arithmetic, on int64 arrays that hold int32 values."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nnexec.graph import Array, Operand
from nnexec.ops.node import Activation, AnyNode, Tensor

INT32_MAX = 2**31 - 1
_MANY_BYTES = 2**12


class Multiplier(NamedTuple):
    """mantissa * 2**(exponent - 31), with the mantissa in [2**30, 2**31), or 0."""

    mantissa: Array
    exponent: Array


def round_away(values: ArrayLike) -> Array:
    """To the nearest integer, ties away from zero, as floats."""
    whole: Array = np.trunc(values)
    rounded: Array = whole + np.copysign(np.abs(values - whole) >= 0.5, values)
    return rounded


def to_multiplier(real: ArrayLike) -> Multiplier:
    fraction, exponent = np.frexp(np.minimum(np.asarray(real, np.float64), 2.0**64))
    mantissa = np.floor(fraction * 2.0**31 + 0.5).astype(np.int64)
    carry = mantissa >> 31
    exponent = exponent + carry
    audible = exponent >= -31
    return Multiplier((mantissa >> carry) * audible, np.minimum(exponent, 31) * audible)


def wrap32(values: ArrayLike) -> Array:
    return np.asarray(values).astype(np.int32).astype(np.int64)


def high_multiply(a: Any, b: Any) -> Array:
    """a * b / 2**31, ties up: Arm's SQRDMULH."""
    product: Array = (a * b + 2**30) >> 31
    return product


def rounding_shift(values: Array, shift: Any) -> Array:
    """values / 2**shift, ties away from zero."""
    half = (np.int64(1) << shift) >> 1
    rounded: Array = np.sign(values) * ((np.abs(values) + half) >> shift)
    return rounded


def rescale(values: Array, multiplier: Multiplier) -> Array:
    """values * multiplier, rounded twice. The left shift wraps, as the reference's does."""
    mantissa, exponent = multiplier
    shifted = wrap32(values << np.maximum(exponent, 0))
    return rounding_shift(high_multiply(shifted, mantissa), np.maximum(-exponent, 0))


def rescale_saturating(values: Array, multiplier: Multiplier) -> Array:
    """`rescale` for the operations in which LiteRT defines no left shift, and no long right one."""
    mantissa, exponent = multiplier
    shifted = np.clip(values << np.clip(exponent, 0, 31), -INT32_MAX - 1, INT32_MAX)
    return rounding_shift(high_multiply(shifted, mantissa), np.clip(-exponent, 0, 62))


def centered(values: Array, tensor: Tensor) -> Array:
    return values.astype(np.int64) - tensor.zero_point


def map_values(function: Callable[[Array], Array], values: Array) -> Array:
    """An elementwise function. On many bytes it computes each of the 256 results only once."""
    if values.itemsize > 1 or values.size < _MANY_BYTES:
        return function(values)
    return function(np.arange(256, dtype=np.uint8).view(values.dtype)).take(values.view(np.uint8))


def stored_range(operand: Operand) -> tuple[int, int]:
    bits = operand.bits or 8 * operand.dtype.itemsize
    low = -(1 << bits - 1) if operand.dtype.kind == "i" else 0
    return low, low + (1 << bits) - 1


def clamp_range(output: Tensor, activation: Activation = Activation.NONE) -> tuple[int, int]:
    """The stored values that an integer output may take."""
    low, high = stored_range(output.operand)
    if activation is Activation.NONE:
        return low, high
    if output.dtype.itemsize > 2:  # arithmetic on wide integers ignores any scale
        return _clamp_range(low, high, 1.0, 0, activation)
    return _clamp_range(low, high, output.scale, output.zero_point, activation)


@lru_cache(256)  # layers with RELU6 nearly all have the same range
def _clamp_range(
    least: int, most: int, scale: float, zero_point: int, activation: Activation
) -> tuple[int, int]:
    with np.errstate(over="ignore", invalid="ignore"):
        steps = round_away(np.array(activation.bounds, np.float32) / np.float32(scale or 1))
    low, high = (step + zero_point for step in steps.tolist())
    return int(max(low, least)), int(min(high, most))


def store(steps: Array, output: Tensor, activation: Activation = Activation.NONE) -> Array:
    """From steps above the zero point to stored values."""
    stored: Array = np.clip(steps + output.zero_point, *clamp_range(output, activation))
    return stored


def activate(values: Array, node: AnyNode, activation: Activation) -> Array:
    """Clamps values that are already in the output's own terms."""
    is_real = node.output.dtype.kind == "f"
    low, high = node.bounds(activation) if is_real else clamp_range(node.output, activation)
    # NaN and -0.0 pass through; np.clip makes no promise about the sign of a zero.
    return np.where(values < low, low, np.where(values > high, high, values))
