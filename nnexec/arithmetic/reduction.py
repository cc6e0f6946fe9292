"""The multipliers and starting values of reductions."""

import math

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    clamp_range,
    to_multiplier,
)
from nnexec.arithmetic.requantization import to_short_multiplier
from nnexec.ops.node import Activation, Node

SMALLEST_NORM = 1e-6  # that a float L2_NORMALIZATION divides by


def reduced_count(node: Node[tuple[int, ...]]) -> int:
    return math.prod(node.input.shape[axis] for axis in node.params)


def mean_multiplier(node: Node[tuple[int, ...]]) -> Multiplier:
    """The rescale of the sum, with the division by the count folded in."""
    count = reduced_count(node)
    mantissa, exponent = to_multiplier(node.input.scale / node.output.scale)
    shift = min(count.bit_length() - 1, 32, 31 + int(exponent))
    return Multiplier((mantissa << shift) // count, exponent - shift)


def product_share(node: Node[tuple[int, ...]]) -> Multiplier:
    """Each factor brings its share of the output's scale, which keeps the product in range."""
    count = reduced_count(node)
    return to_short_multiplier(np.array(node.input.scale / node.output.scale ** (1 / count)))


def extreme_ends(node: Node[tuple[int, ...]]) -> tuple[float, float]:
    """The maximum and the minimum of no values: the far ends of the type's range. Along some of
    the axes, LiteRT's are the finite ends."""
    source = node.input
    if source.dtype.kind != "f":
        return (False, True) if source.dtype == bool else clamp_range(node.output)
    if not node.keeps_nan and (len(node.params) < len(source.shape) or not source.size):
        return Activation.NONE.bounds
    return -math.inf, math.inf
