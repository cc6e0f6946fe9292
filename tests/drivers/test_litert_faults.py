"""Layers and slices that LiteRT runs and gets wrong. docs/arithmetic.md says how."""

import numpy as np
import pytest

from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.layers import convolution
from tests.support.writer import Operator, Tensor, constant, write

both_drivers = pytest.mark.parametrize("driver", ["reference", "native"])
ROW, MATRIX = np.arange(1, 7, dtype=np.float32), np.arange(12, dtype=np.float32).reshape(3, 4)


def run(operator, driver, *inputs):
    return compiled(write(operator), drivers=[driver]).run(*inputs)


@both_drivers
def test_16x8_batch_matmul_applies_a_scale_for_each_column(driver):
    inputs = [Tensor((1, 2), np.int16, 1.0), constant([[1, 1], [2, 2]], np.int8, [1.0, 0.5], 0, 1)]
    operator = Operator("BATCH_MATMUL", inputs, [Tensor((), np.int16, 1.0)])
    assert_same(run(operator, driver, np.int16([[200, 400]])), [np.int16([[1000, 500]])])


@both_drivers
@pytest.mark.parametrize("axis", [0, 3])
def test_dynamic_range_depthwise_applies_one_scale_to_every_channel(driver, axis):
    image = np.ones((1, 1, 1, 4), np.float32)
    weights = constant([[[[1, 2, 3, 4]]]], np.int8, 0.5, 0, axis)
    tensors = [Tensor(image.shape), weights, constant([0] * 4, np.float32), Tensor(())]
    outputs = run(convolution("DEPTHWISE_CONV_2D", tensors), driver, image)
    assert_same(outputs, [np.float32([[[[0.5, 1, 1.5, 2]]]])], FLOAT_TOLERANCE)


def test_an_int4_embedding_row_may_start_inside_a_byte():
    packed = np.uint8([0xDC, 0xFE, 0x10, 0x32, 0x04])  # from -4 to 4
    inputs = [Tensor((3,), np.int32), Tensor((3, 3), "INT4", 0.5, value=packed)]
    operator = Operator("EMBEDDING_LOOKUP", inputs, [Tensor(())])
    rows, table = np.int32([1, 2, 0]), np.arange(-4, 5, dtype=np.float32).reshape(3, 3) / 2
    assert_same(run(operator, "reference", rows), [table[rows]])


OFFSET = {"offset": True}
# The input, a begin, an end and a stride for each entry, the options, and the same in NumPy.
SLICES = {
    "empty ellipsis first": (ROW, [(0, 0, 1), (1, 3, 1)], {"ellipsis_mask": 1}, np.s_[..., 1:3]),
    "empty ellipsis between": (
        MATRIX,
        [(1, 3, 1), (0, 0, 1), (0, 2, 1)],
        {"ellipsis_mask": 2},
        np.s_[1:3, ..., 0:2],
    ),
    "backward shrink": (MATRIX, [(1, 0, -1), (0, 4, 1)], {"shrink_axis_mask": 1}, np.s_[1]),
    "backward shrink last": (MATRIX, [(0, 3, 1), (2, 1, -1)], {"shrink_axis_mask": 2}, np.s_[:, 2]),
    "offset, no end": (MATRIX, [(0, 2, 1), (1, 1, 1)], OFFSET | {"end_mask": 2}, np.s_[:2, 1:]),
    "offset, no begin": (ROW, [(2, 3, 1)], OFFSET | {"begin_mask": 1}, np.s_[:3]),
    "offset, new": (ROW, [(0, 0, 1), (1, 2, 1)], OFFSET | {"new_axis_mask": 1}, np.s_[None, 1:3]),
    "offset, ellipsis": (
        MATRIX,
        [(0, 0, 1), (1, 2, 1)],
        OFFSET | {"ellipsis_mask": 1},
        np.s_[..., 1:3],
    ),
    "offset past the end": (ROW, [(4, 5, 1)], OFFSET, np.s_[4:]),
    "offset back to the start": (ROW, [(2, -3, -1)], OFFSET, np.s_[2::-1]),
    "offset back past the start": (ROW, [(2, -5, -1)], OFFSET, np.s_[2::-1]),
    "offset against the stride": (ROW, [(1, -3, 1)], OFFSET, np.s_[:0]),
}


@both_drivers
@pytest.mark.parametrize("case", SLICES)
def test_strided_slice_is_numpy_indexing(driver, case):
    values, entries, options, index = SLICES[case]
    inputs = [Tensor(values.shape), *(constant(each, np.int32) for each in np.transpose(entries))]
    operator = Operator("STRIDED_SLICE", inputs, [Tensor(())], **options)
    assert_same(run(operator, driver, values), [values[index]])
