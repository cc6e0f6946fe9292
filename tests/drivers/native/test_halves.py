"""Operations on 16-bit floats, which run in float32."""

import numpy as np
import pytest

from tests.drivers.native.test_conversions import EVERY_HALF
from tests.drivers.native.test_long_rows import check
from tests.support.checks import assert_same, compiled
from tests.support.layers import random_inputs
from tests.support.writer import SAME, Operator, Tensor, constant, write

LAST_PLACE = 2**-10


def half(*shape):
    return Tensor(shape, np.float16)


def weights(*shape):
    return constant(np.random.default_rng(0).normal(0, 0.2, shape), np.float16)


def both(operator, *inputs):
    content, inputs = write(operator), inputs or random_inputs(operator)
    return [compiled(content, drivers=[k], threads=2).run(*inputs) for k in ("native", "reference")]


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV", "MAXIMUM"])
def test_arithmetic_has_the_references_bits(isa, name):
    other = constant(EVERY_HALF[::4099, None], np.float16)
    check(Operator(name, [half(2**16), other], [half()]), inputs=[EVERY_HALF])


@pytest.mark.parametrize("name", ["SIN", "EXP", "RSQRT", "LOGISTIC", "TANH", "FLOOR", "NEG"])
def test_functions_are_within_a_last_place(isa, name):
    results = both(Operator(name, [half(2**16)], [half()]), EVERY_HALF)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(*np.float32(results), rtol=LAST_PLACE, atol=2**-24)


@pytest.mark.parametrize(
    "operator",
    [
        Operator("FULLY_CONNECTED", [half(5, 70), weights(33, 70), weights(33)], [half()]),
        Operator("FULLY_CONNECTED", [half(1, 70), half(33, 70), None], [half()]),
        Operator("BATCH_MATMUL", [half(2, 5, 70), half(2, 70, 9)], [half()]),
        Operator(
            "CONV_2D",
            [half(1, 9, 9, 5), weights(7, 3, 3, 5), weights(7)],
            [half()],
            padding=SAME,
            stride_h=1,
            stride_w=1,
        ),
        Operator("SOFTMAX", [half(5, 70)], [half()], beta=1.0),
        Operator("MEAN", [half(5, 70), constant([1], np.int32)], [half()]),
    ],
    ids=lambda operator: operator.name,
)
def test_layers_are_within_a_last_place(isa, operator):
    assert_same(*both(operator), LAST_PLACE)


def test_weights_are_widened_and_packed_once():
    matrix = weights(33, 70)
    layers = [Operator("FULLY_CONNECTED", [half(n, 70), matrix, None], [half()]) for n in (20, 30)]
    first, second = (step.calls[1].kernel.parts for step in compiled(write(*layers)).steps)
    assert set(first) & set(second)
