"""Mathematical functions of one tensor. They work on arrays of any shape."""

import math

import numpy as np

from nnexec.arithmetic.fixedmath import inverse_sqrt
from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    centered,
    clamp_range,
    rescale,
    rescale_saturating,
    round_away,
    store,
    to_multiplier,
)
from nnexec.drivers.reference import libm
from nnexec.drivers.reference.conversion import real_values
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.tables import look_up
from nnexec.graph import Array
from nnexec.ops.node import AnyNode

_ONE = np.float32(1)
_RSQRT_BITS = 20
_EXACT: dict[str, np.ufunc] = {
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "LOGICAL_NOT": np.logical_not,
    "NEG": np.negative,
    "SIGN": np.sign,
    "SQUARE": np.square,
}
_TRANSCENDENTAL: dict[str, np.ufunc] = {"COS": np.cos, "EXP": np.exp, "LOG": np.log, "SIN": np.sin}


@implements(*_EXACT)
def exact(node: AnyNode, values: Array) -> Array:
    result: Array = _EXACT[node.type](values)
    return result


@implements("ROUND")
def round_to_even(node: AnyNode, values: Array) -> Array:
    """As in LiteRT, what rounds up to zero loses its sign."""
    return np.where(values == 0, values, np.rint(values) + 0)


@implements(*_TRANSCENDENTAL)
def transcendental(node: AnyNode, values: Array) -> Array:
    """Quantized, the logarithm of an input that is not positive is the type's minimum."""
    if not node.output.is_quantized:
        result: Array = _TRANSCENDENTAL[node.type](values.astype(np.float64))
        return result
    if node.type == "EXP":
        return look_up(node, values, libm.expf)
    lowest = real_values(np.array(clamp_range(node.output)), node.output)[0]
    return look_up(node, values, lambda x: np.where(x > 0, libm.logf(x), lowest))


@implements("ABS")
def absolute(node: AnyNode, values: Array) -> Array:
    if not node.output.is_quantized:
        magnitudes: Array = np.abs(values)
        return magnitudes
    ratio = to_multiplier(node.input.scale / node.output.scale)
    return store(rescale(np.abs(centered(values, node.input)), ratio), node.output)


@implements("SQRT")
def sqrt(node: AnyNode, values: Array) -> Array:
    """Quantized, it rounds down, and a negative input gives 0."""
    roots: Array = np.sqrt(real_values(values, node.input))
    if not node.output.is_quantized:
        return roots
    return store(np.trunc(np.nan_to_num(roots / np.float32(node.output.scale))), node.output)


@implements("RSQRT")
def rsqrt(node: AnyNode, values: Array) -> Array:
    """Quantized, an input that is not positive gives the type's maximum."""
    output = node.output
    if output.is_quantized and not node.is_nnapi:
        return fixed_point_rsqrt(node, values) if output.is_quant8 else _rsqrt16(node, values)
    result: Array = _ONE / np.sqrt(real_values(values, node.input).astype(np.float32))
    if not output.is_quant8:
        return result
    return store(round_away(np.nan_to_num(result / np.float32(output.scale), nan=255)), output)


def fixed_point_rsqrt(node: AnyNode, values: Array) -> Array:
    steps = centered(values, node.input)
    mantissa, exponent = inverse_sqrt(np.maximum(steps, 1))
    roots = rescale(np.ones_like(steps), Multiplier(mantissa, exponent + _RSQRT_BITS))
    mantissa, exponent = to_multiplier(1 / (math.sqrt(node.input.scale) * node.output.scale))
    result = rescale_saturating(roots, Multiplier(mantissa, exponent - _RSQRT_BITS))
    return store(np.where(steps > 0, result, 2**16), node.output)


def _rsqrt16(node: AnyNode, values: Array) -> Array:
    highest = np.float32(32767) * np.float32(node.output.scale)
    return look_up(node, values, lambda x: np.where(x > 0, _ONE / np.sqrt(x), highest))
