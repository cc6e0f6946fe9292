"""The fast forms that are proven when compiling: they are taken, and hold on every value."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnexec.arithmetic.fixedpoint import to_multiplier
from nnexec.drivers.native.isa import load
from nnexec.drivers.native.layers import blocking
from tests.support.checks import assert_same, compiled
from tests.support.layers import activations, conv_2d, convolution, fully_connected, noise
from tests.support.writer import NONE, RELU, Operator, Tensor, constant, write


def check(operator, *inputs):
    content = write(operator)
    expected = compiled(content, drivers=["reference"]).run(*inputs)
    native = compiled(content, drivers=["native"])
    assert_same(native.run(*inputs), expected)
    return native


def takes_lines(isa, ratios, spread=2**31):
    bias, output = np.zeros(len(ratios), np.int32), {"zero_point": 0, "low": 0, "high": 255}
    multipliers = np.array(to_multiplier(ratios), np.int32)
    bounds = np.repeat([-spread, spread], len(ratios))
    coding = output | {"item_bytes": 1, "flip": 0}
    return load(isa).ByteEpilogue(bias, multipliers, bounds, len(ratios), coding, None).lines


def test_nearly_every_usual_multiplier_takes_a_line(isa):
    ratios = 2 ** np.random.default_rng(0).uniform(-9, -2, 1000)
    assert np.mean(takes_lines(isa, ratios)) > 0.99 or isa == "generic"


def test_nearly_every_multiplier_of_a_deep_layer_takes_a_line(isa):
    ratios = 2 ** np.random.default_rng(0).uniform(-13, -9, 1000)
    assert np.mean(takes_lines(isa, ratios)) > 0.99 or isa == "generic"


def test_a_dead_channel_takes_a_line_only_within_its_reach(isa):
    ratios = np.array([1.3 * 2**-18, 1.3 * 2**-29])
    assert takes_lines(isa, ratios) == [isa.startswith("neon")] * 2  # these need no proof
    assert takes_lines(isa, ratios, spread=2**20) == [isa != "generic"] * 2


def check_every_step(name, ratio, scale, zero_point, activation):
    """Each channel's bias puts it at one step, and the input walks it across. Only if the input's
    `scale` is no power of two has the multiplier more bits than a float32."""
    steps = (np.arange(-256, 256) + 0.5) / float(np.float32(ratio)) / float(np.float32(scale))
    bias = constant(steps.clip(-(2**30), 2**30), np.int32)
    pixels = (1, 1) if name == "CONV_2D" else ()
    source, output = Tensor((*pixels, 16, 1), np.int8, scale), Tensor((), np.int8, 1.0, zero_point)
    tensors = [source, constant(np.ones((len(steps), *pixels, 1)), np.int8, ratio), bias, output]
    if name == "CONV_2D":
        layer = convolution(name, tensors, activation=activation)
    else:
        layer = Operator(name, tensors[:3], [output], fused_activation_function=activation)
    check(layer, np.arange(-8, 8, dtype=np.int8).reshape(source.shape))


@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
@given(
    ratio=st.floats(-24, 1).map(lambda power: 2**power) | st.sampled_from([2**-3, 0.75, 3 / 256]),
    scale=st.sampled_from([1.0, 0.7]),
    zero_point=st.integers(-128, 127),
    activation=st.sampled_from([NONE, RELU]),
)
def test_the_sums_on_both_sides_of_every_step(isa, name, ratio, scale, zero_point, activation):
    check_every_step(name, ratio, scale, zero_point, activation)


@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
@pytest.mark.parametrize(("zero_point", "activation"), [(-128, RELU), (127, NONE), (3, NONE)])
def test_every_step_of_deep_layers_multipliers(isa, name, zero_point, activation):
    for ratio in 2 ** np.random.default_rng(0).uniform(-15, -10, 25):
        check_every_step(name, ratio, 0.7, zero_point, activation)


@pytest.mark.parametrize("name", ["ADD", "SUB"])
def test_addition_rounds_once_for_most_scales_and_is_exact_on_all_pairs(isa, name):
    rng, pairs = np.random.default_rng(0), np.indices((256, 256), np.uint8).view(np.int8)
    proven = []
    for _ in range(20):
        a, b, output = (
            Tensor((256, 256), np.int8, rng.uniform(0.02, 0.1), rng.integers(-128, 128))
            for _ in range(3)
        )
        native = check(Operator(name, [a, b], [output]), *pairs)
        proven.append(native.steps[0].calls[0].kernel.rounds_once)
    assert np.mean(proven) > 0.6


@pytest.mark.parametrize(
    ("dtype", "zero_point"), [(np.int8, 0), *product([np.uint8], [0, 120, 255])]
)
def test_rare_extreme_weights_are_clipped_and_made_up(isa, dtype, zero_point):
    """A byte product that saturated would be wrong on inputs of 255."""
    limits, source = np.iinfo(dtype), activations((1, 1, 11, 400), dtype)
    layer = conv_2d(source, 40, per_channel=False)
    values = np.full((40, 1, 1, 400), zero_point, dtype)
    extremes = limits.min, limits.min + 1, limits.max - 126, limits.max - 1, limits.max
    for channel, pair in enumerate(product(extremes, repeat=2)):
        values[channel, 0, 0, 2 + channel % 2 * 196 :][:2] = pair
    scale, output = layer.inputs[1].scale, replace(layer.outputs[0], scale=0.0235 / 1.5)
    tensors = [source, constant(values, dtype, scale, zero_point), layer.inputs[2], output]
    check(convolution("CONV_2D", tensors), np.full(source.shape, limits.max, dtype))


@pytest.mark.parametrize("share", [0.001, 0.02, 0.1])
@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, 0), (np.uint8, 128), (np.uint8, 125)])
@pytest.mark.parametrize(("kernel", "channels"), [(1, 40), (2, 21)])
def test_pairs_of_large_weights_saturate_nothing(isa, share, dtype, zero_point, kernel, channels):
    """AVX2 flips an activation under each. Its lane groups then come in another order."""
    rng, source = np.random.default_rng(0), activations((1, 5, 13, 90), dtype)
    layer = conv_2d(source, channels, kernel, per_channel=False)
    pairs = rng.integers(-60, 61, (channels, kernel, kernel, 45, 2))
    large = rng.random(pairs.shape[:-1]) < share
    pairs[large] = rng.choice([-125, -65, -64, -1, 0, 64, 65, 127], (large.sum(), 2))
    values = pairs.reshape(layer.inputs[1].shape) + zero_point
    weights = constant(values, dtype, layer.inputs[1].scale, zero_point)
    output = replace(layer.outputs[0], scale=0.0235 * 2)
    extremes = rng.choice([np.iinfo(dtype).min, np.iinfo(dtype).max], source.shape).astype(dtype)
    for image in extremes, noise(source.shape, dtype, rng):
        check(convolution("CONV_2D", [source, weights, layer.inputs[2], output]), image)


@pytest.mark.parametrize("weight", [227, 228, 255])
def test_winograd_gives_way_where_a_transform_would_overflow(isa, monkeypatch, weight):
    """16 times the sum of nine taps must fit int16."""
    monkeypatch.setattr(blocking, "winograd_plans", lambda *_: [blocking.WinogradPlan(1, 4, 2)])
    source = activations((1, 28, 28, 64), np.uint8)
    layer = conv_2d(source, 64, 3)
    values = np.random.default_rng(0).integers(0, 20, (64, 3, 3, 64))
    values[5, :, :, 7] = weight
    weights = constant(values, np.uint8, layer.inputs[1].scale, 0)
    image = noise(source.shape, np.uint8, np.random.default_rng(1))
    (step,) = check(
        convolution("CONV_2D", [source, weights, layer.inputs[2], *layer.outputs]), image
    ).steps
    assert ("winograd_4x4" in step.name) == (weight == 227)


@pytest.mark.parametrize("weight", [127, -128])
@pytest.mark.parametrize("rows", [1, 13])
def test_the_largest_products_throughout(isa, weight, rows):
    source = Tensor((rows, 1024), np.int8, 1.0, -128)
    weights = constant(np.full((33, 1024), weight), np.int8, 2**-18)
    layer = fully_connected(source, 33)
    layer.inputs[1:], layer.outputs = [weights], [Tensor((), np.int8, 1.01)]
    (output,) = compiled(write(layer)).run(np.full(source.shape, 127, np.int8))
    assert set(output.flat) == {round(255 * weight * 1024 * 2**-18 / 1.01)}


@pytest.mark.parametrize("rows", [1, 70])
def test_int16_sums_past_32_bits(isa, rows):
    source = Tensor((rows, 1024), np.int16, 1.0)
    weights = constant(np.full((33, 1024), 127), np.int8, 2**-18)
    layer = Operator("FULLY_CONNECTED", [source, weights], [Tensor((), np.int16, 1.0)])
    native = compiled(write(layer), drivers=["native"])
    (output,) = native.run(np.full(source.shape, 32767, np.int16))
    assert set(output.flat) == {round(32767 * 127 * 1024 / 2**18)}


@pytest.mark.parametrize(
    ("source_type", "weights_type", "zero_point"),
    [(np.int8, np.int8, 0), (np.uint8, np.uint8, 101), (np.int16, np.int8, 0)],
)
@pytest.mark.parametrize(("channels", "depth"), [(8195, 2049), (8204, 2046)])
def test_large_weights_over_their_whole_range_take_a_byte_each(
    isa, source_type, weights_type, zero_point, channels, depth
):
    rng, source = np.random.default_rng(0), Tensor((7, depth), source_type, 1.0)
    weights = constant(noise((channels, depth), weights_type, rng), None, 2**-14, zero_point)
    output = Tensor((), source_type, 1.0, zero_point)
    layer = Operator("FULLY_CONNECTED", [source, weights], [output])
    native = check(layer, noise(source.shape, source_type, rng))
    parts = native.steps[0].calls[0].kernel.parts
    # NEON's byte product lacks only -128, so it keeps its fast form, with up to a third more steps.
    most = 1.34 if (isa, source_type) == ("neon", np.int8) else 1.1
    assert sum(size for part in parts for _, size in part.blocks) < most * weights.value.size
