"""Operations that scale each element by a statistic of those around it."""

import numpy as np

from nnexec.arithmetic.fixedmath import inverse_sqrt, saturate16
from nnexec.arithmetic.fixedmath32 import (
    bit_length,
    logarithm,
    normalized,
    reciprocal,
)
from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    centered,
    high_multiply,
    rescale,
    rescale_saturating,
    rounding_shift,
    store,
)
from nnexec.arithmetic.interpolation import interpolate
from nnexec.arithmetic.reduction import SMALLEST_NORM
from nnexec.arithmetic.softmax import (
    softmax16_knots,
    softmax16_multiplier,
    softmax_arguments,
    softmax_exponentials,
)
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.definitions.normalization import InstanceNormalization, LocalResponse, Softmax
from nnexec.ops.node import Node


def _distances(node: Node[Softmax], logits: Array) -> Array:
    distances: Array = logits.max(node.params.axis, keepdims=True).astype(np.int64) - logits
    return distances


def _softmax16(node: Node[Softmax], logits: Array) -> Array:
    exp, inverse = softmax16_knots()
    arguments = rescale_saturating(-_distances(node, logits), softmax16_multiplier(node))
    powers = interpolate(exp, saturate16(arguments + 32767))
    total = powers.sum(node.params.axis, keepdims=True)
    factor = interpolate(inverse, saturate16(rounding_shift(normalized(total), 14) - 3 * 2**15))
    return saturate16(rounding_shift(powers * factor, bit_length(total) - 1))


def _exponents(node: Node[Softmax], logits: Array) -> Array:
    beta, axis = node.params
    wide = logits.astype(np.float32, copy=False)
    exponents: Array = (wide - wide.max(axis, keepdims=True)).astype(np.float64) * beta
    return exponents


@implements("SOFTMAX")
def softmax(node: Node[Softmax], logits: Array) -> Array:
    axis = node.params.axis
    if not node.output.is_quantized:
        powers = np.exp(_exponents(node, logits))
        probabilities: Array = powers / powers.sum(axis, keepdims=True)
        return probabilities
    if not node.input.is_quant8:
        return _softmax16(node, logits)
    exponentials = softmax_exponentials(node)[_distances(node, logits)]
    total = rounding_shift(exponentials, 12).sum(axis, keepdims=True)
    limits = np.iinfo(node.output.dtype)
    shares = high_multiply(reciprocal(normalized(total)), exponentials)
    steps = rounding_shift(shares, bit_length(total) + 11 - limits.bits)
    stored: Array = np.minimum(steps + limits.min, limits.max)
    return stored


@implements("LOG_SOFTMAX")
def log_softmax(node: Node[Softmax], logits: Array) -> Array:
    axis = node.params.axis
    if not node.output.is_quant8:
        exponents = _exponents(node, logits)
        result: Array = exponents - np.log(np.exp(exponents).sum(axis, keepdims=True))
        return result
    distances = _distances(node, logits)
    arguments, audible = (each[distances] for each in softmax_arguments(node))
    total = rounding_shift(softmax_exponentials(node)[distances], 12).sum(axis, keepdims=True)
    steps = rounding_shift(arguments - logarithm(total), 22)
    return store(np.where(audible, steps, -255), node.output)


@implements("L2_NORMALIZATION")
def l2_normalization(node: Node[int], values: Array) -> Array:
    if node.output.is_quant8:  # the input's scale cancels out, and the output's is 1/128
        steps = centered(values, node.input)
        squares = np.square(steps).sum(node.params, keepdims=True)
        mantissa, exponent = inverse_sqrt(squares)
        # A file's int8 form puts the factor of 128 in the multiplier, which rounds differently.
        bits = 7 * (values.dtype == np.int8 and not node.is_nnapi)
        unit_steps = rescale(steps << (7 - bits), Multiplier(mantissa, exponent + bits))
        return store(unit_steps, node.output)
    wide = values.astype(np.float64)
    norms = np.linalg.norm(wide, axis=node.params, keepdims=True)
    unit: Array = wide / np.maximum(norms, SMALLEST_NORM)
    return unit


@implements("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(node: Node[LocalResponse], values: Array) -> Array:
    radius, bias, alpha, beta, axis = node.params
    wide = np.moveaxis(values, axis, 0).astype(np.float64)
    squares = wide * wide
    sums = squares.copy()
    # A running sum would let one huge value drown the windows that follow it.
    for distance in range(1, min(radius + 1, len(wide))):
        sums[distance:] += squares[:-distance]
        sums[:-distance] += squares[distance:]
    return np.moveaxis(wide * (bias + alpha * sums) ** -beta, 0, axis)


@implements("INSTANCE_NORMALIZATION")
def instance_normalization(node: Node[InstanceNormalization], values: Array) -> Array:
    gamma, beta, epsilon = node.params
    deviations = values - values.mean((1, 2), np.float64, keepdims=True)
    variances = np.square(deviations).mean((1, 2), keepdims=True)
    result: Array = deviations * gamma / np.sqrt(variances + epsilon) + beta
    return result
