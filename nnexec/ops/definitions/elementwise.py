"""Operations in which each output element depends on one element of each input."""

import math
from itertools import product, zip_longest

import numpy as np

from nnexec.graph import Shape
from nnexec.ops.definitions.conversion import DEQUANTIZING, QUANTIZING, require_scales
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require
from nnexec.ops.node import QUANT8, QUANTIZED, Activation
from nnexec.ops.signature import Declaration
from nnexec.ops.types import (
    BOOL8,
    C64,
    F32,
    F64,
    FILE_FLOATS,
    FIXED_SIZE,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    NUMBERS,
    PER_CHANNEL,
    QS8,
    QS16,
    QSYM8,
    QU8,
    QU16,
    REALS,
    STRING,
    U8,
    U16,
    U32,
    by_storage,
    uniform,
)

_FUSED = "a b: T rank 1..4, activation: int = 0"
_UP_TO_4D = "input: T rank 1..4"
_EQUALITIES = ("EQUAL", "NOT_EQUAL")
_ORDERS = ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_COMPARISONS = (*_EQUALITIES, *_ORDERS)
_ARITHMETIC = (*FLOATS, I16, I32, I64, *QUANTIZED)
_SIGNED = (I8, I16, I32, I64)
_ORDERED = (*FILE_FLOATS, *_SIGNED, U8)
_COMPARED = [(kind, kind, BOOL8) for kind in (*_ORDERED, *QUANTIZED, BOOL8)]
_CAST_ONLY_TO_ITSELF = (BOOL8, QS8, QSYM8, QU16, QS16)


def broadcast_shape(a: Shape, b: Shape) -> Shape:
    pairs = list(zip_longest(a[::-1], b[::-1], fillvalue=1))[::-1]
    require(
        all(left == right or 1 in (left, right) for left, right in pairs),
        f"shapes {list(a)} and {list(b)} do not broadcast",
    )
    return tuple(right if left == 1 else left for left, right in pairs)


def _check_product_scale(declaration: Declaration) -> None:
    output = declaration["output"]
    with np.errstate(all="ignore"):
        least = float(np.float32(declaration["a"].scale * declaration["b"].scale))
    require(
        output.type not in QUANT8 or output.scale > least,
        f"{declaration.describe('output')} has scale {output.scale:g}, "
        f"but needs more than the product of the inputs' scales, {least:g}",
    )


def _are_shifts_apart(arguments: Arguments) -> bool:
    """Whether every scale is a power of two, and the output's is the coarser input's."""
    scales = [each.scale for each in arguments.data] + [arguments.outputs[0].scale]
    logs = list(map(math.log2, scales))
    *inputs, output = map(round, logs)
    return all(abs(log - round(log)) < 1e-3 for log in logs) and max(inputs) == output


@litert(
    "ADD", "SUB", data="a b", parameters="activation by_shifts", typings=uniform(_ARITHMETIC, 2)
)
@litert("MUL", data="a b", parameters="activation", typings=uniform([*_ARITHMETIC, U32, C64], 2))
@litert("DIV", data="a b", parameters="activation", typings=uniform([*FLOATS, I32, *QUANTIZED], 2))
@litert("FLOOR_DIV", "FLOOR_MOD", data="a b", typings=by_storage(uniform([F32, *_SIGNED], 2)))
@litert("POW", data="base exponent", typings=uniform([F32, I32], 2))
@litert("ATAN2", data="y x", typings=uniform([*FILE_FLOATS, F64], 2))
@litert("MAXIMUM", "MINIMUM", data="a b", typings=by_storage(uniform(_ORDERED, 2)))
@litert("SQUARED_DIFFERENCE", data="a b", typings=uniform([*FLOATS, I32, QS8], 2))
@litert("PRELU", data="input alpha", typings=[*uniform(REALS, 2), (QS16, QS8, QS16)])
@litert(*_EQUALITIES, data="a b", typings=[*_COMPARED, (I16, QS16, BOOL8), (STRING, STRING, BOOL8)])
@litert(*_ORDERS, data="a b", typings=_COMPARED + by_storage([(I16, I16, BOOL8)]))
@litert("LOGICAL_AND", "LOGICAL_OR", data="a b", typings=uniform([BOOL8], 2))
@litert(
    "BITWISE_XOR",
    "RIGHT_SHIFT",
    data="a b",
    typings=by_storage(uniform([I8, I16, I32, U8, U16, U32], 2)),
)
@nnapi("ADD", inputs=_FUSED, types=NUMBERS, levels={I32: 4})
@nnapi("SUB", inputs=_FUSED, types=NUMBERS, level=2, levels={QU8: 3, I32: 4})
@nnapi("MUL", inputs=_FUSED, types=NUMBERS, levels={I32: 4}, check=_check_product_scale)
@nnapi("DIV", inputs=_FUSED, types=[*FLOATS, I32], level=2, levels={I32: 4})
@nnapi("POW", inputs="base exponent: T", types=FLOATS, level=3)
@nnapi("MAXIMUM", "MINIMUM", inputs="a b: T", types=NUMBERS, level=3)
@nnapi("PRELU", inputs="input alpha: T", types=REALS, level=3)
@nnapi(*_COMPARISONS, inputs="a b: T", outputs="output: BOOL8", types=[*NUMBERS, BOOL8], level=3)
@nnapi("LOGICAL_AND", "LOGICAL_OR", inputs="a b: T", types=[BOOL8], level=3)
def binary(arguments: Arguments) -> Resolved:
    """The parameter is the activation."""
    a, b = arguments.data
    shape = broadcast_shape(a.shape, b.shape)
    activation = arguments.activation() if "activation" in arguments else Activation.NONE
    if arguments.is_nnapi and a.operand.type is I32:
        require(activation is Activation.NONE, "on int32 it takes no activation")
    require(a.operand.type is not C64 or not activation, "on complex64 it takes no activation")
    if a.operand.type is QS16 and "by_shifts" in arguments:
        by_shifts = arguments.flag("by_shifts") and _are_shifts_apart(arguments)
        return Resolved(activation, [shape], type=f"SHIFTED_{arguments.type}" * by_shifts)
    return Resolved(activation, [shape])


@litert("ADD_N", data="inputs*", typings=uniform([F32, I32]))
def add_n(arguments: Arguments) -> Resolved:
    shape = arguments.data[0].shape
    for part in arguments.data:
        require(part.shape == shape, f"shapes {list(shape)} and {list(part.shape)} differ")
    return Resolved(None, [shape])


@litert(
    "SELECT",
    "SELECT_V2",
    data="condition a b",
    typings=by_storage((BOOL8, *typing) for typing in uniform(FIXED_SIZE, 2)),
)
@nnapi("SELECT", inputs="condition: BOOL8, a b: T", types=NUMBERS, level=3)
def select(arguments: Arguments) -> Resolved:
    """The parameter is the shape in which the condition broadcasts against the output."""
    condition, a, b = (tensor.shape for tensor in arguments.data)
    declared = arguments.outputs[0].shape or ()
    if not arguments.is_nnapi and {*condition, *a, *b, *declared} <= {1}:
        return Resolved((), [(1,) * len(declared)])  # files mix [] and [1] for single numbers
    if arguments.type == "SELECT_V2":
        return Resolved(condition, [broadcast_shape(condition, broadcast_shape(a, b))])
    allowed = [a] if arguments.is_nnapi else [a, a[:1], ()]
    require(
        condition in allowed and a == b, f"shapes {list(condition)}, {list(a)} and {list(b)} differ"
    )
    return Resolved(condition + (1,) * (len(a) - len(condition)), [a])


@litert("LOGISTIC", "TANH", data="input", typings=uniform([*FILE_FLOATS, *QUANTIZED]))
@litert(
    *("RELU", "RELU1", "RELU6", "RELU_0_TO_1"),
    data="input",
    typings=uniform([*FLOATS, *QUANTIZED]),
)
@litert("HARD_SWISH", data="input", typings=uniform([*FLOATS, *QUANT8]))
@litert("EXP", "LOG", "SQRT", "RSQRT", data="input", typings=uniform([*FLOATS, QS8, QS16]))
@litert(
    "SIN", "COS", "FLOOR", "CEIL", "ROUND", "SQUARE", data="input", typings=uniform(FILE_FLOATS)
)
@litert("ABS", data="input", typings=uniform([*FLOATS, I16, I32, QS8, QS16]))
@litert("NEG", data="input", typings=by_storage(uniform([*FILE_FLOATS, *_SIGNED])))
@litert("SIGN", data="input", typings=uniform([*FLOATS, F64, I32, I64]))
@litert("LOGICAL_NOT", data="input", typings=uniform([BOOL8]))
@litert("QUANTIZE", data="input", typings=QUANTIZING)
@litert("DEQUANTIZE", data="input", typings=DEQUANTIZING)
@nnapi("RELU", "RELU1", "RELU6", inputs=_UP_TO_4D, outputs="output: T like input", types=REALS)
@nnapi(
    "LOGISTIC",
    inputs=_UP_TO_4D,
    types=REALS,
    output_quantization={QU8: (1 / 256, 0), QS8: (1 / 256, -128)},
)
@nnapi(
    "TANH",
    inputs=_UP_TO_4D,
    types=REALS,
    levels={QU8: 3},
    output_quantization={QU8: (1 / 128, 128), QS8: (1 / 128, 0)},
)
@nnapi("HARD_SWISH", inputs="input: T", types=REALS, level=4)
@nnapi("FLOOR", inputs=_UP_TO_4D, types=FLOATS)
@nnapi("EXP", "LOG", "SIN", "SQRT", inputs="input: T", types=FLOATS, level=3)
@nnapi("RSQRT", inputs="input: T", types=REALS, level=3, levels={QU8: 7, QS8: 7})
@nnapi("ABS", inputs="input: T", types=[*FLOATS, I32], level=3, levels={I32: 4})
@nnapi("NEG", inputs="input: T", types=[*FLOATS, I32], level=3)
@nnapi("LOGICAL_NOT", inputs="input: T", types=[BOOL8], level=3)
@nnapi("QUANTIZE", inputs="input: T", outputs="output: U", types=product(FLOATS, QUANT8), level=3)
@nnapi(
    "DEQUANTIZE",
    inputs=_UP_TO_4D,
    outputs="output: U",
    types=product([*QUANT8, QSYM8, PER_CHANNEL], FLOATS),
)
def unary(arguments: Arguments) -> Resolved:
    source, output = arguments.data[0], arguments.outputs[0]
    if output.type is QS16 and arguments.type in ("LOGISTIC", "TANH"):
        require(
            abs(math.log2(output.scale) + 15) < 1e-3
            and source.zero_point == output.zero_point == 0,
            "on int16 it needs zero points of 0 and an output scale of 1/32768",
        )
    if arguments.type in ("QUANTIZE", "DEQUANTIZE") and not arguments.is_nnapi:
        if arguments.type == "QUANTIZE" and output.type in FLOATS:
            return Resolved(False, [source.shape], type="CAST")
        require_scales("input", source.operand, source.shape)
        require_scales("output", output, source.shape)
    return Resolved(None, [source.shape])


@litert("ELU", data="input", parameters="alpha", typings=uniform([*FLOATS, QS8]))
@litert("LEAKY_RELU", data="input", parameters="alpha", typings=uniform([*FLOATS, *QUANTIZED]))
@nnapi("ELU", inputs="input: T, alpha: real = 1.0", types=FLOATS, level=4)
def sloped(arguments: Arguments) -> Resolved:
    """The parameter is alpha."""
    return Resolved(arguments.real("alpha"), [arguments.data[0].shape])


@litert("GELU", data="input", parameters="approximate", typings=uniform([*FLOATS, *QUANTIZED]))
def gelu(arguments: Arguments) -> Resolved:
    """The parameter says whether tanh stands in for the error function."""
    return Resolved(arguments.flag("approximate"), [arguments.data[0].shape])


@litert("FAKE_QUANT", data="input", parameters="low high bits", typings=uniform([F32]))
def fake_quant(arguments: Arguments) -> Resolved:
    """The parameter is the two ends of the range, and the number of steps between them."""
    low, high, bits = arguments.real("low"), arguments.real("high"), arguments.integer("bits")
    require(-math.inf < low < high < math.inf, f"{low:g} to {high:g} is not a range")
    require(1 <= bits <= 30, f"its number of bits must be from 1 to 30, not {bits}")
    return Resolved((low, high, 2**bits - 1), [arguments.data[0].shape])


@litert(
    "BUCKETIZE", data="input", parameters="boundaries", typings=product([F32, F64, I32, I64], [I32])
)
def bucketize(arguments: Arguments) -> Resolved:
    """The parameter is the boundaries, which a file gives as the bytes of float32 values."""
    boundaries = arguments.array("boundaries").view(np.float32)
    require((boundaries[:-1] <= boundaries[1:]).all(), "its boundaries must ascend")
    return Resolved(boundaries, [arguments.data[0].shape])


def _check_same_shape(declaration: Declaration) -> None:
    require(
        declaration["output"].admits(declaration["input"].shape),
        f"{declaration.describe('output')} must have the shape of its input",
    )


@litert("CAST", data="input", typings=by_storage(product(FIXED_SIZE, repeat=2)))
@nnapi(
    "CAST",
    inputs="input: T",
    outputs="output: U",
    types=[*product([*FLOATS, I32, QU8], repeat=2), *uniform(_CAST_ONLY_TO_ITSELF)],
    level=3,
    levels=dict.fromkeys(_CAST_ONLY_TO_ITSELF, 4),
    check=_check_same_shape,
)
def cast(arguments: Arguments) -> Resolved:
    """The parameter says whether integers saturate, as in NNAPI, or wrap, as in LiteRT."""
    return Resolved(arguments.is_nnapi, [arguments.data[0].shape])
