"""Integer kernels at the ends of their types, on long rows, and with bad divisors and indices."""

import numpy as np
import pytest

import nnexec
from tests.drivers.native.test_long_rows import check
from tests.support.checks import assert_same, compiled
from tests.support.layers import noise
from tests.support.writer import Operator, Tensor, constant, type_code, write

WIDE = [np.int32, np.int64]


def ends_and_noise(dtype, count=120):
    limits = np.iinfo(dtype)
    ends = [limits.min, limits.min + 1, limits.max, *range(-9, 10)]
    shifts = np.arange(count, dtype=dtype) % limits.bits
    return np.append(np.array(ends, dtype), noise(count, dtype, np.random.default_rng(0)) >> shifts)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, dtype) for name in ("FLOOR_DIV", "FLOOR_MOD") for dtype in (np.int8, *WIDE)),
        *((name, dtype) for name in ("MAXIMUM", "MINIMUM", "MUL") for dtype in (np.int16, *WIDE)),
        *((name, np.int32) for name in ("DIV", "SQUARED_DIFFERENCE", "RIGHT_SHIFT", "BITWISE_XOR")),
    ],
)
def test_every_pair_of_telling_values(isa, name, dtype):
    a = ends_and_noise(dtype)
    b = a[a != 0] if "DIV" in name or "MOD" in name else a
    sources = Tensor((len(a), 1), dtype), Tensor(b.shape, dtype)
    check(Operator(name, sources, [Tensor((), dtype)]), inputs=[a[:, None], b])


@pytest.mark.parametrize(
    ("name", "dtype"), [("DIV", np.int32), ("FLOOR_MOD", np.int16), ("FLOOR_DIV", np.float32)]
)
def test_a_divisor_of_zero_is_an_error(isa, name, dtype):
    divide = Operator(name, [Tensor((30_000,), dtype) for _ in "ab"], [Tensor((), dtype)])
    divisors = np.arange(30_000, dtype=dtype)[::-1]
    with pytest.raises(nnexec.ExecutionError, match=f"{name}.*division by zero"):
        compiled(write(divide), drivers=["native"], threads=3).run(divisors + 1, divisors)


@pytest.mark.parametrize("ratio", [2.0**-40, 3e-7, 0.004, 1.0, 77.7, 8192.0, 3e9, 1e15])
def test_quantized_int16_division(isa, ratio):
    values = ends_and_noise(np.int16, 400)
    a, b = (Tensor(shape, np.int16, 0.001) for shape in [(len(values), 1), values.shape])
    divide = Operator("DIV", [a, b], [Tensor((), np.int16, 1 / ratio)])
    check(divide, inputs=[values[:, None], values])


@pytest.mark.parametrize("name", ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("axes", [[2], [1], [0, 2]])
def test_reductions(isa, name, dtype, axes):
    values = noise((11, 19, 203), dtype, np.random.default_rng(0)) | 1  # or products would be 0
    inputs = Tensor(values.shape, dtype), constant(axes, np.int32)
    check(Operator(name, inputs, [Tensor((), dtype)]), inputs=[values])


@pytest.mark.parametrize("dtype", [*WIDE, np.float32])
@pytest.mark.parametrize("axis", [0, 1, 2, 3])
def test_cumsum(isa, dtype, axis):
    inputs = Tensor((7, 1, 31, 203), dtype), constant(axis, np.int32)
    options = [{"exclusive": k % 2, "reverse": k // 2} for k in range(4)]
    check(*(Operator("CUMSUM", inputs, [Tensor((), dtype)], **each) for each in options))


@pytest.mark.parametrize("dtype", [np.int16, *WIDE, np.float32])
@pytest.mark.parametrize("shape", [(3001, 1), (3001, 2), (999, 3), (999, 8), (9, 999), (5, 7, 99)])
def test_arg_extremes_with_ties(isa, dtype, shape):
    special = [-0.0, np.nan, np.inf] if dtype is np.float32 else ends_and_noise(dtype, 3)[[0, 2]]
    values = np.random.default_rng(0).choice(np.array([0, 1, -1, *special], dtype), shape)
    inputs = Tensor(shape, dtype), constant(1, np.int32)
    operators = (
        Operator(name, inputs, [Tensor((), index)], output_type=type_code(index))
        for name, index in (("ARG_MAX", np.int64), ("ARG_MIN", np.int32))
    )
    check(*operators, inputs=[values])


@pytest.mark.parametrize("dtype", [np.int8, np.int16, *WIDE, np.float32])
@pytest.mark.parametrize("k", [1, 17, 40, 3001])
def test_top_k_of_long_rows_with_ties(isa, dtype, k):
    rng = np.random.default_rng(0)
    special = [0, -0.0, np.nan, np.inf] if dtype is np.float32 else [np.iinfo(dtype).min]
    values = rng.choice(np.append(noise(300, dtype, rng), np.array(special, dtype)), (5, 3001))
    values[1].sort()
    inputs = Tensor(values.shape, dtype), constant(k, np.int32)
    check(Operator("TOPK_V2", inputs, [Tensor((), dtype), Tensor((), np.int32)]), inputs=[values])


def scatter_nd(dtype, index, width):
    inputs = Tensor((40, 2), index), Tensor((40, width), dtype), constant([3, 5, width], np.int32)
    return Operator("SCATTER_ND", inputs, [Tensor((), dtype)])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64, np.bool_])
def test_scattered_rows_add_up_in_order_on_any_threads(isa, dtype):
    rng = np.random.default_rng(0)
    inputs = [rng.integers(0, [3, 5], (40, 2), np.int32), noise((40, 5001), dtype, rng)]
    check(scatter_nd(dtype, np.int32, 5001), inputs=inputs, runs=2)


@pytest.mark.parametrize("place", [(-1, 0), (3, 0), (0, 5), (2**32, 0), (0, -(2**63))])
def test_scatter_checks_its_indices(isa, place):
    native = compiled(write(scatter_nd(np.float32, np.int64, 2)), drivers=["native"])
    indices = np.array([(0, 0)] * 39 + [place], np.int64)
    with pytest.raises(nnexec.ExecutionError, match=r"SCATTER_ND.*an index is out of range"):
        native.run(indices, np.zeros((40, 2), np.float32))


@pytest.mark.parametrize("dtype", [np.bool_, np.int16, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (3001,), (5, 1, 67, 3)])
def test_where(isa, dtype, shape):
    where = Operator("WHERE", [Tensor(shape, dtype)], [Tensor((), np.int64)])
    native, rng = compiled(write(where), drivers=["native"]), np.random.default_rng(0)
    for share in 0, 0.02, 0.5, 1:
        values = np.where(rng.random(shape) < share, rng.choice([-256, 1], shape), -0.0)
        assert_same(native.run(values.astype(dtype)), [np.argwhere(values)])


def test_where_checks_its_outputs_size():
    where = Operator("WHERE", [Tensor((30, 30), np.bool_)], [Tensor((), np.int64)])
    native = compiled(write(where), drivers=["native"], limits=nnexec.Limits(tensor_bytes=1000))
    with pytest.raises(nnexec.UnsupportedError, match=r"WHERE\): its output has 14400 bytes"):
        native.run(np.ones((30, 30), bool))
