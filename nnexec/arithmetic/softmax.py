"""The tables and multipliers of a quantized softmax."""

from functools import cache

import numpy as np

from nnexec.arithmetic.fixedmath32 import exponential
from nnexec.arithmetic.fixedpoint import (
    INT32_MAX,
    Multiplier,
    rescale,
    to_multiplier,
)
from nnexec.arithmetic.interpolation import knots
from nnexec.graph import Array
from nnexec.ops.definitions.normalization import Softmax
from nnexec.ops.node import Node


def softmax_arguments(node: Node[Softmax]) -> tuple[Array, Array]:
    """-beta * scale * i for i from 0 to 255, with 26 fractional bits, and whether that fits."""
    multiplier = to_multiplier(min(node.params.beta * node.input.scale * 2**26, INT32_MAX))
    differences = -np.arange(256)
    audible = differences >= -((31 << 26) >> max(int(multiplier.exponent), 0))
    return rescale(differences * audible, multiplier), audible


def softmax_exponentials(node: Node[Softmax]) -> Array:
    """exp(-beta * scale * i) for i from 0 to 255, with 31 fractional bits."""
    argument, audible = softmax_arguments(node)
    exponentials: Array = exponential(argument, 5) * audible
    return exponentials


@cache
def softmax16_knots() -> tuple[Array, Array]:
    """The tables of exp(x) on [-10, 0] and of 1 / (1 + x) on [0, 1]."""
    steps, outputs = np.array([0, 65535]), np.array([-32768, 32767]) * (2 / 65535)
    return (
        knots(np.exp, (steps - 65535) * (10 / 65535), outputs),
        knots(lambda x: 1 / (1 + x), steps * (1 / 65535), outputs),
    )


def softmax16_multiplier(node: Node[Softmax]) -> Multiplier:
    """From the input's steps to those of the table of exponentials."""
    return to_multiplier(node.input.scale * node.params.beta / (10 / 65535))
