"""Functions of a quantized tensor as tables: of every byte, or of every 128th int16."""

from collections.abc import Callable

import numpy as np

from nnexec.arithmetic.fixedpoint import round_away, store
from nnexec.drivers.reference.conversion import real_values
from nnexec.graph import Array
from nnexec.ops.node import AnyNode

Curve = Callable[[Array], Array]

_ENDS = np.array([-(2**15), 2**15 - 1])
_SEGMENTS = 512


def knots(curve: Curve, inputs: Array, outputs: Array) -> Array:
    """513 int16 values that span the `inputs` range, all computed in that range's precision."""
    step = (inputs[1:] - inputs[:1]) / _SEGMENTS
    places = inputs[:1] + np.arange(_SEGMENTS + 1, dtype=inputs.dtype) * step
    gain = 2**16 / (outputs[1:] - outputs[:1])
    exact = curve(places) * gain
    starts, middles = round_away(exact[:-1]), round_away(curve(places[:-1] + step / 2) * gain)
    # A knot takes on half of the error that its chord has in the middle.
    error = round_away((exact[1:] + starts) / 2) - middles
    shifted = starts - round_away(np.nan_to_num(error, posinf=0, neginf=0) / 2)
    table = np.append(shifted, round_away(curve(inputs[1:]) * gain))
    rounded: Array = np.clip(np.nan_to_num(table), *_ENDS).astype(np.int64)
    return rounded


def interpolate(table: Array, values: Array) -> Array:
    index, offset = (values >> 7) + _SEGMENTS // 2, values & 127
    slope = (table[index + 1] - table[index]).astype(np.int16)  # it wraps, as LiteRT's does
    result: Array = table[index] + ((slope * offset + 64) >> 7)
    return result


def look_up(node: AnyNode, values: Array, curve: Curve) -> Array:
    """`curve` maps float32 vectors."""
    source, output = node.input, node.output
    if not source.is_quant8:
        ranges = real_values(_ENDS, source), real_values(_ENDS, output)
        return interpolate(knots(curve, *ranges), values.astype(np.int64))
    inputs = real_values(np.arange(256, dtype=np.uint8).view(values.dtype), source)
    table = store(round_away(curve(inputs) * (np.float32(1) / np.float32(output.scale))), output)
    looked_up: Array = table[values.view(np.uint8)]
    return looked_up
