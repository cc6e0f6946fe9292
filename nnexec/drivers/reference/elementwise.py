"""Arithmetic on two tensors. They work on arrays of any shape."""

import math

import numpy as np

from nnexec.arithmetic.elementwise import (
    SQUARED_DIFFERENCE_HEADROOM,
    add_headroom,
    add_multipliers,
    div_multiplier,
    mul_multiplier,
    prelu_multipliers,
    squared_difference_multipliers,
)
from nnexec.arithmetic.fixedmath32 import bit_length, normalized, reciprocal
from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    activate,
    centered,
    map_values,
    rescale,
    rescale_saturating,
    rounding_shift,
    store,
)
from nnexec.drivers.reference.driver import implements
from nnexec.errors import ExecutionError
from nnexec.graph import Array
from nnexec.ops.node import Activation, AnyNode, Node, Tensor


def aligned(node: AnyNode, arrays: tuple[Array, Array], bits: int, by: Multiplier) -> list[Array]:
    """Both inputs in one scale."""

    def align(values: Array, tensor: Tensor, factor: Multiplier) -> Array:
        return map_values(lambda x: rescale_saturating(centered(x, tensor) << bits, factor), values)

    return list(map(align, arrays, node.inputs, map(Multiplier, *by)))


def _finish(node: AnyNode, values: Array, by: Multiplier, activation: Activation) -> Array:
    """LiteRT aborts on a last multiplier of 1 or more; here the result saturates."""
    final = Multiplier(by.mantissa[2], by.exponent[2])
    return store(rescale_saturating(values, final), node.output, activation)


@implements("ADD", "SUB")
def add(node: Node[Activation], a: Array, b: Array) -> Array:
    combine = np.add if node.type == "ADD" else np.subtract
    if not node.output.is_quantized:
        return activate(combine(a, b), node, node.params)
    multipliers = add_multipliers(node)
    total = combine(*aligned(node, (a, b), add_headroom(node), multipliers))
    return _finish(node, total, multipliers, node.params)


@implements("SHIFTED_ADD", "SHIFTED_SUB")
def add_by_shifts(node: Node[Activation], *arrays: Array) -> Array:
    """int16 with scales that are powers of two: the finer input is rounded before the sum."""
    a, b = (
        rounding_shift(centered(x, each), min(round(math.log2(node.output.scale / each.scale)), 62))
        for x, each in zip(arrays, node.inputs, strict=True)
    )
    return store(a + b if node.type == "SHIFTED_ADD" else a - b, node.output, node.params)


@implements("ADD_N")
def add_n(node: AnyNode, *parts: Array) -> Array:
    return sum(parts[1:], parts[0])


@implements("SQUARED_DIFFERENCE")
def squared_difference(node: AnyNode, a: Array, b: Array) -> Array:
    if not node.output.is_quantized:
        squares: Array = np.square(a - b)
        return squares
    multipliers = squared_difference_multipliers(node)
    a, b = aligned(node, (a, b), SQUARED_DIFFERENCE_HEADROOM, multipliers)
    return _finish(node, np.square(a - b), multipliers, Activation.NONE)


@implements("MUL")
def mul(node: Node[Activation], a: Array, b: Array) -> Array:
    if a.dtype.kind == "c":
        rotated: Array = a * b
        return rotated
    if not node.output.is_quantized:
        return activate(a * b, node, node.params)
    product = centered(a, node.inputs[0]) * centered(b, node.inputs[1])
    return store(rescale(product, mul_multiplier(node)), node.output, node.params)


def _check_divisors(divisors: Array) -> None:
    if not divisors.all():
        raise ExecutionError("division by zero")


def _quantized_quotient(node: AnyNode, a: Array, b: Array) -> Array:
    """The numerator, shifted up as far as it goes, times the divisor's reciprocal.

    A division by zero saturates, as the infinity would, and 0 / 0 is 0. As in LiteRT, a numerator
    of 0 gives one step when the last shift is over 31 bits.
    """
    numerator, divisor = np.where(b < 0, -a, a), np.maximum(np.abs(b), 1)
    headroom = 31 - bit_length(np.where(numerator < 0, ~numerator, numerator))
    quotient = rescale(numerator, Multiplier(reciprocal(normalized(divisor)), headroom))
    mantissa, exponent = div_multiplier(node)
    final = Multiplier(mantissa, exponent - headroom - bit_length(divisor) + 1)
    steps = np.where((a == 0) & (final.exponent < -31), 1, rescale_saturating(quotient, final))
    return np.where(b == 0, a << 16, steps)


@implements("DIV")
def div(node: Node[Activation], a: Array, b: Array) -> Array:
    """In NNAPI integers round down and a division by zero gives 0. A file's round toward zero."""
    if node.output.is_quantized:
        steps = _quantized_quotient(node, *map(centered, (a, b), node.inputs))
        return store(steps, node.output, node.params)
    if a.dtype.kind != "f" and not node.is_nnapi:
        _check_divisors(b)
        a = a - np.fmod(a, b)
    return activate(a / b if a.dtype.kind == "f" else a // b, node, node.params)


@implements("FLOOR_DIV")
def floor_div(node: AnyNode, a: Array, b: Array) -> Array:
    _check_divisors(b)
    quotient: Array = np.floor(a.astype(np.float64) / b) if a.dtype.kind == "f" else a // b
    return quotient


@implements("FLOOR_MOD")
def floor_mod(node: AnyNode, a: Array, b: Array) -> Array:
    if b.dtype.kind != "f":
        _check_divisors(b)
    rest = np.fmod(a, b)
    return np.where((rest != 0) & ((b < 0) != (rest < 0)), rest + b, rest)


@implements("POW")
def power(node: AnyNode, base: Array, exponent: Array) -> Array:
    if base.dtype.kind != "f" and (exponent < 0).any():
        raise ExecutionError("an integer's exponent is negative")
    # NumPy takes a lone exponent of 0.5 for a square root, which differs at -0.0 and -infinity.
    result: Array = (np.float_power if base.dtype.kind == "f" else np.power)(base, exponent)
    return result


@implements("ATAN2")
def atan2(node: AnyNode, y: Array, x: Array) -> Array:
    angles: Array = np.arctan2(y, x, dtype=np.float64)
    return angles


@implements("BITWISE_XOR", "RIGHT_SHIFT")
def bitwise(node: AnyNode, a: Array, b: Array) -> Array:
    result: Array = a ^ b if node.type == "BITWISE_XOR" else a >> np.clip(b, 0, 8 * a.itemsize - 1)
    return result


@implements("PRELU")
def prelu(node: AnyNode, values: Array, slopes: Array) -> Array:
    if not node.output.is_quantized:
        return np.where(values >= 0, values, values * slopes)
    steps = centered(values, node.input)
    plain, sloped = map(Multiplier, *prelu_multipliers(node))
    above, below = rescale(steps, plain), rescale(steps * centered(slopes, node.inputs[1]), sloped)
    return store(np.where(steps >= 0, above, below), node.output)
