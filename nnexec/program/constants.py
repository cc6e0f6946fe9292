"""The constants that kernels read as operands. Each exists once, however many plans use it."""

from collections.abc import Hashable
from weakref import WeakValueDictionary

import numpy as np

from nnexec._kernels.call import Form, TensorBuffer, address
from nnexec.graph import Array
from nnexec.memory.allocation import OVERREAD
from nnexec.memory.identity import identity
from nnexec.memory.mapping import MappedFile

_SMALL_BYTES = 2**16  # up to this, a copy on a cache line is worth more than the memory


def _in_file(value: Array, overread: int) -> TensorBuffer | None:
    """The value where it lies, if that is in a file's bytes and kernels can read it there."""
    source: object = value
    while isinstance(source, np.ndarray | memoryview):
        source = source.base if isinstance(source, np.ndarray) else source.obj
    is_plain = value.flags.c_contiguous and value.flags.aligned
    if not (isinstance(source, bytes | MappedFile) and is_plain):
        return None
    offset = address(value) - address(np.frombuffer(source, np.uint8))
    if offset + value.nbytes + overread > len(source):
        return None
    return TensorBuffer.over(source, offset, Form(value.dtype, value.shape), overread)


class Constants:
    """A buffer lasts for as long as a program uses it."""

    def __init__(self) -> None:
        self._buffers: WeakValueDictionary[Hashable, TensorBuffer] = WeakValueDictionary()

    def buffer(self, value: Array, is_overread: bool) -> TensorBuffer:
        """Only a constant that no kernel reads past can stay at the very end of its file."""
        if value.nbytes > _SMALL_BYTES and (buffer := _in_file(value, OVERREAD * is_overread)):
            return buffer
        key = identity(value)
        buffer = self._buffers.get(key)
        if buffer is None:
            buffer = self._buffers[key] = TensorBuffer.copy_of(value)
            buffer.source = value  # see `identity`
        return buffer
