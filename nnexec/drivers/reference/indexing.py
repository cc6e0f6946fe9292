"""Operations that pick elements by position."""

import numpy as np

from nnexec.drivers.reference.driver import implements
from nnexec.errors import ExecutionError
from nnexec.graph import Array
from nnexec.ops.definitions.indexing import Gather
from nnexec.ops.node import AnyNode, Node


@implements("SLICE", "STRIDED_SLICE")
def strided_slice(node: Node[tuple[slice, ...]], values: Array) -> Array:
    return values[node.params].reshape(node.output.shape) if node.params else values


@implements("REVERSE")
def reverse(node: Node[tuple[int, ...]], values: Array) -> Array:
    return np.flip(values, node.params) if node.params else values


@implements("REVERSE_SEQUENCE")
def reverse_sequence(node: Node[tuple[int, int]], values: Array, lengths: Array) -> Array:
    rows = np.moveaxis(values, node.params, (0, 1))
    check_range(lengths, rows.shape[1] + 1)
    steps, ends = np.arange(rows.shape[1]), lengths[:, None]
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    return np.moveaxis(rows[np.arange(len(rows))[:, None], sources], (0, 1), node.params)


@implements("TILE")
def tile(node: Node[tuple[int, ...]], values: Array) -> Array:
    return np.tile(values, node.params)


def check_range(indices: Array, ends: int | tuple[int, ...]) -> None:
    if ((indices < 0) | (indices >= ends)).any():
        raise ExecutionError("an index is out of range")


@implements("GATHER")
def gather(node: Node[Gather], values: Array, indices: Array) -> Array:
    axis, shared = node.params
    check_range(indices, values.shape[axis])
    batches = np.ndindex(values.shape[:shared])
    parts = [values[at].take(np.ravel(indices[at]), axis - shared) for at in batches]
    return np.reshape(parts, node.output.shape)


@implements("GATHER_ND")
def gather_nd(node: AnyNode, values: Array, indices: Array) -> Array:
    check_range(indices, values.shape[: indices.shape[-1]])
    return values[(*np.moveaxis(indices, -1, 0), ...)]
