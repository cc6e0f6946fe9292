"""A file's random operators, with LiteRT's sequences. Each moves its generator's `position` on."""

import os
from collections.abc import Sequence

import numpy as np

from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.philox import random_fractions, random_words
from nnexec.graph import Array
from nnexec.ops.checks import check_data
from nnexec.ops.node import AnyNode, Node

_LEAST_FRACTION = np.float32(1e-7)  # whose logarithm is taken
_BLOCKS_PER_SAMPLE = 512  # that MULTINOMIAL skips, though it reads only half of one


def key_and_stream(seeds: Sequence[int]) -> Sequence[int]:
    """Two zero seeds ask for fresh ones."""
    return seeds if any(seeds) else memoryview(os.urandom(16)).cast("Q").tolist()


def _advance(position: Array, blocks: int) -> int:
    """Returns where it was."""
    first = int(position[0])
    position[0] = (first + blocks) % 2**64
    return first


def _fractions(node: Node[list[int]], position: Array) -> Array:
    """Whole blocks of four, from the low 23 bits of each word."""
    (key, stream), blocks = key_and_stream(node.params), -(-node.output.size // 4)
    words = random_words(key, stream, blocks, _advance(position, blocks))
    return (words & np.uint64(2**23 - 1)).astype(np.float32) / np.float32(2**23)


def _shaped(node: AnyNode, values: Array) -> Array:
    return values.ravel()[: node.output.size].reshape(node.output.shape)


@implements("RANDOM_UNIFORM")
def uniform(node: Node[list[int]], position: Array) -> Array:
    return _shaped(node, _fractions(node, position))


@implements("RANDOM_STANDARD_NORMAL")
def standard_normal(node: Node[list[int]], position: Array) -> Array:
    """Box and Muller's transform, of each two fractions."""
    u, v = _fractions(node, position).reshape(-1, 2).T
    radii = np.sqrt(-2 * np.log(np.maximum(u, _LEAST_FRACTION)))
    angles = (2 * np.pi * v.astype(np.float64)).astype(np.float32)
    return _shaped(node, np.stack([np.sin(angles) * radii, np.cos(angles) * radii], axis=1))


@implements("MULTINOMIAL")
def multinomial(node: Node[list[int]], logits: Array, position: Array) -> Array:
    rows, samples = node.output.shape
    first = _advance(position, rows * (samples + -samples % 4) * _BLOCKS_PER_SAMPLE)
    return draw_classes(node, logits, node.params, first)


def draw_classes(node: AnyNode, logits: Array, seeds: Sequence[int], first: int = 0) -> Array:
    """A class whose logit is not finite is never drawn."""
    logits = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    peaks = logits.max(axis=1)
    check_data(node, "logits", peaks, peaks > -np.inf, "a row needs a finite logit")
    totals = np.exp(logits - peaks[:, None]).cumsum(axis=1)
    key, stream = key_and_stream(seeds)
    fractions = random_fractions(key, stream, node.output.size, first).reshape(node.output.shape)
    rows = zip(totals, fractions * totals[:, -1:], strict=True)
    return np.stack([row.searchsorted(targets, "right") for row, targets in rows])
