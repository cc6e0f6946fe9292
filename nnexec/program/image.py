"""Lays programs out as an image, which holds no address. The cache and exported libraries hold one.

An image is only for the release and the build of the kernels that made it. It has two parts. The
*records* are the blocks that hold links: instructions, and kernels' records. The *constants* are
the rest, such as weights, and need never be written.
"""

import ctypes
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from nnexec.errors import UnsupportedError
from nnexec.memory.allocation import ALIGNMENT, OVERREAD
from nnexec.memory.placement import aligned
from nnexec.program.calls import kernel_calls
from nnexec.program.executable import Executable
from nnexec.program.records import WORD, Records


class _Blocks:
    """Memory of this process. Blocks that overlap, as views of one array do, become one."""

    def __init__(self, blocks: Iterable[tuple[int, int]]) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.shifts: list[int] = []  # from a cache line; a later part may count on its alignment
        for start, size in sorted(blocks):
            if self.ends and start <= self.ends[-1]:
                self.ends[-1] = max(self.ends[-1], start + size)
                if start != self.starts[-1]:
                    self.shifts[-1] = self.starts[-1] % ALIGNMENT
            else:
                self.starts.append(start)
                self.ends.append(start + size)
                self.shifts.append(0)

    def find(self, address: int) -> int:
        index = bisect_right(self.starts, address) - 1
        if index < 0 or address > self.ends[index]:
            raise BufferError("a link lies in, or points to, memory that no owner lists")
        return index


class _Part:
    """Some of the blocks, one after another."""

    def __init__(self, blocks: _Blocks, indices: Iterable[int]) -> None:
        self._blocks, self.size = blocks, 0
        self.offsets: dict[int, int] = {}
        for index in indices:
            self.offsets[index] = offset = self.size + blocks.shifts[index]
            self.size = aligned(offset + blocks.ends[index] - blocks.starts[index] + OVERREAD)

    def offset(self, address: int) -> int | None:
        index = self._blocks.find(address)
        start = self.offsets.get(index)
        return None if start is None else start + address - self._blocks.starts[index]

    def pieces(self) -> Iterator[bytes | memoryview]:
        written = 0
        for index, offset in self.offsets.items():
            start, end = self._blocks.starts[index], self._blocks.ends[index]
            yield bytes(offset - written)
            yield memoryview((ctypes.c_ubyte * (end - start)).from_address(start))
            written = offset + end - start
        yield bytes(self.size - written)


def find_owners(executable: Executable) -> list[Any]:
    """The kernels, and all whose data theirs points into."""
    waiting = [call.kernel for step in executable.steps for call in kernel_calls(step.calls)]
    found: dict[Any, None] = {}
    while waiting:
        if (owner := waiting.pop()) not in found:
            found[owner] = None
            waiting += owner.parts
    return list(found)


class Image:
    """`functions` has the address of each function of the executables' build, by its number in
    kernels/builds/functions.pxi. `programs` has the offset of each Program in the records."""

    def __init__(self, executables: Sequence[Executable], functions: Sequence[int]) -> None:
        self._executables = executables  # which own the memory
        listed, links, function_links, programs = _describe(executables)
        blocks = _Blocks(listed)
        # In the order of first use, so that the same model always gives the same image.
        order = dict.fromkeys(blocks.find(start) for start, _ in listed)
        linked = set(map(blocks.find, (*links, *function_links)))
        records = _Part(blocks, (index for index in order if index in linked))
        self._constants = _Part(blocks, (index for index in order if index not in linked))
        self.constant_bytes = self._constants.size

        def place(address: int) -> int:
            offset = records.offset(address)
            assert offset is not None
            return offset

        words = np.frombuffer(bytearray().join(records.pieces()), np.uint64)
        to_records: list[int] = []
        to_constants: list[int] = []
        for position in sorted({place(link) // WORD for link in links}):
            target = int(words[position])
            offset = self._constants.offset(target)
            (to_records if offset is None else to_constants).append(position)
            words[position] = place(target) if offset is None else offset
        to_functions = sorted({place(link) // WORD for link in function_links})
        numbers = {address: number for number, address in enumerate(functions)}
        words[to_functions] = [numbers[address] for address in words[to_functions].tolist()]
        positions = (np.array(each, np.intp) for each in (to_records, to_constants, to_functions))
        self.records, self.programs = Records(words, *positions), list(map(place, programs))

    def constants(self) -> Iterator[bytes | memoryview]:
        """In pieces, so that weights are not copied. They are valid while the image lives."""
        return self._constants.pieces()


def _describe(
    executables: Sequence[Executable],
) -> tuple[list[tuple[int, int]], list[int], list[int], list[int]]:
    """All blocks, the addresses of links to data and to functions, and those of the Programs."""
    blocks, links, function_links, programs = [], [], [], []
    for executable in executables:
        for step in executable.steps:
            if step.needs_python:
                raise UnsupportedError(f"the step {step.name} needs Python")
        own_blocks, own_links, own_function_links = executable.describe_program()
        programs.append(own_blocks[0][0])
        blocks += own_blocks + [(each.address, each.form.nbytes) for each in executable.constants]
        links += own_links
        function_links += own_function_links
        for owner in find_owners(executable):
            blocks += owner.blocks
            links += owner.links
            function_links += owner.function_links
    return blocks, links, function_links, programs
