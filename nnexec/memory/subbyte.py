"""Integers of 4 or 2 bits, as files pack them: the first lies in the lowest bits of a byte.

A constant that stays packed has a `value` of PACKED bytes, with a row for each index of its first
axis. NumPy refuses arithmetic on those, so nothing can take them for the values themselves.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from nnexec.graph import Array, Model, Operand
from nnexec.memory.identity import identity

PACKED = np.dtype("V1")


def packed_size(count: int, bits: int) -> int:
    return -(-count * bits // 8)


def unpack(packed: Array, dtype: np.dtype[Any], bits: int) -> Array:
    """The values of all these bytes in one row, as int8 or uint8."""
    packed = packed.reshape(-1).view(dtype)
    values = np.empty((len(packed), 8 // bits), dtype)
    for place in range(8 // bits):
        np.left_shift(packed, 8 - bits * (place + 1), out=values[:, place])
    values >>= 8 - bits
    return values.reshape(-1)


def is_packed(value: Array | None) -> bool:
    return value is not None and value.dtype == PACKED


def elements(operand: Operand, rows: Array | None = None) -> Array:
    """A constant's values, or those of some of its rows, whether it is packed or not."""
    rows = np.asarray(operand.value) if rows is None else rows
    if not is_packed(rows):
        return rows
    return unpack(rows, operand.dtype, operand.bits).reshape(len(rows), *operand.fixed_shape[1:])


def unpacked(model: Model) -> Model:
    """With no constant left packed. Those that shared their bytes still share their values."""
    values: dict[Hashable, Array] = {}

    def whole(operand: Operand) -> Operand:
        if not is_packed(operand.value):
            return operand
        if (key := (identity(operand.value), operand.shape, operand.dtype)) not in values:
            values[key] = elements(operand)
            values[key].flags.writeable = False
        return replace(operand, value=values[key])

    graphs = (replace(k, operands=tuple(map(whole, k.operands))) for k in model.subgraphs)
    return replace(model, subgraphs=tuple(graphs))
