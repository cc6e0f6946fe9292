"""A fast, bit-exact CPU engine for quantized neural networks. docs/api.md lists what is public."""

from typing import TYPE_CHECKING

from nnexec.errors import (
    CacheWarning,
    DeadlineError,
    DriverWarning,
    ExecutionError,
    InputError,
    MetadataWarning,
    ModelError,
    NnexecError,
    OutputShape,
    OutputSizeError,
    OverflowWarning,
    ResultCode,
    StateError,
    UnsupportedError,
)
from nnexec.lazy import lazily

if TYPE_CHECKING:
    from nnexec.builder import Builder, IndexBuilder, Value
    from nnexec.drivers.reference.custom import CustomOperation, custom_operator
    from nnexec.exporting import export
    from nnexec.graph import Model
    from nnexec.memory.pool import Location, Pool
    from nnexec.ops.limits import Limits
    from nnexec.runtime import (
        Argument,
        Compilation,
        Context,
        DeviceBuffer,
        Execution,
        Role,
        compile,
    )
    from nnexec.slicing import Level, Slice, min_level, slice
    from nnexec.tflite import load
else:
    __getattr__, __dir__ = lazily(
        __name__,
        {
            "nnexec.builder": "Builder IndexBuilder Value",
            "nnexec.drivers.reference.custom": "CustomOperation custom_operator",
            "nnexec.exporting": "export",
            "nnexec.graph": "Model",
            "nnexec.memory.pool": "Location Pool",
            "nnexec.ops.limits": "Limits",
            "nnexec.runtime": "Argument Compilation Context DeviceBuffer Execution Role compile",
            "nnexec.slicing": "Level Slice min_level slice",
            "nnexec.tflite": "load",
        },
    )

__all__ = [
    "Argument",
    "Builder",
    "CacheWarning",
    "Compilation",
    "Context",
    "CustomOperation",
    "DeadlineError",
    "DeviceBuffer",
    "DriverWarning",
    "Execution",
    "ExecutionError",
    "IndexBuilder",
    "InputError",
    "Level",
    "Limits",
    "Location",
    "MetadataWarning",
    "Model",
    "ModelError",
    "NnexecError",
    "OutputShape",
    "OutputSizeError",
    "OverflowWarning",
    "Pool",
    "ResultCode",
    "Role",
    "Slice",
    "StateError",
    "UnsupportedError",
    "Value",
    "compile",
    "custom_operator",
    "export",
    "load",
    "min_level",
    "slice",
]
