"""What each DSP node computes.

A node's function takes a tensor for each input edge and one for its data, and gives the machine
the work that writes that data. It returns the data's range: no range depends on any data, so each
is worked out once.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from nnexec.arithmetic.fixedpoint import round_away
from nnexec.drivers.hexagon.graph import DspNode, Port, slide
from nnexec.drivers.hexagon.machine import Machine, constant, new_tensor
from nnexec.drivers.hexagon.ranges import Range
from nnexec.drivers.native.job import REQUANTIZE
from nnexec.graph import Array
from nnexec.ops.definitions.convolution import Convolution, FullyConnected
from nnexec.ops.definitions.image import Pooling
from nnexec.ops.node import Activation, Tensor

Function = Callable[..., Range | None]  # takes the machine, the node, its output and its inputs
FUNCTIONS: dict[str, Function] = {}

_ADD_FRACTION = 2**20  # units of a sum in one step of its coarser input
_FARTHEST_EXPONENT = 700  # math.exp overflows a little past it
_CODES = np.arange(256, dtype=np.uint8)
_NONE = Activation.NONE


def _computes(*ops: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(ops, function))
        return function

    return register


def _value(tensor: Tensor) -> Array:
    assert tensor.value is not None
    return tensor.value


def _ranges(bounds: tuple[Tensor, ...]) -> list[Range]:
    """From a minimum and a maximum for each."""
    numbers = [_value(bound).item() for bound in bounds]
    return list(map(Range, numbers[::2], numbers[1::2]))


def _exp(exponents: Array) -> Array:
    """NumPy's own depends on the CPU in the last bit."""
    return np.array([math.exp(each) for each in np.minimum(exponents, _FARTHEST_EXPONENT)])


@_computes("QuantizedConv2d_8x8to32", "QuantizedDepthwiseConv2d_8x8to32", "QuantizedMatMul_8x8to32")
def product(machine: Machine, node: DspNode, sums: Tensor, *inputs: Tensor) -> Range:
    """The kernels get a view of the model's own weights, so every plan shares their packed form."""
    weights, (source_range, weights_range) = _value(inputs[1]), _ranges(inputs[2:6])
    source = machine.view(inputs[0], source_range.quantization)
    params: FullyConnected | Convolution
    if node.padding is None:
        kind, params, weights = "FULLY_CONNECTED", FullyConnected(_NONE), weights[0, 0].T
    else:
        window = slide(source.shape, weights.shape[:2], inputs[6].shape[1:3], node.padding)
        if node.op == "QuantizedConv2d_8x8to32":
            kind, groups, weights = "CONV_2D", 1, weights.transpose(3, 0, 1, 2)
        else:
            kind, groups = "DEPTHWISE_CONV_2D", source.shape[3]
            weights = weights.reshape(1, *weights.shape[:2], -1)
        params = Convolution(window, _NONE, groups)
    rows = constant(weights, weights_range.quantization)
    macs = rows.size * sums.size // sums.shape[3]
    machine.run_kernel(kind, params, [source, rows], sums, macs)
    return Range.of_sums(source_range.step * weights_range.step)


def _rescale_bias(ratio: float, bias: Array) -> Array:
    rescaled: Array = np.clip(round_away(bias.ravel() * ratio), -(2**31), 2**31 - 1)
    return rescaled.astype(np.int32)


@_computes("QuantizedBiasAdd_32p32to32")
def add_bias(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    (sums, bias), (sums_range, bias_range) = inputs[:2], _ranges(inputs[2:])
    rescale = partial(_rescale_bias, bias_range.sum_step / sums_range.sum_step)
    if bias.value is None:
        addend = new_tensor(Port((bias.size,), bias.dtype))
        machine.run_numpy(rescale, bias, addend)
    else:
        addend = constant(rescale(bias.value))
    machine.place(output, sums)  # which no other node reads
    machine.run_kernel("ADD", _NONE, [sums, addend], output)
    return sums_range


@_computes("QuantizedAdd_8p8to32")
def add(machine: Machine, node: DspNode, sums: Tensor, *inputs: Tensor) -> Range:
    ranges = _ranges(inputs[2:])
    result = Range.of_sums(max(each.step for each in ranges) / _ADD_FRACTION)
    tables = [round_away(each.reals / result.sum_step).astype(np.int32) for each in ranges]
    machine.run_kernel("ADD", _NONE, list(map(machine.look_up, tables, inputs)), sums)
    return result


@_computes("QuantizedMul_8x8to32")
def multiply(machine: Machine, node: DspNode, products: Tensor, *inputs: Tensor) -> Range:
    a, b = _ranges(inputs[2:])
    factors = list(map(machine.look_up, (a.centered, b.centered), inputs))
    machine.run_kernel("MUL", _NONE, factors, products)
    return Range.of_sums(a.step * b.step)


@_computes("Requantize_32to8")
def requantize(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    wide, narrow = _ranges(inputs[1:])
    codes = machine.view(output, narrow.quantization)
    machine.run_kernel(REQUANTIZE, narrow.step / wide.sum_step, inputs[:1], codes)
    return narrow


@_computes("Nop", "QuantizedRelu_8", "QuantizedReluX_8", "QuantizedClamp_8")
def clamp(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    (kept,) = _ranges(inputs[1:3])
    given = [_value(limit).item() for limit in inputs[3:]]
    limits = {
        "Nop": kept,
        "QuantizedRelu_8": (0, kept.maximum),
        "QuantizedReluX_8": (0, *given),
        "QuantizedClamp_8": given,
    }[node.op]
    machine.look_up(_CODES.clip(*kept.codes(np.array(limits))), inputs[0], output)
    return kept


@_computes("QuantizedAvgPool_8", "QuantizedMaxPool_8")
def pool(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    """As in the reference, it pools the codes, whatever the two ranges are."""
    source, _, _, taps, strides = inputs[:5]
    assert node.padding is not None
    window = slide(source.shape, taps.shape[1:3], strides.shape[1:3], node.padding)
    kind = "MAX_POOL_2D" if node.op == "QuantizedMaxPool_8" else "AVERAGE_POOL_2D"
    machine.run_kernel(kind, Pooling(window, _NONE), [source], output)
    return _ranges(inputs[5:])[0]


@_computes("QuantizedConcat_8")
def concatenate(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    (axis, *rest), (result,) = inputs[:-2], _ranges(inputs[-2:])
    count = len(rest) // 3
    parts = [
        machine.view(part, _ranges((minimum, maximum))[0].quantization)
        for part, minimum, maximum in (rest[first::count] for first in range(count))
    ]
    whole = machine.view(output, result.quantization)
    machine.run_kernel("CONCATENATION", _value(axis).item(), parts, whole)
    return result


@_computes("QuantizedReshape")
def reshape(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    machine.run_kernel("RESHAPE", None, inputs[:1], output)
    return _ranges(inputs[2:])[0]


@_computes("QuantizedSigmoid_8")
def sigmoid(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    given, result = _ranges(inputs[1:])
    machine.look_up(result.codes(1 / (1 + _exp(-given.reals))), inputs[0], output)
    return result


@_computes("QuantizedSoftmax_8")
def softmax(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    given, result = _ranges((*inputs[1:3], *inputs[4:]))
    by_distance = _exp(np.arange(256) * (-_value(inputs[3]).item() * given.step))

    def probabilities(logits: Array) -> Array:
        powers = by_distance[logits.max(-1, keepdims=True) - logits]
        return result.codes(powers / powers.sum(-1, keepdims=True))

    machine.run_numpy(probabilities, inputs[0], output)
    return result


@_computes("Dequantize")
def dequantize(machine: Machine, node: DspNode, reals: Tensor, *inputs: Tensor) -> None:
    machine.look_up(_ranges(inputs[1:])[0].reals.astype(np.float32), inputs[0], reals)


@_computes("Quantize")
def quantize(machine: Machine, node: DspNode, output: Tensor, *inputs: Tensor) -> Range:
    (result,) = _ranges(inputs[1:])
    machine.run_kernel("QUANTIZE", None, inputs[:1], machine.view(output, result.quantization))
    return result
