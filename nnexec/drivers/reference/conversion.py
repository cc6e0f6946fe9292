"""From one element type or quantization to another. They work on arrays of any shape."""

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    centered,
    clamp_range,
    map_values,
    rescale,
    round_away,
    store,
    to_multiplier,
)
from nnexec.arithmetic.quantization import dequantize, spread
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Node, Tensor


def real_values(values: Array, tensor: Tensor) -> Array:
    """What a quantized tensor's stored values stand for, in float32. Others are as they are."""
    if tensor.operand.quantization is None or tensor.dtype.itemsize > 2:
        return values
    return dequantize(values, tensor.operand.quantization)


@implements("QUANTIZE")
def quantize(node: AnyNode, values: Array) -> Array:
    if node.input.scale:
        ratio = to_multiplier(node.input.scale / node.output.scale)
        return map_values(
            lambda x: store(rescale(centered(x, node.input), ratio), node.output), values
        )
    assert node.output.operand.quantization is not None
    shape, scales, zero_points = spread(node.output.operand.quantization, values.shape)
    steps = values.reshape(shape).astype(np.float32, copy=False) / scales
    stored: Array = np.clip(
        round_away(np.nan_to_num(steps)) + zero_points, *clamp_range(node.output)
    )
    return stored.reshape(values.shape)


@implements("DEQUANTIZE")
def dequantize_(node: AnyNode, values: Array) -> Array:
    return real_values(values, node.input)


@implements("FAKE_QUANT")
def fake_quant(node: Node[tuple[float, float, int]], values: Array) -> Array:
    """The range first moves so that 0 is one of its steps."""
    low, high, steps = np.array(node.params, np.float32).reshape(3, 1)
    scale = (high - low) / steps
    zero_point = round_away(np.clip(-low / scale, 0, steps))
    low, high = -zero_point * scale, (steps - zero_point) * scale
    rounded: Array = round_away((np.clip(values, low, high) - low) * (1 / scale)) * scale + low
    return rounded.reshape(values.shape)


@implements("BUCKETIZE")
def bucketize(node: Node[Array], values: Array) -> Array:
    return np.searchsorted(node.params, values, "right")


@implements("CAST")
def cast(node: Node[bool], values: Array) -> Array:
    """Floats saturate, and NaN gives the type's maximum. Integers wrap, unless told to saturate.
    A type of under 8 bits always saturates."""
    output = node.output
    if output.dtype.kind != "c":
        values = values.real
    if values.dtype.kind not in "biuc" and values.itemsize < 4:
        values = values.astype(np.float32)  # NumPy cannot cast between all of the short floats
    wraps = values.dtype.kind != "f" and not (node.params or output.operand.bits)
    if output.dtype.kind not in "iu" or wraps:
        return values
    low, high = clamp_range(output)
    wide = values.astype(np.float64)
    converted = np.maximum(wide, low).astype(output.dtype)
    return np.where(wide < high, converted, output.dtype.type(high))
