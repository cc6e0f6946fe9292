"""Prints llvm-mca's estimate of the matrix product's inner loops in the ARM builds.

python -m tests.assembly.arm_rates NEON.so NEONDOT.so

A loop is inlined many times, and the worst copy counts. It fails if one falls under its floor.
The peak is the rate of the loop's multiplying instructions by themselves.
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.assembly.listing import disassemble, functions, loop_around
from tests.assembly.registers import ARM


class Product(NamedTuple):
    instructions: str
    macs: int  # of each instruction
    loop_macs: int  # 8 rows by 8 channels, for 16 bytes of each row
    floor: float  # as a share of the peak


WORDS = Product(r"smlal2?\s.*\.h\[", 4, 512, 0.8)
FLOATS = Product(r"fmla\s.*\.s\[", 4, 256, 0.8)
PRODUCTS = {
    "neon": {"bytes": Product(r"sm(ull|lal)2?\s+v\d+\.8h", 8, 1024, 0.75)},
    "neondot": {"bytes": Product(r"sdot\s.*\.4b\[", 16, 1024, 0.8)},
}
# LLVM describes the Cortex-A76 with its model of the A57. The Neoverse N1 is the A76's server form,
# and has a model of its own.
CORES = {
    "neon": ["cortex-a72", "neoverse-n1"],
    "neondot": ["cortex-a76", "neoverse-n1"],
}
ITERATIONS = 100


def output(*command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def innermost_loops(library):
    """With one branch at the end of each, in a form that llvm-mca can read."""
    for _, blocks in functions(disassemble(library, ARM.objdump)):
        for block in blocks.values():
            if loop := loop_around(block, blocks):
                yield [*(each for each in loop if "<" not in each), "b.ne 0"]


def cycles(instructions, core):
    """For each iteration: as simulated, and if only the busiest unit counted."""
    command = "llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"
    report = output(*command, "--summary-view", text="\n".join(instructions))
    total, least = re.findall(r"(?:Total Cycles|Block RThroughput): +(\S+)", report)
    return int(total) / ITERATIONS, float(least)


def report(library):
    """Prints a build's rows of the table, and yields its faults."""
    build, loops = Path(library).name.partition(".")[0], list(innermost_loops(library))
    for kind, product in (PRODUCTS[build] | {"words": WORDS, "floats": FLOATS}).items():
        count, multiplies = (
            product.loop_macs // product.macs,
            re.compile(product.instructions).match,
        )
        copies = [loop for loop in loops if len(list(filter(multiplies, loop))) == count]
        if not copies:
            yield f"{build} has no loop for {kind}"
            continue
        for core in CORES[build]:
            rate = product.loop_macs / max(cycles(loop, core)[0] for loop in copies)
            peak = product.loop_macs / cycles(filter(multiplies, copies[0]), core)[1]
            print(f"| `{build}` | {kind} | {core} | {rate:.1f} | {peak:.1f} | {rate / peak:.0%} |")
            if rate < product.floor * peak:
                yield f"{build}'s loop for {kind} is slow on {core}"


if __name__ == "__main__":
    print("| Build | Elements | Model | MACs a cycle | Peak | Share |")
    print("|---" * 6 + "|")
    sys.exit("\n".join(fault for each in sys.argv[1:] for fault in report(each)) or None)
