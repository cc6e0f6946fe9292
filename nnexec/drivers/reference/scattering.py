"""Operations that write elements to given positions."""

import numpy as np

from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.indexing import check_range
from nnexec.graph import Array, Shape
from nnexec.ops.definitions.scattering import SEGMENTED
from nnexec.ops.node import AnyNode, Node


@implements("SCATTER_ND")
def scatter_nd(node: AnyNode, indices: Array, updates: Array) -> Array:
    """Updates of one place add up."""
    dense = np.zeros(node.output.shape, updates.dtype)
    check_range(indices, dense.shape[: indices.shape[-1]])
    np.add.at(dense, tuple(np.moveaxis(indices, -1, 0)), updates)
    return dense


@implements("SPARSE_TO_DENSE")
def sparse_to_dense(node: AnyNode, indices: Array, values: Array, default: Array) -> Array:
    dense = np.full(node.output.shape, default.reshape(()))
    places = indices.reshape(-1, dense.ndim)
    check_range(places, dense.shape)
    dense[tuple(places.T)] = values
    return dense


@implements("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(node: AnyNode, values: Array, update: Array, start: Array) -> Array:
    """The start moves as far as it must for the update to fit."""
    corner = np.clip(start, 0, np.subtract(values.shape, update.shape))
    updated = values.copy()
    updated[tuple(map(slice, corner, corner + update.shape))] = update
    return updated


@implements("SEGMENT_SUM", *SEGMENTED)
def combine_segments(node: Node[Shape], values: Array, segments: Array) -> Array:
    """A negative segment drops its values."""
    limits = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
    ways: dict[str, tuple[np.ufunc, object]] = {
        "SUM": (np.add, 0),
        "PROD": (np.multiply, 1),
        "MAX": (np.maximum, limits.min),
        "MIN": (np.minimum, limits.max),
    }
    combine, identity = ways[node.type.rpartition("_")[2]]
    result, kept = np.full(node.params, identity, values.dtype), segments >= 0
    check_range(segments[kept], len(result))
    if node.is_accurate and combine in (np.maximum, np.minimum):  # an infinity beats those limits
        result[segments[kept]] = values[kept]
    combine.at(result, segments[kept], values[kept])
    return result


@implements("MATRIX_DIAG", "MATRIX_SET_DIAG")
def set_diagonal(node: AnyNode, *arrays: Array) -> Array:
    *given, diagonal = arrays
    matrices = given[0].copy() if given else np.zeros(node.output.shape, diagonal.dtype)
    places = np.arange(diagonal.shape[-1])
    matrices[..., places, places] = diagonal
    return matrices
