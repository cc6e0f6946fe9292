"""The float32 patterns that become one step, and keep every bit."""

import numpy as np
import pytest

import nnexec
from nnexec.program.calls import kernel_calls
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.mutants import mutants
from tests.support.transformers import PATTERNS, built, shifted_norm, three_projections

SWITCHES = sorted({switch for switch, *_ in PATTERNS.values()})
ONE_STEP = [name for name in PATTERNS if name != "three_projections"]
ENDS = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 1e-45, 3.4e38, -3.4e38, 2e19])


def wild(arrays, seed):
    """Each row has a magnitude of its own, or is constant, and a few values are extreme."""
    rng, results = np.random.default_rng(seed), []
    for array in arrays:
        column = (*array.shape[:-1], 1)
        array = np.where(rng.random(column) < 0.1, array[..., :1], array)
        with np.errstate(over="ignore"):
            array = np.float32(array * 10 ** rng.choice([0, 0, 0, -30, 9, 14, 19, 37.5], column))
        results.append(
            np.where(rng.random(array.shape) < 0.01, rng.choice(ENDS, array.shape), array)
        )
    return results


@pytest.mark.parametrize("arithmetic", ["litert", "accurate"])
@pytest.mark.parametrize("name", ONE_STEP)
def test_a_pattern_is_one_step_with_the_bits_of_its_operations(isa, name, arithmetic):
    switch, word, add = PATTERNS[name]
    net = built(add)
    fused, apart, reference = (
        compiled(net.content, arithmetic=arithmetic, **options)
        for options in ({"threads": 2}, {"without": SWITCHES}, {"drivers": ["reference"]})
    )
    (step,) = fused.steps
    assert word in step.name
    assert step.operations == tuple(range(len(net.operators)))
    assert len(compiled(net.content, without=[switch]).steps) > 1
    assert_same(fused.run(*net.inputs()), reference.run(*net.inputs()), FLOAT_TOLERANCE / 10)
    for inputs in net.inputs(), *(wild(net.inputs(), seed) for seed in range(20)):
        assert_same(fused.run(*inputs), apart.run(*inputs))


@pytest.mark.parametrize("name", PATTERNS)
def test_what_only_resembles_a_pattern_keeps_its_bits(name):
    count = 0
    for model, inputs, expected in mutants(built(PATTERNS[name][2]), SWITCHES):
        assert_same(nnexec.compile(model).run(*inputs), expected)
        count += 1
    assert count >= 5


def test_a_normalization_that_is_read_before_its_gains_is_two_steps(isa):
    net = built(shifted_norm)
    net.also_returned = net.operators[-3].outputs
    fused = compiled(net.content)
    assert [step.name.split("_")[1] for step in fused.steps] == ["layer", "multiply"]
    assert_same(
        fused.run(*net.inputs()), compiled(net.content, without=SWITCHES).run(*net.inputs())
    )


@pytest.mark.parametrize("arithmetic", ["litert", "accurate"])
def test_an_input_that_several_layers_read_is_quantized_once(isa, arithmetic):
    net, results = built(three_projections), []
    for without, count in ((), 1), (["shared_quantization"], 3):
        model = compiled(net.content, arithmetic=arithmetic, without=without)
        kernels = [
            type(k.kernel).__name__ for step in model.steps for k in kernel_calls(step.calls)
        ]
        assert kernels.count("QuantizeRows") == count
        assert all("dynamic_range" in step.name for step in model.steps)
        results.append(model.run(*net.inputs()))
    assert_same(*results)
