"""A debug arena. As a pytest plugin, or once imported, it changes how all models are run.

Only tensors that are updated in place share memory, and guard space lies between the others, around
each row of scratch and around each allocation. Each call of a kernel is a program of its own, with
just the scratch that it asked for. Under AddressSanitizer, any use of guard space is an error, and
so is any use of a tensor that is not the call's operand. A kernel may read OVERREAD bytes past an
operand, so those are compared before and after each call instead. That also catches masked stores,
which gcc does not instrument.
"""

import ctypes
import sys
from copy import copy
from functools import partial
from itertools import accumulate

import numpy as np

from nnexec._kernels.call import Arena, BoundProgram, Space
from nnexec.errors import ExecutionError
from nnexec.memory import allocation
from nnexec.memory.allocation import OVERREAD
from nnexec.memory.placement import Placement, aligned
from nnexec.program import assembly, executable, layout
from nnexec.program.calls import Call, HostCall, Repeat

GUARD = 1024  # NumPy hands out smaller blocks again without freeing them, poisoned as they are
_JUNK = np.random.default_rng(0).integers(0, 256, OVERREAD, np.uint8)
_allocate = allocation.allocate


class StrayWriteError(BaseException):
    """No Exception, so that nothing takes it for a driver's failure and falls back."""


def _marker(name):
    mark = getattr(ctypes.CDLL(None), f"__asan_{name}_memory_region", None)
    return lambda array: (
        mark and mark(ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes))
    )


poison, unpoison = _marker("poison"), _marker("unpoison")


def allocate(size):
    block = _allocate(GUARD + size + GUARD)
    poison(block[:GUARD])
    poison(block[GUARD + size :])
    return block[GUARD : GUARD + size]


def place_apart(blocks):
    *offsets, size = accumulate((aligned(b.size) + OVERREAD + GUARD for b in blocks), initial=0)
    return Placement(offsets, size)


def guarded_scratch(threads, size):
    rows = allocate(threads * (aligned(size) + GUARD)).reshape(threads, -1)
    for row in rows:
        row[:size] = 0xA5  # no kernel may count on what it holds
        poison(row[size:])
    return rows.reshape(-1)


class _OneCall(BoundProgram):
    def __init__(self, node, call, instruction, threads):
        self._node, self._call = node, call
        self._set_program([instruction], 0, aligned(call.kernel.scratch_bytes) + GUARD, threads)
        self._set_ports([], [], [], [], None, None)

    def _kernel_error(self, number, cause, position, addresses):
        return ExecutionError(f"{self._node}: {self._call.fault(addresses) or cause}")


class CheckedCall:
    """`instruction` is the one that would have made the call."""

    def __init__(self, node, call, instruction, memory):
        self._node, self._call, self._instruction = node, call, instruction
        self._tensors = [each and memory.padded_bytes(each) for each in call.operands]
        self._whole, self._threads = memory._bytes, memory.threads.count
        scratch = guarded_scratch(self._threads, call.kernel.scratch_bytes)
        self._arena = Arena(memory.threads, lambda _: scratch)

    def __call__(self, iteration):
        call, kernel = self._call, self._call.kernel
        operands = [
            None if tensor is None else tensor[call.offsets[k] + iteration * call.strides[k] :]
            for k, tensor in enumerate(self._tensors)
        ]
        places = [(Space.CONSTANT_SPACE, 0 if k is None else k.ctypes.data, 0) for k in operands]
        instruction = self._instruction._replace(operands=places)
        program = _OneCall(self._node, call, instruction, self._threads)
        output, *others = used = [each for each in operands if each is not None]
        watched = [each[-OVERREAD:] for each in used]
        for spare in watched:
            spare[:] = _JUNK
        if not any(np.may_share_memory(each, output) for each in others):
            watched[0] = output[kernel.extents[0] :]
        before = [each.tobytes() for each in watched]
        poison(self._whole)
        try:
            for each in used:
                unpoison(each)
            program.execute_in(self._arena, [], [])
        finally:
            unpoison(self._whole)
        if before != [each.tobytes() for each in watched]:
            raise StrayWriteError(f"{type(kernel).__name__} wrote past an operand")


def _bind(node, times, calls, memory):
    checked = [CheckedCall(node, *each, memory) for each in calls]

    def run():
        for iteration in range(times):
            for call in checked:
                call(iteration)

    return run


class CheckingAssembler(assembly.Assembler):
    """Turns each Call and Repeat into a host call. Jumps and copies stay in the program."""

    def _add_step(self, step):
        number = self._numbers[step]
        stand_in = copy(step)
        stand_in.calls = [self._checked(step, number, call) for call in step.calls]
        self._numbers[stand_in] = number
        super()._add_step(stand_in)

    def _checked(self, step, number, call):
        if isinstance(call, HostCall):
            return call
        times, calls = Repeat(1, [call]) if isinstance(call, Call) else call
        instructions = []
        for each in calls:
            self._add_call(number, each, times)  # which checks the extents
            instructions.append((each, self.instructions.pop()))
        return HostCall(partial(_bind, step.nodes[-1], times, instructions))


def _install():
    layout.place, executable.Assembler = place_apart, CheckingAssembler
    for name, module in list(sys.modules.items()):
        if name.startswith("nnexec.") and vars(module).get("allocate") is _allocate:
            module.allocate = allocate


_install()
