"""Each optimization fires, can be switched off, and changes no bit."""

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native import OPTIMIZATIONS
from tests.support.checks import assert_same, compiled
from tests.support.layers import activations, conv_2d, depthwise_conv_2d, random_inputs
from tests.support.transformers import PATTERNS
from tests.support.writer import RELU6, VALID, Operator, Tensor, constant, tensors_of, write


def like(tensor, shape=None):
    return Tensor(shape or tensor.shape, tensor.dtype, tensor.scale, tensor.zero_point)


def silu(source):
    gate = Tensor(source.shape, np.int8, 1 / 256, -128)
    return Operator("LOGISTIC", [source], [gate]), Operator("MUL", [source, gate], [like(source)])


def table_chains():
    return silu(activations((1, 9, 9, 7)))


def merged_silu():
    source, gate = activations((1, 9, 9, 7), np.float32), Tensor((1, 9, 9, 7))
    product = Operator("MUL", [gate, source], [like(source)], fused_activation_function=RELU6)
    return Operator("LOGISTIC", [source], [gate]), product


def output_tables():
    layer = conv_2d(activations((1, 9, 9, 7)), 40)
    return layer, Operator("HARD_SWISH", layer.outputs, [like(layer.outputs[0])])


def absorbed_padding():
    source = activations((1, 9, 9, 7))
    margins = constant([[0, 0], [1, 2], [0, 1], [0, 0]], np.int32)
    pad = Operator("PAD", [source, margins], [like(source, (1, 12, 10, 7))])
    return pad, depthwise_conv_2d(pad.outputs[0], stride=2, padding=VALID)


def merged_transposes():
    source = activations((2, 17, 5, 33))
    half, whole = like(source, (2, 33, 17, 5)), like(source, (5, 2, 33, 17))
    order = constant([0, 3, 1, 2], np.int32), constant([3, 0, 1, 2], np.int32)
    return Operator("TRANSPOSE", [source, order[0]], [half]), Operator(
        "TRANSPOSE", [half, order[1]], [whole]
    )


def layer_tails():
    layer = conv_2d(activations((1, 9, 9, 7), np.float32), 40)
    return layer, Operator("HARD_SWISH", layer.outputs, [like(layer.outputs[0])])


PAIRS = [table_chains, merged_silu, output_tables, absorbed_padding, merged_transposes, layer_tails]


def test_every_optimization_is_tested():
    assert {pair.__name__ for pair in PAIRS} | {
        "channels_last",
        "unsigned_activations",
        "winograd",
        "row_bands",
        "attention",
        *(switch for switch, *_ in PATTERNS.values()),
    } == set(OPTIMIZATIONS)


@pytest.mark.parametrize("pair", PAIRS)
def test_two_operations_become_one_step(isa, pair):
    operators = pair()
    content, inputs = write(*operators), random_inputs(*operators)
    between = tensors_of(*operators).index(operators[0].outputs[0])
    expected = compiled(content, drivers=["reference"], keep=[between]).run(*inputs)
    if inputs[0].dtype.kind == "f":  # a fusion keeps the kernels' own bits
        reals, expected = expected, compiled(content, keep=[between]).run(*inputs)
        assert_same(expected, reals, 1e-6)
    for options, steps in ({}, 1), ({"without": [pair.__name__]}, 2), ({"keep": [between]}, 2):
        native = compiled(content, **options)
        assert len(native.steps) == steps
        actual = native.run(*inputs)
        assert_same(actual, expected[: len(actual)])


def test_activations_between_layers_are_unsigned(isa):
    expand, swish = output_tables()
    spatial = depthwise_conv_2d(swish.outputs[0], activation=RELU6)
    operators = expand, swish, spatial, conv_2d(spatial.outputs[0], 9)
    content, inputs = write(*operators), random_inputs(*operators)
    kept = tensors_of(*operators).index(spatial.outputs[0])
    expected = compiled(content, drivers=["reference"], keep=[kept]).run(*inputs)
    for options, unsigned in (
        ({}, 2),
        ({"keep": [kept]}, 1),
        ({"without": "unsigned_activations"}, 0),
    ):
        native = compiled(content, **options)
        if not isa.startswith("neon"):  # which multiplies signed bytes
            assert [step.writes[0].dtype for step in native.steps].count(np.uint8) == unsigned
        actual = native.run(*inputs)
        assert_same(actual, expected[: len(actual)])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("shape", [(1, 28, 28, 64), (2, 23, 39, 55), (1, 27, 27, 131)])
def test_winograd(isa, shape, dtype):
    layer = conv_2d(activations(shape, dtype), 72, kernel=3)
    content, inputs = write(layer), random_inputs(layer)
    transformed, direct = compiled(content), compiled(content, without=["winograd"])
    assert "gemm" in direct.steps[0].name
    slow_on_words = "generic", "neondot"
    assert ("winograd" in transformed.steps[0].name) or isa in slow_on_words
    expected = compiled(content, drivers=["reference"]).run(*inputs)
    assert_same(transformed.run(*inputs), expected)
    assert_same(direct.run(*inputs), expected)


@pytest.mark.parametrize("shape", [(1, 28, 28, 64), (2, 23, 37, 45), (1, 6, 6, 160)])
def test_float_winograd_is_close_and_keeps_nan_and_infinity_in_their_windows(isa, shape):
    layer = conv_2d(activations(shape, np.float32), 72, kernel=3)
    content, (image,) = write(layer), random_inputs(layer)
    image[0, [0, 3, 5], [0, 5, 1], [1, 2, 3]] = np.inf, np.nan, -np.inf
    transformed = compiled(content)
    assert "winograd" in transformed.steps[0].name
    (expected,) = compiled(content, drivers=["reference"]).run(image)
    np.testing.assert_allclose(transformed.run(image)[0], expected, rtol=0, atol=1e-4)


def test_an_unknown_optimization_is_named():
    with pytest.raises(nnexec.InputError, match="without has 'magic'"):
        compiled(write(*table_chains()), without=["magic"])
