"""A debug arena. As a pytest plugin, or once imported, it changes how all models are run.

No two tensors share memory, and guard space lies between them, around each row of scratch and
around each allocation. Under AddressSanitizer, any use of that space is an error. A kernel may read
OVERREAD bytes past an operand, so those are compared before and after each call instead. That
also catches masked stores, which gcc does not instrument.
"""

import ctypes
import sys
from functools import partial
from itertools import accumulate

import numpy as np

from nnexec.drivers.native import isa
from nnexec.memory import allocation
from nnexec.memory.allocation import OVERREAD
from nnexec.memory.placement import Placement, aligned
from nnexec.runtime.planning import plan
from nnexec.runtime.running import arena

GUARD = 1024  # NumPy hands out smaller blocks again without freeing them, poisoned as they are
_JUNK = np.random.default_rng(0).integers(0, 256, OVERREAD, np.uint8)
_allocate = allocation.allocate
_poison = getattr(ctypes.CDLL(None), "__asan_poison_memory_region", None)


class StrayWriteError(BaseException):
    """No Exception, so that nothing takes it for a driver's failure and falls back."""


def poison(array):
    if _poison:
        _poison(ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes))


def allocate(size):
    block = _allocate(GUARD + size + GUARD)
    poison(block[:GUARD])
    poison(block[GUARD + size :])
    return block[GUARD : GUARD + size]


def place_apart(blocks):
    *offsets, size = accumulate((aligned(b.size) + OVERREAD + GUARD for b in blocks), initial=0)
    return Placement(offsets, size)


class GuardedArena(arena.Arena):
    def __init__(self, plan):
        super().__init__(plan)
        sizes = {offset: tensor.nbytes for tensor, offset in plan.offsets.items()}
        for offset, size in sizes.items():
            poison(
                self._bytes[offset + size + OVERREAD : offset + aligned(size) + OVERREAD + GUARD]
            )


def guarded_scratch(threads, size):
    rows = allocate(threads * (aligned(size) + GUARD)).reshape(threads, -1)
    for row in rows:
        row[:size] = 0xA5  # no kernel may count on what it holds
        poison(row[size:])
    return rows


class CheckedProgram:
    """Makes one call at a time, with just the scratch that its kernel asked for."""

    def __init__(self, program, calls, scratch, pool, error):
        self._calls = []
        for position, call in enumerate(calls):
            rows = guarded_scratch(len(scratch), call[0].scratch_bytes)
            run = program([call], rows, pool, lambda _, cause, k=position: error(k, cause))
            self._calls.append((run, *call[:2]))

    def __call__(self):
        for run, kernel, (output, *others) in self._calls:
            watched = [each[-OVERREAD:] for each in (output, *others)]
            for spare in watched:
                spare[:] = _JUNK
            if not any(np.may_share_memory(each, output) for each in others):
                watched[0] = output[kernel.extents[0] :]
            before = [each.tobytes() for each in watched]
            run()
            if before != [each.tobytes() for each in watched]:
                raise StrayWriteError(f"{type(kernel).__name__} wrote past an operand")


def _install():
    plan.place, arena.Arena = place_apart, GuardedArena
    for name, module in list(sys.modules.items()):
        if name.startswith("nnexec.") and vars(module).get("allocate") is _allocate:
            module.allocate = allocate
    for kernels in map(isa.load, isa.available()):
        kernels.Program = partial(CheckedProgram, kernels.Program)


_install()
