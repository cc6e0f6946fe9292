"""Table lookups, hashing and sampling."""

import math

import numpy as np

from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.farmhash import fingerprint64
from nnexec.drivers.reference.randomness import draw_classes
from nnexec.graph import Array
from nnexec.ops.checks import check_data, check_indices
from nnexec.ops.definitions.lookup import Aggregation, Projection
from nnexec.ops.node import AnyNode, Node

_BYTES_AT_ONCE = 2**24  # of keys to hash


@implements("HASHTABLE_LOOKUP")
def hashtable_lookup(node: AnyNode, lookups: Array, keys: Array, values: Array) -> list[Array]:
    """A miss gives zero bytes, whatever the zero point, or the empty string."""
    check_data(node, "keys", keys, keys >= np.maximum.accumulate(keys), "the keys must ascend")
    rows = np.searchsorted(keys, lookups)
    hits = rows < np.searchsorted(keys, lookups, "right")
    output = np.full(node.output.shape, b"" if values.dtype == object else 0, values.dtype)
    output[hits] = values[rows[hits]]
    return [output, hits]


@implements("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(
    node: Node[Aggregation], lookups: Array, indices: Array, weights: Array, values: Array
) -> Array:
    """A place that has no lookup gives zeros."""
    shape = node.output.shape[: indices.shape[1] - 1]
    check_indices(node, "lookups", lookups, len(values))
    inside = np.all((indices[:, :-1] >= 0) & (indices[:, :-1] < shape), axis=1)
    check_data(node, "indices", indices, inside, f"it must start inside shape {list(shape)}")
    places = indices[:, :-1] @ np.array([math.prod(shape[k + 1 :]) for k in range(len(shape))], int)
    sums = np.zeros((math.prod(shape), *values.shape[1:]), np.float32)
    # The lookups' rows together may be far larger than any tensor.
    for place, row, weight in zip(places, lookups, weights, strict=True):
        sums[place] += values[row] * weight
    if node.params is not Aggregation.SUM:
        is_mean, totals = node.params is Aggregation.MEAN, np.ones(len(sums), np.float32)
        totals[places] = 0
        np.add.at(totals, places, weights if is_mean else weights * weights)
        np.divide(sums.T, totals if is_mean else np.sqrt(totals), out=sums.T)
    return sums.reshape(node.output.shape)


def _votes(seeds: Array, rows: Array) -> Array:
    """For each seed and each row of bytes, the signed hash of the two together."""
    keys = np.empty((len(seeds), len(rows), 4 + rows.shape[1]), np.uint8)
    keys[..., :4], keys[..., 4:] = seeds.astype("<f4").reshape(-1, 1, 1).view(np.uint8), rows
    return fingerprint64(keys.reshape(-1, keys.shape[2])).view(np.int64).reshape(keys.shape[:2])


@implements("LSH_PROJECTION")
def lsh_projection(
    node: Node[Projection], seeds: Array, items: Array, weights: Array | None = None
) -> Array:
    """A seed's bit says whether the weighted hashes of the items add up to more than 0."""
    rows = (
        np.ascontiguousarray(items).reshape(len(items), math.prod(items.shape[1:])).view(np.uint8)
    )
    weights = np.ones(len(rows)) if weights is None else weights.astype(np.float64)
    groups = min(seeds.size, 1 + seeds.size * (rows.size + 4 * len(rows)) // _BYTES_AT_ONCE)
    totals = [_votes(group, rows) @ weights for group in np.array_split(seeds.ravel(), groups)]
    bits = np.concatenate(totals) > 0
    if node.params is Projection.DENSE:
        return bits
    functions, width = seeds.shape
    signatures: Array = bits.reshape(seeds.shape) @ (1 << np.arange(width)[::-1])
    if node.params is Projection.SPARSE:
        signatures += np.arange(functions) << width % 32  # as x86 shifts an int32
    return signatures


@implements("RANDOM_MULTINOMIAL")
def random_multinomial(node: AnyNode, logits: Array, seeds: Array) -> Array:
    return draw_classes(node, logits, seeds.tolist())
