"""Everything that the library calls by name, and the log of its failures."""

import logging
from contextlib import suppress

from nnexec.capi.codes import NANOSECOND
from nnexec.capi.compilation import Compilation
from nnexec.capi.devices import Device, device_at, device_count, supported_operations
from nnexec.capi.events import Burst, Event, refuse_fence
from nnexec.capi.execution import Execution, Insufficient
from nnexec.capi.memory import Description, copy_memory, map_memory, refuse_hardware_buffer
from nnexec.capi.model import Model
from nnexec.errors import NnexecError, ResultCode
from nnexec.graph import Dialect
from nnexec.ops.rules import RULES

__all__ = [
    "Burst",
    "Compilation",
    "Description",
    "Device",
    "Event",
    "Execution",
    "Insufficient",
    "Model",
    "copy_memory",
    "device_at",
    "device_count",
    "map_memory",
    "refuse_fence",
    "refuse_hardware_buffer",
    "supported_operations",
]

_LOG = logging.getLogger("nnexec.capi")


def default_loop_timeout() -> int:
    return round(RULES[Dialect.NNAPI].loop_seconds / NANOSECOND)


def maximum_loop_timeout() -> int:
    return round(RULES[Dialect.NNAPI].most_loop_seconds / NANOSECOND)


def let_go(handle: object) -> None:
    """The object lives on for as long as another needs it, so handles are freed in any order."""


def report(function: str, error: BaseException) -> ResultCode:
    """Logs the failure, and returns its code."""
    is_ours = isinstance(error, NnexecError)
    code = ResultCode.OUT_OF_MEMORY if isinstance(error, MemoryError) else ResultCode.OP_FAILED
    code = error.code if isinstance(error, NnexecError) else code
    with suppress(MemoryError):  # the code matters more than the log
        _LOG.error("%s: %s: %s", function, code.name, error, exc_info=None if is_ours else error)
    return code
