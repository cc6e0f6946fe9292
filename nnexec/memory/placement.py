"""Packs blocks with known live ranges into one arena."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from nnexec.memory.allocation import ALIGNMENT

_RETRIES = 16
_GOOD_ENOUGH = 1.01
# How many pairs of blocks may be live together before comparing them all costs too much.
_PAIRS = 100_000
_PAIRS_PER_BLOCK = 32


class Block(NamedTuple):
    """Live from time `first` to time `last`, both included."""

    size: int
    first: int
    last: int


class Placement(NamedTuple):
    offsets: list[int]
    size: int


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def peak_live_bytes(blocks: Iterable[Block]) -> int:
    """The lower bound on any arena for these blocks."""
    changes: dict[int, int] = defaultdict(int)
    for block in blocks:
        changes[block.first] += block.size
        changes[block.last + 1] -= block.size
    return max(accumulate(changes[time] for time in sorted(changes)), default=0)


def _conflicts(blocks: Sequence[Block]) -> list[list[int]] | None:
    """For each block, those that are live with it; or None if they are too many."""
    allowed = _PAIRS + _PAIRS_PER_BLOCK * len(blocks)
    conflicts: list[list[int]] = [[] for _ in blocks]
    live: list[int] = []
    for index in sorted(range(len(blocks)), key=lambda index: blocks[index].first):
        live = [other for other in live if blocks[other].last >= blocks[index].first]
        if (allowed := allowed - len(live)) < 0:
            return None
        for other in live:
            conflicts[other].append(index)
        conflicts[index] += live
        live.append(index)
    return conflicts


def _first_fit(sizes: list[int], conflicts: list[list[int]], order: list[int]) -> Placement:
    offsets = [-1] * len(sizes)
    for index in order:
        offset = 0
        taken = sorted((offsets[k], sizes[k]) for k in conflicts[index] if offsets[k] >= 0)
        for start, size in taken:
            if offset + sizes[index] <= start:
                break
            offset = max(offset, start + size)
        offsets[index] = offset
    return Placement(offsets, max(map(sum, zip(offsets, sizes, strict=True)), default=0))


class _Heap:
    """Hands out the tightest gap, and grows only when there is none."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # (length, start), sorted
        self._ends: dict[int, int] = {}  # of the gaps, by their starts
        self._starts: dict[int, int] = {}  # and the other way round

    def take(self, size: int) -> int:
        found = bisect_left(self._gaps, (size, 0))
        start = self._gaps[found][1] if found < len(self._gaps) else self._starts.get(self.size)
        if start is None:
            start = self.size
        elif (end := self._close(start)) > start + size:
            self.release(start + size, end)
        self.size = max(self.size, start + size)
        return start

    def release(self, start: int, end: int) -> None:
        if start in self._starts:
            start = self._starts[start]
            self._close(start)
        if end in self._ends:
            end = self._close(end)
        self._ends[start], self._starts[end] = end, start
        insort(self._gaps, (end - start, start))

    def _close(self, start: int) -> int:
        end = self._ends.pop(start)
        del self._starts[end], self._gaps[bisect_left(self._gaps, (end - start, start))]
        return end


def _sweep(blocks: Sequence[Block]) -> Placement:
    """Allocates and frees in order of time. Blocks that come together lie longest-lived first."""
    heap, offsets = _Heap(), [0] * len(blocks)
    events = [(block.first, True, -block.last, k) for k, block in enumerate(blocks) if block.size]
    events += [(block.last + 1, False, 0, k) for k, block in enumerate(blocks) if block.size]
    for _, begins, _, index in sorted(events):
        if begins:
            offsets[index] = heap.take(blocks[index].size)
        else:
            heap.release(offsets[index], offsets[index] + blocks[index].size)
    return Placement(offsets, heap.size)


def place(blocks: Sequence[Block]) -> Placement:
    """Largest first, each at the lowest gap; blocks that then stick out go earlier next time.

    Where very many are live at once, the better of a sweep forwards and one backwards in time.
    """
    blocks = [block._replace(size=aligned(block.size)) for block in blocks]
    sizes, conflicts = [block.size for block in blocks], _conflicts(blocks)
    if conflicts is None:
        mirrored = [Block(size, -last, -first) for size, first, last in blocks]
        return min(_sweep(blocks), _sweep(mirrored), key=lambda placement: placement.size)
    target = peak_live_bytes(blocks) * _GOOD_ENOUGH
    order = sorted(range(len(blocks)), key=lambda index: -sizes[index])
    best = latest = _first_fit(sizes, conflicts, order)
    for _ in range(_RETRIES):
        if best.size <= target:
            break
        fits = [offset + size <= target for offset, size in zip(latest.offsets, sizes, strict=True)]
        order.sort(key=fits.__getitem__)
        latest = _first_fit(sizes, conflicts, order)
        best = min(best, latest, key=lambda placement: placement.size)
    return best
