"""A dynamic range layer subtracts its weights' zero point, which LiteRT drops or refuses."""

from dataclasses import replace

import numpy as np
import pytest

import nnexec
from nnexec import ModelError, UnsupportedError
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.layers import activations, conv_2d, convolution, random_inputs
from tests.support.writer import SAME, Operator, Tensor, constant, write

TANH = 4
UNITS = 19


def floats(*shape):
    return constant(np.random.default_rng(shape).uniform(-1, 1, shape), np.float32)


def state(*shape):
    return Tensor(shape, is_variable=True)


# Each of these makes a layer from `weights(shape, channel_axis)`.
def fully_connected(rows, **options):
    def layer(weights):
        inputs = [Tensor((rows, 67)), weights((37, 67), 0), floats(37)]
        return Operator("FULLY_CONNECTED", inputs, [Tensor(())], **options)

    return layer


def convolved(name, shape, axis, **options):
    def layer(weights):
        tensors = [Tensor((2, 7, 9, 18)), weights(shape, axis), floats(shape[axis]), Tensor(())]
        return convolution(name, tensors, **options)

    return layer


def transposed(weights):
    inputs = [constant([2, 8, 10, 7], np.int32), weights((7, 3, 3, 9), 0), Tensor((2, 4, 5, 9))]
    return Operator("TRANSPOSE_CONV", inputs, [Tensor(())], padding=SAME, stride_h=2, stride_w=2)


def matmul(shape, axis, **options):
    def layer(weights):
        inputs = [Tensor((2, 5, 35)), weights(shape, axis)]
        return Operator("BATCH_MATMUL", inputs, [Tensor(())], **options)

    return layer


def embedding(weights):
    inputs = [constant([4, 0, 3, 4], np.int32), weights((5, 7), 0)]
    return Operator("EMBEDDING_LOOKUP", inputs, [Tensor(())])


def recurrent(name, inputs, **options):
    return Operator(name, inputs, [Tensor(())], fused_activation_function=TANH, **options)


def rnn(name, *shape, **options):
    def layer(weights):
        cell = [weights((UNITS, 11), 0), weights((UNITS, UNITS), 0), floats(UNITS)]
        return recurrent(name, [Tensor(shape), *cell, state(2, UNITS)], **options)

    return layer


def svdf(weights):
    inputs = [Tensor((2, 11)), weights((6, 11), 0), weights((6, 4), 0), floats(3), state(2, 24)]
    return recurrent("SVDF", inputs, rank=2)


def lstm_cell(weights):
    """With peepholes and a projection."""
    shapes = [(UNITS, 11)] * 4 + [(UNITS, 6)] * 4 + [(UNITS,)] * 3
    matrices = [weights(shape, 0) for shape in shapes]
    return [*matrices, *[floats(UNITS)] * 4, weights((6, UNITS), 0), floats(6)]


def lstm(name, *shape, **options):
    def layer(weights):
        inputs = [Tensor(shape), *lstm_cell(weights), state(2, 6), state(2, UNITS)]
        return recurrent(name, inputs, **options)

    return layer


def bidirectional_lstm(weights):
    states = [state(2, size) for size in (6, UNITS) * 2]
    aux = [Tensor((3, 2, 5)), *(weights((UNITS, 5), 0) for _ in range(8))]
    inputs = [Tensor((3, 2, 11)), *lstm_cell(weights), *lstm_cell(weights), *states, *aux]
    return recurrent("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, time_major=True, merge_outputs=True)


ASYMMETRIC = {"asymmetric_quantize_inputs": True}
SEQUENCE_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
NATIVE = {
    "vector": fully_connected(1),
    "matrix": fully_connected(13),
    "asymmetric_vector": fully_connected(1, **ASYMMETRIC),
    "asymmetric_matrix": fully_connected(13, **ASYMMETRIC),
    "pointwise": convolved("CONV_2D", (37, 1, 1, 18), 0),
    "padded": convolved("CONV_2D", (37, 3, 3, 18), 0),
    "grouped": convolved("CONV_2D", (10, 3, 3, 9), 0, stride=2, dilation=2),
    "depthwise": convolved("DEPTHWISE_CONV_2D", (1, 3, 3, 36), 3),
    "transposed": transposed,
    "matmul": matmul((35, 21), 1),
    "flipped_matmul": matmul((1, 21, 35), 1, adj_y=True, **ASYMMETRIC),
    "sequence_lstm": lstm(SEQUENCE_LSTM, 2, 3, 11),
    "time_major_lstm": lstm(SEQUENCE_LSTM, 3, 2, 11, time_major=True, **ASYMMETRIC),
}
LAYERS = NATIVE | {
    "stacked_matmul": matmul((2, 35, 21), 2),
    "embedding": embedding,
    "rnn": rnn("RNN", 2, 11),
    "sequence_rnn": rnn("UNIDIRECTIONAL_SEQUENCE_RNN", 2, 3, 11, **ASYMMETRIC),
    "svdf": svdf,
    "lstm": lstm("LSTM", 2, 11),
    "bidirectional_lstm": bidirectional_lstm,
}
RECURRENT = [name for name in LAYERS if name.endswith(("lstm", "rnn", "svdf"))]
# As in LiteRT, these take no uint8 weights.
SIGNED_ONLY = [name for name in LAYERS if name.endswith(("depthwise", "transposed", "matmul"))]


def forms(names):
    """Each layer with each way to store weights that it takes."""
    refused = {"int8": [], "int4": [], "uint8": SIGNED_ONLY}
    refused |= {"int8_per_channel": RECURRENT, "int4_per_channel": RECURRENT}
    return [(name, form) for name in names for form in refused if name not in refused[form]]


def nibbles(values):
    flat = np.pad(values.ravel(), (0, values.size % 2))
    return (flat[::2] & 15 | flat[1::2] << 4).astype(np.int8)


def twins(name, form, zero_points, reach=255):
    """The layer with these zero points in turn, with none, and with dequantized weights.

    A zero point counts from the type's middle. No weight is more than `reach` steps from it.
    """
    half, middle = 8 if "int4" in form else 128, 128 * (form == "uint8")

    def build(store):
        rng, turns = np.random.default_rng(0), iter(np.resize(zero_points, 99).tolist())

        def weights(shape, axis):
            zero_point = next(turns) * half // 128
            low, high = max(-half - zero_point, -reach), min(half - 1 - zero_point, reach)
            steps = rng.integers(low, high, shape, endpoint=True)
            count = shape[axis] if "channel" in form else 1
            scales = np.float32(rng.uniform(0.04, 0.08, count) / half)
            return store(steps, scales, zero_point, axis)

        return LAYERS[name](weights)

    def asymmetric(steps, scales, zero_point, axis):
        values, quantization = steps + zero_point + middle, (scales, zero_point + middle, axis)
        if half == 8:
            return Tensor(steps.shape, "INT4", *quantization, value=nibbles(values))
        return constant(values, np.uint8 if middle else np.int8, *quantization)

    def symmetric(steps, scales, _, axis):
        return constant(steps, np.int8, scales, 0, axis)

    def dequantized(steps, scales, _, axis):
        reals = np.moveaxis(np.moveaxis(steps, axis, -1) * scales.astype(np.float64), -1, axis)
        return constant(reals, np.float32)

    return map(build, (asymmetric, symmetric, dequantized))


def run(layer, driver):
    """Twice, so that a state counts."""
    model, inputs = compiled(write(layer), drivers=[driver]), random_inputs(layer)
    return [*model.run(*inputs), *model.run(*inputs)]


# Several zero points give an LSTM's gates different ones.
ZERO_POINTS = [[20], [-127], [127], [-37, 0, 90, 16, -100]]


@pytest.mark.parametrize(("name", "form"), forms(LAYERS))
def test_the_result_is_that_of_the_dequantized_weights(name, form):
    """But for the rounding of the inputs to 8 bits."""
    for zero_points in ZERO_POINTS:
        layer, _, real = twins(name, form, zero_points)
        assert_same(run(layer, "reference"), run(real, "reference"), 0.03)


@pytest.mark.parametrize(("name", "form"), forms(LAYERS))
def test_a_zero_point_gives_the_bits_of_shifted_weights(name, form):
    for zero_points in ZERO_POINTS:
        layer, shifted, _ = twins(name, form, zero_points, reach=127)
        assert_same(run(layer, "reference"), run(shifted, "reference"))


@pytest.mark.parametrize(("name", "form"), forms(NATIVE))
def test_every_build_subtracts_it(isa, name, form):
    for zero_points in ZERO_POINTS:
        layer, shifted, _ = twins(name, form, zero_points, reach=127)
        assert_same(run(layer, "native"), run(shifted, "native"))
        layer, _, _ = twins(name, form, zero_points)
        assert_same(run(layer, "native"), run(layer, "reference"), FLOAT_TOLERANCE)


def whole_rows(rows, depth):
    """Inputs that quantize without rounding."""
    values = np.random.default_rng(1).integers(-127, 128, (rows, depth))
    values[:, 0] = 127
    return np.float32(values)


@pytest.mark.parametrize("driver", ["reference", "native"])
@pytest.mark.parametrize("arrives", ["in the file", "at run time"])
@pytest.mark.parametrize(
    ("dtype", "zero_point"), [(np.int8, -128), (np.int8, 127), (np.uint8, 1), (np.uint8, 255)]
)
def test_fully_connected_equals_its_definition(isa, driver, arrives, dtype, zero_point):
    values, rows = np.arange(256).astype(dtype).reshape(4, 64), whole_rows(9, 64)
    weights, fed = constant(values, dtype, 0.25, zero_point), [rows]
    if arrives == "at run time":
        weights, fed = replace(weights, value=None), [rows, values]
    layer = Operator("FULLY_CONNECTED", [Tensor(rows.shape), weights], [Tensor(())])
    expected = rows @ ((values.astype(np.float64) - zero_point) * 0.25).T
    assert_same(compiled(write(layer), drivers=[driver]).run(*fed), [np.float32(expected)])


@pytest.mark.parametrize(("depth", "drivers"), [(33_025, ["native"]), (33_026, None)])
def test_the_largest_sums_do_not_wrap(isa, depth, drivers):
    inputs = [Tensor((2, depth)), constant(np.full((3, depth), 127), np.int8, 1.0, -128)]
    layer = Operator("FULLY_CONNECTED", inputs, [Tensor(())], **ASYMMETRIC)
    outputs = compiled(write(layer), drivers=drivers).run(np.ones((2, depth), np.float32))
    assert_same(outputs, [np.full((2, 3), 255 * depth, np.float32)], FLOAT_TOLERANCE)


@pytest.mark.parametrize("name", [each for each in LAYERS if each not in [*SIGNED_ONLY, "grouped"]])
def test_uint8_weights_with_zero_point_0_hold_int8(oracle, name):
    """As they do in LiteRT, which runs no grouped layer with them."""
    _, signed, _ = twins(name, "int8", [0], reach=127)
    inputs = [replace(k, dtype=np.uint8) if k.dtype == np.int8 else k for k in signed.inputs]
    layer = Operator(signed.name, inputs, signed.outputs, **signed.options)
    for driver in ["reference", "native"] if name in NATIVE else ["reference"]:
        assert_same(run(layer, driver), run(signed, driver))
    fed = random_inputs(layer)
    assert_same(oracle.run(write(layer), fed), oracle.run(write(signed), fed))


def test_dequantize_subtracts_it_from_each_channel_and_has_no_level(oracle):
    layer = Operator("DEQUANTIZE", [Tensor((2, 3), np.int8, [0.5, 2], -7)], [Tensor((2, 3))])
    content, fed = write(layer), random_inputs(layer)
    assert_same(compiled(content).run(*fed), oracle.run(content, fed))
    assert str(nnexec.min_level(nnexec.load(content))) == "none"


def with_zero_point(layer, zero_point):
    layer.inputs[1] = replace(layer.inputs[1], zero_point=zero_point)
    return layer


def per_channel(zero_point):
    return with_zero_point(next(twins("vector", "int8_per_channel", [0])), zero_point)


def test_a_fully_connected_layer_subtracts_each_channels_own():
    rng = np.random.default_rng(0)
    values, zero_points = rng.integers(-60, 60, (5, 9)), rng.integers(-60, 60, 5)
    scales, rows = rng.uniform(0.1, 1, 5), rng.normal(0, 1, (3, 9)).astype(np.float32)
    shifted, plain = (
        compiled(write(Operator("FULLY_CONNECTED", [Tensor((3, 9)), each], [Tensor(())]))).run(rows)
        for each in (
            constant(values + zero_points[:, None], np.int8, scales, zero_points),
            constant(values, np.int8, scales),
        )
    )
    assert_same(shifted, plain, 1e-6)


@pytest.mark.parametrize(
    ("layer", "error", "cause"),
    [
        (
            with_zero_point(next(twins("pointwise", "int8_per_channel", [0])), np.arange(37)),
            UnsupportedError,
            "CONV_2D from float32 and per-channel int8 with zero points",
        ),
        (per_channel(128), ModelError, "operand 1 't1': it needs one zero point in -128..127"),
        (
            with_zero_point(conv_2d(activations((1, 2, 2, 3)), 4), 5),
            UnsupportedError,
            "CONV_2D with a zero point on per-channel int8",
        ),
        (
            next(twins("rnn", "int8_per_channel", [5])),
            UnsupportedError,
            "its weights, .* is per-channel int8 beside float32",
        ),
    ],
    ids=["differing", "out of range", "quantized input", "recurrent"],
)
def test_what_cannot_be_subtracted_is_refused(layer, error, cause):
    with pytest.raises(error, match=cause):
        compiled(write(layer))
