"""The reference driver gives what LiteRT's reference kernels give."""

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import nnexec
from nnexec.ops import ENTRIES
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.strategies import (
    CUSTOM_FORMS,
    FAMILIES,
    LAYER_FORMS,
    STABLEHLO_FORMS,
    TENSOR_FORMS,
    cases,
)
from tests.support.writer import Operator, Tensor, constant, write

# Their float results depend on the order of a sum, or on libm.
INEXACT = ("CONV", "FULLY", "AVERAGE", "MEAN", "SOFTMAX", "LOGISTIC", "TANH", "HARD_SWISH")
# They need subgraphs, state or sparse constants, and have tests of their own.
TESTED_APART = {
    "IF",
    "WHILE",
    "CALL_ONCE",
    "VAR_HANDLE",
    "READ_VARIABLE",
    "ASSIGN_VARIABLE",
    "DENSIFY",
    *("STABLEHLO_COMPOSITE", "STABLEHLO_CASE", "SKIP_GRAM"),
    *("HASHTABLE", "HASHTABLE_IMPORT", "HASHTABLE_FIND", "HASHTABLE_SIZE"),
    *("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"),
}
COMPARED_APART = {*CUSTOM_FORMS, *LAYER_FORMS, *STABLEHLO_FORMS, *TENSOR_FORMS}
FIRST = settings(phases=[Phase.generate])


@pytest.mark.parametrize("family", [family for family in FAMILIES if family not in COMPARED_APART])
@given(data=st.data())
def test_outputs_equal_litert(oracle, family, data):
    case = data.draw(cases(family))
    tolerance = FLOAT_TOLERANCE if any(word in family for word in INEXACT) else 0
    outputs = compiled(case.content, drivers=["reference"]).run(*case.inputs)
    assert_same(outputs, oracle.run(case.content, case.inputs), tolerance)


@pytest.mark.parametrize(("name", "indices"), [("ARG_MAX", [2, 0, 0]), ("ARG_MIN", [1, 2, 0])])
def test_arg_extremes_pass_over_nan(name, indices):
    """In LiteRT, what a leading NaN does depends on the tensor's shape."""
    values = np.float32([[np.nan, 1, 2], [2, np.nan, 1], [np.nan] * 3])
    operator = Operator(name, [Tensor((3, 3)), constant(1, np.int32)], [Tensor((3,), np.int32)])
    assert_same(compiled(write(operator), drivers=["reference"]).run(values), [np.int32(indices)])


def test_every_operation_has_a_family():
    simplest = (find(cases(family), lambda _: True, settings=FIRST) for family in FAMILIES)
    drawn = {nnexec.load(case.content).main.operations[0].type for case in simplest}
    assert drawn == {name for name, entry in ENTRIES.items() if entry.file_form} - TESTED_APART


@pytest.mark.parametrize(
    "family", ["CONV_2D-uint8", "DEPTHWISE_CONV_2D-per_channel", "ADD-int8", "network-int8"]
)
def test_most_drawn_outputs_are_not_saturated(family):
    """Saturated outputs would agree whatever a kernel did."""
    shares = []

    @settings(max_examples=100, derandomize=True)
    @given(cases(family))
    def measure(case):
        (output,) = compiled(case.content, drivers=["reference"]).run(*case.inputs)
        if output.size:
            limits = np.iinfo(output.dtype)
            shares.append(np.mean((limits.min < output) & (output < limits.max)))

    measure()
    assert np.mean(shares) > 0.6
