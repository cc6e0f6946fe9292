"""Layers that work in bands of rows give the bits that they give one by one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bands import bottleneck, low_bands
from tests.support.checks import assert_same, compiled
from tests.support.layers import activations, conv_2d, depthwise_conv_2d, random_inputs
from tests.support.strategies.drawing import Draw, like
from tests.support.writer import SAME, VALID, Operator, constant, tensors_of, write


def is_banded(compilation):
    return any("bands" in step.name for step in compilation.steps)


def drawn_layer(draw, image):
    """At times after so much padding that whole bands read nothing else."""
    before = []
    if draw.one_in(4):
        margins = draw.rng.integers(0, 7, (4, 2), np.int32) * np.int32([[0], [1], [1], [0]])
        padded = like(image, (image.shape + margins.sum(1)).tolist())
        before, image = [Operator("PAD", [image, constant(margins)], [padded])], padded
    kernel = draw.choice(3, 1, 5, (2, 3), (1, 3))
    stride, dilation = draw.choice(1, 1, 2, (3, 1)), draw.choice(1, 1, 1, 2)
    padding = draw.choice(SAME, VALID) if min(image.shape[1:3]) > 4 * dilation else SAME
    window = kernel, stride, dilation, padding, draw.activation()
    if draw.one_in(2):
        return [*before, depthwise_conv_2d(image, *window)]
    return [*before, conv_2d(image, draw.choice(draw.integer(1, 24), 70), *window)]


@st.composite
def lines(draw, dtype):
    draw = Draw(draw, beyond_litert=True)
    shape = draw.choice(1, 1, 2, 3), draw.integer(1, 30), draw.integer(1, 20), draw.integer(1, 40)
    image, operators = activations(shape, dtype), []
    for _ in range(draw.choice(2, 3, 4, 10)):
        operators += drawn_layer(draw, image)
        (image,) = operators[-1].outputs
        if draw.one_in(4):
            operators.append(Operator("HARD_SWISH", [image], [like(image, image.shape)]))
        elif dtype == np.float32 and draw.one_in(4):
            terms = [like(image, image.shape), image]
            operators.append(Operator("ADD", terms, [like(image, image.shape)]))
        (image,) = operators[-1].outputs
    return operators


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8])
def test_drawn_lines_of_layers(isa, dtype):
    fired = []

    @given(lines(dtype), st.sampled_from([1, 1, 30, 100]), st.integers(1, 3))
    def check(operators, pixels, threads):
        content, inputs = write(*operators), random_inputs(*operators)
        plain = compiled(content, without=["row_bands", "winograd"]).run(*inputs)
        with low_bands(pixels):
            banded = compiled(content, drivers=["native"], without=["winograd"], threads=threads)
        fired.append(is_banded(banded))
        for _ in range(2):  # the second run finds old rows in its buffers
            assert_same(banded.run(*inputs), plain)

    check()
    assert np.mean(fired) >= 0.5


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("threads", [1, 2])
def test_large_tensors_between_layers_take_no_memory(isa, dtype, threads):
    operators = bottleneck((1, 112, 56, 8), dtype, 96, stride=2)
    content, inputs = write(*operators), random_inputs(*operators)
    banded = compiled(content, threads=threads)
    plain = compiled(content, without=["row_bands"])
    assert is_banded(banded)
    assert not is_banded(plain)
    assert banded.steps[0].operations[:2] == (0, 1)
    assert banded.arena_bytes < plain.arena_bytes / 2
    assert_same(banded.run(*inputs), plain.run(*inputs))


def test_a_tensor_that_another_needs_is_written_whole(isa):
    expand, spatial, _ = operators = bottleneck((1, 9, 9, 8), np.int8, 40)
    second_reader = conv_2d(*spatial.outputs, 5)
    kept = tensors_of(*operators, second_reader).index(expand.outputs[0])
    content, inputs = write(*operators, second_reader), random_inputs(*operators)
    with low_bands():
        banded, whole = compiled(content), compiled(content, keep=[kept])
    assert [step.operations for step in banded.steps] == [(0, 1), (2,), (3,)]
    assert not is_banded(whole)
    expected = compiled(content, drivers=["reference"], keep=[kept]).run(*inputs)
    assert_same(whole.run(*inputs), expected)
    assert_same(banded.run(*inputs), expected[:2])


@pytest.mark.parametrize(("source", "steps"), [(0, [(0, 1, 2)]), (1, [(0,), (1, 2)])])
def test_a_residual_is_read_from_a_whole_tensor(isa, source, steps):
    first = conv_2d(activations((1, 9, 9, 8), np.float32), 8)
    second = depthwise_conv_2d(*first.outputs)
    residual = (first, second)[source].inputs[0]
    total = Operator("ADD", [*second.outputs, residual], [like(residual, residual.shape)])
    content, inputs = write(first, second, total), random_inputs(first, second, total)
    with low_bands():
        banded = compiled(content)
    assert [step.operations for step in banded.steps] == steps
    assert_same(banded.run(*inputs), compiled(content, without=["row_bands"]).run(*inputs))


def test_threads_that_would_repeat_much_work_get_no_bands(isa):
    content = write(*bottleneck((1, 112, 56, 8), np.float32, 96))
    assert compiled(content, threads=2).steps[0].operations[:2] == (0, 1)
    assert compiled(content, threads=64).steps[0].operations == (0,)
