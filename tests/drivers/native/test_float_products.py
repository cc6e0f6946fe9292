"""float32 products of few rows or channels, and of weights that arrive at run time."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnexec.drivers.native.isa import load
from tests.support.checks import assert_same, compiled
from tests.support.layers import calibrated, conv_2d, depthwise_conv_2d, noise, random_inputs
from tests.support.writer import NONE, RELU, RELU6, SAME, Operator, Tensor, constant, write

TOLERANCE = 1e-5
BOUNDS = {NONE: (-np.inf, np.inf), RELU: (0, np.inf), RELU6: (0, 6)}


def check(operator, inputs, threads=1):
    """Returns the name of the native step."""
    content = write(operator)
    native = compiled(content, drivers=["native"], threads=threads)
    assert_same(
        native.run(*inputs), compiled(content, drivers=["reference"]).run(*inputs), TOLERANCE
    )
    (step,) = native.steps
    return step.name


def layer(rows, depth, channels, weights="operand", bias="operand", activation=NONE):
    def make(source, *shape):
        values = noise(shape, np.float32, np.random.default_rng(0))
        return {"operand": Tensor(shape), "constant": constant(values), None: None}[source]

    inputs = [Tensor((rows, depth)), make(weights, channels, depth), make(bias, channels)]
    return Operator("FULLY_CONNECTED", inputs, [Tensor(())], fused_activation_function=activation)


@pytest.mark.parametrize(
    ("weights", "bias"), list(product(["operand", "constant"], ["operand", "constant", None]))
)
@given(
    rows=st.sampled_from([1, 1, 2, 3, 8, 9, 70]),
    depth=st.integers(1, 130),
    channels=st.integers(4, 70),
    activation=st.sampled_from([NONE, RELU, RELU6]),
)
def test_fully_connected_is_plain_calls(isa, weights, bias, rows, depth, channels, activation):
    """A ReLU may leave only sums that nearly cancel, so the tolerance is applied before it."""
    plain, fused = (layer(rows, depth, channels, weights, bias, k) for k in (NONE, activation))
    inputs = random_inputs(plain)
    assert "repacking" not in check(plain, inputs)
    (sums,) = compiled(write(plain), drivers=["native"]).run(*inputs)
    native = compiled(write(fused), drivers=["native"])
    assert "repacking" not in native.steps[0].name
    assert_same(native.run(*inputs), [sums.clip(*BOUNDS[activation])])


@pytest.mark.parametrize(
    ("rows", "weights", "kernel"),
    [(1, "constant", "gemv"), (1, "operand", "dot_products"), (40, "operand", "batch_gemm")],
)
@pytest.mark.parametrize("channels", [1, 3, 517])
def test_threads_share_the_channels(isa, rows, weights, kernel, channels):
    operator = layer(rows, 601, channels, weights)
    assert kernel in check(operator, random_inputs(operator), threads=3)


@pytest.mark.parametrize("rows", [2, 30])
def test_a_nan_stays_in_its_own_row_and_channel(isa, rows):
    """The loads at the end of one row run into the next."""
    operator = layer(rows, 13, 11)
    values, weights, bias = random_inputs(operator)
    values[1, 0], weights[5, 0] = np.nan, np.nan
    (output,) = compiled(write(operator), drivers=["native"]).run(values, weights, bias)
    expected = np.logical_or.outer(np.arange(rows) == 1, np.arange(11) == 5)
    assert np.array_equal(np.isnan(output), expected)


@pytest.mark.parametrize(("adj_y", "kernel"), [(False, "batch_gemv"), (True, "dot_products")])
@given(
    batches=st.sampled_from([(1, 1), (3, 3), (1, 4)]),
    depth=st.integers(8, 300),
    channels=st.integers(4, 300),
    threads=st.integers(1, 3),
)
def test_a_batch_of_single_rows(isa, adj_y, kernel, batches, depth, channels, threads):
    right = Tensor((batches[1], *((channels, depth) if adj_y else (depth, channels))))
    operands = [Tensor((batches[0], 1, depth)), right]
    operator = Operator("BATCH_MATMUL", operands, [Tensor(())], adj_y=adj_y)
    assert kernel in check(operator, random_inputs(operator), threads)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 7, 8, 13, 16, 21, 24])
@pytest.mark.parametrize(("depth", "kernel"), [(3, 3), (8, 1), (11, 1), (5, (1, 2))])
def test_a_thin_layer_keeps_a_nan_in_its_own_windows(isa, channels, depth, kernel):
    """The last step of a row of taps reads on into the next pixel."""
    operator = conv_2d(Tensor((2, 7, 9, depth)), channels, kernel)
    (image,) = random_inputs(operator)
    image[0, 3, 4, 0], image[1, 5, 2, -1] = np.nan, np.inf
    name = check(operator, [image])
    assert "thin" in name or 4 * channels > load(isa).lanes


@pytest.mark.parametrize(("channels", "calls"), [(1, 2), (3, 2), (5, 12)])
def test_a_transposed_convolution_to_few_channels_is_one_product(isa, channels, calls):
    image, shape = Tensor((2, 5, 7, 16)), (2, 10, 21, channels)
    weights, bias, output = calibrated(image, (channels, 2, 3, 16), 0, shape, NONE)
    inputs = [constant(shape, np.int32), weights, image, bias]
    operator = Operator("TRANSPOSE_CONV", inputs, [output], padding=SAME, stride_h=2, stride_w=3)
    check(operator, random_inputs(operator))
    assert len(compiled(write(operator)).steps[0].calls) == calls


@pytest.mark.parametrize("taps", [6, 7, 9, 10, 14, 15])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_a_long_row_of_depthwise_taps_takes_several_steps(isa, taps, stride):
    operator = depthwise_conv_2d(Tensor((1, 3, 37, 43)), (2, taps), stride)
    check(operator, random_inputs(operator))
