"""NNEXEC_CACHE, for the interfaces that have no argument to name a folder with."""

from pathlib import Path

import numpy as np
import pytest

from nnexec.cli import main
from nnexec.litert import Interpreter
from nnexec.runtime import planned
from tests.caching.conftest import entries
from tests.exporting.libraries import sample
from tests.support.checks import assert_same

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def thrice(cache, monkeypatch):
    """What a function gives with no cache, with a cold one, and with a warm one and no planner."""

    def call(function, may_plan=False):
        results = [function()]
        monkeypatch.setenv("NNEXEC_CACHE", str(cache))
        results.append(function())
        assert len(entries(cache)) == 1
        if not may_plan:
            monkeypatch.setattr(planned, "Planner", None)
        return *results, function()

    return call


def interpret(path, batch=None):
    interpreter, rng, outputs = Interpreter(str(path)), np.random.default_rng(0), []
    if batch:
        (details,) = interpreter.get_input_details()
        interpreter.resize_tensor_input(details["index"], [batch, *details["shape"][1:]])
    interpreter.allocate_tensors()
    for sign in 1, -1:
        for each in interpreter.get_input_details():
            zeros = np.zeros(each["shape"], each["dtype"])
            interpreter.set_tensor(each["index"], sample(zeros, sign, rng))
        interpreter.invoke()
        outputs += [interpreter.get_tensor(k["index"]) for k in interpreter.get_output_details()]
    return outputs + [each["shape"] for each in interpreter.get_tensor_details()]


@pytest.mark.parametrize("name", ["cnn.int8", "streaming.f32", "gru_loop.f32", "signatures.f32"])
def test_an_interpreter(thrice, shared, name):
    plain, cold, warm = thrice(lambda: interpret(shared / f"models/converted/{name}.tflite"))
    assert_same(cold + warm, plain + plain)


def test_an_interpreter_that_is_resized(thrice, shared):
    path = shared / "models/converted/dyn_batch.int8.tflite"
    plain, cold, warm = thrice(lambda: interpret(path, batch=3), may_plan=True)
    assert_same(cold + warm, plain + plain)


def test_the_command(thrice, capsys):
    def run():
        model = str(EXAMPLES / "digits.tflite")
        assert main(["bench", model, "--runs", "1", "--profile"]) == 0
        steps = [
            line.split()[:2] for line in capsys.readouterr().out.splitlines() if "native" in line
        ]
        assert main(["run", model, str(EXAMPLES / "digit.png")]) == 0
        return steps, capsys.readouterr()

    plain, cold, warm = thrice(run)
    assert plain == cold == warm
