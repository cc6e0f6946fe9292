"""A file's non-maximum suppression, which is soft (Bodla et al., 2017) if it has a sigma.

Candidates wait in a binary heap, whose history settles the order of equal scores. `heapq` moves
them as the heap in LiteRT's C++ library does.
"""

import heapq
from collections.abc import Iterator
from itertools import islice

import numpy as np

from nnexec.drivers.reference.boxes import overlaps_of
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.libm import expf
from nnexec.graph import Array
from nnexec.ops.checks import check_data
from nnexec.ops.node import AnyNode


class _Candidate(float):
    """Minus a box's score, which the first `seen` of the chosen boxes have decayed."""

    __slots__ = ("box", "seen")
    box: int
    seen: int


def _push(heap: list[_Candidate], score: float, box: int, seen: int) -> None:
    candidate = _Candidate(-score)
    candidate.box, candidate.seen = box, seen
    heapq.heappush(heap, candidate)


def _decayed(score: float, overlaps: Array, sigma: float) -> float:
    """By the latest choice first, since float32 products depend on their order."""
    overlaps = overlaps[overlaps != 0][::-1]
    factors = expf(np.float32(-0.5 / sigma) * overlaps * overlaps)
    return float(np.append(np.float32(score), factors).cumprod()[-1])


def _choices(
    boxes: Array, scores: Array, iou_threshold: Array, least: float, sigma: float
) -> Iterator[tuple[int, float]]:
    """Each chosen box and its score, in order. All of `scores` are over `least`."""
    heap: list[_Candidate] = []
    for box, score in enumerate(scores.tolist()):
        _push(heap, score, box, 0)
    chosen: list[int] = []
    is_out = np.zeros(len(boxes), bool)
    while heap:
        candidate = heapq.heappop(heap)
        box, score = candidate.box, -candidate
        if is_out[box]:
            continue
        if sigma > 0:
            score = _decayed(score, overlaps_of(boxes[box], boxes[chosen[candidate.seen :]]), sigma)
        if score > least:  # LiteRT puts a chosen one back too, which reorders ties
            _push(heap, score, box, len(chosen))
        if score == -candidate:
            yield box, score
            chosen.append(box)
            is_out |= overlaps_of(boxes[box], boxes) >= iou_threshold
            is_out[box] = True


@implements("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(
    node: AnyNode,
    boxes: Array,
    scores: Array,
    iou_threshold: Array,
    score_threshold: Array,
    sigma: Array | None = None,
) -> list[Array]:
    """A box is either pair of opposite corners. Unused places hold zeros."""
    if sigma is not None:
        check_data(node, "sigma", sigma, ~(sigma < 0), "it must not be negative")
    rows = np.flatnonzero(scores > score_threshold)
    corners = np.sort(boxes[rows].reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    least, spread = float(score_threshold), 0.0 if sigma is None else float(sigma)
    choices = _choices(corners, scores[rows], iou_threshold, least, spread)
    indices, kept = np.zeros(node.output.size, np.int32), np.zeros(node.output.size, np.float32)
    count = 0
    for box, score in islice(choices, len(indices)):
        indices[count], kept[count] = rows[box], score
        count += 1
    return [indices, np.array(count)] if sigma is None else [indices, kept, np.array(count)]
