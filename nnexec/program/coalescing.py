"""Lets the two sides of a copy, or of an update, share their memory wherever that is safe.

This is a compiler's register coalescing. Two tensors *interfere* if one is written while the other
is still to be read, unless the write is a copy of that other. Any others may be one. So a value
that a loop carries stays where it is, and a row is written into a sequence in place.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nnexec.ops.node import Tensor
from nnexec.program.plan import Item, Jump, Label, Move

_MOST_PAIRS = 4096  # the largest are tried, since the sets of bits below grow with their square


class Access(NamedTuple):
    """The memory that an item uses. If it `may_share`, its first read and write are a pair."""

    reads: Sequence[Tensor] = ()
    writes: Sequence[Tensor] = ()
    may_share: bool = False


def _mask(tensors: Sequence[Tensor], bits: dict[Tensor, int]) -> int:
    return sum({bits.get(tensor, 0) for tensor in tensors})


def _interference(
    items: Sequence[Item],
    accesses: Sequence[Access],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    bits: dict[Tensor, int],
) -> dict[Tensor, int]:
    """For each tensor, those that are live where it is written, as a set of `bits`."""
    conflicts = dict.fromkeys(bits, 0) | dict.fromkeys(inputs, _mask(inputs, bits))
    live_at: dict[Label, int] = {}
    is_settled = False
    while not is_settled:  # each pass carries liveness around one more level of loops
        is_settled, live = True, _mask(outputs, bits)
        for item, (reads, writes, may_share) in zip(items[::-1], accesses[::-1], strict=True):
            if isinstance(item, Label):
                is_settled &= live_at.get(item) == live
                live_at[item] = live
            elif isinstance(item, Jump):
                live = live_at.get(item.label, 0) | (live if item.condition else 0)
            read, written = _mask(reads, bits), _mask(writes, bits)
            if isinstance(item, Move):
                others = live & ~read
            else:
                others = live | written | (_mask(reads[1:], bits) if may_share else read)
            for tensor in bits.keys() & writes:
                conflicts[tensor] |= others
            live = live & ~written | read
    return conflicts


def coalesce(
    items: Sequence[Item],
    accesses: Sequence[Access],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
) -> dict[Tensor, Tensor]:
    """For each tensor that shares memory, the one that stands for its group."""
    ranked, open_labels = [], set()
    loops = {item.label: k for k, item in enumerate(items) if isinstance(item, Jump)}
    for k, (item, access) in enumerate(zip(items, accesses, strict=True)):
        if isinstance(item, Label) and loops[item] > k:
            open_labels.add(item)
        elif isinstance(item, Jump):
            open_labels.discard(item.label)
        elif access.may_share:  # what the deepest loop copies matters most
            ranked.append((len(open_labels), access.writes[0].nbytes, -k))
    chosen = [accesses[-k] for *_, k in sorted(ranked, reverse=True)[:_MOST_PAIRS]]
    pairs = [(each.reads[0], each.writes[0]) for each in chosen]
    if not pairs:
        return {}
    tensors = dict.fromkeys(tensor for pair in pairs for tensor in pair)
    members = {tensor: 1 << k for k, tensor in enumerate(tensors)}
    conflicts = _interference(items, accesses, inputs, outputs, members)
    leaders = {tensor: tensor for tensor in tensors}

    def find(tensor: Tensor) -> Tensor:
        while leaders[tensor] is not tensor:
            leaders[tensor] = leaders[leaders[tensor]]
            tensor = leaders[tensor]
        return tensor

    for a, b in (map(find, pair) for pair in pairs):
        if not (conflicts[a] & members[b] or conflicts[b] & members[a]):
            leaders[b] = a
            members[a] |= members[b]
            conflicts[a] |= conflicts[b]
    return {tensor: find(tensor) for tensor in tensors}
