"""The scheduler: partitions a model, plans its steps and memory, and runs them.

A compilation has a door for each entry point, and a routine behind each door and for each subgraph
that is called. A routine is a list of pieces: stretches of operations, planned for the shapes at
hand, and the IF and WHILE operations between them. A model whose shapes are all known is one
stretch with one plan. A context owns the variables. docs/executing.md and docs/models.md are the
guides.
"""

from nnexec.runtime.compilation import Compilation, compile
from nnexec.runtime.context import Context
from nnexec.runtime.nnapi.buffer import DeviceBuffer, Role
from nnexec.runtime.nnapi.execution import Execution
from nnexec.runtime.nnapi.request import Argument

__all__ = ["Argument", "Compilation", "Context", "DeviceBuffer", "Execution", "Role", "compile"]
