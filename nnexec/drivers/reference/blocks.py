"""Operations that move blocks of elements between axes. Images are NHWC."""

from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.movement import surround
from nnexec.graph import Array, Shape
from nnexec.ops.definitions.blocks import Blocks, Groups, as_image
from nnexec.ops.node import AnyNode, Node


def _regroup(node: AnyNode, values: Array, split: Shape, order: Shape) -> Array:
    return values.reshape(split).transpose(order).reshape(node.output.shape)


@implements("CHANNEL_SHUFFLE")
def channel_shuffle(node: Node[Groups], values: Array) -> Array:
    number, axis = node.params
    split = (*values.shape[:axis], number, -1, *values.shape[axis + 1 :])
    return values.reshape(split).swapaxes(axis, axis + 1).reshape(values.shape)


@implements("DEPTH_TO_SPACE")
def depth_to_space(node: Node[Blocks], values: Array) -> Array:
    split = (*values.shape[:3], node.params.height, node.params.width, -1)
    return _regroup(node, values, split, (0, 1, 3, 2, 4, 5))


@implements("BATCH_TO_SPACE_ND")
def batch_to_space(node: Node[Blocks], values: Array) -> Array:
    (height, width, crops), (_, rows, columns, depth) = node.params, as_image(values.shape)
    blocks = values.reshape(height, width, -1, rows, columns, depth).transpose(2, 3, 0, 4, 1, 5)
    image = blocks.reshape(-1, rows * height, columns * width, depth)
    pairs = zip(crops, image.shape, strict=True)
    cropped = image[tuple(slice(before, size - after) for (before, after), size in pairs)]
    return cropped.reshape(node.output.shape)


@implements("SPACE_TO_DEPTH", "SPACE_TO_BATCH_ND")
def from_space(node: Node[Blocks], values: Array) -> Array:
    (height, width, margins), (_, rows, columns, _) = node.params, as_image(node.output.shape)
    padded = surround(values.reshape(as_image(values.shape)), margins, node.output.zero_point)
    split = (len(values), rows, height, columns, width, -1)
    order = (0, 1, 3, 2, 4, 5) if node.type == "SPACE_TO_DEPTH" else (2, 4, 0, 1, 3, 5)
    return _regroup(node, padded, split, order)
