"""`compile`'s arguments, and what a compilation promises between runs and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.layers import activations, conv_2d, depthwise_conv_2d, random_inputs
from tests.support.writer import Operator, Tensor, constant, write

ONES = np.ones((2, 3), np.int32)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"threads": bad}, "threads must be a whole number") for bad in (0, 257, 1.5, "2", None)),
        ({"drivers": []}, "drivers is empty"),
        ({"drivers": ["gpu"]}, "drivers has 'gpu', which is not one of .*'reference'"),
        ({"without": ["speed"]}, "without has 'speed'"),
        ({"keep": [99]}, "cannot keep tensor 99"),
    ],
)
def test_wrong_options_are_refused(model, options, message):
    with pytest.raises(nnexec.InputError, match=message):
        nnexec.compile(model, **options)


def test_a_path_is_not_a_model():
    with pytest.raises(nnexec.InputError, match=r"takes a Model from nnexec\.load, not str"):
        nnexec.compile("model.tflite")


def test_outputs_outlive_later_runs(model):
    run = nnexec.compile(model).run
    first = run(3 * ONES, ONES)
    run(ONES, 7 * ONES)
    assert_same(first, [2 * ONES, 3 * ONES])


def test_kept_tensors_follow_the_outputs(model):
    outputs = nnexec.compile(model, keep=[1, 2, 0]).run(5 * ONES, 2 * ONES)
    assert_same(outputs, [factor * ONES for factor in (3, 10, 2, 3, 5)])


def test_an_output_may_be_an_input_a_constant_or_a_repeat():
    x, y, bias = Tensor((2,)), Tensor((2,)), constant([10, 20], np.float32)
    run = compiled(write(Operator("ADD", [x, bias], [y]), outputs=[x, bias, y, y])).run
    for _ in range(2):
        outputs = run(np.float32([1, 2]))
        assert np.array(outputs).tolist() == [[1, 2], [10, 20], [11, 22], [11, 22]]
        for output in outputs:
            output[:] = 0


def test_drivers_hand_tensors_to_each_other(floor_on_numpy):
    x, y, z, w = (Tensor((3,)) for _ in range(4))
    steps = Operator("ADD", [x, x], [y]), Operator("FLOOR", [y], [z]), Operator("SUB", [z, y], [w])
    mixed = compiled(write(*steps))
    assert [step.driver for step in mixed.steps] == ["native", "reference", "native"]
    assert_same(mixed.run(np.float32([-2, 0.25, 3])), [np.float32([0, -0.5, 0])])
    with pytest.raises(nnexec.UnsupportedError, match=r"operation 1 \(FLOOR\) on native"):
        compiled(write(*steps), drivers=["native"])


def test_a_profile_has_a_row_for_each_step(model):
    compilation = nnexec.compile(model)
    rows = compilation.profile(ONES, ONES, repeats=2)
    assert [step.operations for step, _ in rows] == [(0,), (1,)]


@pytest.mark.parametrize("threads", [1, 2])
def test_many_python_threads_share_one_compilation(threads):
    first = conv_2d(activations((1, 32, 32, 16)), 48, kernel=3)
    layers = first, depthwise_conv_2d(*first.outputs)
    run = compiled(write(*layers), threads=threads).run
    inputs = [random_inputs(*layers, seed=seed)[0] for seed in range(16)]
    expected = list(map(run, inputs))
    with ThreadPoolExecutor(8) as pool:
        for outputs, wanted in zip(pool.map(run, inputs * 20), expected * 20, strict=True):
            assert_same(outputs, wanted)
