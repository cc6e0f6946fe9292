"""The reference's products work in pieces, so a small file cannot multiply a tensor's size."""

import numpy as np
import pytest

import nnexec
from tests.support import layers
from tests.support.memory import tracing
from tests.support.writer import write

IMAGE = layers.activations((1, 128, 128, 32))
LAYERS = {
    "pointwise": lambda: layers.conv_2d(IMAGE, 32, 1),
    "3x3": lambda: layers.conv_2d(IMAGE, 32, 3),
    "wide window": lambda: layers.conv_2d(layers.activations((1, 724, 724, 1)), 1, 7),
    "depthwise": lambda: layers.depthwise_conv_2d(IMAGE, 3),
    "fully connected": lambda: layers.fully_connected(layers.activations((4099, 128)), 128),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_large_layer_is_exact_within_six_wide_copies_of_its_output(name):
    layer = LAYERS[name]()
    model, inputs = nnexec.load(write(layer)), layers.random_inputs(layer)
    (expected,) = nnexec.compile(model, drivers=["native"]).run(*inputs)
    run = nnexec.compile(model, drivers=["reference"]).run
    run(*inputs)
    with tracing() as traced:
        (result,) = run(*inputs)
    np.testing.assert_array_equal(result, expected)
    assert traced.peak <= 6 * 8 * result.size
