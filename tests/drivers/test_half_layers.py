"""Layers in float16, which litert-torch writes for mixed precision. Only XNNPACK runs them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.checks import assert_same, compiled
from tests.support.strategies import cases
from tests.support.writer import Operator, write

LAYERS = "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL"
HALF_STEP = 2.0**-10


def retyped(operator, dtype):
    """Its float tensors have this type, and values that float16 holds."""

    def convert(tensor):
        if tensor is None or tensor.dtype is not np.float32:
            return tensor
        value = None if tensor.value is None else tensor.value.astype(np.float16).astype(dtype)
        return replace(tensor, dtype=dtype, value=value)

    ends = ([*map(convert, side)] for side in (operator.inputs, operator.outputs))
    return write(Operator(operator.name, *ends, **operator.options))


@pytest.mark.parametrize("family", [*(f"{k}-float32" for k in LAYERS), "FULLY_CONNECTED-hybrid"])
@settings(max_examples=settings().max_examples // 10)
@given(data=st.data())
def test_results_are_those_of_float32_rounded(family, data):
    case = data.draw(cases(family, beyond_litert=True))
    (operator,), inputs = case.operators, [each.astype(np.float16) for each in case.inputs]
    if "hybrid" in family:
        operator.options["asymmetric_quantize_inputs"] = True
    wide = compiled(retyped(operator, np.float32)).run(*(k.astype(np.float32) for k in inputs))
    for drivers in None, ["reference"]:
        actual = compiled(retyped(operator, np.float16), drivers=drivers).run(*inputs)
        assert_same(actual, [each.astype(np.float16) for each in wide], HALF_STEP)
