"""The graphs of DSP nodes that operations become."""

import numpy as np
import pytest

import nnexec
from nnexec.drivers.hexagon import node_graphs
from nnexec.ops.definitions.window import Padding

NARROW = ["QuantizedBiasAdd_32p32to32", "Requantize_32to8"]
LEAVE = ["Dequantize", "Quantize", "OUTPUT"]
WIDE = {"scale": 1.0, "zero_point": 7}


def start(shape=(1, 6, 5, 2)):
    b = nnexec.Builder()
    return b, b.input(shape, np.uint8, scale=0.5, zero_point=10)


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)


def weights(b, *shape):
    return b.constant(counting(*shape), scale=0.25, zero_point=4)


def graph_of(b, *outputs):
    (graph,) = node_graphs(nnexec.compile(b.finish(*outputs), drivers=["hexagon"]).steps)
    return graph


def ops(graph):
    return [node.op for node in graph.nodes if node.op != "Const"]


def find(graph, op):
    """The node, and the value of each of its inputs that is constant."""
    (node,) = [node for node in graph.nodes if node.op == op]
    return node, [graph.nodes[edge.node].value for edge in node.inputs]


def numbers(values):
    return [value.item() for value in values]


CHAINS = {
    "conv_2d": (
        lambda b, x: b.conv_2d(x, weights(b, 3, 1, 1, 2), [0] * 3, activation="relu6", **WIDE),
        ["QuantizedConv2d_8x8to32", *NARROW, "QuantizedReluX_8"],
    ),
    "depthwise_conv_2d": (
        lambda b, x: b.depthwise_conv_2d(x, weights(b, 1, 1, 1, 2), [0] * 2, **WIDE),
        ["QuantizedDepthwiseConv2d_8x8to32", *NARROW],
    ),
    "fully_connected": (
        lambda b, x: b.fully_connected(x, weights(b, 3, 10), [0] * 3, activation="relu", **WIDE),
        ["QuantizedReshape", "QuantizedMatMul_8x8to32", *NARROW, "QuantizedRelu_8"],
    ),
    "add": (
        lambda b, x: b.add(x, x, activation="relu1"),
        ["QuantizedAdd_8p8to32", "Requantize_32to8", "QuantizedClamp_8"],
    ),
    "mul": (lambda b, x: b.mul(x, x), ["QuantizedMul_8x8to32", "Requantize_32to8"]),
    "average_pool_2d": (lambda b, x: b.average_pool_2d(x, filter=2), ["QuantizedAvgPool_8", "Nop"]),
    "max_pool_2d": (
        lambda b, x: b.max_pool_2d(x, filter=2, activation="relu"),
        ["QuantizedMaxPool_8", "QuantizedRelu_8"],
    ),
    "concatenation": (lambda b, x: b.concatenation([x, x], axis=1), ["QuantizedConcat_8"]),
    "reshape": (lambda b, x: b.reshape(x, [-1]), ["QuantizedReshape"]),
    "logistic": (lambda b, x: b.logistic(x), ["QuantizedSigmoid_8"]),
    "softmax": (lambda b, x: b.softmax(x), ["QuantizedSoftmax_8"]),
    "relu": (lambda b, x: b.relu(x), ["QuantizedRelu_8"]),
    "relu1": (lambda b, x: b.relu1(x), ["QuantizedClamp_8"]),
    "relu6": (lambda b, x: b.relu6(x), ["QuantizedReluX_8"]),
}


@pytest.mark.parametrize("name", CHAINS)
def test_each_operation_has_its_chain(name):
    (b, x), (build, chain) = start(), CHAINS[name]
    graph = graph_of(b, build(b, x))
    assert ops(graph) == ["INPUT", *chain, *LEAVE]
    assert all(len(port.shape) == 4 for node in graph.nodes for port in node.outputs)
    assert all(edge.node < node.id for node in graph.nodes for edge in node.inputs)


def test_a_float_output_leaves_as_it_is():
    b, x = start()
    assert ops(graph_of(b, b.dequantize(x))) == ["INPUT", "Dequantize", "OUTPUT"]


def test_a_convolution_in_the_terms_of_the_dsp():
    b, x = start()
    y = b.conv_2d(x, weights(b, 4, 3, 5, 2), [1, -2, 3, -4], padding="same", stride=(2, 1), **WIDE)
    graph = graph_of(b, y)

    product, (_, taps, *ranges, strides) = find(graph, "QuantizedConv2d_8x8to32")
    np.testing.assert_array_equal(taps, np.einsum("ohwi->hwio", counting(4, 3, 5, 2)))
    assert numbers(ranges) == [-5, 122.5, -1, 62.75]
    assert (strides.shape, product.padding) == ((1, 2, 1, 1), Padding.SAME)
    assert list(map(str, product.outputs)) == ["int32[1, 3, 5, 4]", "float32", "float32"]

    add, (_, bias, _, _, *bias_range) = find(graph, "QuantizedBiasAdd_32p32to32")
    assert [add.inputs[at] for at in (0, 2, 3)] == [(product.id, at) for at in range(3)]
    assert bias.tolist() == [[[[1, -2, 3, -4]]]]
    assert numbers(bias_range) == [0, 2**29]
    assert numbers(find(graph, "Requantize_32to8")[1][3:]) == [-7, 248]


def test_depthwise_weights_are_relabelled():
    b, x = start()
    y = b.depthwise_conv_2d(x, weights(b, 1, 3, 4, 10), [0] * 10, multiplier=5, **WIDE)
    taps = find(graph_of(b, y), "QuantizedDepthwiseConv2d_8x8to32")[1][1]
    np.testing.assert_array_equal(taps, counting(3, 4, 2, 5))


def test_fully_connected_weights_are_transposed():
    b, x = start((4, 3))
    graph = graph_of(b, b.fully_connected(x, weights(b, 2, 3), [0, 0], **WIDE))
    assert find(graph, "QuantizedMatMul_8x8to32")[1][1].tolist() == [[[[0, 3], [1, 4], [2, 5]]]]
    assert "QuantizedReshape" not in ops(graph)


def test_the_axis_of_a_concatenation_shifts_with_the_rank():
    b, x = start((4, 3))
    node, values = find(graph_of(b, b.concatenation([x, x], axis=0)), "QuantizedConcat_8")
    assert (values[0].item(), node.outputs[0].shape) == (2, (1, 1, 8, 3))


def test_one_graph_serves_many_operations_and_passes_ranges_along():
    b, x = start()
    y = b.input((2,), np.uint8, **WIDE)
    total = b.add(x, y, **WIDE)
    graph = graph_of(b, b.relu6(total), b.logistic(total))
    assert [port.shape for port in graph.nodes[0].outputs] == [(1, 6, 5, 2), (1, 1, 1, 2)]
    assert len(graph.nodes[-1].inputs) == ops(graph).count("Quantize") == 2
    narrow, (sigmoid, _) = find(graph, "Requantize_32to8")[0], find(graph, "QuantizedSigmoid_8")
    assert sigmoid.inputs[:3] == tuple((narrow.id, at) for at in range(3))
    assert (narrow.operation, sigmoid.operation) == (0, 2)


def test_another_driver_splits_the_graph():
    b, x = start()
    model = b.finish(b.relu6(b.mean(b.relu(x), axes=[1])))
    steps = nnexec.compile(model, drivers=["hexagon", "native"]).steps
    assert [step.driver for step in steps] == ["hexagon", "native", "hexagon"]
    assert [ops(graph)[1] for graph in node_graphs(steps)] == [
        "QuantizedRelu_8",
        "QuantizedReluX_8",
    ]


def test_a_graph_prints_a_line_for_each_node():
    b, x = start((3,))
    assert str(graph_of(b, b.relu6(x))).splitlines() == [
        "0: INPUT() -> uint8[1, 1, 1, 3]",
        "1: Const float32 -5",
        "2: Const float32 122.5",
        "3: Const float32 6",
        "4: QuantizedReluX_8(0, 1, 2, 3) -> uint8[1, 1, 1, 3] float32 float32",
        "5: Dequantize(4, 4.1, 4.2) -> float32[1, 1, 1, 3]",
        "6: Const float32 -5",
        "7: Const float32 122.5",
        "8: Quantize(5, 6, 7) -> uint8[1, 1, 1, 3] float32 float32",
        "9: OUTPUT(8)",
    ]
