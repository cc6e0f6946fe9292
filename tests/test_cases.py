"""The small shared files that each stand for a kind of fault, with their right outputs."""

from pathlib import Path

import pytest

import nnexec
from tests.support.checks import FLOAT_TOLERANCE, assert_same
from tests.support.samples import case_arrays

_FOLDER = Path(__file__).resolve().parents[2] / "shared/cases"
NAMES = sorted(path.stem for path in _FOLDER.glob("*.tflite")) or ["conv3d"]
IEEE = ("infinity_clamped", "reduce_nan")
TOLERANCES = {"blockwise_int4": 3e-2, "int2_weights": 3e-2}


@pytest.mark.parametrize("drivers", [None, ["reference"]])
@pytest.mark.parametrize("name", NAMES)
def test_outputs_are_right(shared, name, drivers):
    inputs, expected = case_arrays(shared, name)
    model = nnexec.load(shared / f"cases/{name}.tflite")
    arithmetic = "accurate" if name in IEEE else "litert"
    actual = nnexec.compile(model, drivers=drivers, arithmetic=arithmetic).run(*inputs)
    assert_same(actual, expected, TOLERANCES.get(name, FLOAT_TOLERANCE))
