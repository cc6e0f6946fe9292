"""The 16-bit, dynamic range, recurrent and other further layers give what LiteRT gives."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.delegated import run_delegated
from tests.support.strategies import LAYER_FORMS, cases

CUSTOM = [family for family in LAYER_FORMS if not family.split("-")[0].isupper()]
CHAOTIC = [family for family in LAYER_FORMS if family.endswith(("LSTM-hybrid", "RNN-hybrid"))]
few = settings(max_examples=settings().max_examples // 6)


def compare(oracle, case, tolerance):
    """A layer with state runs twice."""
    has_state = any(each and each.is_variable for each in case.operators[0].inputs)
    expected = oracle.play(case.content, [case.inputs] * (1 + has_state))
    for drivers in ["reference"], None:
        model = compiled(case.content, drivers=drivers)
        for outputs in expected:
            assert_same(model.run(*case.inputs), outputs, tolerance)


@pytest.mark.parametrize("family", [each for each in LAYER_FORMS if each not in CUSTOM + CHAOTIC])
@few
@given(data=st.data())
def test_outputs_equal_litert(oracle, family, data):
    compare(oracle, data.draw(cases(family)), FLOAT_TOLERANCE)


@pytest.mark.parametrize("family", CHAOTIC)
def test_hybrid_recurrences_seldom_stray(oracle, family):
    """Quantizing the state can turn a float's last bit into a whole step."""
    strayed = []

    @few
    @given(cases(family))
    def measure(case):
        try:
            compare(oracle, case, FLOAT_TOLERANCE)
            strayed.append(False)
        except AssertionError:
            compare(oracle, case, 0.1)
            strayed.append(True)

    measure()
    assert np.mean(strayed) < 0.15


@pytest.mark.parametrize("kind", ["float32", "uint8"])
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_detections_equal_litert(oracle, kind, data):
    """LiteRT leaves the unused rows unwritten."""
    case = data.draw(cases(f"TFLite_Detection_PostProcess-{kind}"))
    *outputs, count = compiled(case.content).run(*case.inputs)
    *expected, expected_count = oracle.run(case.content, case.inputs)
    assert_same([count], [expected_count])
    options = flexbuffers.Loads(case.operators[0].custom)
    width = 1 if "use_regular_nms" in options else options["max_classes_per_detection"]
    rows = np.arange(outputs[0].shape[1])
    used = (rows // width < count) & (rows % width < options["num_classes"])
    assert_same([each[:, used] for each in outputs], [each[:, used] for each in expected])
    assert not any(each[:, ~used].any() for each in outputs)


@pytest.mark.usefixtures("oracle")
@few
@given(case=cases("Convolution2DTransposeBias-float32"))
def test_mediapipe_transposed_convolution_equals_litert(case):
    """Only LiteRT's default delegate runs it."""
    outputs = compiled(case.content).run(*case.inputs)
    assert_same(outputs, run_delegated(case.content, case.inputs), FLOAT_TOLERANCE)
