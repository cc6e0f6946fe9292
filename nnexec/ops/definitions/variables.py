"""Resource variables, which only files have. The runtime makes their nodes, which are copies."""

from nnexec.graph import OperandType
from nnexec.ops.definitions.text import IMPORT
from nnexec.ops.entry import Arguments, Resolved, litert

HANDLE, READ, ASSIGN = "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"
WITHOUT_OUTPUTS = (ASSIGN, IMPORT)

_RESOURCE = OperandType.RESOURCE
_VALUES = [(kind,) for kind in OperandType if kind.is_tensor]


@litert(HANDLE, data="", parameters="name", typings=[(_RESOURCE,)], data_dependent=True)
@litert(READ, data="", parameters="variable", typings=_VALUES, data_dependent=True)
@litert(ASSIGN, data="value", parameters="variable", typings=_VALUES, data_dependent=True)
def variable(arguments: Arguments) -> Resolved:
    return Resolved(None, None)
