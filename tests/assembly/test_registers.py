"""The check of registers finds each kind of fault, in small listings written for it."""

import pytest

from tests.assembly.registers import BUILDS, faults, loops

FMAS = [f"vfmadd231ps %ymm14,%ymm15,%ymm{k}" for k in range(12)]
FRAME = ["push   %rbp", "mov    %rsp,%rbp"]


def listing(function, *parts):
    """A part is a list of instructions. In one, `{1}` branches to the start of part 1."""
    starts = [0x100 + sum(map(len, parts[:k])) for k in range(len(parts))]
    symbol = f"__pyx_f_6nnexec_8_kernels_4avx2_{function}"
    targets = [f"{start:x} <{symbol}+0x1>" for start in starts]
    code = [instruction.format(*targets) for part in parts for instruction in part]
    lines = [f"  {0x100 + k:x}:\t{instruction}\n" for k, instruction in enumerate(code)]
    return f"0000000000000100 <{symbol}>:\n{''.join(lines)}\n"


def product(*extra, start=("nop",)):
    return listing("multiply", start, [*FMAS, *extra, "jne    {1}"], ["ret"])


def is_clean(text, build="avx2"):
    (loop,) = loops(text, BUILDS[build])
    return loop.is_clean(BUILDS[build])


def test_a_clean_loop_passes():
    assert is_clean(product("vmovdqa (%rax),%ymm14", "cmp    0x8(%rsp),%rax"))


@pytest.mark.parametrize(
    "extra",
    [
        ["vmovdqa %ymm3,0x20(%rsp)"],
        ["vaddps -0x20(%rsp,%rax,1),%ymm1,%ymm1"],
        ["vmovdqa32 %zmm3,%zmm20"] * 7,
        ["mov    0x8(%rsp),%rax"] * 7,
    ],
)
def test_spills_and_copies_fail(extra):
    assert not is_clean(product(*extra))


def test_rbp_is_the_stack_only_in_a_frame():
    assert is_clean(product("vmovdqa 0x0(%rbp),%ymm14"))
    assert not is_clean(product("vmovdqa -0x30(%rbp),%ymm14", start=FRAME))


def test_the_way_back_counts():
    latch = ["vmovdqa %ymm3,0x20(%rsp)"]
    assert not is_clean(listing("multiply", [*FMAS, "je     {2}"], [*latch, "jmp    {0}"], ["ret"]))
    assert not is_clean(listing("multiply", ["jmp    {2}"], latch, [*FMAS, "jne    {1}"], ["ret"]))


def test_an_unrolled_tile_counts_between_its_products():
    spill = "vmovdqa %ymm3,0x20(%rsp)"
    assert is_clean(listing("convolve_3x3", [spill, *FMAS, spill, "ret"]))
    assert not is_clean(listing("convolve_3x3", [*FMAS, spill, *FMAS, "ret"]))


@pytest.mark.parametrize(
    ("extra", "clean"), [("ldr\tq1, [x4]", True), ("str\tq3, [sp, #16]", False)]
)
def test_arm(extra, clean):
    body = ["fmla\tv3.4s, v4.4s, v8.s[0]", extra, "b.ne\t{0}  // b.any"]
    assert is_clean(listing("multiply", body, ["ret"]), "neon") == clean


def test_a_loop_that_is_not_found_is_a_fault():
    found = list(faults(list(loops(product(), BUILDS["avx2"])), BUILDS["avx2"]))
    assert "matrix product: no loop was found for bytes" in found
    assert "matrix product: no loop was found for floats" not in found
