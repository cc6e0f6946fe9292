"""Operations that scale each element by a statistic of those around it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, normalize_axis, require
from nnexec.ops.node import QUANT8, QUANTIZED
from nnexec.ops.signature import Declaration
from nnexec.ops.types import F32, FLOATS, I8, QS8, QS16, QU8, REALS, U8, uniform

# By operation, input type and output type: the output's steps in a unit, and its zero point.
_FIXED_OUTPUTS = {
    ("SOFTMAX", QS8, QS8): (256, -128),
    ("SOFTMAX", QS16, QS16): (32768, 0),
    ("LOG_SOFTMAX", QU8, QU8): (16, 255),
    ("LOG_SOFTMAX", QS8, QS8): (16, 127),
    ("L2_NORMALIZATION", QU8, QU8): (128, 128),
    ("L2_NORMALIZATION", QS8, QS8): (128, 0),
    ("L2_NORMALIZATION", U8, QU8): (128, 128),
    ("L2_NORMALIZATION", I8, QS8): (128, 0),
}


class Softmax(NamedTuple):
    beta: float
    axis: int


class LocalResponse(NamedTuple):
    radius: int
    bias: float
    alpha: float
    beta: float
    axis: int


class InstanceNormalization(NamedTuple):
    gamma: float
    beta: float
    epsilon: float


def _level_3_unless_rank(*ranks: int) -> Callable[[Declaration], tuple[int, str]]:
    why = f"its input does not have rank {' or '.join(map(str, ranks))}"
    return lambda declaration: (1 if len(declaration["input"].shape or ()) in ranks else 3, why)


def _axis(arguments: Arguments) -> int:
    source = arguments.data[0]
    require(source.shape, f"{source} is a scalar")
    axis = arguments.integer("axis") if "axis" in arguments else -1
    return normalize_axis(axis, len(source.shape))


def _require_output(arguments: Arguments) -> None:
    output = arguments.outputs[0]
    if fixed := _FIXED_OUTPUTS.get((arguments.type, arguments.data[0].operand.type, output.type)):
        steps, zero_point = fixed
        require(
            output.zero_point == zero_point and abs(steps * output.scale - 1) <= 1e-3,
            f"its {output.dtype} output needs scale 1/{steps} and zero point {zero_point}, "
            f"not {output.scale:g} and {output.zero_point}",
        )


@litert(
    "SOFTMAX",
    data="input",
    parameters="beta",
    typings=[*uniform([*FLOATS, *QUANTIZED]), (QU8, QS16), (QS8, QS16)],
)
@litert("LOG_SOFTMAX", data="input", parameters="beta", typings=uniform([F32, *QUANT8]))
@nnapi(
    "SOFTMAX",
    inputs="input: T rank 1..4, beta: real = 1.0 |3 axis: int = -1",
    types=REALS,
    extra_level=_level_3_unless_rank(2, 4),
    output_quantization={QU8: (1 / 256, 0), QS8: (1 / 256, -128)},
)
@nnapi("LOG_SOFTMAX", inputs="input: T, beta: real = 1.0, axis: int = -1", types=FLOATS, level=3)
def softmax(arguments: Arguments) -> Resolved:
    axis, beta = _axis(arguments), arguments.real("beta")
    require(beta > 0 or not arguments.is_nnapi, f"its beta must be positive, not {beta}")
    require(0 <= beta < math.inf, f"its beta must be finite and not negative, not {beta}")
    _require_output(arguments)
    return Resolved(Softmax(beta, axis), [arguments.data[0].shape])


@litert("L2_NORMALIZATION", data="input", typings=[*uniform([F32, *QUANT8]), (U8, QU8), (I8, QS8)])
@nnapi(
    "L2_NORMALIZATION",
    inputs="input: T rank 1..4 |3 axis: int = -1",
    types=REALS,
    levels={QU8: 3},
    extra_level=_level_3_unless_rank(4),
    output_quantization={QU8: (1 / 128, 128), QS8: (1 / 128, 0)},
)
def l2_normalization(arguments: Arguments) -> Resolved:
    """The parameter is the axis."""
    _require_output(arguments)
    return Resolved(_axis(arguments), [arguments.data[0].shape])


@litert(
    "LOCAL_RESPONSE_NORMALIZATION",
    data="input",
    parameters="radius bias alpha beta",
    typings=uniform([F32]),
)
@nnapi(
    "LOCAL_RESPONSE_NORMALIZATION",
    inputs="input: T rank 1..4, radius: int, bias alpha beta: real |3 axis: int = -1",
    types=FLOATS,
    extra_level=_level_3_unless_rank(4),
)
def local_response_normalization(arguments: Arguments) -> Resolved:
    radius = arguments.integer("radius")
    require(radius >= 0, f"its radius must not be negative, but is {radius}")
    bias, alpha, beta = map(arguments.real, ("bias", "alpha", "beta"))
    params = LocalResponse(radius, bias, alpha, beta, _axis(arguments))
    return Resolved(params, [arguments.data[0].shape])


@nnapi(
    "INSTANCE_NORMALIZATION",
    inputs="input: T image, gamma beta epsilon: real, nchw: bool = False",
    outputs="output: T image",
    types=FLOATS,
    level=3,
)
def instance_normalization(arguments: Arguments) -> Resolved:
    params = InstanceNormalization(*map(arguments.real, InstanceNormalization._fields))
    return Resolved(params, [arguments.data[0].shape])
