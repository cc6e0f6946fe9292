"""What tests/coverage cannot reach with one operator and one shape, or with LiteRT as its guide."""

from itertools import product

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.text import listed, strings, text
from tests.support.writer import Operator, Tensor, constant, subbyte, write

pytestmark = pytest.mark.parametrize("drivers", [["reference"], None], ids=["reference", "default"])
RNG = np.random.default_rng(0)
ONE, UNKNOWN_STATE = constant([[1]], np.float32), Tensor((1, 1), "VARIANT", is_variable=True)


def ints(values):
    return constant(values, np.int32)


@pytest.mark.parametrize(
    ("shape", "block"), [((4, 8), 4), ((4, 8), (2, 8)), ((5, 7), (2, 3)), ((2, 6, 3), (9, 2, 1))]
)
@pytest.mark.parametrize("dtype", ["INT4", "UINT4", "INT2", "INT8"])
def test_each_block_has_its_scale_and_zero_point(drivers, shape, block, dtype):
    """LiteRT's DEQUANTIZE takes a blockwise tensor's scale for 0."""
    extents = (1, block) if isinstance(block, int) else block
    tiles = np.ix_(*(np.arange(size) // k for size, k in zip(shape, extents, strict=True)))
    grid = [each.max() + 1 for each in tiles]
    scales, zeros = RNG.uniform(1, 2, grid).astype(np.float16), RNG.integers(0, 2, grid, np.int32)
    values = RNG.integers(0, 2, shape, np.uint8 if dtype == "UINT4" else np.int8)
    source = Tensor(shape, dtype, constant(scales), constant(zeros), block=block)
    content = write(Operator("DEQUANTIZE", [source], [Tensor(shape)]))
    expected = np.float32(values - zeros[tiles]) * scales[tiles]
    assert_same(compiled(content, drivers=drivers).run(values), [expected])


def test_channels_pass_through_copies(oracle, drivers):
    scales, zeros = [0.5, 1, 2], [1, -2, 3]
    table = subbyte(RNG.integers(-8, 8, (3, 4, 2)), "INT4", scales, zeros)
    rows = Tensor((3, 2, 2), "INT4", scales, zeros)
    flat, turned = Tensor((3, 4), "INT4", scales, zeros), Tensor((4, 3), "INT4", scales, zeros, 1)
    content = write(
        Operator("GATHER", [table, Tensor((2,), np.int32, shape_signature=(-1,))], [rows], axis=1),
        Operator("RESHAPE", [rows, ints([3, -1])], [flat]),
        Operator("TRANSPOSE", [flat, ints([1, 0])], [turned]),
        Operator("DEQUANTIZE", [turned], [Tensor((4, 3))]),
    )
    model, calls = compiled(content, drivers=drivers), [[np.int32([3, 0])], [np.int32([1, 2, 1])]]
    for call, expected in zip(calls, oracle.play(content, calls), strict=True):
        assert_same(model.run(*call), expected)


def test_scales_must_suit_the_real_shape(drivers):
    source = Tensor((2, 3), np.int8, [1, 2], shape_signature=(-1, 3))
    content = write(Operator("DEQUANTIZE", [source], [Tensor(())]))
    with pytest.raises(nnexec.NnexecError, match=r"has shape \[3, 3\], but scales for \[2, 3\]"):
        compiled(content, drivers=drivers).run(np.zeros((3, 3), np.int8))


@pytest.mark.parametrize("name", ["SELECT", "SELECT_V2"])
def test_select_takes_any_mix_of_single_numbers(oracle, drivers, name):
    for *shapes, result in product([(), (1,), (1, 1)], repeat=4):
        inputs = [np.full(shape, x) for shape, x in zip(shapes, (False, 1, 2), strict=True)]
        tensors = [Tensor(each.shape, each.dtype) for each in inputs]
        content = write(Operator(name, tensors, [Tensor(result, np.int64)]))
        assert_same(compiled(content, drivers=drivers).run(*inputs), oracle.run(content, inputs))


def test_scalars_join_into_a_vector(oracle, drivers):
    content = write(Operator("CONCATENATION", [ints(4), ints(5)], [Tensor((2,), np.int32)], axis=0))
    assert_same(compiled(content, drivers=drivers).run(), oracle.run(content, []))


@pytest.mark.parametrize(
    ("name", "shape", "others", "options"),
    [
        ("GATHER", (1,), [ints(0)], {}),
        ("GATHER_ND", (1,), [ints([0])], {}),
        ("UNPACK", (1,), [], {"axis": 0}),
        ("SLICE", (), [ints([]), ints([])], {}),
        ("REVERSE_V2", (), [ints([])], {}),
        ("TILE", (), [ints([])], {}),
    ],
)
def test_a_lone_string_keeps_its_trailing_nul(drivers, name, shape, others, options):
    content = write(Operator(name, [strings(*shape), *others], [strings()], **options))
    results = compiled(content, drivers=drivers).run(text(b"a\0").reshape(shape))
    assert listed(results) == listed([text(b"a\0").reshape(())])


@pytest.mark.parametrize(
    ("operator", "words"),
    [
        (Operator("NEG", [Tensor((2,), "INT4")], [Tensor((2,), "INT4")]), "NEG from int4 to int4"),
        (
            Operator("RESHAPE", [Tensor((2,), "INT4"), ints([2])], [Tensor((2,), "INT2")]),
            "RESHAPE from int4 to int2",
        ),
        (
            Operator("BITCAST", [Tensor((4,), "INT4")], [Tensor((2,), np.int16)]),
            "is int4, which fills no byte",
        ),
        (
            Operator("RNN", [Tensor((1, 1)), *[ONE] * 3, UNKNOWN_STATE], [Tensor((1, 1))]),
            "RNN from float32 and variant to float32",
        ),
        (
            Operator("QUANTIZE", [Tensor((2,), np.int32)], [Tensor((2,), np.int8, 1)]),
            "its input, 't0', needs one positive scale",
        ),
    ],
)
def test_a_form_with_no_meaning_is_refused(drivers, operator, words):
    with pytest.raises(nnexec.NnexecError, match=words):
        compiled(write(operator), drivers=drivers)


def test_nothing_else_takes_a_narrow_result_for_bytes(drivers):
    """Both would rescale beyond 15."""
    parts = [Tensor((2,), "UINT4", 1.0), Tensor((2,), "UINT4", 0.25)]
    content = write(Operator("CONCATENATION", parts, [Tensor((4,), "UINT4", 0.25)], axis=0))
    assert "no quantized uint4" in nnexec.min_level(nnexec.load(content)).refusal(8)
    model = compiled(content, drivers=["hexagon", *(drivers or ["native"])])
    assert_same(model.run(np.uint8([1, 9]), np.uint8([2, 15])), [np.uint8([4, 15, 2, 15])])
