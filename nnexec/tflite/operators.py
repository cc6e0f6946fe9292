"""A file's operators as operations: options become named parameter operands."""

from typing import Any

from nnexec.errors import ModelError, UnsupportedError
from nnexec.graph import Operation
from nnexec.ops.validation import file_form
from nnexec.tflite import control_operators, layer_operators, schema, tensor_operators
from nnexec.tflite.builtin import Builtin, Named
from nnexec.tflite.custom import CUSTOM, custom_options, custom_type
from nnexec.tflite.flatbuffer import INT32, File
from nnexec.tflite.tensors import OperandTable, integers

BUILTINS = control_operators.BUILTINS | layer_operators.BUILTINS | tensor_operators.BUILTINS

_BUILTIN_CODE, _BUILTIN_OPTIONS = 3, 4  # the numbers of fields in OperatorCode and Operator
# A root offset, a vtable with no fields, and a table: every option reads as its default.
_EMPTY_TABLE = bytes([8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0])
# Without a table LiteRT's parser leaves every option 0, even the flags that default to true.
# Dilations are the only other defaults that are not 0, and strides of 0 are refused anyway.
_FALSE_WITHOUT_TABLE = ("by_shifts", "time_major")
_OPERATOR_NAMES: dict[int, str] = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}


def operator_code(entry: Any) -> int:
    # The larger of the old and new fields counts. BuiltinCode() would ignore a small new one.
    return int(max(entry._tab.scalar(_BUILTIN_CODE, INT32), entry.DeprecatedBuiltinCode()))


def operator_name(entry: Any) -> str:
    if (code := operator_code(entry)) == schema.BuiltinOperator.CUSTOM:
        return custom_type((entry.CustomCode() or b"").decode(errors="replace"))
    return _OPERATOR_NAMES.get(code, f"builtin operator {code}")


def _read_options(operator: Any, builtin: Builtin) -> Named:
    if not builtin.options:
        return builtin.read(None)
    if builtin.options == CUSTOM:
        return builtin.read(custom_options(operator))
    table, kind = operator._tab.table(_BUILTIN_OPTIONS), operator.BuiltinOptionsType()
    binding = getattr(schema, builtin.options)
    if table and kind == getattr(schema.BuiltinOptions, builtin.options):
        return builtin.read(table.bound(binding))
    defaults = builtin.read(File(_EMPTY_TABLE).root().bound(binding))
    return defaults | {name: False for name in _FALSE_WITHOUT_TABLE if name in defaults}


def read_operator(
    operator: Any, outputs: tuple[int, ...], position: int, names: list[str], table: OperandTable
) -> Operation:
    code = operator.OpcodeIndex()
    if code >= len(names):
        raise ModelError(f"operation {position} has operator code {code}, of {len(names)}")
    operator._tab.file.spend(len(names[code]))  # messages repeat it
    name, where = names[code], f"operation {position} ({names[code]})"
    given = integers(operator.InputsAsNumpy())
    table.check_indices([*(index for index in given if index != -1), *outputs], where)
    inputs = [table.parameter(None) if index == -1 else index for index in given]

    if name not in BUILTINS and name.startswith(CUSTOM):  # a user may yet register it
        return Operation(name, (*inputs, table.parameter(custom_options(operator))), outputs)
    builtin = BUILTINS.get(name, Builtin())
    form = file_form(builtin.entry or name)
    if form is None:
        return Operation(name, tuple(inputs), outputs)
    try:
        named = {
            key: table.parameter(value) for key, value in _read_options(operator, builtin).items()
        }
    except UnsupportedError as error:
        return Operation(f"{name} with {error}", tuple(inputs), outputs)

    roles = builtin.inputs.split() or ["data"] * len(inputs)
    if len(inputs) > len(roles):
        raise ModelError(f"{where} has {len(inputs)} inputs, but takes {len(roles)}")
    data, places = [], [each.rstrip("?") for each in form.data]
    for role, index in zip(roles, inputs, strict=False):
        if role == "data":
            data.append(index)
        elif role in places:
            data.insert(places.index(role), index)
        elif role not in named or len(table.operands[index].fixed_shape) == 1:
            named[role] = index  # RESHAPE's tensor overrides its option only if it is a vector
    parameters = [named[key] if key in named else table.parameter(None) for key in form.parameters]
    return Operation(builtin.entry or name, (*data, *parameters), outputs)
