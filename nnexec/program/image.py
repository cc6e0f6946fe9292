"""Writes a program as an image, which holds no address and can run with no Python.

An image is only for the version and the build of the kernels that made it. It starts with 64-bit
words, in the machine's byte order:

- `Header`;
- for each input and then each output: its space, its offset in the arena, and its size;
- the place of each link, where the image holds another place in itself;
- the place of each function link, where it holds a number from kernels/builds/functions.pxi.

The blocks that hold links follow: instructions and records. A loader adds the image's address to
each link, and looks up each function. The constants come last, on pages that it need not write.
"""

import ctypes
import sys
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nnexec.errors import UnsupportedError
from nnexec.memory.allocation import OVERREAD
from nnexec.memory.placement import aligned
from nnexec.program.calls import HostCall, kernel_calls
from nnexec.program.executable import Executable

MAGIC = int.from_bytes(b"nnexec\0\1", sys.byteorder)
_PAGE_BYTES = 2**16  # a multiple of every machine's
_CACHE_LINE = 64


class Header(NamedTuple):
    magic: int
    program: int  # the place of the walker's Program
    constants: int  # the place of the first
    memory_bytes: int  # of the arena, with scratch for as many threads as it was compiled for
    spaces: int
    inputs: int  # the variables that it loads are the last of these
    outputs: int  # and those that it stores are the last of these
    links: int
    function_links: int


class _Blocks:
    """Memory of this process. Blocks that overlap, as views of one array do, become one."""

    def __init__(self, blocks: Iterable[tuple[int, int]]) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []
        for start, size in sorted(blocks):
            if self.ends and start <= self.ends[-1]:
                self.ends[-1] = max(self.ends[-1], start + size)
            else:
                self.starts.append(start)
                self.ends.append(start + size)

    def find(self, address: int) -> int:
        index = bisect_right(self.starts, address) - 1
        if index < 0 or address > self.ends[index]:
            raise BufferError("a link lies in, or points to, memory that no owner lists")
        return index


def find_owners(executable: Executable) -> list[Any]:
    """The kernels, and all whose data theirs points into."""
    waiting = [call.kernel for step in executable.steps for call in kernel_calls(step.calls)]
    found: dict[Any, None] = {}
    while waiting:
        if (owner := waiting.pop()) not in found:
            found[owner] = None
            waiting += owner.parts
    return list(found)


def write_image(executable: Executable, function_numbers: Mapping[int, int]) -> bytes:
    """`function_numbers` are those of the build whose kernels the executable calls."""
    for step in executable.steps:
        if any(isinstance(call, HostCall) for call in step.calls):
            raise UnsupportedError(f"the step {step.name} needs Python")
    listed, links, function_links = executable.describe_program()
    program = listed[0][0]
    listed += [(each.address, each.form.nbytes) for each in executable.constants]
    for owner in find_owners(executable):
        listed += owner.blocks
        links += owner.links
        function_links += owner.function_links
    blocks, links = _Blocks(listed), list(dict.fromkeys(links))
    ports = [
        (port.space, port.offset, port.form.nbytes) if port else (0, 0, 0)
        for port in (*executable.inputs, *executable.outputs)
    ]
    words = len(Header._fields) + 3 * len(ports) + len(links) + len(function_links)
    image, places = bytearray(8 * words), {}

    def append(indices: Iterable[int]) -> None:
        for index in indices:
            start, end = blocks.starts[index], blocks.ends[index]
            places[index] = aligned(len(image)) + start % _CACHE_LINE
            image.extend(bytes(places[index] - len(image)))
            image.extend(ctypes.string_at(start, end - start) + bytes(OVERREAD))

    def place(address: int) -> int:
        index = blocks.find(address)
        return places[index] + address - blocks.starts[index]

    def rewrite(link: int, value: int) -> None:
        image[place(link) : place(link) + 8] = value.to_bytes(8, sys.byteorder)

    append(sorted({blocks.find(link) for link in (*links, *function_links)}))
    image.extend(bytes(-len(image) % _PAGE_BYTES))
    constants = len(image)
    append(index for index in range(len(blocks.starts)) if index not in places)
    for link in links:
        rewrite(link, place(ctypes.c_size_t.from_address(link).value))
    for link in function_links:
        rewrite(link, function_numbers[ctypes.c_size_t.from_address(link).value])
    header = Header(
        MAGIC,
        place(program),
        constants,
        executable.memory_bytes,
        executable.space_count,
        len(executable.inputs),
        len(executable.outputs),
        len(links),
        len(function_links),
    )
    table = [
        *header,
        *(word for port in ports for word in port),
        *map(place, links + function_links),
    ]
    image[: 8 * words] = np.array(table, np.uint64).tobytes()
    return bytes(image)
