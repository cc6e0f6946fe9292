"""Which operations the driver claims: all that it can lower and run, and no others."""

import math
from collections.abc import Iterator
from dataclasses import replace

from nnexec.drivers.hexagon.graph import RANK, padding_of
from nnexec.drivers.hexagon.lowering import LOWERINGS
from nnexec.drivers.hexagon.ranges import LARGEST_SCALE, SMALLEST_SCALE
from nnexec.drivers.protocol import Driver
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.types import F32, I32, QU8

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_WINDOWED = ("CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D")
_MOST_ELEMENTS = 2**27  # an operation holds up to three 32-bit copies of a tensor


def _operand_faults(node: AnyNode, tensor: Tensor) -> Iterator[str]:
    if node.type in _WEIGHTED and tensor in node.inputs[2:]:
        needed = I32
    else:
        needed = F32 if node.type == "DEQUANTIZE" and tensor is node.output else QU8
    if tensor.operand.type is not needed or tensor.operand.bits:
        yield f"is {tensor.operand.label}, not {needed.label}"
    if len(tensor.shape) > RANK:
        yield f"has {len(tensor.shape)} dimensions, and the DSP has {RANK}"
    if not 0 < tensor.size <= _MOST_ELEMENTS:
        yield f"has {tensor.size} elements, not from 1 to {_MOST_ELEMENTS}"
    if needed is QU8 and not SMALLEST_SCALE <= tensor.scale <= LARGEST_SCALE:
        yield f"has scale {tensor.scale:g}, which is too extreme for float32 ranges"


def _weight_faults(node: AnyNode) -> Iterator[str]:
    source, weights, *bias = node.inputs
    if weights.value is None:
        yield f"its weights, {weights}, are not constant"
    product = source.scale * weights.scale
    if bias and (bias[0].zero_point or not math.isclose(bias[0].scale, product, rel_tol=1e-5)):
        yield f"its bias, {bias[0]}, needs scale {product:g} and zero point 0"
    if node.type == "CONV_2D" and node.params.groups > 1:
        yield "its channels are in groups"


def _window_faults(node: AnyNode, kernels: Driver) -> Iterator[str]:
    if any(axis.dilation > 1 for axis in node.params.window):
        yield "its window is dilated"
    if padding_of(node.input.shape, node.params.window) is None:
        yield "its padding is neither VALID nor SAME"
    if reason := kernels.refusal(replace(node, inputs=node.inputs[:2])):
        yield reason


def faults(node: AnyNode, kernels: Driver) -> Iterator[str]:
    """Each check assumes that those before it passed, so take only the first."""
    if node.type not in LOWERINGS:
        yield "the DSP has no node for it"
    for tensor in (*node.inputs, *node.outputs):
        yield from (f"{tensor} {fault}" for fault in _operand_faults(node, tensor))
    if node.type in _WEIGHTED:
        yield from _weight_faults(node)
    if node.type in _WINDOWED:
        yield from _window_faults(node, kernels)
    source, output = ((each.scale, each.zero_point) for each in (node.input, node.output))
    if node.type in ("RELU", "RELU1", "RELU6") and source != output:
        yield "its input and output are quantized differently"
    if node.type == "SOFTMAX" and node.params.axis != len(node.input.shape) - 1:
        yield "its axis is not the last"
    if node.type == "SOFTMAX" and output != (1 / 256, 0):
        yield "its output needs scale 1/256 and zero point 0"
