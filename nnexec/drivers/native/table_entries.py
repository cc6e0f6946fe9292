"""The tensors that a table can be indexed by, and the order of its entries."""

import numpy as np

from nnexec.graph import Array
from nnexec.ops.node import Tensor
from nnexec.ops.types import GROUPED, PER_CHANNEL


def has_many_scales(tensor: Tensor) -> bool:
    """Then what a value stands for depends on its place."""
    return tensor.operand.type is PER_CHANNEL or tensor.operand.type in GROUPED


def is_byte(tensor: Tensor) -> bool:
    return tensor.dtype in (np.uint8, np.int8) and not has_many_scales(tensor)


def every_value(tensor: Tensor) -> Array:
    """In the order of a table's entries."""
    if tensor.dtype == bool:
        return np.arange(256).astype(bool)
    size = tensor.dtype.itemsize
    return np.arange(256**size, dtype=f"u{size}").view(tensor.dtype)
