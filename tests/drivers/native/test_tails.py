"""A float32 convolution's tail gives the bits of the operations that it stands for."""

from itertools import product

import numpy as np
import pytest

from tests.support.checks import assert_same, compiled
from tests.support.layers import activations, conv_2d, depthwise_conv_2d, noise, random_inputs
from tests.support.strategies.drawing import like
from tests.support.writer import NONE, RELU6, Operator, Tensor, constant, write

SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 3e38, -3e38, 1e-42])
LAYERS = {
    "pointwise": lambda image, channels: conv_2d(image(9), channels),
    "depthwise": lambda image, channels: depthwise_conv_2d(image(channels)),
    "grouped": lambda image, channels: conv_2d(image(6), 2 * channels, 2, groups=2),
}


def unary(name, **options):
    return lambda x: [Operator(name, [x], [like(x, x.shape)], **options)]


def prelu(*shape):
    def link(x):
        sizes = [size or x.shape[-1] for size in shape]
        slopes = constant(noise(sizes, np.float32, np.random.default_rng(1)))
        return [Operator("PRELU", [x, slopes], [like(x, x.shape)])]

    return link


def add(activation=NONE, zeros=(0, 0)):
    def link(x):
        other, before = Tensor((*x.shape[:3], x.shape[3] - sum(zeros))), []
        if any(zeros):
            margins = constant([(0, 0)] * 3 + [zeros], np.int32)
            before = [Operator("PAD", [other, margins], [other := like(x, x.shape)])]
        total = like(x, x.shape)
        return [*before, Operator("ADD", [other, x], [total], fused_activation_function=activation)]

    return link


def silu(x):
    gate = like(x, x.shape)
    return [Operator("LOGISTIC", [x], [gate]), Operator("MUL", [x, gate], [like(x, x.shape)])]


TAKEN = {
    "relu": [unary("RELU")],
    "prelu": [prelu(1, 1, None)],
    "one slope": [prelu(1)],
    "leaky, add": [unary("LEAKY_RELU", alpha=0.1), add(RELU6)],
    "add, relu6": [add(), unary("RELU6")],
    "padded add, prelu": [add(zeros=(0, 2)), prelu(None)],
    "hard swish": [unary("HARD_SWISH")],
    "add, logistic": [add(), unary("LOGISTIC")],
    "silu, add": [silu, add()],
}
# Of each, the last operation needs a step of its own.
LEFT = {
    "two clamps": [unary("RELU6"), unary("RELU_N1_TO_1")],
    "clamped sum": [add(RELU6), unary("RELU_N1_TO_1")],
    "two curves": [prelu(None), unary("HARD_SWISH")],
    "clamped curve": [prelu(None), unary("RELU")],
    "two sums": [add(), add()],
    "slopes by column": [prelu(13, 1)],
    "negative slope": [unary("LEAKY_RELU", alpha=-0.5)],
}


def check(layer, links, threads=1):
    """Returns the steps."""
    operators = [layer]
    for link in links:
        operators += link(operators[-1].outputs[0])
    content, inputs = write(*operators), random_inputs(*operators)
    for array in inputs:
        array.flat[:: array.size // len(SPECIAL) + 1] = SPECIAL
    for arithmetic in "litert", "accurate":
        fused = compiled(content, drivers=["native"], arithmetic=arithmetic, threads=threads)
        plain = compiled(content, arithmetic=arithmetic, without=["layer_tails"])
        assert_same(fused.run(*inputs), plain.run(*inputs))
    return fused.steps


def images(*pixels):
    return lambda channels: activations((*pixels, channels), np.float32)


@pytest.mark.parametrize(("layer", "tail"), list(product(LAYERS, TAKEN)))
def test_a_layer_and_its_tail_are_one_step(isa, layer, tail):
    for channels in 3, 8, 24, 37, 300:
        assert len(check(LAYERS[layer](images(2, 11, 13), channels), TAKEN[tail])) == 1


@pytest.mark.parametrize("layer", LAYERS)
def test_threads_that_share_a_block_each_finish_their_channels(isa, layer):
    layer = LAYERS[layer](images(1, 3, 15), 3001)
    assert len(check(layer, TAKEN["padded add, prelu"], threads=3)) == 1


@pytest.mark.parametrize("tail", LEFT)
def test_what_a_tail_cannot_hold_keeps_its_step(isa, tail):
    assert len(check(conv_2d(images(2, 11, 13)(9), 37), LEFT[tail])) == 2


def test_zeros_before_the_channels_keep_their_step(isa):
    steps = check(conv_2d(images(2, 11, 13)(9), 37), [add(zeros=(1, 2))])
    assert [step.operations for step in steps] == [(1,), (0, 2)]


@pytest.mark.parametrize(("pixels", "kernel"), [((1, 1, 1), "gemv"), ((1, 24, 24), "winograd")])
def test_other_kernels_are_followed_by_calls(isa, pixels, kernel):
    layer = conv_2d(images(*pixels)(32), 72, 1 if kernel == "gemv" else 3)
    (step,) = check(layer, TAKEN["padded add, prelu"])
    assert kernel in step.name
