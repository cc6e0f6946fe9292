"""Checks that every loop of products keeps its sums in registers, in any build of the kernels.

python -m tests.assembly.registers LIBRARY.so...

A loop is inlined many times, and each copy is checked. It only reads the libraries, so it needs no
CPU that can run them.
"""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from tests.assembly.listing import disassemble, functions, loop_around


class Machine(NamedTuple):
    objdump: str
    vector: str  # an instruction that uses a vector register
    copy: str  # of one vector register to another
    stack: str
    frame: str  # the stack again, in a function that starts with `sets_frame`
    sets_frame: str


X86 = Machine(
    "objdump", r"%[xyz]mm", r"^vmov\w+ +%[yz]mm\d+,%[yz]mm", r"\(%rsp", r"\(%rbp", r"mov +%rsp,%rbp"
)
ARM = Machine(
    "aarch64-linux-gnu-objdump", r"\s\{?[vqds]\d", r"^mov\s+v\d+\.16b", r"\[sp", r"\[x29", "x29, sp"
)


class Build(NamedTuple):
    machine: Machine
    products: dict[str, str]  # each type of element's instruction; the first found counts
    staged: str = "bytes"  # what depthwise layers and matrix by vector widen bytes to
    stack_share: float = 0  # of a loop's instructions, that may move vectors to or from the stack


_FMA = "vfmadd231ps"
_VNNI = Build(X86, {"bytes": "vpdpbusd", "words": "vpdpwssd", "floats": _FMA})
_ARM_WORDS = r"sm(ull|lal)2?\s+v\d+\.4s"
BUILDS = {
    # Portable C has no dot product, and what stands for one needs more registers than SSE2 has.
    "generic": Build(
        X86, {"words": "pmuludq|pmulhw", "bytes": "pmullw", "floats": "mulps"}, stack_share=0.1
    ),
    "avx2": Build(X86, {"bytes": "vpmaddubsw", "words": "vpmaddwd", "floats": _FMA}, "words"),
    "avxvnni": _VNNI,
    "avx512vnni": _VNNI,
    "neon": Build(
        ARM, {"bytes": r"sm(ull|lal)2?\s+v\d+\.8h", "words": _ARM_WORDS, "floats": "fmla"}, "words"
    ),
    "neondot": Build(ARM, {"bytes": "sdot", "words": _ARM_WORDS, "floats": "fmla"}),
}


class Kernel(NamedTuple):
    symbols: str  # its own functions, and those that a compiler may inline them into
    elements: tuple[str, ...]  # each must have a loop
    is_unrolled: bool = False  # its products for one tile are no loop
    only_bytes: bool = False  # wider products in its functions are other arithmetic


KERNELS = {
    "matrix product": Kernel(
        r"multiply(_and_finish(_steps)?|_wide|_positions?|_pair)?\b|compute_(block|pair)",
        ("bytes", "words", "floats"),
    ),
    "matrix by vector": Kernel(
        "run_matrix_vector|multiply_dense|run_integer_lstm", ("any",), only_bytes=True
    ),
    "subbyte product": Kernel("multiply_subbyte", ("any",), is_unrolled=True, only_bytes=True),
    "float matrix by vector": Kernel("run_float_matrix_vector", ("floats",)),
    "dot products": Kernel("run_dot_products", ("floats",)),
    "streamed product": Kernel("multiply_segment", ("any", "floats")),
    "narrow floats": Kernel("multiply_narrow_block", ("floats",)),
    "attention": Kernel("multiply_strided", ("floats",)),
    "attention of few rows": Kernel("add_row_(dots|multiples)", ("floats",)),
    "depthwise 3x3": Kernel("convolve_3x3", ("staged",), is_unrolled=True),
    "depthwise, dense": Kernel("convolve_dense", ("staged",)),
    "depthwise, any window": Kernel("convolve_any", ("staged", "words")),
    "float depthwise": Kernel("weigh_sheet", ("floats",)),
    "thin product": Kernel("compute_thin_block", ("floats",)),
    "peak": Kernel("multiply_in_registers", ("floats",)),
}
_FEWEST_UNROLLED = 12  # products; the rescale of a tile has up to 8


class Loop(NamedTuple):
    kernel: str
    element: str
    address: int
    products: int
    length: int
    spills: int  # vectors moved to or from the stack
    waste: int  # copies between vector registers, and scalars moved to or from the stack

    def is_clean(self, build):
        # An unrolled tile copies the bias to each sum, and a bound may be compared in memory.
        return (
            self.spills <= build.stack_share * self.length and self.waste <= 2 + self.products / 3
        )


def _count(pattern, instructions):
    return sum(bool(re.search(pattern, each)) for each in instructions)


def _hot_parts(blocks, build, kernel):
    for block in blocks.values():
        for element, product in build.products.items():
            if kernel.only_bytes and element not in ("bytes", build.staged):
                continue
            found = [k for k, each in enumerate(block.instructions) if re.search(product, each)]
            if found and (loop := loop_around(block, blocks)):
                yield element, block.address, len(found), loop
            elif kernel.is_unrolled and len(found) >= _FEWEST_UNROLLED:
                yield element, block.address, len(found), block.instructions[found[0] : found[-1]]
            if found:
                break


def loops(listing, build):
    machine = build.machine
    for symbol, blocks in functions(listing):
        function = re.sub(r".*_kernels_\d+[a-z\d]+_\d*", "", symbol)  # without Cython's prefix
        for name, kernel in KERNELS.items():
            if not re.match(kernel.symbols, function):
                continue
            has_frame = _count(machine.sets_frame, next(iter(blocks.values())).instructions)
            stack = f"{machine.stack}|{machine.frame}" if has_frame else machine.stack
            for element, address, products, body in _hot_parts(blocks, build, kernel):
                on_stack = [each for each in body if re.search(stack, each)]
                spills = _count(machine.vector, on_stack)
                waste = len(on_stack) - spills + _count(machine.copy, body)
                yield Loop(name, element, address, products, len(body), spills, waste)


def faults(found, build):
    for name, kernel in KERNELS.items():
        own = [loop for loop in found if loop.kernel == name]
        elements = {loop.element for loop in own} | ({"any"} if own else set())
        for element in kernel.elements:
            if element.replace("staged", build.staged) not in elements:
                yield f"{name}: no loop was found for {element}"
        for loop in own:
            if not loop.is_clean(build):
                yield (
                    f"{name}, {loop.element}, at {loop.address:x}: {loop.spills} spills and "
                    f"{loop.waste} other moves for {loop.products} products"
                )


def check(library):
    name = Path(library).name.partition(".")[0]
    build = BUILDS[name]
    found = list(loops(disassemble(library, build.machine.objdump), build))
    print(f"{name}: {len(found)} loops, {sum(loop.spills > 0 for loop in found)} with spills")
    return [f"{name}: {fault}" for fault in faults(found, build)]


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    sys.exit("\n".join(fault for each in sys.argv[1:] for fault in check(each)) or None)
