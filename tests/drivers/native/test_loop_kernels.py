"""What a loop's counter, condition and indexing need, on the values at the edges of each type."""

from itertools import permutations

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.layers import noise
from tests.support.writer import NONE, RELU6, Operator, Tensor, constant, type_code, write


def around(*values):
    return [value + step for value in values for step in (-1, 0, 1)]


FLOATS = np.float32(
    [0, 1e-45, 0.5, 1, 1.5, 2**31 - 128, 2**31, 2**63 - 2**39, 2**63, np.inf, np.nan]
)
EDGES = {
    np.bool_: np.array([False, True]),
    np.int32: np.int32(around(0, 256, 2**24, 2**31 - 2, 1 - 2**31)),
    np.int64: np.int64(around(0, 2**31, -(2**32), 2**60 + 2**36, 2**63 - 2, 1 - 2**63)),
    np.float32: np.concatenate([FLOATS, -FLOATS]),
}


def check(name, *arrays, output=None, **options):
    """An array is an input, and a Tensor a constant."""
    sources = [k if isinstance(k, Tensor) else Tensor(k.shape, k.dtype.type) for k in arrays]
    content = write(Operator(name, sources, [Tensor((), output or sources[0].dtype)], **options))
    fed = [each for each in arrays if not isinstance(each, Tensor)]
    expected = compiled(content, drivers=["reference"]).run(*fed)
    for threads in 1, 3:
        assert_same(compiled(content, drivers=["native"], threads=threads).run(*fed), expected)
    return expected[0]


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
@pytest.mark.parametrize(
    "name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
)
def test_comparisons(isa, name, dtype):
    values = EDGES[dtype]
    check(name, values[:, None], np.tile(values, 3), output=np.bool_)
    for other in values[:3]:
        check(name, values[1:2], constant(other, dtype), output=np.bool_)


@pytest.mark.parametrize("activation", [NONE, RELU6])
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
def test_int64_arithmetic_wraps(isa, name, activation):
    values = EDGES[np.int64]
    check(name, values[:, None], np.tile(values, 3), fused_activation_function=activation)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_floor_mod(isa, dtype):
    values = EDGES[dtype]
    check("FLOOR_MOD", values[:, None], values[values != 0])
    modulo = Operator("FLOOR_MOD", [Tensor(values.shape, dtype) for _ in "ab"], [Tensor((), dtype)])
    with pytest.raises(nnexec.ExecutionError, match="division by zero"):
        compiled(write(modulo), drivers=["native"]).run(values, values)


@pytest.mark.parametrize(("source", "output"), list(permutations(EDGES, 2)))
def test_casts(isa, source, output):
    check("CAST", EDGES[source], output=output)


@pytest.mark.parametrize("name", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("shape", [(400, 2, 1), (400, 19, 1), (20, 3, 21), (3, 50_001, 1)])
def test_the_first_extreme_wins_and_nan_never(isa, name, dtype, shape):
    rng = np.random.default_rng(0)
    pairs = rng.choice(EDGES[dtype], (shape[0], 2, shape[2]))  # two values in each row make ties
    values = np.take_along_axis(pairs, rng.integers(0, 2, shape), 1)
    if shape[1] > 1000:
        values[0] = noise(shape[1:], dtype, rng)
    check(name, values, constant(1, np.int32), output=np.int64, output_type=type_code(np.int64))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.int16, np.float32, np.int64])
@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("size", [(1, 40, 70), (5, 1, 70), (5, 40, 1), (3, 31, 33), (5, 40, 70)])
def test_an_update_starts_where_it_fits(isa, dtype, index, size):
    rng, limits = np.random.default_rng(0), np.iinfo(index)
    values, update = (np.asarray(noise(shape, dtype, rng)) for shape in ((5, 40, 70), size))
    for starts in [1, 2, 3], [limits.max, limits.min, 69], [-1, limits.max - 1, limits.min + 1]:
        check("DYNAMIC_UPDATE_SLICE", values, update, np.array(starts, index))


def test_an_empty_update_changes_nothing(isa):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_same([check("DYNAMIC_UPDATE_SLICE", values, values[:0], np.int32([1, 1]))], [values])


@pytest.mark.parametrize("rows", [3, 5000])
@pytest.mark.parametrize("is_read_again", [False, True])
def test_an_update_of_a_temporary_spoils_no_later_reader(isa, rows, is_read_again):
    source, negated, updated = (Tensor((rows, 40)) for _ in range(3))
    inputs = [negated, Tensor((1, 40)), Tensor((2,), np.int32)]
    content = write(
        Operator("NEG", [source], [negated]),
        Operator("DYNAMIC_UPDATE_SLICE", inputs, [updated]),
        Operator("SUB", [updated, negated if is_read_again else source], [Tensor(())]),
    )
    values = noise(source.shape, np.float32, np.random.default_rng(0))
    fed = values, values[:1] + 1, np.int32([2, 0])
    expected = compiled(content, drivers=["reference"]).run(*fed)
    for threads in 1, 3:
        assert_same(compiled(content, drivers=["native"], threads=threads).run(*fed), expected)
