"""Matches a call's arrays to the model's inputs and outputs, and says what is wrong with them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnexec._kernels.call import TensorBuffer
from nnexec.errors import InputError
from nnexec.graph import Array, DeclaredShape, Operand, OperandType
from nnexec.ops.limits import Limits, check_tensor

_STRING_KINDS = "SUOT"  # of NumPy's dtypes


def spell(shape: DeclaredShape) -> str:
    if shape is None:
        return "any shape"
    return f"shape [{', '.join('?' if size is None else str(size) for size in shape)}]"


def describe(role: str, position: int | None, operand: Operand) -> str:
    """A copy's ends have no position."""
    if position is None:
        return "the source" if role == "input" else "the destination"
    return f"{role} {position} {operand.name!r}" if operand.name else f"{role} {position}"


def with_shape(operand: Operand, shape: DeclaredShape) -> Operand:
    from dataclasses import replace

    return replace(operand, shape=shape)


def as_accepted(operand: Operand) -> Operand:
    """A file's input, with None at the dimensions that may vary."""
    signature, shape = operand.shape_signature, operand.shape
    if signature is None or shape is None or len(signature) != len(shape):
        return operand
    sizes = zip(signature, shape, strict=True)
    return with_shape(operand, tuple(None if free is None else size for free, size in sizes))


def _as_bytes(item: object) -> bytes:
    if not isinstance(item, bytes | str):
        raise TypeError(f"a {type(item).__name__}")
    return item.encode() if isinstance(item, str) else bytes(item)


def as_strings(array: Array, what: str) -> Array:
    """An array of bytes objects, which is how strings are held. Text is encoded as UTF-8."""
    try:
        items = map(_as_bytes, array.ravel().tolist())
        return np.fromiter(items, object, array.size).reshape(array.shape)
    except TypeError as error:
        raise InputError(f"{what} holds {error}, but must hold bytes or str") from None
    except UnicodeError:
        raise InputError(f"{what} holds a str that is not valid Unicode") from None


def narrow_range(operand: Operand) -> tuple[int, int]:
    """The least and the greatest value of one that has `bits`."""
    low = -(2 ** (operand.bits - 1)) if operand.dtype.kind == "i" else 0
    return low, low + 2**operand.bits - 1


def as_held(operand: Operand, array: Array, what: str) -> Array:
    """An input's value as a run holds it, once it is known to have the operand's type."""
    if operand.dtype.hasobject:
        return as_strings(array, what)
    if operand.bits and array.size:
        low, high = narrow_range(operand)
        if array.min() < low or array.max() > high:
            raise InputError(f"{what} is {operand.label}, so its values must lie in {low}..{high}")
    return array


def as_buffer(
    index: int, operand: Operand, array: Array, limits: Limits, what: str
) -> TensorBuffer:
    """A copy of `as_held`."""
    from nnexec.ops.node import Tensor

    check_tensor(Tensor(index, operand, array.shape), limits)  # before it is copied
    return TensorBuffer.copy_of(as_held(operand, array, what), operand.dtype)


def has_type(operand: Operand, dtype: np.dtype[Any]) -> bool:
    """Whether an array of this `dtype` can give the operand its value."""
    if operand.type is OperandType.TENSOR_STRING:
        return dtype.kind in _STRING_KINDS
    return dtype is operand.dtype or (
        dtype.kind != "T" and dtype.newbyteorder("=") == operand.dtype
    )


def checked_array(
    role: str, position: int | None, operand: Operand, given: object, what: str = ""
) -> Array:
    """`what` names it in messages, in place of its role and position."""
    is_input = role == "input"
    is_free = is_input and not operand.has_rank
    if isinstance(given, np.ndarray | np.generic):
        dtype = given.dtype
        # An output's strings would be cut to fit an array of a fixed width.
        is_wide = is_input or dtype.kind == operand.dtype.kind
        if has_type(operand, dtype) and is_wide and (is_free or operand.admits(given.shape)):
            if not is_input and not (isinstance(given, np.ndarray) and given.flags.writeable):
                raise InputError(f"{describe(role, position, operand)} is a read-only array")
            return np.asarray(given)
        came = f"{dtype.name} of {spell(given.shape)}"
    else:
        came = "None" if given is None else f"a {type(given).__name__}"
    is_text = is_input and operand.type is OperandType.TENSOR_STRING
    shape = None if is_free else operand.shape
    raise InputError(
        f"{what or describe(role, position, operand)} is {came}, "
        f"but must be a NumPy array, {'strings' if is_text else operand.dtype} of {spell(shape)}"
    )


def arrange_inputs(
    operands: Sequence[Operand],
    arrays: Sequence[object],
    named: Mapping[str, object],
    may_omit: bool,
    aliases: Mapping[str, int],
) -> list[Array | None]:
    """The inputs in the model's order, checked. `aliases` has other names, with positions."""
    names = [operand.name for operand in operands]
    if len(arrays) > len(names):
        raise InputError(f"{len(arrays)} inputs came, but the model takes {len(names)}: {names}")
    given = dict(enumerate(arrays))
    for name, array in named.items():
        place = names.index(name) if names.count(name) == 1 else aliases.get(name)
        if place is None:
            raise InputError(f"{name!r} does not name one of the model's inputs: {names}")
        if place in given:
            raise InputError(f"input {name!r} came both by position and by name")
        given[place] = array
    for position, operand in enumerate(operands):
        if position not in given:
            raise InputError(f"{describe('input', position, operand)} is missing")
    return [
        None if given[k] is None and may_omit else checked_array("input", k, operand, given[k])
        for k, operand in enumerate(operands)
    ]


def check_outputs(operands: Sequence[Operand], arrays: Sequence[object]) -> list[Array]:
    if len(arrays) != len(operands):
        raise InputError(f"out must be a list of {len(operands)} arrays, one for each output")
    return [checked_array("output", k, each, arrays[k]) for k, each in enumerate(operands)]
