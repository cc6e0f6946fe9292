"""A constant is packed once for each form, whichever operations, signatures and plans read it."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from nnexec.drivers.hexagon.driver import HexagonDriver
from nnexec.drivers.native.isa import load
from nnexec.drivers.native.layers import convolution
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.layers import (
    activations,
    conv_2d,
    depthwise_conv_2d,
    fully_connected,
    noise,
    random_inputs,
)
from tests.support.writer import (
    RELU,
    SAME,
    Graph,
    Operator,
    Tensor,
    constant,
    write,
    write_graphs,
)

# Winograd's weights are made from PackedWeights.
WEIGHTS = "PackedWeights", "FoldedWeights", "DepthwiseWeights", "FloatDepthwiseWeights"
EPILOGUES = "ByteEpilogue", "FloatEpilogue", "DynamicRangeEpilogue", "WideEpilogue"
TANH = 4  # as a fused activation
RNG = np.random.default_rng(0)
LAYERS = {
    "fully_connected": lambda dtype: fully_connected(activations((5, 40), dtype), 24),
    "one_row": lambda dtype: fully_connected(activations((1, 40), dtype), 24),
    "conv": lambda dtype: conv_2d(activations((1, 9, 9, 8), dtype), 20, kernel=2),
    "thin": lambda dtype: conv_2d(activations((1, 9, 9, 8), dtype), 2, kernel=2),
    "winograd": lambda dtype: conv_2d(activations((1, 24, 24, 64), dtype), 64, kernel=3),
    "depthwise": lambda dtype: depthwise_conv_2d(activations((1, 9, 9, 20), dtype)),
}


@pytest.fixture
def made(isa, monkeypatch):
    """How many packed weights and epilogues have been made, less forms that did not fit."""
    kernels, counts = load(isa), Counter()

    def counting(kind, make):
        def counted(*arguments):
            result = make(*arguments)
            counts[kind] += getattr(result, "fits", True)
            return result

        return counted

    for kind, names in {"weights": WEIGHTS, "epilogues": EPILOGUES}.items():
        for name in names:
            monkeypatch.setattr(kernels, name, counting(kind, getattr(kernels, name)))
    return counts


def twin(layer, *, source=(), weights=(), bias=(), output=(), **options):
    """Another operator with tensors of its own, some changed, whose constants share buffers."""
    for k, label in enumerate(("weights", "bias")[: len(layer.inputs) - 1], 1):
        layer.inputs[k] = replace(layer.inputs[k], buffer=label)
    changes = zip(layer.inputs, (source, weights, bias), strict=False)
    inputs = [replace(tensor, **dict(change)) for tensor, change in changes]
    outputs = [replace(layer.outputs[0], **dict(output))]
    return Operator(layer.name, inputs, outputs, **layer.options | options)


def check(content, *runs, **how):
    """Each run is a list of inputs."""
    native, reference = (compiled(content, drivers=[name]) for name in ("native", "reference"))
    for inputs in runs:
        assert_same(native.run(*inputs, **how), reference.run(*inputs, **how), FLOAT_TOLERANCE)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float32])
@pytest.mark.parametrize("kind", LAYERS)
def test_two_operations_on_one_buffer_pack_once(made, kind, dtype):
    first = LAYERS[kind](dtype)
    second = twin(first)
    check(write(first, second), random_inputs(first, second))
    assert made == {"weights": 1, "epilogues": 1}


@pytest.mark.parametrize("kind", LAYERS)
def test_weights_with_another_zero_point_are_packed_apart(made, kind):
    first = LAYERS[kind](np.uint8)
    second = twin(first, weights={"zero_point": 125})
    check(write(first, second), random_inputs(first, second))
    assert made == {"weights": 2, "epilogues": 2}


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_weights_of_another_shape_are_packed_apart(made, dtype):
    first = fully_connected(activations((5, 40), dtype), 20)
    del first.inputs[2]
    shapes = {"source": (5, 20), "weights": (40, 20), "output": (5, 40)}
    second = twin(first, **{name: {"shape": shape} for name, shape in shapes.items()})
    check(write(first, second), random_inputs(first, second))
    assert made["weights"] == 2


def test_weights_that_meet_another_type_of_input_are_packed_apart(made):
    first = fully_connected(activations((5, 40)), 24)
    del first.inputs[2]
    wide = {"dtype": np.int16, "zero_point": 0}
    second = twin(first, source=wide, output=wide)
    check(write(first, second), random_inputs(first, second))
    assert made["weights"] == 2


@pytest.mark.parametrize(
    "change",
    [
        {"source": {"zero_point": 3}},
        {"source": {"scale": 0.04}},
        {"weights": {"scale": np.linspace(1e-4, 1e-3, 24)}},
        {"bias": {"buffer": None, "value": np.arange(24, dtype=np.int32) * 999}},
        {"output": {"zero_point": -7}},
        {"output": {"scale": 0.03}},
        {"fused_activation_function": RELU},
    ],
    ids=lambda change: next(iter(change)),
)
def test_layers_that_differ_after_the_product_share_only_their_weights(made, change):
    first = fully_connected(activations((5, 40)), 24)
    second = twin(first, **change)
    check(write(first, second), random_inputs(first, second))
    assert made == {"weights": 1, "epilogues": 2}


def test_layers_that_end_in_different_tables_share_only_their_weights(made):
    first = fully_connected(activations((5, 40)), 24)
    second = twin(first)
    tanh = Operator("TANH", first.outputs, [Tensor((5, 24), np.int8, 1 / 128)])
    logistic = Operator("LOGISTIC", second.outputs, [Tensor((5, 24), np.int8, 1 / 256, -128)])
    check(write(first, tanh, second, logistic), random_inputs(first, second))
    assert made == {"weights": 1, "epilogues": 2}


def _any_batch(*shape, dtype=np.float32):
    return replace(activations((2, *shape), dtype), shape_signature=(-1, *shape))


def _weights(shape, dtype):
    values = noise(shape, dtype, RNG)
    return constant(values) if dtype == np.float32 else constant(values, dtype, 0.01)


def _product(name, dtype, **options):
    return Operator(name, [_any_batch(24), _weights((24, 24), dtype)], [Tensor(())], **options)


@pytest.mark.parametrize(
    "layer",
    [
        fully_connected(_any_batch(40, dtype=np.int8), 24),
        _product("BATCH_MATMUL", np.float32, adj_y=False),
        _product("BATCH_MATMUL", np.int8, adj_y=False),
        _product("FULLY_CONNECTED", np.uint8),
    ],
    ids=["int8", "transposed", "transposed dynamic range", "int8 labelled uint8"],
)
def test_plans_share_weights_and_epilogues(made, layer):
    source = layer.inputs[0]
    runs = [[noise((batch, *source.shape[1:]), source.dtype, RNG)] for batch in (2, 3, 50)]
    check(write(layer), *runs)
    assert made == {"weights": 1, "epilogues": 1}


def test_a_matrix_and_its_transpose_are_packed_apart(made):
    first = _product("BATCH_MATMUL", np.float32, adj_y=False)
    second = twin(first, adj_y=True)
    check(write(first, second), random_inputs(first, second))
    assert made["weights"] == 2


def test_transposed_convolutions_share_each_phase(made):
    def layer(size):
        shape, weights = (1, 2 * size, 2 * size, 7), replace(taps, buffer="weights")
        inputs = [constant(shape, np.int32), weights, Tensor((1, size, size, 5))]
        return Operator(
            "TRANSPOSE_CONV", inputs, [Tensor(shape)], padding=SAME, stride_h=2, stride_w=2
        )

    taps = _weights((7, 4, 4, 5), np.float32)
    layers = layer(3), layer(6)
    check(write(*layers), random_inputs(*layers))
    assert made["weights"] == 4


def test_two_signatures_on_one_buffer_pack_once(made):
    first = LAYERS["fully_connected"](np.int8)
    second = twin(first, source={"shape": (9, 40)}, output={"shape": (9, 24)})
    content = write_graphs(Graph(first, signature="a"), Graph(second, signature="b"))
    native, reference = (compiled(content, drivers=[name]) for name in ("native", "reference"))
    for name, layer in ("a", first), ("b", second):
        inputs = random_inputs(layer)
        assert_same(native.run(*inputs, signature=name), reference.run(*inputs, signature=name))
    assert made == {"weights": 1, "epilogues": 1}


def _expanded_layer(form, scale=0.5, shift=0):
    """A layer whose weights the file stores in another form. Each call names the same buffer."""
    x, y, weights = Tensor((5, 16)), Tensor((5, 8)), Tensor((8, 16))
    values = np.arange(128).reshape(8, 16) % 7
    if form == "sparse":
        rows = (
            np.arange(0, 65, 8, dtype=np.int32),
            np.tile(np.arange(shift, 16, 2, dtype=np.int32), 8),
        )
        stored = Tensor((8, 16), value=np.float32(values[:4]), sparsity=([0, 1], [], [8, rows]))
    elif form == "int4":
        stored = Tensor((8, 16), "INT4", scale, value=np.int8(values[:4]))
    else:
        stored = constant(values, form, *[scale] * (form == "int8"))
    name = "DENSIFY" if form == "sparse" else "DEQUANTIZE"
    expand = Operator(name, [replace(stored, buffer="weights")], [weights])
    return expand, Operator("FULLY_CONNECTED", [x, weights, None], [y])


@pytest.mark.parametrize("form", ["float16", "int8", "int4", "sparse"])
def test_signatures_share_weights_that_are_expanded_or_folded(made, form):
    compiled(write_graphs(*(Graph(*_expanded_layer(form), signature=name) for name in "abc")))
    assert made["weights"] == 1


@pytest.mark.parametrize("form", ["int8", "int4", "sparse"])
def test_one_buffer_may_expand_to_different_weights(form):
    layers = _expanded_layer(form), _expanded_layer(form, scale=0.25, shift=1)
    x = np.arange(80, dtype=np.float32).reshape(5, 16)
    apart = [compiled(write(*layer)).run(x)[0] for layer in layers]
    assert not np.array_equal(*apart)
    assert_same(compiled(write(*layers[0], *layers[1])).run(x, x), apart)


@pytest.mark.parametrize("kind", ["fully_connected", "conv", "depthwise"])
def test_the_hexagon_driver_packs_once(made, kind):
    first = LAYERS[kind](np.uint8)
    second = twin(first)
    inputs = random_inputs(first)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HexagonDriver, "feature_level", None)
        results = compiled(write(first, second), drivers=["hexagon"]).run(*inputs, *inputs)
    assert_same(results[:1], results[1:])
    assert made["weights"] == 1


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_the_plans_of_an_lstm_share_its_stacked_gates(made, dtype):
    def gates(*shape, dtype):
        return [_weights(shape, dtype) for _ in range(4)]

    source = Tensor((2, 3, 5), shape_signature=(2, -1, 5))
    weights = [*gates(7, 5, dtype=dtype), *gates(7, 7, dtype=dtype), None, None, None]
    states = [Tensor((2, 7), is_variable=True) for _ in range(2)]
    inputs = [source, *weights, *gates(7, dtype=np.float32), None, None, *states]
    lstm = Operator(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [Tensor(())], fused_activation_function=TANH
    )
    native = compiled(write(lstm), drivers=["native"])
    for steps in 3, 4, 9:
        assert native.run(noise((2, steps, 5), np.float32, RNG))[0].shape == (2, steps, 7)
    assert made == {"weights": 2, "epilogues": 2}


def test_float_weights_are_scanned_for_infinities_once(monkeypatch):
    layer = conv_2d(_any_batch(5, 5, 3), 4, kernel=2)
    native, scans = compiled(write(layer), drivers=["native"]), []
    monkeypatch.setattr(convolution, "_scan_is_finite", scans.append)
    assert native.run(np.ones((7, 5, 5, 3), np.float32))[0].shape == (7, 5, 5, 4)
    assert not scans
