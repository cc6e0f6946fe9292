"""The Philox4x32-10 generator of Salmon et al., seeded and read as Android and LiteRT do."""

import numpy as np

from nnexec.graph import Array

_FACTORS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.array([0x9E3779B9, 0xBB67AE85], np.uint64)
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)


def random_words(key: int, stream: int, blocks: int, first: int = 0) -> Array:
    """Four 32-bit words for each block. `stream` is the upper half of the 128-bit counter.

    The lower half starts at `first`, and wraps with no carry.
    """
    counter = np.arange(blocks, dtype=np.uint64) + np.uint64(first)
    upper = np.uint64(stream % 2**64)
    a, b = counter & _LOW, counter >> _HALF
    c, d = np.full(blocks, upper & _LOW), np.full(blocks, upper >> _HALF)
    keys = np.array([key % 2**32, (key >> 32) % 2**32], np.uint64)
    for _ in range(10):
        p, q = a * _FACTORS[0], c * _FACTORS[1]
        a, b, c, d = q >> _HALF ^ b ^ keys[0], q & _LOW, p >> _HALF ^ d ^ keys[1], p & _LOW
        keys = (keys + _KEY_STEPS) & _LOW
    return np.stack([a, b, c, d], axis=1)


def random_fractions(key: int, stream: int, count: int, first: int = 0) -> Array:
    """Uniform in [0, 1): each takes 52 bits from two words."""
    high, low = random_words(key, stream, (count + 1) // 2, first).reshape(-1, 2)[:count].T
    fractions: Array = ((high << _HALF | low) & np.uint64(2**52 - 1)) / 2.0**52
    return fractions
