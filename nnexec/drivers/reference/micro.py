"""The quantized operations that TFLite Micro computes in another way than LiteRT.

FULLY_CONNECTED and HARD_SWISH differ only in their multipliers, and look at `node.arithmetic`.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from nnexec.arithmetic.fixedmath import ONE, saturate16
from nnexec.arithmetic.fixedmath32 import exponential, inverse, reciprocal
from nnexec.arithmetic.fixedpoint import (
    INT32_MAX,
    centered,
    clamp_range,
    rescale,
    rounding_shift,
    store,
    to_multiplier,
)
from nnexec.drivers.reference.activations import sigmoid16
from nnexec.drivers.reference.driver import FUNCTIONS, MICRO_FUNCTIONS, Function
from nnexec.drivers.reference.integer_lstm import quantized_sequence_lstm
from nnexec.drivers.reference.unary import fixed_point_rsqrt
from nnexec.graph import Array
from nnexec.ops.definitions.lstm import BIAS, GATES, INPUT, RECURRENT, IntegerLstm
from nnexec.ops.node import Activation, AnyNode, Node

_INTEGER_BITS = 4  # of an int8 sigmoid's argument
_PLAIN_LSTM = {"input", "output_state", "cell_state"} | {
    part.format(gate) for part in (INPUT, RECURRENT, BIAS) for gate in GATES
}


def _replaces(types: str, dtypes: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        MICRO_FUNCTIONS.update(dict.fromkeys(product(types.split(), dtypes.split()), function))
        return function

    return register


_replaces("RSQRT", "int16")(fixed_point_rsqrt)


@_replaces("RELU6", "int8 int16")
def relu6(node: AnyNode, values: Array) -> Array:
    """It keeps the input's quantization, whatever the output's."""
    return values.clip(*clamp_range(node.input, Activation.RELU6))


@_replaces("SHIFTED_ADD SHIFTED_SUB", "int16")
def add(node: AnyNode, *arrays: Array) -> Array | list[Array]:
    """Scales that are powers of two get no special treatment."""
    general = replace(node, type=node.type.removeprefix("SHIFTED_"))
    return FUNCTIONS[general.type](general, *arrays)


@_replaces("LOGISTIC TANH", "int8")
def sigmoid(node: AnyNode, values: Array) -> Array:
    """In fixed point. The output's quantization is taken to be the usual one."""
    steps = centered(np.arange(256, dtype=np.uint8).view(np.int8), node.input)
    multiplier = to_multiplier(node.input.scale * 2 ** (31 - _INTEGER_BITS))
    radius = (15 << (31 - _INTEGER_BITS)) >> max(int(multiplier.exponent), 0)
    argument = rescale(steps * (abs(steps) < radius), multiplier)
    # The same bits read with one more integer bit are twice the value.
    decay = exponential(-abs(argument), _INTEGER_BITS + (node.type == "TANH"))
    half = (decay + 2**31) >> 1
    if node.type == "TANH":
        magnitude = np.minimum(4 * (inverse(half) - 2**29), INT32_MAX)
        table = np.sign(argument) * rounding_shift(magnitude, 24)
    else:
        upper = reciprocal(half)
        fraction = np.select([argument > 0, argument < 0], [upper, INT32_MAX - upper], 2**30)
        table = rounding_shift(fraction, 23) - 128
    table = np.select([steps <= -radius, steps >= radius], [-128, 127], table.clip(-128, 127))
    looked_up: Array = table[values.view(np.uint8)]
    return looked_up


@_replaces("QUANTIZED_SEQUENCE_LSTM", "int8")
def lstm(node: Node[IntegerLstm], *arrays: Array) -> Array:
    """Built from FULLY_CONNECTED, MUL and the int16 activations. It has only the plain cell."""
    if set(node.names) != _PLAIN_LSTM or len(node.input.shape) != 3:
        return quantized_sequence_lstm(node, *arrays)
    params, tensors, variables = node.params, node.named(node.inputs), node.named(arrays)
    given = node.named(list(map(centered, arrays, node.inputs)))
    state, cell_scale = tensors["output_state"], tensors["cell_state"].scale

    def times(values: Array, ratio: float) -> Array:
        return saturate16(rescale(values, to_multiplier(ratio)))

    def weigh(source: str, values: Array, weights: str, bias: Array | int) -> Array:
        ratio = tensors[source].scale * tensors[weights].scale * 2**12
        return times(values @ given[weights].T + bias, ratio)

    def gate(name: str, rows: Array, past: Array) -> Array:
        total = weigh("input", rows, INPUT.format(name), given[BIAS.format(name)])
        total = saturate16(total + weigh("output_state", past, RECURRENT.format(name), 0))
        return sigmoid16("TANH" if name == "cell" else "LOGISTIC", total, 3, 0)

    axis, bound = int(not params.time_major), int(min(params.cell_clip / cell_scale, ONE))
    to_q3 = 3 << max(params.cell_bits - 3, 0), max(3 - params.cell_bits, 0)
    outputs, cell = [variables["output_state"]], given["cell_state"]
    for rows in given["input"].swapaxes(0, axis):
        admit, forget, update, emit = (gate(k, rows, centered(outputs[-1], state)) for k in GATES)
        cell = saturate16(times(forget * cell, 2**-15) + times(admit * update, 2**-30 / cell_scale))
        cell = cell.clip(-bound, bound) if params.cell_clip else cell
        hidden = times(emit * sigmoid16("TANH", cell, *to_q3), 2**-30 / state.scale)
        outputs.append(store(hidden, state))
    variables["output_state"][...], variables["cell_state"][...] = outputs[-1], cell
    return np.stack(outputs[1:], axis)
