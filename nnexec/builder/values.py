"""Operands as Python describes them: NumPy types, arrays, numbers and words."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnexec._kernels.call import DefaultFloats
from nnexec.builder.declaration import quantization, whole_numbers
from nnexec.errors import ModelError
from nnexec.graph import Array, DeclaredShape, Lifetime, Operand, OperandType
from nnexec.ops.slots import Slot
from nnexec.ops.types import BOOL8, F16, F32, I32, PER_CHANNEL, QS8, QS16, QU8, QU16

_TENSORS = {kind.dtype: kind for kind in (BOOL8, F16, F32, I32, QU8, QS8, QU16, QS16)}
# Where two types share a dtype, the first is NNAPI's.
_SCALARS = {kind.dtype: kind for kind in reversed(OperandType) if not kind.is_tensor}
# NNAPI's codes for the parameters that are one of a few choices.
_WORDS = {
    "activation": {"none": 0, "relu": 1, "relu1": 2, "relu6": 3, "tanh": 4, "sigmoid": 6},
    "padding": {"same": 1, "valid": 2},
}


@dataclass(frozen=True, eq=False)
class Value:
    """An operand of a model that is being built. None in its shape is unknown."""

    index: int
    type: OperandType
    shape: DeclaredShape
    scale: float
    zero_point: int
    _builder: object = field(repr=False)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype


def is_quantized(kind: OperandType) -> bool:
    return kind.name.startswith("TENSOR_QUANT")


def type_of(dtype: Any, is_tensor: bool = True) -> OperandType:
    """A NumPy type's usual operand type. Any other is given by its NNAPI name."""
    if isinstance(dtype, OperandType):
        return dtype
    if isinstance(dtype, str) and dtype in OperandType.__members__:
        return OperandType[dtype]
    try:
        return (_TENSORS if is_tensor else _SCALARS)[np.dtype(dtype)]
    except (TypeError, ValueError, SyntaxError, KeyError):
        name = getattr(dtype, "__name__", dtype)
        raise ModelError(f"NNAPI has no {'tensor' if is_tensor else 'scalar'} of {name}") from None


def shape_of(sizes: Iterable[int | None] | None) -> DeclaredShape:
    try:
        return (
            None if sizes is None else tuple(s if s is None else operator.index(s) for s in sizes)
        )
    except TypeError:
        raise ModelError(f"a shape must be whole numbers and None, not {sizes!r}") from None


def describe(
    dtype: Any, shape: DeclaredShape, scale: Any, zero_point: int, axis: int, name: str
) -> Operand:
    """A temporary. Shape () makes a scalar, and a list of scales an int8 tensor per-channel."""
    kind = type_of(dtype, shape != ())
    (zero_point,) = whole_numbers("zero points", [zero_point])
    scaling = None
    if isinstance(scale, list | tuple) or np.ndim(scale):
        if zero_point:
            raise ModelError("it is quantized per channel, so its zero point must be 0")
        kind, scaling = PER_CHANNEL if kind is QS8 else kind, quantization(scale, 0, axis)
    elif scale or zero_point:
        scaling = quantization([scale], zero_point)
    return Operand(kind, shape, Lifetime.TEMPORARY_VARIABLE, name, scaling)


def natural_array(value: Any) -> Array:
    """Python's floats and integers, and NumPy's of 64 bits, become 32 bits wide."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ModelError("its rows differ in length") from None
    if array.dtype.kind not in "biuf":
        raise ModelError(f"it must be numbers, not {type(value).__name__}")
    if array.itemsize < 8:
        return array
    return converted(array, F32 if array.dtype.kind == "f" else I32)


def converted(array: Array, kind: OperandType) -> Array:
    """A read-only copy. Only a float may be rounded."""
    if kind.dtype.hasobject:
        raise ModelError(f"it cannot be a {kind.label}")
    with np.errstate(all="ignore"), DefaultFloats():
        result = array.astype(kind.dtype, order="C")
    if kind.dtype.kind != "f" and not np.array_equal(result, array):
        raise ModelError(f"it has a value that {kind.dtype} cannot hold")
    result.flags.writeable = False
    return result


def as_constant(operand: Operand, array: Array) -> Operand:
    value = converted(array, operand.type)
    return replace(operand, lifetime=Lifetime.CONSTANT_COPY, value=value)


def omitted(name: str, kind: OperandType) -> Operand:
    """Even an operand with no value needs a valid type."""
    scale = 1.0 if is_quantized(kind) else 0.0
    operand = describe(kind, None if kind.is_tensor else (), scale, 0, 0, name)
    return replace(operand, lifetime=Lifetime.NO_VALUE)


def literal(slot: Slot, value: Any, kind: OperandType | None, bias_scale: float) -> Operand:
    """The constant that stands for a plain value given as the slot's argument."""
    name = slot.name
    if isinstance(value, str) and name in _WORDS:
        if value.lower() not in _WORDS[name]:
            raise ModelError(f"it is {value!r}, which is not one of {list(_WORDS[name])}")
        value = _WORDS[name][value.lower()]
    array = natural_array(value)
    kind = kind or type_of(array.dtype)
    if is_quantized(kind):
        raise ModelError(f"it must be {kind.label}, so make it with `constant` and give its scale")
    if array.ndim and not kind.is_tensor:
        raise ModelError(f"it must be one number, not an array of shape {list(array.shape)}")
    array = np.atleast_1d(array) if kind.is_tensor else array
    # An empty array omits an optional argument, but IF and WHILE pass it on as a value.
    if not array.size and slot.optional and slot.kind != "ANY":
        return omitted(name, kind)
    scale = bias_scale if name == "bias" and kind is I32 else 0.0
    return as_constant(describe(kind, array.shape, scale, 0, 0, name), array)
