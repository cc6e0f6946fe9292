"""Float Winograd keeps the promised tolerance wherever the direct product does."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.layers import activations, conv_2d, random_inputs
from tests.support.writer import NONE, RELU, RELU1, RELU6, SAME, VALID, Operator, Tensor, write

# Those of one image take tiles of either size, and one has a depth that fills no vector.
SHAPES = [(1, 24, 24, 32), (1, 6, 6, 160), (2, 23, 37, 45), (1, 16, 16, 256)]


def error(actual, expected):
    return np.abs(actual.astype(np.float64) - expected).max() / np.abs(expected).max()


def transformed(content, **options):
    compilation = compiled(content, **options)
    assert "winograd" in compilation.steps[0].name
    return compilation


def assert_close(content, image):
    """Where rounding takes the direct product past half the bound, to twice that error."""
    (expected,) = compiled(content, drivers=["reference"]).run(image)
    (direct,) = compiled(content, without=["winograd"]).run(image)
    actual = transformed(content).run(image)
    assert_same(transformed(content, threads=3).run(image), actual)
    if not expected.any():
        assert_same(actual, [expected])
    else:
        assert error(actual[0], expected) <= max(FLOAT_TOLERANCE, 2 * error(direct, expected))


def test_the_shapes_cover_both_tiles(isa):
    layers = (conv_2d(activations(shape, np.float32), 72, kernel=3) for shape in SHAPES)
    assert len({transformed(write(layer)).steps[0].name for layer in layers}) == 2


@pytest.mark.parametrize("size", [1e2, 3e2, 1e3, 3e3, 1e4, 1e6, 1e25])
@pytest.mark.parametrize("after", ["fused", "RELU6", "TANH"])
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_an_outlier_spoils_no_neighbour(isa, shape, after, size):
    layer = conv_2d(activations(shape, np.float32), 72, 3, activation=RELU6 * (after == "fused"))
    clamp = [] if after == "fused" else [Operator(after, layer.outputs, [Tensor(())])]
    (image,) = random_inputs(layer)
    image[0, 3, 2, 0] = size
    assert_close(write(layer, *clamp), image)


def outliers(rng, image, weights):
    image[rng.random(image.shape) < 10 ** rng.uniform(-4, -1)] *= 10 ** rng.uniform(1, 9)


def loud(rng, image, weights):
    image *= 10 ** rng.uniform(1, 4)


def faint_with_outliers(rng, image, weights):
    outliers(rng, image, weights)
    image *= 10 ** rng.uniform(-32, -15)


def negative_responses(rng, image, weights):
    """A ReLU hides them."""
    weights[..., 0] = -np.abs(weights[..., 0])
    image[:, rng.integers(6), rng.integers(6), 0] = 10 ** rng.uniform(2, 8)


def unread_corner(rng, image, weights):
    """Without padding, only a tap of 0 meets it."""
    weights[:, 0, 0] = 0
    image[:, 0, 0] *= 10 ** rng.uniform(2, 8)


def offset_that_cancels(rng, image, weights):
    weights -= weights.mean((1, 2), keepdims=True)
    image += 10 ** rng.uniform(1, 4)


def uneven_channels(rng, image, weights):
    scales = 10 ** rng.uniform(-6, 6, image.shape[3])
    image *= scales
    weights /= scales


HARDSHIPS = [
    outliers,
    loud,
    faint_with_outliers,
    negative_responses,
    unread_corner,
    offset_that_cancels,
    uneven_channels,
]


@pytest.mark.parametrize("hardship", HARDSHIPS)
@settings(max_examples=settings().max_examples // 10)
@given(
    shape=st.sampled_from(SHAPES),
    activation=st.sampled_from([RELU6, RELU, NONE, RELU1]),
    padding=st.sampled_from([VALID, SAME]),
    seed=st.integers(0, 2**32),
)
def test_hard_inputs(isa, hardship, shape, activation, padding, seed):
    shape = (shape[0], *np.add(shape[1:3], 2 * (padding == VALID)).tolist(), shape[3])
    layer = conv_2d(activations(shape, np.float32), 72, 3, padding=padding, activation=activation)
    (image,), (_, weights, bias) = random_inputs(layer, seed=seed), layer.inputs
    hardship(np.random.default_rng(seed), image, weights.value)
    layer.inputs[2] = replace(bias, value=bias.value * 0)
    assert_close(write(layer), image)


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_tiles_around_an_outlier_are_computed_again(isa, shape):
    """Those have the direct product's bits, which a transformed tile all but never has."""
    layer = conv_2d(activations(shape, np.float32), 72, kernel=3)
    content, (image,) = write(layer), random_inputs(layer)

    def direct_pixels():
        (ours,) = transformed(content).run(image)
        (theirs,) = compiled(content, without=["winograd"]).run(image)
        return (ours == theirs).all(-1)

    assert not direct_pixels().any()
    image[0, 0, 0, 0] = 1e8
    again = direct_pixels()
    assert again[0, :2, :2].all()
    assert again.sum() <= 16


def test_an_image_does_not_depend_on_the_rest_of_its_batch(isa):
    layer = conv_2d(activations(SHAPES[2], np.float32), 72, kernel=3)
    compilation, (images,) = transformed(write(layer)), random_inputs(layer)
    images[0, 5, 5] *= 300
    (before,) = compilation.run(images)
    images[1] *= 1e6
    assert_same([compilation.run(images)[0][0]], [before[0]])


def test_weights_whose_transforms_would_overflow_take_the_direct_product(isa):
    layer = conv_2d(activations(SHAPES[0], np.float32), 72, kernel=3)
    layer.inputs[1].value[3, :, :, 1] = 3e38
    (image,) = random_inputs(layer)
    image[..., 1] = 0
    expected = compiled(write(layer), drivers=["reference"]).run(image)
    assert_same(compiled(write(layer)).run(image), expected, FLOAT_TOLERANCE)
