"""Stored values from one tensor's quantization to another's."""

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    centered,
    round_away,
    store,
)
from nnexec.graph import Array
from nnexec.ops.node import Tensor


def requantize(values: Array, source: Tensor, output: Tensor) -> Array:
    """The nearest stored values in the output's terms, ties up, whether signed or not."""
    if not output.is_quant8:
        return values
    return store(np.floor(centered(values, source) * source.scale / output.scale + 0.5), output)


def requantize_part(values: Array, part: Tensor, output: Tensor) -> Array:
    """A concatenation's input in its output's terms. int8 is rescaled as uint8 would be."""
    same = (part.scale, part.zero_point) == (output.scale, output.zero_point)
    if same or not output.is_quant8:
        return values
    ratio = np.float32(part.scale) * (np.float32(1) / np.float32(output.scale))
    lowest = np.iinfo(part.dtype).min
    steps = (values.astype(np.float32) - lowest) * ratio + np.float32(
        lowest - part.zero_point
    ) * ratio
    return store(round_away(np.nan_to_num(steps)), output).astype(output.dtype)
