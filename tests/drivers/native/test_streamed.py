"""Large layers on few rows, whose weights are read in streams and in their stored width."""

import re
from unittest.mock import patch

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native.layers import blocking
from nnexec.program.calls import kernel_calls
from nnexec.program.image import find_owners
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.transformers import Net, as_if_large, built, large_layer
from tests.support.writer import Graph, Operator, Tensor, constant, write_graphs

# A word of the step's name, and the arguments of `large_layer`.
FORMS = {
    "float32": ("streamed", "float32", {}),
    "float16": ("narrow", "float16", {}),
    **{f"weight_only{k}": ("narrow", "weight_only", {"bits": k}) for k in (8, 4, 2)},
    "weight_only_one_scale": ("narrow", "weight_only", {"per_channel": False}),
    "dynamic8": ("range_streamed", "dynamic", {}),
    **{f"dynamic{k}": (f"int{k}", "dynamic", {"bits": k}) for k in (4, 2)},
}
IN_BLOCKS = {
    "weight_only16": ("narrow", "weight_only", {"bits": 4, "block": 16}),
    "weight_only128": ("narrow", "weight_only", {"bits": 8, "block": 128}),
    "weight_only96": ("float32_gem|float32_streamed", "weight_only", {"bits": 4, "block": 96}),
    "dynamic32": ("blockwise", "dynamic", {"bits": 4, "block": 32}),
    "dynamic96": ("blockwise", "dynamic", {"bits": 2, "block": 96}),
}


@pytest.fixture(autouse=True)
def large_models():
    with as_if_large():
        yield


def check(net, word, is_exact=False):
    native, inputs = compiled(net.content), net.inputs()
    assert re.search(word, native.steps[-1].name)
    expected = compiled(net.content, drivers=["reference"]).run(*inputs)
    assert_same(outputs := native.run(*inputs), expected, 0 if is_exact else FLOAT_TOLERANCE / 10)
    assert_same(compiled(net.content, threads=3).run(*inputs), outputs)
    with patch.object(blocking, "SPREADS_READS", False):
        assert_same(compiled(net.content).run(*inputs), outputs)


@pytest.mark.parametrize(
    ("rows", "shape"), [(1, (227, 301)), (2, (35, 1900)), (3, (259, 260)), (4, (2110, 36))], ids=str
)
@pytest.mark.parametrize("name", FORMS)
def test_each_form(isa, name, rows, shape):
    word, form, quantization = FORMS[name]
    if form == "dynamic" and quantization:  # rows must start on bytes to stay packed
        shape = shape[0], shape[1] + -shape[1] % 4
    net, word = Net(), "gemm_" if form == "float32" and rows > 1 else word
    large_layer(net, rows, shape, form, net.noise(shape[0]), **quantization)
    check(net, word, is_exact=form == "dynamic")


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("name", IN_BLOCKS)
def test_blocks(isa, name, rows):
    word, form, quantization = IN_BLOCKS[name]
    check(built(large_layer, rows, (99, 768), form, **quantization), word)


@pytest.mark.parametrize("form", ["float32", "float16"])
def test_a_bias_that_arrives_at_run_time(isa, form):
    check(built(large_layer, 1, (261, 256), form, Tensor((261,))), "streamed")


def test_weights_with_a_zero_point_are_widened_first(isa):
    net = Net()
    stored = constant(net.rng.integers(-128, 128, (256, 256)), np.int8, 0.01, 7)
    net.dense(Tensor((1, 256)), net.add("DEQUANTIZE", [stored], stored.shape))
    check(net, "float32_streamed")


@pytest.mark.parametrize(("channels", "is_narrow"), [(2048, False), (2064, True)])
def test_weights_whose_floats_stay_in_the_cache_are_widened_first(channels, is_narrow):
    net = built(large_layer, 1, (channels, 1024), "weight_only")
    with patch.object(blocking, "CACHED_BYTES", 2**23):
        assert ("narrow" in compiled(net.content).steps[0].name) == is_narrow


@pytest.mark.parametrize("is_float", [False, True])
def test_an_lstm_and_a_stack_of_matrices(isa, is_float):
    net, (features, units) = Net(), (130, 131)

    def weights(*shape):
        return net.noise(*shape) if is_float else net.integer_weights(shape, per_channel=False)

    matrices = [weights(units, depth) for depth in [features] * 4 + [units] * 4]
    states = [Tensor((1, units), is_variable=True) for _ in range(2)]
    biases = [net.noise(units) for _ in range(4)]
    inputs = [Tensor((1, 2, features)), *matrices, *[None] * 3, *biases, None, None, *states]
    net.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (1, 2, units), fused_activation_function=4)
    if not is_float:
        net.matmul(Tensor((2, 3, 260)), weights(2, 260, 270))
    native = compiled(net.content)
    for step in native.steps:
        kernels = {type(each.kernel).__name__ for each in kernel_calls(step.calls)}
        assert "StreamedProduct" in kernels or kernels == {"Copy"}
    expected = compiled(net.content, drivers=["reference"]).run(*net.inputs())
    assert_same(native.run(*net.inputs()), expected, FLOAT_TOLERANCE)


def test_every_float16_is_read_exactly(isa):
    net, halves = Net(), np.zeros((2**16, 2), np.float16)
    halves[:, 0] = np.arange(2**16, dtype=np.uint16).view(np.float16)
    net.dense(Tensor((1, 2)), net.add("DEQUANTIZE", [constant(halves)], halves.shape))
    native = compiled(net.content, arithmetic="accurate")
    assert "narrow" in native.steps[0].name
    np.testing.assert_array_equal(native.run(np.float32([[1, 0]]))[0][0], halves[:, 0])


@pytest.mark.parametrize("name", ["float32", "dynamic8", "dynamic4"])
def test_a_prefill_and_a_decode_share_one_packed_copy(isa, name):
    net, (_, form, quantization) = Net(), FORMS[name]
    weights = (
        net.noise(512, 512)
        if form == "float32"
        else net.integer_weights((512, 512), **quantization)
    )
    weights = Tensor(**vars(weights) | {"buffer": "shared"})
    graphs = [
        Graph(
            Operator("FULLY_CONNECTED", [Tensor((rows, 512)), weights, None], [Tensor(())]),
            signature=str(rows),
        )
        for rows in (64, 1)
    ]
    executables = nnexec.compile(nnexec.load(write_graphs(*graphs)))._entry_points.executables
    packed = sum(k.allocated_bytes for k in {k for each in executables for k in find_owners(each)})
    copies = 2 if (isa, name) == ("neon", "dynamic8") else 1  # its tile needs weights above -128
    assert 1 < packed / weights.value.nbytes < 1.3 * copies
