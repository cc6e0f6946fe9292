"""Operations that add margins to a tensor."""

from typing import NamedTuple

import numpy as np

from nnexec.graph import Shape
from nnexec.ops.definitions.movement import (
    LIKE_INPUT,
    check_same_rank,
    constant_like,
    require_same_quantization,
)
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require
from nnexec.ops.node import QUANTIZED
from nnexec.ops.signature import Declaration
from nnexec.ops.types import COPIED_NUMBERS, FIXED_SIZE, NUMBERS, REALS, by_storage, uniform

Margins = tuple[tuple[int, int], ...]  # before and after, for each axis

_PADDED = "input: T rank 1..4, paddings: ints rank 2"


class Mirror(NamedTuple):
    margins: Margins
    repeats_edge: bool


def read_margins(arguments: Arguments, axes: int) -> Margins:
    shape, sizes = arguments["paddings"].shape, arguments.integers("paddings")
    require(
        shape == (axes, 2) or not arguments.is_nnapi,
        f"its paddings have shape {list(shape)}, but need [{axes}, 2]",
    )
    require(
        len(sizes) == 2 * axes and min(sizes, default=0) >= 0,
        f"its paddings must be two sizes for each of {axes} axes, not {sizes}",
    )
    return tuple(zip(sizes[::2], sizes[1::2], strict=True))


def padded_shape(shape: Shape, margins: Margins) -> Shape:
    return tuple(size + sum(margin) for size, margin in zip(shape, margins, strict=True))


def zero_padding_level(declaration: Declaration) -> tuple[int, str]:
    """Before level 3, what a quantized margin holds was defined only for a zero point of 0."""
    return 3 if declaration["input"].zero_point else 2, "it pads with a zero point other than 0"


@litert(
    "PAD",
    data="input value?",
    parameters="paddings",
    typings=COPIED_NUMBERS + by_storage(uniform(FIXED_SIZE, 2)),
)
@nnapi(
    "PAD", inputs=_PADDED, outputs=LIKE_INPUT, types=REALS, level=2, extra_level=zero_padding_level
)
def pad(arguments: Arguments) -> Resolved:
    """The parameter is the margins."""
    (source, *value), output = arguments.data, arguments.outputs[0]
    margins = read_margins(arguments, len(source.shape))
    if value:
        require(value[0].size == 1, "its padding value must be one number")
        require_same_quantization(arguments, value if source.operand.quantization else [])
    elif output.zero_point and not (source.operand.quantization and output.type in QUANTIZED):
        zero = constant_like(output, np.zeros((), output.dtype))  # as in LiteRT
        return Resolved(margins, [padded_shape(source.shape, margins)], inputs=(source, zero))
    return Resolved(margins, [padded_shape(source.shape, margins)])


@nnapi("PAD_V2", inputs=f"{_PADDED}, value: scalar", outputs=LIKE_INPUT, types=REALS, level=3)
def pad_v2(arguments: Arguments) -> Resolved:
    """A PAD node, with the value as a constant of the input's type."""
    source, given = arguments.data[0], arguments.array("value")
    value = given.astype(source.dtype)
    require(
        np.array_equal(value, given, equal_nan=True),
        f"its padding value, {given}, is outside the range of {source.dtype}",
    )
    return pad(arguments)._replace(
        type="PAD", inputs=(source, constant_like(source.operand, value))
    )


def _check_mirror_pad(declaration: Declaration) -> None:
    shape = declaration["input"].shape
    require(
        declaration["paddings"].admits((None if shape is None else len(shape), 2)),
        f"{declaration.describe('paddings')} needs two sizes for each axis of its input",
    )
    check_same_rank(declaration)


@litert("MIRROR_PAD", data="input", parameters="paddings mode", typings=COPIED_NUMBERS)
@nnapi(
    "MIRROR_PAD",
    inputs="input: T, paddings: ints rank 2, mode: int = 0",
    outputs=LIKE_INPUT,
    types=NUMBERS,
    level=7,
    check=_check_mirror_pad,
)
def mirror_pad(arguments: Arguments) -> Resolved:
    shape, mode = arguments.data[0].shape, arguments.integer("mode")
    require(mode in (0, 1), f"its mode must be 0 (reflect) or 1 (symmetric), not {mode}")
    margins = read_margins(arguments, len(shape))
    for axis, (size, margin) in enumerate(zip(shape, margins, strict=True)):
        require(
            max(margin) < size + mode,
            f"axis {axis} has size {size}, too few to mirror into margins {list(margin)}",
        )
    return Resolved(Mirror(margins, mode == 1), [padded_shape(shape, margins)])
