"""Memory that kernels may use."""

import numpy as np

from nnexec._kernels.call import address
from nnexec.errors import out_of_memory
from nnexec.graph import Array

ALIGNMENT = 64  # a cache line, and the widest vector
# Kernels load whole vectors, so they may read up to this many bytes past a tensor's end.
OVERREAD = 128


def allocate(size: int) -> Array:
    """`size` zeroed bytes that start on a cache line."""
    try:
        block = np.zeros(size + ALIGNMENT, np.uint8)
    except MemoryError:
        raise out_of_memory() from None
    start = -address(block) % ALIGNMENT
    return block[start : start + size]


def padded_copy(values: Array) -> Array:
    """The bytes of `values`, followed by OVERREAD spare ones."""
    copy = allocate(values.nbytes + OVERREAD)
    copy[: values.nbytes] = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    return copy
