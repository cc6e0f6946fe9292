"""A file's LSTM with the basic kernel. Its matrix has the input, cell, forget and output gates."""

import numpy as np

from nnexec.arithmetic.fixedmath import saturate16
from nnexec.arithmetic.fixedpoint import centered, high_multiply, to_multiplier, wrap32
from nnexec.arithmetic.lstm import GATE_SCALE
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.integer_lstm import step_16bit
from nnexec.drivers.reference.recurrent import sigmoid
from nnexec.graph import Array, Lifetime
from nnexec.ops.node import AnyNode

_ZERO_POINT = 128  # of quantized inputs and outputs, whose scale is 2**-7 whatever they declare


def _to_gates(sums: Array, scale: float) -> Array:
    """As ruy rescales for LiteRT on x86: twice rounded, and both times with ties up."""
    mantissa, exponent = to_multiplier(scale / GATE_SCALE)
    left, right = max(int(exponent), 0), max(-int(exponent), 0)
    return saturate16((high_multiply(wrap32(sums << left), mantissa) + (1 << right >> 1)) >> right)


@implements("BASIC_LSTM")
def basic_lstm(
    node: AnyNode, source: Array, last_output: Array, weights: Array, bias: Array, last_cell: Array
) -> list[Array]:
    joined = np.hstack([source, last_output])
    if node.input.is_quantized:
        total = (joined.astype(np.int64) - _ZERO_POINT) @ centered(weights, node.inputs[2]).T + bias
        gates = _to_gates(total, node.inputs[3].scale)
        admit, update, forget, emit = np.hsplit(gates, 4)
        cell, steps = step_16bit(admit, forget, update, emit, last_cell.astype(np.int64))
        output = np.clip(steps + _ZERO_POINT, 0, 255)
    else:
        gates = joined.astype(np.float64) @ weights.T + bias
        admit, update, forget, emit = np.hsplit(gates, 4)
        cell = sigmoid(admit) * np.tanh(update) + sigmoid(forget) * last_cell
        output = sigmoid(emit) * np.tanh(cell)
    for position, old, new in (1, last_output, output), (4, last_cell, cell):
        if node.inputs[position].operand.lifetime is Lifetime.VARIABLE:
            old[...] = new
    return [output, cell, joined, gates]
