"""What a file's tensor holds: its type, and how it is quantized."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnexec.errors import ModelError, UnsupportedError
from nnexec.graph import Array, OperandType, Quantization, Shape
from nnexec.ops import types
from nnexec.tflite.codes import Details, TensorType
from nnexec.tflite.flatbuffer import Table

_PLAIN: dict[int, OperandType] = {
    TensorType.FLOAT32: types.F32,
    TensorType.FLOAT16: types.F16,
    TensorType.INT32: types.I32,
    TensorType.UINT8: types.U8,
    TensorType.INT64: types.I64,
    TensorType.STRING: types.STRING,
    TensorType.BOOL: types.BOOL8,
    TensorType.INT16: types.I16,
    TensorType.COMPLEX64: types.C64,
    TensorType.INT8: types.I8,
    TensorType.FLOAT64: types.F64,
    TensorType.COMPLEX128: types.C128,
    TensorType.UINT64: types.U64,
    TensorType.RESOURCE: OperandType.RESOURCE,
    TensorType.UINT32: types.U32,
    TensorType.UINT16: types.U16,
    TensorType.INT4: types.I8,
    TensorType.BFLOAT16: types.BF16,
    TensorType.INT2: types.I8,
    TensorType.UINT4: types.U8,
    TensorType.FLOAT8_E4M3FN: types.F8_E4M3,
    TensorType.FLOAT8_E5M2: types.F8_E5M2,
}
_BITS: dict[int, int] = {TensorType.INT4: 4, TensorType.INT2: 2, TensorType.UINT4: 4}
# With one scale, with several, and the range of a zero point.
_QUANTIZED = {
    types.U8: (types.QU8, types.GROUPED_U8, range(256)),
    types.I8: (types.QS8, types.GROUPED_S8, range(-128, 128)),
    types.I16: (types.QS16, types.GROUPED_S16, range(-32768, 32768)),
}
_TYPE_NAMES = {int(each): each.name.lower() for each in TensorType}

Constants = Callable[[int], Array | None]  # of the subgraph, by index


class ElementType(NamedTuple):
    """As in `Operand`."""

    type: OperandType
    quantization: Quantization | None = None
    bits: int = 0
    lack: str = ""


def plain_type(tensor: Table) -> ElementType:
    """Without its quantization."""
    code = tensor.type
    if code not in _PLAIN:
        return ElementType(OperandType.OPAQUE, lack=_TYPE_NAMES.get(code, f"type {code}"))
    if tensor.external_buffer:
        return ElementType(OperandType.OPAQUE, lack=f"{_TYPE_NAMES[code]} in an external buffer")
    return ElementType(_PLAIN[code], bits=_BITS.get(code, 0))


def element_type(tensor: Table, shape: Shape, constants: Constants) -> ElementType:
    plain, stored = plain_type(tensor), tensor.quantization
    if stored is None or plain.lack:
        return plain
    try:
        kind, quantization = (
            _detailed(plain.type, stored, shape, constants)
            if stored.details_type
            else _affine(plain.type, stored, shape)
        )
    except UnsupportedError as error:
        return ElementType(OperandType.OPAQUE, lack=f"{_TYPE_NAMES[tensor.type]} with {error}")
    return ElementType(kind, quantization, plain.bits)


def _largest_scale(scales: Array) -> float:
    if scales.size > 1:
        low, high = scales.min(), scales.max()
    else:
        low = high = scales.item() if scales.size else 0
    if not (low >= 0 and high < math.inf):
        raise ModelError("it has a scale that is negative or not finite")
    return float(high)


def _zero_points(stored: Array, count: int, allowed: range) -> tuple[int, Array | None]:
    """One for all of `count` scales, or else one for each."""
    first = low = high = stored.item(0) if stored.size else 0
    if stored.size > 1:
        low, high = int(stored.min()), int(stored.max())
    if low < allowed[0] or high > allowed[-1] or (low != high and stored.size != count):
        each = "" if count == 1 else f", or one for each of its {count} scales"
        raise ModelError(f"it needs one zero point in {allowed[0]}..{allowed[-1]}{each}")
    return (first, None) if low == high else (0, stored.astype(np.int32))


def _affine(
    plain: OperandType, stored: Table, shape: Shape
) -> tuple[OperandType, Quantization | None]:
    if plain in (types.I32, types.I64):  # most layers ignore a bias's scales, so any may be stored
        scales = stored.array("scale")
        if len(scales) == 1:
            return plain, Quantization(scales, sum(stored.zero_point[:1]))
        return plain, Quantization(scales, axis=0) if shape == (len(scales) or -1,) else None
    # Old converters gave a scale of 0 to tensors that are not quantized.
    if plain not in _QUANTIZED or not _largest_scale(scales := stored.array("scale")):
        return plain, None
    whole, grouped, allowed = _QUANTIZED[plain]
    zero_point, zero_points = _zero_points(stored.array("zero_point"), len(scales), allowed)
    if len(scales) == 1:
        return whole, Quantization(scales, zero_point)
    axis = stored.quantized_dimension
    if not 0 <= axis < len(shape) or shape[axis] != len(scales):
        raise ModelError(f"it has {len(scales)} scales for axis {axis} of {list(shape)}")
    kind = types.PER_CHANNEL if plain is types.I8 and zero_points is None else grouped
    return kind, Quantization(scales, zero_point, axis, zero_points)


def _detailed(
    plain: OperandType, stored: Table, shape: Shape, constants: Constants
) -> tuple[OperandType, Quantization]:
    if stored.details_type != Details.BLOCKWISE:
        names = {Details.CUSTOM: "custom", Details.MULTI_AXIS: "multi-axis"}
        raise UnsupportedError(f"{names.get(stored.details_type, 'an unknown')} quantization")
    if plain not in _QUANTIZED:
        raise UnsupportedError("blockwise quantization")
    if not (details := stored.member("details", "BlockwiseQuantization")):
        raise ModelError("its blockwise quantization has no details")
    block = details.block_shape or (*(1,) * (len(shape) - 1), details.block_size)
    if len(block) != len(shape) or min(block) < 1:
        raise ModelError(f"its blocks, of {list(block)}, do not suit its shape, {list(shape)}")
    counts = [-(-size // extent) for size, extent in zip(shape, block, strict=True)]

    def grid(name: str, kinds: str) -> Array:
        values = constants(getattr(details, name))
        if values is None:
            raise UnsupportedError(f"blockwise {name} that are no constants")
        if values.dtype.kind not in kinds or values.size != math.prod(counts):
            raise ModelError(
                f"its blocks, of {list(block)}, need {name} of shape {counts}, "
                f"but have {values.dtype} of shape {list(values.shape)}"
            )
        return values.reshape(counts)

    _, grouped, allowed = _QUANTIZED[plain]
    scales, zero_point, zero_points = grid("scales", "fV"), 0, None
    if details.zero_points != -1:
        zero_point, zero_points = _zero_points(grid("zero_points", "iu"), scales.size, allowed)
    return grouped, Quantization(
        scales, zero_point, None, zero_points, block, not details.block_shape
    )
