"""Non-maximum suppression of odd input. test_layer_forms.py compares it with LiteRT."""

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.refusals import refusal_test
from tests.support.writer import Operator, Tensor, constant, write

BOXES = np.float32([[0, 0, 1, 1], [2, 2, 2, 3]])  # the second has no area


def suppression(scores=(0.5, 0.9), most=4, iou=0.5, sigma=0):
    numbers = [constant(each, np.float32) for each in (scores, iou, 0, sigma)]
    inputs = [Tensor(BOXES.shape), numbers[0], constant(most, np.int32), *numbers[1:]]
    outputs = [Tensor((), dtype) for dtype in (np.int32, np.float32, np.int32)]
    return Operator("NON_MAX_SUPPRESSION_V5", inputs, outputs)


@pytest.mark.parametrize("iou", [0.5, 2])
def test_no_box_is_chosen_twice(iou):
    """LiteRT relies on a box's overlap with itself to prevent that."""
    expected = [np.int32([1, 0, 0, 0]), np.float32([0.9, 0.5, 0, 0]), np.array(2, np.int32)]
    assert_same(compiled(write(suppression(iou=iou))).run(BOXES), expected)


test_a_refusal_says_why = refusal_test(
    nnexec.NnexecError,
    (suppression(scores=[1, 2, 3]), "has shape [3], but needs [boxes] = [2]"),
    (suppression(iou=[1, 2]), "its iou_threshold, operand 3 't3', has shape [2], but needs []"),
    (suppression(most=-1), "its max_output_size must not be negative, but is -1"),
    (suppression(most=2**30), "(Limits.tensor_bytes)"),
    (suppression(sigma=-1), "its sigma, operand 5 't5', has -1.0"),
)
