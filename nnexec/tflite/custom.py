"""The options of custom operators.

The two that no user may replace are rows of `BUILTINS`, whose `read` gets the bytes. The others
that nnexec has are in `custom_operators.py`.
"""

import struct
from collections.abc import Mapping
from typing import Any

from nnexec.errors import ModelError
from nnexec.tflite.flatbuffer import Table

Number = bool | int | float

CUSTOM = "custom operator"
_MAX_DEPTH = 32


def custom_type(name: str) -> str:
    """The type of the operations, which no builtin operator's can equal."""
    return f"{CUSTOM} {name!r}"


def custom_name(kind: str) -> str | None:
    """The reverse of `custom_type`, with control characters still spelled out."""
    return kind[len(CUSTOM) + 2 : -1] if kind.startswith(CUSTOM) else None


def custom_options(operator: Table) -> bytes:
    start, size = operator.large_custom_options_offset, operator.large_custom_options_size
    if start <= 1:
        return bytes(operator.custom_options)
    data = operator.file.span(start, size)
    operator.file.spend(size)
    return bytes(data)


def flex_map(options: bytes) -> dict[str, Any]:
    """Options that are a FlexBuffer map, or empty, as plain Python values."""
    from flatbuffers import flexbuffers

    allowance = 8 * len(options) + 2**12  # items may share one vector any number of times

    def spend(size: int) -> None:
        nonlocal allowance
        allowance -= size + 1
        if allowance < 0:
            raise ValueError

    def plain(item: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError
        if item.IsMap:
            keys = [plain(key, depth + 1) for key in item.AsMap.Keys]
            values = [plain(value, depth + 1) for value in item.AsMap.Values]
            return dict(zip(keys, values, strict=True))
        if item.IsVector or item.IsTypedVector or item.IsFixedTypedVector:
            kind = "Vector" if item.IsVector else "TypedVector"
            vector = getattr(item, f"As{'Fixed' * item.IsFixedTypedVector}{kind}")
            spend(len(vector))
            return [plain(each, depth + 1) for each in vector]
        value = item.Value
        spend(len(value) if isinstance(value, str | bytes | bytearray) else 0)
        return value

    try:
        found = plain(flexbuffers.GetRoot(options), 0) if options else {}
    except (struct.error, ArithmeticError, LookupError, TypeError, ValueError):
        found = None
    if not isinstance(found, dict):
        raise ModelError("its custom options are not a FlexBuffer map")
    return found


def flex_numbers(given: dict[str, Any], defaults: Mapping[str, Number]) -> dict[str, Number]:
    """Each of the options that has a default, in its default's type."""
    numbers = {}
    for name, default in defaults.items():
        value = default if given.get(name) is None else given[name]
        if not isinstance(value, int | float) or not abs(value) < 2**31:
            raise ModelError(f"its option {name} cannot be {value!r:.40}")
        numbers[name] = type(default)(value)
    return numbers
