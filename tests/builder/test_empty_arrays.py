"""An empty array is a constant, except where it leaves out an optional argument."""

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same

ROWS = np.float32([[1, 2, 3], [4, 5, 6]])
NOTHING = np.empty((0, 3), np.float32)


def assert_gives(model, inputs, expected):
    for drivers in None, ["reference"]:
        assert_same(nnexec.compile(model, drivers=drivers).run(*inputs), [expected])


@pytest.mark.parametrize("is_declared", [False, True])
def test_as_data(is_declared):
    b = nnexec.Builder()
    nothing = b.constant(NOTHING) if is_declared else NOTHING
    assert_gives(b.finish(b.concatenation(nothing, b.input((2, 3)), axis=0)), [ROWS], ROWS)


def test_as_an_argument_of_if():
    arm = nnexec.Builder()
    branch = arm.finish(arm.concatenation(arm.input((None, 3)), ROWS, axis=0))
    b = nnexec.Builder()
    result = b.if_(b.input((1,), np.bool_), NOTHING, then_branch=branch, else_branch=branch)
    assert_gives(b.finish(result), [np.array([True])], ROWS)


def test_it_omits_an_optional_parameter():
    b = nnexec.Builder()
    assert_gives(b.finish(b.transpose(b.input((2, 3)), permutation=[])), [ROWS], ROWS.T)
