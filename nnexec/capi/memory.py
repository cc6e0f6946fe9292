"""ANeuralNetworksMemory, which is a Pool or a DeviceBuffer, and ANeuralNetworksMemoryDesc."""

import mmap
from typing import Literal

from nnexec.capi.compilation import Compilation
from nnexec.errors import ExecutionError, InputError, NnexecError, StateError
from nnexec.graph import Lifetime, Operand, OperandType
from nnexec.memory.pool import Pool
from nnexec.runtime import DeviceBuffer, Role
from nnexec.runtime.nnapi.request import with_dimensions

Memory = Pool | DeviceBuffer


def map_memory(size: int, protection: int, descriptor: int, offset: int) -> Pool:
    if descriptor < 0:
        raise InputError(f"{descriptor} is not a file descriptor")
    return Pool.map(descriptor, offset, size, writable=bool(protection & mmap.PROT_WRITE))


def refuse_hardware_buffer() -> None:
    raise ExecutionError("hardware buffers exist only on Android")


def copy_memory(source: Memory, target: Memory) -> None:
    if source is target:
        return
    try:
        if isinstance(target, DeviceBuffer):
            target.copy_from(source)
        elif isinstance(source, DeviceBuffer):
            source.copy_to(target)
        elif not target.writable:
            raise InputError("the destination is read-only")
        elif source.size != target.size:
            raise InputError(f"the source has {source.size} bytes, the destination {target.size}")
        else:
            target.bytes[:] = source.bytes
    except MemoryError:
        raise
    except ExecutionError as error:  # NNAPI counts a source without contents as a bad argument
        raise InputError(str(error)) from None


class Description:
    """Each call is checked against all that came before it."""

    def __init__(self) -> None:
        self._roles: list[Role] = []
        self._sized = Operand(OperandType.TENSOR_BOOL8, None, Lifetime.TEMPORARY_VARIABLE)
        self._is_finished = False

    def add_input_role(self, compilation: Compilation, index: int, frequency: float) -> None:
        self._add_role(compilation, "input", index, frequency)

    def add_output_role(self, compilation: Compilation, index: int, frequency: float) -> None:
        self._add_role(compilation, "output", index, frequency)

    def set_dimensions(self, dimensions: tuple[int, ...]) -> None:
        self._require_open()
        sized = with_dimensions(self._sized, dimensions, "the memory")
        if self._roles:
            DeviceBuffer(self._roles, sized.shape or ())
        self._sized = sized

    def finish(self) -> None:
        self._require_open()
        if not self._roles:
            raise InputError("the description has no role")
        self._is_finished = True

    def allocate(self) -> DeviceBuffer:
        if not self._is_finished:
            raise StateError("the description is not finished")
        return DeviceBuffer(self._roles, self._sized.shape or ())

    def _add_role(
        self, compilation: Compilation, role: Literal["input", "output"], index: int, share: float
    ) -> None:
        self._require_open()
        try:
            roles = [*self._roles, Role(compilation.finished, role, index, share)]
        except NnexecError as error:  # BAD_STATE would be about the description
            raise InputError(str(error)) from None
        DeviceBuffer(roles, self._sized.shape or ())
        self._roles = roles

    def _require_open(self) -> None:
        if self._is_finished:
            raise StateError("the description cannot change after it is finished")
