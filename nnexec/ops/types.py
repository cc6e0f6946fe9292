"""Short names for tensor types, which signatures use too, and the feature level of each."""

from collections.abc import Iterable
from itertools import product

from nnexec.graph import OperandType

BOOL8 = OperandType.TENSOR_BOOL8
C64 = OperandType.TENSOR_COMPLEX64
C128 = OperandType.TENSOR_COMPLEX128
F16 = OperandType.TENSOR_FLOAT16
F32 = OperandType.TENSOR_FLOAT32
F64 = OperandType.TENSOR_FLOAT64
I32 = OperandType.TENSOR_INT32
I64 = OperandType.TENSOR_INT64
I16 = OperandType.TENSOR_INT16
I8 = OperandType.TENSOR_INT8
U8 = OperandType.TENSOR_UINT8
U16 = OperandType.TENSOR_UINT16
U32 = OperandType.TENSOR_UINT32
U64 = OperandType.TENSOR_UINT64
QU8 = OperandType.TENSOR_QUANT8_ASYMM
QS8 = OperandType.TENSOR_QUANT8_ASYMM_SIGNED
QSYM8 = OperandType.TENSOR_QUANT8_SYMM
QU16 = OperandType.TENSOR_QUANT16_ASYMM
QS16 = OperandType.TENSOR_QUANT16_SYMM
PER_CHANNEL = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL
GROUPED_U8 = OperandType.TENSOR_QUANT8_GROUPED
GROUPED_S8 = OperandType.TENSOR_QUANT8_GROUPED_SIGNED
GROUPED_S16 = OperandType.TENSOR_QUANT16_GROUPED
BF16 = OperandType.TENSOR_BFLOAT16
F8_E4M3 = OperandType.TENSOR_FLOAT8_E4M3FN
F8_E5M2 = OperandType.TENSOR_FLOAT8_E5M2
STRING = OperandType.TENSOR_STRING

GROUPED = (GROUPED_U8, GROUPED_S8, GROUPED_S16)
FLOATS = (F32, F16)
FILE_FLOATS = (*FLOATS, BF16)
REALS = (*FLOATS, QU8, QS8)
NUMBERS = (*REALS, I32)
PLAIN = (F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, C64, BOOL8)
# The types of a file's elements, apart from any quantization.
FIXED_SIZE = (*PLAIN, F16, BF16, F8_E4M3, F8_E5M2, C128)
ELEMENTS = (*FIXED_SIZE, STRING)
# The types that store such integers: plain, with one scale, and with several.
STORING = {
    I8: (I8, QS8, PER_CHANNEL, GROUPED_S8),
    U8: (U8, QU8, GROUPED_U8),
    I16: (I16, QS16, GROUPED_S16),
}

# Feature levels run from 1 to 8. The types that are missing here are not NNAPI's.
EXPERIMENTAL = 9
TYPE_LEVELS = {
    **dict.fromkeys([OperandType.FLOAT32, OperandType.INT32, OperandType.UINT32, F32, I32, QU8], 1),
    **dict.fromkeys([OperandType.BOOL, OperandType.FLOAT16, BOOL8, F16], 3),
    **dict.fromkeys([QSYM8, QU16, QS16, PER_CHANNEL], 3),
    **dict.fromkeys([QS8, OperandType.SUBGRAPH], 4),
}

Typing = tuple[OperandType, ...]


def uniform(types: Iterable[OperandType], inputs: int = 1) -> list[Typing]:
    """A file's typings in which the inputs and the output all have one type."""
    return [(kind,) * (inputs + 1) for kind in types]


def by_storage(typings: Iterable[Typing]) -> list[Typing]:
    """For an operation on stored values, whose plain integers may have any quantization."""
    choices = ([STORING.get(kind, (kind,)) for kind in typing] for typing in typings)
    return [typing for each in choices for typing in product(*each)]


def with_indices(types: Iterable[OperandType], indices: Iterable[OperandType]) -> list[Typing]:
    """For an operation that gives some of its input's stored values, and then indices."""
    typings = by_storage((kind, kind, index) for kind, index in product(types, indices))
    return [(source, *dict.fromkeys(results)) for source, *results in typings]


COPIED = by_storage(uniform(ELEMENTS))
COPIED_NUMBERS = by_storage(uniform(FIXED_SIZE))
