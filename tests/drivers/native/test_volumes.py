"""CONV_3D and its transpose, on the matrix product."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.strategies import cases
from tests.support.writer import Operator, Tensor, constant, write


def check(content, inputs, drivers):
    expected, tolerance = compiled(content, drivers=["reference"]).run(*inputs), FLOAT_TOLERANCE
    for threads in 1, 3:
        model = compiled(content, drivers=drivers, threads=threads)
        for _ in range(2):  # the padding must be written in each run
            actual = model.run(*inputs)
            assert_same(actual, expected, tolerance)
            expected, tolerance = actual, 0
    return model


@pytest.mark.parametrize("name", ["CONV_3D", "CONV_3D_TRANSPOSE"])
@settings(max_examples=settings().max_examples // 3)
@given(data=st.data())
def test_kernels_equal_the_reference(isa, name, data):
    case = data.draw(cases(f"{name}-float32", beyond_litert=True))
    dilations = [v for k, v in case.operators[0].options.items() if k.startswith("dilation")]
    is_plain = len(case.inputs) == 1 and case.inputs[0].size and case.inputs[0].ndim == 5
    is_native = is_plain and (name == "CONV_3D" or max(dilations, default=1) == 1)
    check(case.content, case.inputs, ["native"] if is_native else None)


def test_a_cube_of_three_takes_winograds_method(isa):
    rng = np.random.default_rng(0)
    volume = rng.normal(0, 1, (1, 3, 24, 24, 32)).astype(np.float32)
    weights = constant(rng.normal(0, 1, (3, 3, 3, 32, 64)), np.float32)
    strides = {"stride_d": 1, "stride_h": 1, "stride_w": 1}
    content = write(Operator("CONV_3D", [Tensor(volume.shape), weights], [Tensor(())], **strides))
    (step,) = check(content, [volume], ["native"]).steps
    assert "3d_winograd" in step.name
