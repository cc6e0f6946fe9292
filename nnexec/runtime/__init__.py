"""Plans a model and runs it. docs/architecture.md follows one through these files."""

from typing import TYPE_CHECKING

from nnexec.lazy import lazily
from nnexec.runtime.compilation import Compilation, compile
from nnexec.runtime.context import Context

if TYPE_CHECKING:
    from nnexec.runtime.nnapi.buffer import DeviceBuffer, Role
    from nnexec.runtime.nnapi.execution import Execution
    from nnexec.runtime.nnapi.request import Argument
else:
    __getattr__, __dir__ = lazily(
        __name__,
        {
            "nnexec.runtime.nnapi.buffer": "DeviceBuffer Role",
            "nnexec.runtime.nnapi.execution": "Execution",
            "nnexec.runtime.nnapi.request": "Argument",
        },
    )

__all__ = ["Argument", "Compilation", "Context", "DeviceBuffer", "Execution", "Role", "compile"]
