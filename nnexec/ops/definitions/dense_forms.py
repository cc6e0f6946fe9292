"""The two forms of FULLY_CONNECTED whose options ask for arithmetic of their own."""

import math
from dataclasses import dataclass

from nnexec.ops.definitions.convolution import fully_connected
from nnexec.ops.entry import Arguments, Resolved, litert, require
from nnexec.ops.node import Activation
from nnexec.ops.types import F32, I32, PER_CHANNEL, QS8, QS16, QU8, STORING, U8

SHUFFLED, MICROSCALED = "SHUFFLED_FULLY_CONNECTED", "MICROSCALED_FULLY_CONNECTED"
TILE = 4, 16  # shuffled weights are stored one such tile after another
BLOCK = 32  # inputs that share a power of two


@dataclass(frozen=True)
class Microscaled:
    """Inputs become int4. A block's scale is the least that takes it to at most `reach`."""

    activation: Activation
    reach: float
    is_centered: bool  # each weight stands for half a step more


@litert(
    SHUFFLED,
    data="input weights bias",
    parameters="activation keep_dims",
    typings=[(QU8, QU8, I32, QS16, workspace) for workspace in STORING[U8]],
)
def shuffled(arguments: Arguments) -> Resolved:
    """Its second output is LiteRT's workspace."""
    layer, (rows, weights, _) = fully_connected(arguments), arguments.data
    require(
        not any(size % side for size, side in zip(weights.shape, TILE, strict=True)),
        f"its weights, {weights}, of shape {list(weights.shape)}, are no whole tiles of 4x16",
    )
    require(
        rows.zero_point == weights.zero_point == 128 and not arguments.outputs[0].zero_point,
        "its input and weights need zero point 128, and its output 0",
    )
    assert layer.shapes
    return layer._replace(shapes=[*layer.shapes, rows.shape])


@litert(
    MICROSCALED,
    data="input weights bias?",
    parameters="activation keep_dims dilation is_centered",
    typings=[(F32, kind, *rest) for kind in (QS8, PER_CHANNEL) for rest in ([F32], [F32, F32])],
)
def microscaled(arguments: Arguments) -> Resolved:
    layer, weights = fully_connected(arguments), arguments["weights"]
    require(
        not weights.zero_point and weights.shape[1] % BLOCK == 0,
        f"its weights, {weights}, need zero point 0, and rows of a multiple of {BLOCK} values",
    )
    reach = 7 + arguments.positive_real("dilation", or_zero=True)
    require(reach < math.inf, "its dilation must be finite")
    return layer._replace(
        params=Microscaled(arguments.activation(), reach, arguments.flag("is_centered"))
    )
