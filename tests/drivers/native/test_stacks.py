"""BATCH_MATMUL by a stack of constant int8 matrices, as relative attention has."""

import numpy as np
import pytest

from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.layers import noise
from tests.support.writer import Operator, Tensor, constant, write


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("is_flipped", [False, True])
@pytest.mark.parametrize("stack", [(3,), (1, 3), (2, 3)])
@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, None), (np.int16, 0.001)])
def test_each_matrix_meets_its_own(isa, dtype, scale, stack, is_flipped, rows):
    rng, shape = np.random.default_rng(0), (*stack, *((37, 21) if is_flipped else (21, 37)))
    scales, axis = rng.uniform(0.001, 0.002, 37), len(shape) - 1 - is_flipped
    weights = constant(rng.integers(-127, 128, shape), np.int8, scales, 0, axis)
    source = Tensor((2, 3, rows, 21), dtype, scale)
    content = write(
        Operator("BATCH_MATMUL", [source, weights], [Tensor((), dtype, scale)], adj_y=is_flipped)
    )
    values = noise(source.shape, dtype, rng)
    expected = compiled(content, drivers=["reference"]).run(values)
    assert_same(compiled(content, drivers=["native"]).run(values), expected, FLOAT_TOLERANCE)
