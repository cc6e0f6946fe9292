"""How a builtin operator's inputs and options map to its entry."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nnexec.errors import UnsupportedError
from nnexec.ops.node import Activation
from nnexec.tflite.codes import OPERATORS
from nnexec.tflite.flatbuffer import Table
from nnexec.tflite.schema import layout
from nnexec.tflite.tensors import Parameter

Named = dict[str, Parameter]


class Builtin(NamedTuple):
    """How an operator differs from its entry. By default its inputs are the entry's data."""

    options: str = ""
    read: Callable[[Any], Named] = lambda _: {}
    inputs: str = ""  # in the file's order: a slot's name, or "data" for the next data slot
    entry: str = ""
    variant: Callable[[Table], "Builtin | None"] = lambda _: None  # another row, for some operators


def builtin_name(entry: Table) -> str:
    """Of an OperatorCode. The larger of its old and new fields counts."""
    code = max(entry.builtin_code, entry.deprecated_builtin_code)
    return OPERATORS.get(code, f"builtin operator {code}")


def own_options(operator: Table, kind: str) -> Table | None:
    """None if the operator has no options, or those of another kind."""
    _, union, code = layout(kind)
    return operator.member(union, kind) if getattr(operator, f"{union}_type") == code else None


def fused_activation(options: Table) -> Named:
    code = options.fused_activation_function
    if not Activation.NONE <= code <= Activation.RELU6:
        raise UnsupportedError(f"fused activation {code}")
    return {"activation": code}


def fields(**names: str) -> Callable[[Table], Named]:
    """Takes each parameter from the field of the given name."""
    return lambda options: {key: getattr(options, name) for key, name in names.items()}
