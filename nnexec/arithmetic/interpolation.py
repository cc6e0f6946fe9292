"""Functions of an int16 as a table of every 128th value, with straight lines between."""

from collections.abc import Callable

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    round_away,
)
from nnexec.graph import Array

Curve = Callable[[Array], Array]
INT16_ENDS = np.array([-(2**15), 2**15 - 1])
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
    rounded: Array = np.clip(np.nan_to_num(table), *INT16_ENDS).astype(np.int64)
    return rounded


def interpolate(table: Array, values: Array) -> Array:
    index, offset = (values >> 7) + _SEGMENTS // 2, values & 127
    slope = (table[index + 1] - table[index]).astype(np.int16)  # it wraps, as LiteRT's does
    result: Array = table[index] + ((slope * offset + 64) >> 7)
    return result
