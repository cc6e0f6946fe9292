"""Memory that is mapped: files in place of being read, and huge pages."""

import mmap
from contextlib import suppress

import numpy as np

from nnexec.graph import Array
from nnexec.memory.allocation import allocate

HUGE_PAGE = 2**21


class MappedFile(mmap.mmap):
    """A file that is promised not to change. A caller's pool makes no such promise."""

    @staticmethod
    def of(descriptor: int, flags: int = 0, offset: int = 0, length: int = 0) -> "MappedFile":
        """A `length` of 0 is all of it."""
        return MappedFile(
            descriptor, length, mmap.MAP_SHARED | flags, mmap.PROT_READ, offset=offset
        )

    def seekable(self) -> bool:
        """zipfile asks, and before Python 3.13 a mapping cannot say."""
        return True


def allocate_promptly(size: int) -> Array:
    """As `allocate`, but in huge pages if it can, which saves a first run 0.4 ms a megabyte."""
    with suppress(OSError, AttributeError):  # only Linux has them
        if size >= HUGE_PAGE // 2:
            pages = mmap.mmap(-1, size + -size % HUGE_PAGE, mmap.MAP_PRIVATE)
            pages.madvise(mmap.MADV_HUGEPAGE)
            return np.frombuffer(pages, np.uint8, size)
    return allocate(size)
