"""The options of a file's control flow and resource variables."""

from nnexec.tflite.builtin import Builtin, Named
from nnexec.tflite.flatbuffer import Table
from nnexec.tflite.tensors import Callee


def _branches(options: Table) -> Named:
    return {
        "then_branch": Callee(options.then_subgraph_index),
        "else_branch": Callee(options.else_subgraph_index),
    }


def _loop(options: Table) -> Named:
    return {
        "condition": Callee(options.cond_subgraph_index),
        "body": Callee(options.body_subgraph_index),
    }


def _variable(options: Table) -> Named:
    """Handles in any subgraphs name one variable if both of their names agree."""
    container, name = options.container, options.shared_name
    return {"name": b"%d:%b%b" % (len(container), container, name)}


BUILTINS = {
    "ASSIGN_VARIABLE": Builtin(inputs="variable data"),
    "CALL_ONCE": Builtin("CallOnceOptions", lambda o: {"body": Callee(o.init_subgraph_index)}),
    "IF": Builtin("IfOptions", _branches),
    "READ_VARIABLE": Builtin(inputs="variable"),
    "VAR_HANDLE": Builtin("VarHandleOptions", _variable),
    "WHILE": Builtin("WhileOptions", _loop),
}
