"""Counts the memory that lowering claims, and refuses a model as soon as it is past the limit.

`Limits.arena_bytes` bounds two sums, each by itself. One is what a plan's own kernels hold: their
records, their tables and the constants made for them. The other is what all plans share, such as
packed weights and epilogues, beyond what the model's constants account for.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from nnexec._kernels.call import address
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.target import Target
from nnexec.graph import Array
from nnexec.ops.limits import check_held_bytes
from nnexec.program.calls import AnyCall, kernel_calls

# The largest packed form: int8 weights that a file dequantizes, as Winograd's float32 tiles.
_PACKED_GROWTH = 16
_FREE_BYTES = 2**12  # of each sum, for each job; `Limits.operations` bounds these
_BYTES_PER_ARRAY = 256  # its object and padding
_BYTES_PER_CALL = 1000  # of Python's objects, roughly
_SEQUENCES = list, tuple


def _block(array: Array) -> tuple[int, int]:
    return address(array), array.nbytes


def _new_bytes(things: Iterable[Any], seen: set[Hashable], known: set[Hashable]) -> int:
    """Of the arrays and the kernels' Owners in `things`, at any depth. Whatever is in neither set
    is counted, and joins `seen`."""
    total, waiting = 0, list(things)
    while waiting:
        thing = waiting.pop()
        if hasattr(thing, "parts"):  # each build has an Owner class of its own
            if thing not in seen and thing not in known:
                seen.add(thing)
                waiting += thing.parts + thing.borrowed
                total += thing.allocated_bytes
        elif isinstance(thing, np.ndarray):
            if (block := _block(thing)) not in seen and block not in known:
                seen.add(block)
                total += thing.nbytes + _BYTES_PER_ARRAY
        elif isinstance(thing, _SEQUENCES):
            waiting += thing
    return total


class SharedFootprint:
    """What `Target.packed` holds, which is kept for as long as the compilation."""

    def __init__(self, target: Target) -> None:
        self.seen: set[Hashable] = set()
        self._packed, self._limits = target.packed, target.options.limits
        self._entries = 0
        self._excess = -_PACKED_GROWTH * target.options.constant_bytes

    def check(self) -> None:
        """Once it has refused, it always does, so that retries cannot add to what is held."""
        check_held_bytes(self._excess, self._limits)

    def update(self) -> None:
        """Counts what a job has added."""
        if count := len(self._packed) - self._entries:
            self._entries += count
            made, sources = zip(*islice(reversed(self._packed.values()), count), strict=True)
            own: set[Hashable] = {_block(k) for each in sources for k in each if k is not None}
            self._excess += max(_new_bytes(made, self.seen, own) - _FREE_BYTES, 0)
            self.check()


class PlanFootprint:
    """What the steps of one call of `specialize` hold."""

    def __init__(self, target: Target, shared: SharedFootprint) -> None:
        shared.check()
        self._target, self._shared = target, shared
        self._seen: set[Hashable] = set()
        self._total = 0

    def add_calls(self, calls: Sequence[AnyCall]) -> int:
        """Of a job that has just been lowered. Returns the bytes that count against the limit."""
        self._shared.update()
        flat = kernel_calls(calls)
        things = [call.kernel for call in flat]
        things += [k.value for call in flat for k in call.operands if k and k.index is None]
        size = _new_bytes(things, self._seen, self._shared.seen)
        return self._add(size + _BYTES_PER_CALL * len(flat))

    def add_repacking(self, job: Job) -> int:
        """Estimates run-time weights as a copy to compare, and whole panels of twice the size."""
        weights, channels = job.node.inputs[1], job.node.output.shape[-1]
        padded = weights.nbytes // channels * (channels + -channels % self._target.panel)
        return self._add(weights.nbytes + 2 * padded)

    def _add(self, size: int) -> int:
        size = max(size - _FREE_BYTES, 0)
        self._total += size
        check_held_bytes(self._total, self._target.options.limits)
        return size
