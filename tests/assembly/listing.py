"""A library's machine code, as objdump lists it, in basic blocks."""

import re
import subprocess
from typing import NamedTuple

_BRANCH = re.compile(r"(j\w+|b|b\.\w+|[ct]bn?z)\s.*?(\w+) <")
_NEVER_FALLS_THROUGH = re.compile(r"(notrack )?(jmp|ret|b|br|ud2|brk)(\s|$)")


class Block(NamedTuple):
    address: int
    instructions: list[str]
    successors: list[int]  # by address


def disassemble(library, objdump="objdump"):
    command = objdump, "--disassemble", "--no-show-raw-insn", library
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _target(instruction):
    branch = _BRANCH.match(instruction)
    return int(branch[2], 16) if branch else None


def _blocks(code):
    targets = {_target(instruction) for _, instruction in code}
    blocks, block, falls_through = {}, None, False
    for address, instruction in code:
        if block is None or address in targets:
            if falls_through:
                next(reversed(blocks.values())).successors.append(address)
            block = blocks[address] = Block(address, [], [])
        block.instructions.append(instruction)
        falls_through, target = not _NEVER_FALLS_THROUGH.match(instruction), _target(instruction)
        if target is not None:
            block.successors.append(target)
        if target is not None or not falls_through:
            block = None
    return blocks


def functions(listing):
    """Yields each function's symbol, and its blocks by address."""
    for symbol, body in re.findall(r"^\w+ <(.*)>:\n((?: .+\n)+)", listing, re.MULTILINE):
        lines = re.findall(r"^ *(\w+):\t(.*?)\s*(?:(?:# |//).*)?$", body, re.MULTILINE)
        yield symbol, _blocks([(int(address, 16), text) for address, text in lines])


def loop_around(block, blocks):
    """The instructions of the loop whose body is this block, or None.

    A compiler may put a few moves on the way back, in a block of their own.
    """
    if block.address in block.successors:
        return block.instructions
    for latch in map(blocks.get, block.successors):
        if latch and latch.successors == [block.address]:
            return block.instructions + latch.instructions
    return None
