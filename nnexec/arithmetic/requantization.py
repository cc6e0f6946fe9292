"""From sums of products to an output's steps. The native driver takes its parameters from here."""

from enum import Enum, auto

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    rescale,
    round_away,
    to_multiplier,
    wrap32,
)
from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Arithmetic

_LARGEST_SHORT_EXPONENT = 14  # the reference's shift needs a bit to round with


class Rounding(Enum):
    DOUBLE = auto()  # `rescale` by `to_multiplier`
    SHORT = auto()  # `rescale_short` by `to_short_multiplier`
    FLOAT = auto()  # a float64 product, ties away from zero


def rounding(node: AnyNode) -> Rounding:
    has_float_form = node.type == "FULLY_CONNECTED" and node.inputs[1].dtype.itemsize == 1
    if has_float_form and node.arithmetic is not Arithmetic.MICRO:
        return Rounding.FLOAT
    return Rounding.SHORT if node.params.wide_sums else Rounding.DOUBLE


def output_ratios(node: AnyNode) -> Array:
    """Output steps for each accumulator step: one ratio, or one for each channel."""
    quantization = node.inputs[1].operand.quantization
    assert quantization is not None
    return node.input.scale * quantization.scales.astype(np.float64) / node.output.scale


def to_short_multiplier(ratios: Array) -> Multiplier:
    """Here the value is mantissa * 2**(exponent - 15), and the mantissa fits int16."""
    mantissa, exponent = to_multiplier(ratios)
    return Multiplier(np.minimum((mantissa + 2**15) >> 16, 2**15 - 1), exponent)


def rescale_short(sums: Array, multiplier: Multiplier) -> Array:
    """One rounding, ties up. The result wraps at 32 bits, as the reference's does."""
    shift = 15 - np.minimum(multiplier.exponent, _LARGEST_SHORT_EXPONENT).astype(np.int64)
    excess = np.maximum(multiplier.exponent - _LARGEST_SHORT_EXPONENT, 0)
    steps = wrap32((sums * multiplier.mantissa + (1 << (shift - 1))) >> shift)
    return np.where(excess, np.sign(sums) << 16, steps) if excess.any() else steps


def requantize(node: AnyNode, sums: Array) -> Array:
    """`sums` are int64, with the bias in them and the channels on their last axis."""
    sums, ratios = sums if node.params.wide_sums else wrap32(sums), output_ratios(node)
    match rounding(node):
        case Rounding.FLOAT:
            return round_away(sums * ratios)
        case Rounding.SHORT:
            return rescale_short(sums, to_short_multiplier(ratios))
    return rescale(sums, to_multiplier(ratios))
