"""Table lookups, hashing and sampling."""

import math

import numpy as np

from nnexec.drivers.reference.checks import check_data
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.farmhash import fingerprint64
from nnexec.drivers.reference.philox import random_fractions
from nnexec.graph import Array
from nnexec.ops.definitions.lookup import Projection
from nnexec.ops.node import AnyNode, Node

_BYTES_AT_ONCE = 2**24  # of keys to hash


@implements("HASHTABLE_LOOKUP")
def hashtable_lookup(node: AnyNode, lookups: Array, keys: Array, values: Array) -> list[Array]:
    """A miss gives zero bytes, whatever the zero point."""
    check_data(node, "keys", keys, keys >= np.maximum.accumulate(keys), "the keys must ascend")
    rows = np.searchsorted(keys, lookups)
    hits = rows < np.searchsorted(keys, lookups, "right")
    output = np.zeros(node.output.shape, values.dtype)
    output[hits] = values[rows[hits]]
    return [output, hits]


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
        signatures += np.arange(functions) << width
    return signatures


@implements("RANDOM_MULTINOMIAL")
def random_multinomial(node: AnyNode, logits: Array, seeds: Array) -> Array:
    """A class whose logit is not finite is never drawn. Two zero seeds ask for fresh ones."""
    logits = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    peaks = logits.max(axis=1)
    check_data(node, "logits", peaks, peaks > -np.inf, "a row needs a finite logit")
    totals = np.exp(logits - peaks[:, None]).cumsum(axis=1)
    key, stream = (
        seeds if seeds.any() else np.random.default_rng().integers(2**63, size=2)
    ).tolist()
    fractions = random_fractions(key, stream, node.output.size).reshape(node.output.shape)
    targets = fractions * totals[:, -1:]
    return np.stack(
        [row.searchsorted(at, "right") for row, at in zip(totals, targets, strict=True)]
    )
