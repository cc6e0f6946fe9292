"""Functions of a quantized tensor as tables: of every byte, or of every 128th int16."""

import numpy as np

from nnexec.arithmetic.fixedpoint import round_away, store
from nnexec.arithmetic.interpolation import INT16_ENDS, Curve, interpolate, knots
from nnexec.drivers.reference.conversion import real_values
from nnexec.graph import Array
from nnexec.ops.node import AnyNode


def look_up(node: AnyNode, values: Array, curve: Curve) -> Array:
    """`curve` maps float32 vectors."""
    source, output = node.input, node.output
    if not source.is_quant8:
        ranges = real_values(INT16_ENDS, source), real_values(INT16_ENDS, output)
        return interpolate(knots(curve, *ranges), values.astype(np.int64))
    inputs = real_values(np.arange(256, dtype=np.uint8).view(values.dtype), source)
    table = store(round_away(curve(inputs) * (np.float32(1) / np.float32(output.scale))), output)
    looked_up: Array = table[values.view(np.uint8)]
    return looked_up
