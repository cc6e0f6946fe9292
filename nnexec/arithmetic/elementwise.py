"""The multipliers of quantized arithmetic on two tensors."""

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    to_multiplier,
)
from nnexec.ops.node import AnyNode, Tensor

ADD_HEADROOM = 20  # bits
ADD_HEADROOM_16 = 15
SQUARED_DIFFERENCE_HEADROOM = 7


def _saturating(output: Tensor) -> int:
    """From this multiplier up, every value but 0 saturates the output."""
    return 2 << 8 * output.dtype.itemsize


def add_headroom(node: AnyNode) -> int:
    return ADD_HEADROOM if node.output.is_quant8 else ADD_HEADROOM_16


def add_multipliers(node: AnyNode) -> Multiplier:
    """Three multipliers: for each input to a common scale, and for the sum to the output."""
    a, b = (tensor.scale for tensor in node.inputs)
    common = 2 * max(a, b)
    final = min(common / (2 ** add_headroom(node) * node.output.scale), _saturating(node.output))
    return to_multiplier([a / common, b / common, final])


def squared_difference_multipliers(node: AnyNode) -> Multiplier:
    """Three multipliers: for each input to a common scale, and for the square to the output."""
    a, b = (tensor.scale for tensor in node.inputs)
    common = 2 * max(a, b)
    final = common * common / (4**SQUARED_DIFFERENCE_HEADROOM * node.output.scale)
    return to_multiplier([a / common, b / common, min(final, _saturating(node.output))])


def mul_multiplier(node: AnyNode) -> Multiplier:
    return to_multiplier(node.inputs[0].scale * node.inputs[1].scale / node.output.scale)


def div_multiplier(node: AnyNode) -> Multiplier:
    return to_multiplier(node.inputs[0].scale / (node.inputs[1].scale * node.output.scale))


def prelu_multipliers(node: AnyNode) -> Multiplier:
    """Two multipliers: for values from 0 up, and for the rest times their slopes."""
    scales = np.array([1, node.inputs[1].scale]) * node.input.scale
    return to_multiplier(np.minimum(scales / node.output.scale, _saturating(node.output)))
