"""Operations that move elements."""

import numpy as np
from numpy.typing import ArrayLike

from nnexec.arithmetic.conversion import requantize_part
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.definitions.padding import Margins, Mirror, padded_shape
from nnexec.ops.node import AnyNode, Node


@implements("FILL")
def fill(node: AnyNode, value: Array) -> Array:
    return np.full(node.output.shape, value.reshape(()))


@implements("BROADCAST_TO")
def broadcast_to(node: AnyNode, values: Array) -> Array:
    return np.broadcast_to(values, node.output.shape)


@implements("BITCAST")
def bitcast(node: AnyNode, values: Array) -> Array:
    return values.ravel().view(node.output.dtype).reshape(node.output.shape)


@implements("RANK", "SHAPE", "BROADCAST_ARGS")
def describe(node: Node[Array], *_: Array) -> Array:
    return node.params


@implements("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def reshape(node: AnyNode, values: Array) -> Array:
    return values.reshape(node.output.shape)


@implements("TRANSPOSE")
def transpose(node: Node[tuple[int, ...]], values: Array) -> Array:
    return values.transpose(node.params)


@implements("CONCATENATION")
def concatenation(node: Node[int], *parts: Array) -> Array:
    pairs = zip(parts, node.inputs, strict=True)
    return np.concatenate([requantize_part(*pair, node.output) for pair in pairs], node.params)


@implements("PACK")
def pack(node: Node[int], *parts: Array) -> Array:
    return np.stack(parts, node.params)


@implements("SPLIT", "SPLIT_V")
def split(node: Node[int], values: Array) -> list[Array]:
    ends = np.cumsum([part.shape[node.params] for part in node.outputs])
    return np.split(values, ends[:-1], node.params)


@implements("UNPACK")
def unpack(node: Node[int], values: Array) -> list[Array]:
    parts = np.moveaxis(values, node.params, 0)
    return [parts[k, ...] for k in range(len(parts))]


def surround(values: Array, margins: Margins, fill: ArrayLike) -> Array:
    padded = np.full(padded_shape(values.shape, margins), fill, values.dtype)
    pairs = zip(margins, values.shape, strict=True)
    padded[tuple(slice(before, before + size) for (before, _), size in pairs)] = values
    return padded


@implements("PAD")
def pad(node: Node[Margins], values: Array, fill: Array | None = None) -> Array:
    background = node.output.zero_point if fill is None else fill.reshape(())
    return surround(values, node.params, background)


@implements("MIRROR_PAD")
def mirror_pad(node: Node[Mirror], values: Array) -> Array:
    margins, repeats_edge = node.params
    return np.pad(values, margins, "symmetric" if repeats_edge else "reflect")


@implements("READ_VARIABLE", "ASSIGN_VARIABLE")
def move_variable(node: Node[None], value: Array) -> Array:
    return value
