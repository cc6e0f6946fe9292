"""Plans a model and runs it. docs/architecture.md follows one through these files."""

from nnexec.runtime.compilation import Compilation, compile
from nnexec.runtime.context import Context
from nnexec.runtime.nnapi.buffer import DeviceBuffer, Role
from nnexec.runtime.nnapi.execution import Execution
from nnexec.runtime.nnapi.request import Argument

__all__ = ["Argument", "Compilation", "Context", "DeviceBuffer", "Execution", "Role", "compile"]
