"""The tensors that a table can be indexed by, and the order of its entries."""

import numpy as np

from nnexec.graph import Array
from nnexec.ops.node import Tensor
from nnexec.ops.types import PER_CHANNEL


def is_byte(tensor: Tensor) -> bool:
    return tensor.dtype in (np.uint8, np.int8) and tensor.operand.type is not PER_CHANNEL


def every_value(tensor: Tensor) -> Array:
    """In the order of a table's entries."""
    if tensor.dtype == bool:
        return np.arange(256).astype(bool)
    size = tensor.dtype.itemsize
    return np.arange(256**size, dtype=f"u{size}").view(tensor.dtype)
