"""The Hadamard rotation, and the check of a quantized tensor against its float original."""

import numpy as np

from nnexec.arithmetic.quantization import dequantize
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.checks import check_data
from nnexec.ops.definitions.quantizer import Rotation, Verification
from nnexec.ops.node import Node

_LEAST_TOLERANCE = 0.1  # with less, LiteRT only reports the differences


@implements("HADAMARD_ROTATION")
def hadamard_rotation(node: Node[Rotation], values: Array) -> Array:
    """In float32 and in LiteRT's order, since the next layer's rounding magnifies the last bit."""
    (size,) = node.params
    for level in range(size.bit_length() - 1):
        a, b = values.reshape(-1, 2, 1 << level).swapaxes(0, 1)
        values = np.stack([a + b, a - b], axis=1)
    rotated: Array = values.reshape(node.output.shape) * np.float32(1 / np.sqrt(size))
    return rotated


@implements("NUMERIC_VERIFY")
def numeric_verify(node: Node[Verification], values: Array, reference: Array) -> Array:
    tolerance, is_strict = node.params
    quantization, reference = node.input.operand.quantization, reference.reshape(values.shape)
    differences: Array = (dequantize(values, quantization) if quantization else values) - reference
    if is_strict and tolerance >= _LEAST_TOLERANCE:
        most = np.float32(tolerance) * np.float32(node.input.scale)
        rule = f"it must be within {most:g} of its dequantized input"
        check_data(node, "reference", reference, ~(abs(differences) > most), rule)
    return differences
