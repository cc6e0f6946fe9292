"""SKIP_GRAM, and the hash tables that take strings to numbers or back. Only files have them."""

from typing import NamedTuple

from nnexec.graph import OperandType
from nnexec.ops.entry import Arguments, Resolved, litert, require
from nnexec.ops.limits import Limits
from nnexec.ops.types import I64, STRING

TABLE, IMPORT, FIND, SIZE = TABLE_OPERATIONS = (
    "HASHTABLE",
    "HASHTABLE_IMPORT",
    "HASHTABLE_FIND",
    "HASHTABLE_SIZE",
)

_RESOURCE = OperandType.RESOURCE
_PAIRS = (STRING, I64), (I64, STRING)


class SkipGram(NamedTuple):
    length: int  # in words
    most_skipped: int  # between two of them
    has_shorter: bool
    limits: Limits


@litert(
    "SKIP_GRAM",
    data="sentence",
    parameters="size skip has_shorter",
    typings=[(STRING, STRING)],
    data_dependent=True,
)
def skip_gram(arguments: Arguments) -> Resolved:
    sentence = arguments["sentence"]
    require(sentence.size, f"its sentence, {sentence}, holds no string")
    require(len(arguments.outputs) == 1, f"it has {len(arguments.outputs)} outputs, not 1")
    sizes = arguments.integer("size"), arguments.integer("skip")
    return Resolved(SkipGram(*sizes, arguments.flag("has_shorter"), arguments.limits), None)


@litert(TABLE, data="", parameters="table_id has_string_keys", typings=[(_RESOURCE,)])
def table(arguments: Arguments) -> Resolved:
    require("has_string_keys" in arguments, "its types must be string and int64, in either order")
    return Resolved((arguments.integer("table_id"), arguments.flag("has_string_keys")), [(1,)])


@litert(IMPORT, data="table keys values", typings=[(_RESOURCE, *pair) for pair in _PAIRS])
def fill_table(arguments: Arguments) -> Resolved:
    """It has no outputs, so nothing else has checked its types."""
    _, keys, values = arguments.data
    require(
        tuple(each.operand.type for each in arguments.data) in [(_RESOURCE, *k) for k in _PAIRS],
        f"it takes {' and '.join(each.operand.label for each in arguments.data)}, "
        "but needs a resource, then string and int64 in either order",
    )
    require(
        keys.shape == values.shape,
        f"its keys have shape {list(keys.shape)}, but its values {list(values.shape)}",
    )
    return Resolved(None, [])


@litert(FIND, data="table keys default", typings=[(_RESOURCE, k, v, v) for k, v in _PAIRS])
def find(arguments: Arguments) -> Resolved:
    require(arguments["default"].size, f"its default, {arguments['default']}, is empty")
    return Resolved(None, [arguments["keys"].shape])


@litert(SIZE, data="table", typings=[(_RESOURCE, I64)])
def table_size(arguments: Arguments) -> Resolved:
    return Resolved(None, [(1,)])
