"""CAST and its kin, on every pair of types and at the edges of each."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest

from tests.drivers.native.test_floats import EVERY_KIND
from tests.drivers.native.test_long_rows import check
from tests.support.layers import noise
from tests.support.writer import Operator, Tensor

INTEGERS = [np.dtype(f"{kind}{size}").type for kind, size in product("iu", (1, 2, 4, 8))]
CASTABLE = [np.bool_, *INTEGERS, np.float16, np.float32]
EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)
EDGES = [sign * 2**bits + step for sign in (1, -1) for bits in range(65) for step in (-1, 0, 1)]


def telling_values(dtype):
    """Every power of two with its neighbours, and the ties between float16 values."""
    if dtype is np.float16:
        return EVERY_HALF
    if dtype is np.float32:
        with np.errstate(invalid="ignore"):
            ties = (EVERY_HALF[:-1].astype(dtype) + EVERY_HALF[1:]) / 2
        exact = np.concatenate([np.array(EDGES, dtype), ties, [65520]], dtype=dtype)
        near = [(exact.view(np.int32) + step).view(dtype) for step in (-1, 0, 1)]
        return np.concatenate([*near, EVERY_KIND])
    edges = np.array([each % 2**64 for each in EDGES], np.uint64).astype(dtype)
    return np.append(edges, noise(3001, dtype, np.random.default_rng(0)))


@pytest.mark.parametrize("source", CASTABLE)
def test_cast(isa, source):
    values = telling_values(source)
    tensor = Tensor(values.shape, source)
    check(*(Operator("CAST", [tensor], [Tensor((), each)]) for each in CASTABLE), inputs=[values])


@pytest.mark.parametrize("other", [np.float32, np.float16, np.int32, np.int64, np.bool_])
def test_bfloat16(isa, other):
    """Each result is widened again, since NumPy knows no NaN in bfloat16."""
    values, every = telling_values(other), EVERY_HALF.view(ml_dtypes.bfloat16)
    short = Tensor(values.shape, ml_dtypes.bfloat16)
    operators = (
        Operator("CAST", [Tensor(values.shape, other)], [short]),
        Operator("CAST", [short], [Tensor(())]),
        Operator("CAST", [Tensor(every.shape, ml_dtypes.bfloat16)], [Tensor((), other)]),
    )
    check(*operators, inputs=[values, every])


def test_float16_is_quantized_and_dequantized(isa):
    source = Tensor(EVERY_HALF.shape, np.float16)
    dequantize = Operator("DEQUANTIZE", [source], [Tensor(())])
    quantize = Operator("QUANTIZE", [source], [Tensor((), np.int8, 0.25, 3)])
    check(dequantize, quantize, inputs=[EVERY_HALF])


def test_int16_is_dequantized_without_a_table(isa):
    dequantize = Operator("DEQUANTIZE", [Tensor((2**16,), np.int16, 0.0123)], [Tensor(())])
    (step,) = check(dequantize, inputs=[EVERY_HALF.view(np.int16)]).steps
    assert not step.calls[0].kernel.borrowed
