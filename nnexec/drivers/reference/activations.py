"""Activations. They work on arrays of any shape."""

import math
from functools import cache

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    activate,
    centered,
    rescale,
    rounding_shift,
    store,
    to_multiplier,
)
from nnexec.arithmetic.requantization import to_short_multiplier
from nnexec.drivers.reference import libm
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.tables import look_up
from nnexec.graph import Array
from nnexec.ops.node import Activation, AnyNode, Arithmetic, Node

_ONE = np.float32(1)


def _rescaled(node: AnyNode, values: Array) -> Array:
    ratio = to_multiplier(node.input.scale / node.output.scale)
    return rescale(centered(values, node.input), ratio)


@implements("RELU", "RELU1", "RELU6")
def relu(node: AnyNode, values: Array) -> Array:
    activation = Activation[node.type]
    if node.output.is_quantized:
        return store(_rescaled(node, values), node.output, activation)
    if activation is Activation.RELU:  # unlike a fused one, it has no upper bound
        return np.where(values < 0, 0, values)
    return activate(values, node, activation)


@implements("RELU_0_TO_1")
def relu_0_to_1(node: AnyNode, values: Array) -> Array:
    if node.output.is_quantized:
        return store(np.maximum(_rescaled(node, values), 0), node.output, Activation.RELU1)
    return activate(np.where(values < 0, 0, values), node, Activation.RELU1)


def leaky_relu_multipliers(node: Node[float]) -> Multiplier:
    """Two multipliers: for values from 0 up, and for the rest, less the sign of alpha."""
    scales = np.array([1, abs(node.params)]) * node.input.scale
    return to_multiplier(np.nan_to_num(scales) / node.output.scale)


@implements("LEAKY_RELU")
def leaky_relu(node: Node[float], values: Array) -> Array:
    if not node.output.is_quantized:
        return np.where(values > 0, values, values * np.float32(node.params))
    steps = centered(values, node.input)
    above, below = (rescale(steps, each) for each in map(Multiplier, *leaky_relu_multipliers(node)))
    return store(np.where(steps >= 0, above, -below if node.params < 0 else below), node.output)


@implements("ELU")
def elu(node: Node[float], values: Array) -> Array:
    if node.output.is_quantized:
        return look_up(node, values, lambda x: np.where(x < 0, libm.expm1f(x), x))
    wide = values.astype(np.float64)
    result: Array = np.maximum(wide, 0) + np.minimum(node.params * np.expm1(wide), 0)
    return result


def _erfc(x: Array) -> Array:
    """NumPy has none."""
    return np.fromiter(map(math.erfc, np.ravel(x).tolist()), np.float64).reshape(np.shape(x))


@implements("GELU")
def gelu(node: Node[bool], values: Array) -> Array:
    tanh, erfc = (libm.tanhf, libm.erfcf) if node.output.is_quantized else (np.tanh, _erfc)

    def curve(x: Array) -> Array:
        if node.params:
            cubic = x + np.float32(0.044715) * x * x * x
            gate = _ONE + tanh(np.float32(math.sqrt(2 / math.pi)) * cubic)
        else:
            gate = erfc(x * np.float32(-math.sqrt(0.5)))
        result: Array = x / 2 * gate
        return result

    if node.output.is_quantized:
        return look_up(node, values, curve)
    return curve(values.astype(np.float32, copy=False))


@cache
def sigmoid_knots() -> Array:
    """65536 * logistic(i / 24), each raised by half of the sag of a chord there."""
    curve = 2**16 / (1 + np.exp(-np.arange(-1, 256) / 24))
    table = np.append(np.round(curve[1:-1] - np.diff(curve, 2) / 16), 2**16 - 1)
    return np.asarray(table, np.int64)


def sigmoid_multiplier(node: AnyNode) -> tuple[int, int]:
    """A factor and a right shift that take an int16 input to units of 1 / (3 * 4096)."""
    log = math.log2(node.input.scale) + 12
    if abs(log - round(log)) < 1e-3 and 0 <= round(log) <= (node.type == "TANH"):
        return 3 << round(log), 0
    factor, shift = min(node.input.scale * 3 * 4096, 2**30), 0
    while factor <= 32767 / 2 and shift <= 30:
        factor, shift = 2 * factor, shift + 1
    return int(factor), shift


def _sigmoid16(node: AnyNode, values: Array) -> Array:
    return sigmoid16(node.type, values, *sigmoid_multiplier(node))


def sigmoid16(curve: str, values: Array, factor: int, shift: int) -> Array:
    """Both curves read one table, since tanh(x) = 2 * logistic(2x) - 1."""
    x = (values.astype(np.int64) * factor + (1 << shift >> 1)) >> shift
    bits, ceiling = (8, 0xFFFF << 8) if curve == "TANH" else (9, 0x7FFF << 10)
    index, offset = np.minimum(np.abs(x) >> bits, 254), np.abs(x) % (1 << bits)
    low, high = sigmoid_knots()[index], sigmoid_knots()[index + 1]
    upper = np.where(np.abs(x) >> bits > 254, ceiling, (low << bits) + offset * (high - low))
    if curve == "TANH":
        result: Array = np.where(x >= 0, upper - 2**23 + 128, 2**23 - upper + 127) >> 8
    else:
        result = np.where(x >= 0, upper + 512, 2**25 - upper + 511) >> 10
    return result


@implements("LOGISTIC")
def logistic(node: AnyNode, values: Array) -> Array:
    if node.output.is_quant8:
        return look_up(node, values, lambda inputs: _ONE / (_ONE + libm.expf(-inputs)))
    if node.output.is_quantized:
        return _sigmoid16(node, values)
    result: Array = 1 / (1 + np.exp(-values.astype(np.float64)))
    return result


@implements("TANH")
def tanh(node: AnyNode, values: Array) -> Array:
    if node.output.is_quant8:
        return look_up(node, values, libm.tanhf)
    if node.output.is_quantized:
        return _sigmoid16(node, values)
    result: Array = np.tanh(values.astype(np.float64))
    return result


def _short_multiplier(real: np.float32 | np.float64) -> tuple[int, int]:
    mantissa, exponent = to_short_multiplier(np.array(real))
    return int(mantissa), int(exponent)


@implements("HARD_SWISH")
def hard_swish(node: AnyNode, values: Array) -> Array:
    if not node.output.is_quant8:
        wide = values.astype(np.float32, copy=False)
        result: Array = wide * np.clip(wide + 3, 0, 6) / 6
        return result

    def multiply(a: Array, b: int) -> Array:
        product: Array = (a * b + 2**14) >> 15
        return product

    def saturate(a: Array) -> Array:
        return np.clip(a, -(2**15), 2**15 - 1)

    real = np.float64 if node.arithmetic is Arithmetic.MICRO else np.float32
    fine_scale = real(node.input.scale) / np.float32(128)
    to_output, output_shift = _short_multiplier(fine_scale / np.float32(node.output.scale))
    to_gate, gate_shift = _short_multiplier(fine_scale / np.float32(3 / 32768))
    fine = 128 * centered(values, node.input)
    if gate_shift > 0:
        gate = saturate(2 * multiply(saturate(fine << (gate_shift - 1)), to_gate))
    else:
        gate = rounding_shift(multiply(fine, to_gate), -gate_shift)
    product = ((gate + 2**15) >> 1) * multiply(fine, to_output)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    steps = rounding_shift(truncated << max(output_shift, 0), max(-output_shift, 0))
    return store(steps, node.output)
