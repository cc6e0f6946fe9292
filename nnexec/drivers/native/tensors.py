"""Tensors that passes and lowerings make, and the values that a table covers."""

from dataclasses import replace

import numpy as np

from nnexec.graph import Array, Lifetime, Shape
from nnexec.ops.node import Tensor
from nnexec.ops.types import PER_CHANNEL


def temporary(like: Tensor, shape: Shape) -> Tensor:
    operand = replace(like.operand, lifetime=Lifetime.TEMPORARY_VARIABLE, value=None)
    return Tensor(None, operand, shape)


def constant(like: Tensor, value: Array) -> Tensor:
    operand = replace(like.operand, lifetime=Lifetime.CONSTANT_COPY, value=value)
    return Tensor(None, operand, value.shape)


def is_byte(tensor: Tensor) -> bool:
    return tensor.dtype in (np.uint8, np.int8) and tensor.operand.type is not PER_CHANNEL


def every_value(tensor: Tensor) -> Array:
    """In the order of a table's entries."""
    if tensor.dtype == bool:
        return np.arange(256).astype(bool)
    size = tensor.dtype.itemsize
    return np.arange(256**size, dtype=f"u{size}").view(tensor.dtype)
