"""A file's operators as operations: options become named parameter operands."""

from nnexec.errors import ModelError, UnsupportedError
from nnexec.graph import Lifetime, Operand, OperandType, Operation
from nnexec.ops.definitions.control import CASE
from nnexec.ops.definitions.randomness import RANDOM
from nnexec.ops.validation import file_form
from nnexec.tflite import control_operators, layer_operators, stablehlo_operators, tensor_operators
from nnexec.tflite.builtin import Builtin, Named, builtin_name, own_options
from nnexec.tflite.codes import VERSIONS
from nnexec.tflite.custom import CUSTOM, custom_options, custom_type
from nnexec.tflite.flatbuffer import File, Table
from nnexec.tflite.tensors import OperandTable

BUILTINS = (
    control_operators.BUILTINS
    | layer_operators.BUILTINS
    | stablehlo_operators.BUILTINS
    | tensor_operators.BUILTINS
)

# A root offset, a vtable with no fields, and a table: every option reads as its default.
EMPTY_TABLE = bytes([8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0])
# Without a table LiteRT's parser leaves every option 0, even the flags that default to true.
# Dilations are the only other defaults that are not 0, and strides of 0 are refused anyway.
_FALSE_WITHOUT_TABLE = ("by_shifts", "time_major")


def operator_name(entry: Table) -> str:
    name = builtin_name(entry)
    return custom_type(entry.text("custom_code")) if name == "CUSTOM" else name


def unknown_versions(entries: list[Table]) -> list[str]:
    """A newer version may give an option or a type another meaning."""
    found = {(builtin_name(each), each.version) for each in entries}
    return [
        f"{name} version {version}, over {VERSIONS[name]}"
        for name, version in sorted(found)
        if name != "CUSTOM" and version > VERSIONS.get(name, version)
    ]


def _read_options(operator: Table, builtin: Builtin) -> Named:
    if not builtin.options:
        return builtin.read(None)
    if builtin.options == CUSTOM:
        return builtin.read(custom_options(operator))
    if table := own_options(operator, builtin.options):
        return builtin.read(table)
    defaults = builtin.read(File(EMPTY_TABLE).root(builtin.options))
    return defaults | {name: False for name in _FALSE_WITHOUT_TABLE if name in defaults}


def read_operator(
    operator: Table, outputs: tuple[int, ...], position: int, names: list[str], table: OperandTable
) -> Operation:
    code = operator.opcode_index
    if code >= len(names):
        raise ModelError(f"operation {position} has operator code {code}, of {len(names)}")
    operator.file.spend(len(names[code]))  # messages repeat it
    name, where = names[code], f"operation {position} ({names[code]})"
    given = operator.inputs
    table.check_indices([*(index for index in given if index != -1), *outputs], where)
    inputs = [table.parameter(None) if index == -1 else index for index in given]

    if name not in BUILTINS and name.startswith(CUSTOM):  # a user may yet register it
        return Operation(name, (*inputs, table.parameter(custom_options(operator))), outputs)
    builtin = BUILTINS.get(name, Builtin())
    builtin = builtin.variant(operator) or builtin
    form = file_form(builtin.entry or name)
    if form is None:
        return Operation(name, tuple(inputs), outputs)
    try:
        named = {
            key: table.parameter(value) for key, value in _read_options(operator, builtin).items()
        }
    except UnsupportedError as error:
        return Operation(f"{name} with {error}", tuple(inputs), outputs)
    except OverflowError:
        raise ModelError(f"{where} has an option that is too large for 32 bits") from None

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
    if name == CASE:  # it has any number of branches, so they cannot be named parameters
        data += named.values()
    elif name in RANDOM:
        data.append(len(table.operands))
        table.operands.append(
            Operand(OperandType.TENSOR_UINT64, (1,), Lifetime.VARIABLE, "generator")
        )
    parameters = [named[key] if key in named else table.parameter(None) for key in form.parameters]
    return Operation(builtin.entry or name, (*data, *parameters), outputs)
