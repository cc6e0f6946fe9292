"""No step of any model runs on NumPy or calls back into Python, strings aside."""

from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.program.calls import HostCall
from nnexec.runtime.signatures import ends
from tests.support.checks import compiled
from tests.support.layers import activations, conv_2d, random_inputs
from tests.support.strategies.drawing import like
from tests.support.writer import Operator, Tensor, write

_MODELS = Path(__file__).resolve().parents[2] / "shared/models"
NAMES = sorted(
    f"{path.parent.name}/{path.stem}"
    for path in _MODELS.glob("*/*.tflite")
    if path.parent.name != "unsupported"
)


def steps_in_python(compilation, inputs, signature=None):
    """Of those that ran, which include the deferred ones, and those that were planned, which
    include both arms of an IF."""
    ran = [step for step, _ in compilation.profile(*inputs, repeats=1, signature=signature)]
    assert ran
    planned = [step for step in compilation.steps if step.driver != "runtime"]
    return {
        step.name
        for step in ran + planned
        if step.driver != "native" or any(isinstance(call, HostCall) for call in step.calls)
        if not any(tensor.dtype.hasobject for tensor in (*step.reads, *step.writes))
    }


@pytest.mark.filterwarnings("ignore::nnexec.OverflowWarning")
@pytest.mark.parametrize("name", NAMES)
def test_every_step_of_every_signature_is_native(shared, name):
    model = nnexec.load(shared / "models" / f"{name}.tflite")
    compilation = nnexec.compile(model)
    others = [key for key, each in model.signatures.items() if each.subgraph]
    for signature in None, *others:
        inputs = [np.ones(each.shape, each.dtype) for each in ends(model, signature)[0]]
        assert steps_in_python(compilation, inputs, signature) == set()


def test_a_deferred_step_on_numpy_is_noticed():
    places, reals = Tensor((), np.int64), Tensor((), np.float64)
    operators = (
        Operator("WHERE", [Tensor((5,))], [places]),
        Operator("CAST", [places], [reals]),
    )
    compilation = compiled(write(*operators))
    assert "deferred" in [step.name for step in compilation.steps]
    assert steps_in_python(compilation, random_inputs(*operators)) == {"numpy_cast"}


def test_a_native_step_that_calls_python_is_noticed():
    layer = conv_2d(activations((1, 4, 4, 8)), 8)
    layer.inputs[1] = like(layer.inputs[1], layer.inputs[1].shape)  # packed again as it runs
    compilation = compiled(write(layer))
    (step,) = compilation.steps
    assert step.driver == "native"
    assert steps_in_python(compilation, random_inputs(layer)) == {step.name}
