"""Integers of 4 or 2 bits, as files pack them: the first lies in the lowest bits of a byte."""

from typing import Any

import numpy as np

from nnexec.graph import Array


def packed_size(count: int, bits: int) -> int:
    return -(-count * bits // 8)


def unpack(packed: Array, dtype: np.dtype[Any], bits: int, count: int) -> Array:
    """The first `count` values of these bytes, as int8 or uint8."""
    values = np.empty((len(packed), 8 // bits), dtype)
    for place in range(8 // bits):
        np.left_shift(packed.view(dtype), 8 - bits * (place + 1), out=values[:, place])
    values >>= 8 - bits
    return values.reshape(-1)[:count]
