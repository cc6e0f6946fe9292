"""Operations that move blocks of elements between axes."""

from typing import NamedTuple

from nnexec.graph import Shape
from nnexec.ops.definitions.movement import LIKE_INPUT
from nnexec.ops.definitions.padding import Margins, padded_shape, read_margins, zero_padding_level
from nnexec.ops.entry import (
    Arguments,
    Resolved,
    litert,
    nnapi,
    normalize_axis,
    require,
    require_rank,
)
from nnexec.ops.types import COPIED_NUMBERS, REALS

_LAYOUT = "|3 nchw: bool = False"
_IMAGE = "output: T image like input"


class Groups(NamedTuple):
    number: int
    axis: int


class Blocks(NamedTuple):
    """`margins` pad the image that is cut into blocks, or crop the one that is put together."""

    height: int
    width: int
    margins: Margins = ((0, 0),) * 4


def _divided(size: int, parts: int, what: str) -> int:
    require(size % parts == 0, f"its {what}, {size}, is not a multiple of {parts}")
    return size // parts


@nnapi(
    "CHANNEL_SHUFFLE",
    inputs="input: T rank 1..4, groups: int, axis: int = -1",
    outputs=LIKE_INPUT,
    types=REALS,
    level=3,
)
def channel_shuffle(arguments: Arguments) -> Resolved:
    shape, groups = arguments.data[0].shape, arguments.positive("groups")
    axis = normalize_axis(arguments.integer("axis"), len(shape))
    _divided(shape[axis], groups, "number of channels")
    return Resolved(Groups(groups, axis), [shape])


def as_image(shape: Shape) -> Shape:
    """A sequence, of rank 3, is an image one column wide."""
    return shape if len(shape) == 4 else (*shape[:2], 1, shape[2])


def _blocks(arguments: Arguments) -> Blocks:
    source = arguments.data[0]
    if "block_size" in arguments:
        require_rank(source, 4)
        side = arguments.positive("block_size")
        return Blocks(side, side)
    axes, sides = len(source.shape) - 2, arguments.integers("block_shape")
    require(axes in (1, 2), f"{source} has shape {list(source.shape)}, but needs rank 3 or 4")
    require(
        len(sides) == axes and min(sides) > 0,
        f"its block_shape must be {('one positive number', 'two positive numbers')[axes - 1]}, "
        f"not {sides}",
    )
    margins = read_margins(arguments, axes) if "paddings" in arguments else ()
    height, width = (*sides, 1)[:2]
    return Blocks(height, width, ((0, 0), *margins, (0, 0), (0, 0), (0, 0))[:4])


def _resolved(arguments: Arguments, blocks: Blocks, image: Shape) -> Resolved:
    is_sequence = len(arguments.data[0].shape) == 3
    return Resolved(blocks, [(*image[:2], image[3]) if is_sequence else image])


@litert("DEPTH_TO_SPACE", data="input", parameters="block_size", typings=COPIED_NUMBERS)
@litert(
    "BATCH_TO_SPACE_ND", data="input", parameters="block_shape paddings", typings=COPIED_NUMBERS
)
@nnapi(
    "DEPTH_TO_SPACE",
    inputs=f"input: T image, block_size: int {_LAYOUT}",
    outputs=_IMAGE,
    types=REALS,
)
@nnapi(
    "BATCH_TO_SPACE_ND",
    inputs=f"input: T image, block_shape: ints rank 1 {_LAYOUT}",
    outputs=_IMAGE,
    types=REALS,
    level=2,
)
def to_space(arguments: Arguments) -> Resolved:
    blocks = _blocks(arguments)
    batch, height, width, depth = as_image(arguments.data[0].shape)
    if arguments.type == "DEPTH_TO_SPACE":
        depth = _divided(depth, blocks.height * blocks.width, "depth")
    else:
        batch = _divided(batch, blocks.height * blocks.width, "batch")
    whole = batch, height * blocks.height, width * blocks.width, depth
    image = tuple(size - sum(crop) for size, crop in zip(whole, blocks.margins, strict=True))
    require(min(image) >= 0, f"its crops are larger than shape {list(whole)}")
    return _resolved(arguments, blocks, image)


@litert("SPACE_TO_DEPTH", data="input", parameters="block_size", typings=COPIED_NUMBERS)
@litert(
    "SPACE_TO_BATCH_ND", data="input", parameters="block_shape paddings", typings=COPIED_NUMBERS
)
@nnapi(
    "SPACE_TO_DEPTH",
    inputs=f"input: T image, block_size: int {_LAYOUT}",
    outputs=_IMAGE,
    types=REALS,
)
@nnapi(
    "SPACE_TO_BATCH_ND",
    inputs=f"input: T image, block_shape: ints rank 1, paddings: ints rank 2 {_LAYOUT}",
    outputs=_IMAGE,
    types=REALS,
    level=2,
    extra_level=zero_padding_level,
)
def from_space(arguments: Arguments) -> Resolved:
    blocks = _blocks(arguments)
    batch, height, width, depth = padded_shape(as_image(arguments.data[0].shape), blocks.margins)
    grid = _divided(height, blocks.height, "height"), _divided(width, blocks.width, "width")
    if arguments.type == "SPACE_TO_DEPTH":
        return Resolved(blocks, [(batch, *grid, depth * blocks.height * blocks.width)])
    source, output = arguments.data[0], arguments.outputs[0]
    require(
        output.zero_point in (0, source.zero_point),
        f"{source} must have the output's zero point, which fills its margins",
    )
    return _resolved(arguments, blocks, (batch * blocks.height * blocks.width, *grid, depth))
