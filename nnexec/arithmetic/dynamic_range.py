"""Dynamic range: float inputs are quantized to int8 on the fly, to meet 8-bit weights."""

import numpy as np
from numpy.typing import DTypeLike

from nnexec.arithmetic.fixedpoint import round_away
from nnexec.graph import Array
from nnexec.ops.node import Tensor
from nnexec.ops.types import QU8

_ONE = np.float32(1)


def is_dynamic_range(source: Tensor, weights: Tensor) -> bool:
    return source.dtype.kind == "f" and weights.dtype.kind != "f"


def weight_scales(weights: Tensor) -> Array:
    assert weights.operand.quantization is not None
    return weights.operand.quantization.scales


def is_mislabelled(weights: Tensor) -> bool:
    """Early converters labelled int8 weights as uint8, with zero point 0."""
    return weights.operand.type is QU8 and not (weights.zero_point or weights.operand.bits)


def stored_weights(values: Array, weights: Tensor) -> Array:
    """In their true type."""
    return values.view(np.int8) if is_mislabelled(weights) else values


def centered_weights(values: Array, weights: Tensor, dtype: DTypeLike = np.float64) -> Array:
    """Less their zero point. float64 adds their products exactly."""
    steps: Array = np.subtract(stored_weights(values, weights), weights.zero_point, dtype=dtype)
    return steps


def quantize_input(
    values: Array, axis: int | tuple[int, ...], asymmetric: bool, rounds_last: bool = False
) -> tuple[Array, Array]:
    """Float64 steps above the zero point, and their float32 scales, each shared along `axis`."""
    low = values.min(axis, keepdims=True, initial=0)
    high = values.max(axis, keepdims=True, initial=0)
    if not asymmetric:
        reach = np.where(low == high, _ONE, np.maximum(-low, high))
        steps = round_away(values * (np.float32(127) / reach)).clip(-127, 127)
        return steps.astype(np.float64), reach / np.float32(127)
    exact = np.where(low == high, 1, (high - low).astype(np.float64) / 255)
    below, above = low / exact, high / exact
    ideal = np.where(128 - below < 127 + above, -128 - below, 127 - above)
    zero_points, scales = round_away(ideal).clip(-128, 127), exact.astype(np.float32)
    shifts = zero_points.astype(np.float32) * rounds_last
    steps = round_away(values * (_ONE / scales) + shifts) - shifts
    return steps.clip(-128 - zero_points, 127 - zero_points), scales


def multiply_rows(rows: Array, matrices: Array, scales: Array, asymmetric: bool) -> Array:
    """`rows @ matrices`, where each row is quantized alone and `scales` are the columns'."""
    steps, row_scales = quantize_input(rows, -1, asymmetric)
    products: Array = (steps @ matrices).astype(np.float32) * (row_scales * scales)
    return products
