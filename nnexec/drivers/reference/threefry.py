"""The Threefry2x32-20 generator of Salmon et al."""

import numpy as np

from nnexec.graph import Array

_PARITY = 0x1BD11BDA
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)


def random_words(key: int, blocks: int, first: int) -> Array:
    """Two 32-bit words for each block. The 64-bit counter starts at `first`."""
    low, high = key % 2**32, key >> 32
    keys = np.array([low, high, low ^ high ^ _PARITY], np.uint32)
    counters = np.arange(blocks, dtype=np.uint64) + np.uint64(first)
    a, b = (counters.view(np.uint32).reshape(-1, 2) + keys[:2]).T
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            a = a + b
            b = (b << bits | b >> 32 - bits) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + np.uint32(group)
    return np.stack([a, b], axis=1)
