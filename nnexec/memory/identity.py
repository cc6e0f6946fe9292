"""A constant is known by the memory that it views, since many tensors may name one buffer."""

from collections.abc import Hashable

from nnexec._kernels.call import address
from nnexec.graph import Array


def identity(array: Array | None) -> Hashable:
    """Whoever keeps it must keep the array too, or another could come to have its address."""
    return None if array is None else (address(array), array.shape, array.strides, array.dtype)
