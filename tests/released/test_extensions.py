"""What an outside driver or a custom operator is given."""

import operator
import subprocess
import sys

import numpy as np
import pytest

import nnexec
from nnexec.drivers import Driver, Node, OperandType, Partition, Tensor
from tests.released.compatibility import breaks
from tests.support import writer

DRIVER = """
    feature_level only_by_name
    cost(operand_type) refusal(node) prepare(partition) execute(prepared, inputs, outputs)
    allocate(tensor)"""
PARTITION = "nodes inputs outputs threads"
NODE = "type index inputs outputs input output params macs"
TENSOR = "shape dtype size nbytes value scale zero_point operand"

RELU6 = {"activation": "relu6"}
SLIDING = {"padding_top": 1, "stride": (2, 1), **RELU6}
POOL = {"filter": (3, 2), **SLIDING}
CONVOLUTION = {"weights": np.ones((1, 3, 2, 2)), "bias": [0], **SLIDING}
WINDOW = {
    f"window.{axis}.{field}": value
    for axis, values in {"rows": (3, 2, 1, 1, 2), "columns": (2, 1, 1, 0, 3)}.items()
    for field, value in zip(
        ("taps", "stride", "dilation", "before", "outputs"), values, strict=True
    )
}
CLAMPED = {"activation": 3, "activation.bounds": (0, 6)}
# The arguments that follow a 1x4x4x2 input, and the attributes of the node's `params`.
FIELDS = {
    "CONV_2D": (CONVOLUTION, WINDOW | CLAMPED | {"groups": 1}),
    "DEPTHWISE_CONV_2D": (CONVOLUTION | {"bias": [0, 0]}, WINDOW | CLAMPED),
    **{f"{kind}_POOL_2D": (POOL, WINDOW | CLAMPED) for kind in ("AVERAGE", "MAX", "L2")},
    **dict.fromkeys(["ADD", "SUB", "MUL", "DIV"], ({"b": 1, **RELU6}, {"bounds": (0, 6)})),
    "FULLY_CONNECTED": ({"weights": np.ones((1, 2)), "bias": [0], **RELU6}, CLAMPED),
    "SOFTMAX": ({"beta": 2.0}, {"beta": 2, "axis": 3}),
    **dict.fromkeys(
        ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"],
        (
            {"width": 2, "height": 2, "align_corners": True},
            {"align_corners": True, "half_pixel_centers": False},
        ),
    ),
}
# The same, where `params` is a plain value.
VALUES = {
    **dict.fromkeys(["ADD", "SUB", "MUL", "DIV"], ({"b": 1, **RELU6}, 3)),
    "CONCATENATION": ({"axis": 3}, 3),
    "SPLIT": ({"axis": -2, "count": 2}, 2),
    "MEAN": ({"axes": [-2, 1]}, (1, 2)),
    "PAD": ({"paddings": [[0, 0], [1, 2], [3, 4], [0, 0]]}, ((0, 0), (1, 2), (3, 4), (0, 0))),
    "TRANSPOSE": ({"permutation": [0, 2, 1, 3]}, (0, 2, 1, 3)),
}
PACKAGE = """
from nnexec.drivers import Driver

class Outside(Driver):
    name = "outside"
    def refusal(self, node): return None
    def prepare(self, partition): return None
    def execute(self, prepared, inputs, outputs): pass
"""


class Recorder(Driver):
    """It defines only what a driver must."""

    name = "recorder"

    def refusal(self, node):
        return None

    def prepare(self, partition):
        self.partition = partition
        return 7

    def execute(self, prepared, inputs, outputs):
        for output in outputs:
            output[...] = prepared


def partition_of(model):
    recorder = Recorder()
    nnexec.compile(model, drivers=[recorder])
    return recorder.partition


def params_of(name, arguments):
    builder = nnexec.Builder()
    results = builder.operation(name, builder.input((1, 4, 4, 2)), **arguments)
    results = results if isinstance(results, tuple) else [results]
    (node,) = partition_of(builder.finish(*results)).nodes
    assert node.type == name
    return node.params


def test_the_base_class(digits):
    driver = Recorder()
    (scores,) = nnexec.compile(digits, drivers=[driver]).run(np.zeros((1, 8, 8, 1), np.int8))
    assert scores.tolist() == [[7] * 10]
    assert breaks(super(Recorder, driver), DRIVER) == []
    assert (driver.feature_level, driver.only_by_name) == (None, False)
    assert driver.cost(OperandType.TENSOR_FLOAT32) == 1
    assert driver.allocate(driver.partition.inputs[0]) is None


def test_partitions_nodes_and_tensors(digits):
    partition = partition_of(digits)
    node = partition.nodes[0]
    weights = node.inputs[1]
    for each, kind, members in (
        (partition, Partition, PARTITION),
        (node, Node, NODE),
        (weights, Tensor, TENSOR),
    ):
        assert isinstance(each, kind)
        assert breaks(each, members) == []
    assert weights.operand.type is OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL
    quantization = weights.operand.quantization
    assert (len(quantization.scales), quantization.axis) == (16, 0)


@pytest.mark.parametrize("name", FIELDS)
def test_the_fields_of_params(name):
    arguments, expected = FIELDS[name]
    params = params_of(name, arguments)
    assert {path: operator.attrgetter(path)(params) for path in expected} == expected


@pytest.mark.parametrize("name", VALUES)
def test_plain_params(name):
    arguments, expected = VALUES[name]
    np.testing.assert_equal(params_of(name, arguments), expected)


def test_a_window_is_a_pair():
    rows, columns = params_of("MAX_POOL_2D", POOL).window
    assert (rows.taps, columns.taps) == (3, 2)


def test_the_entry_point_group(folder):
    (folder / "outside.py").write_text(PACKAGE)
    metadata = folder / "outside-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: outside\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[nnexec.drivers]\noutside = outside:Outside\n")
    listing = subprocess.check_output([sys.executable, "-m", "nnexec", "drivers"], text=True)
    (row,) = (line for line in listing.splitlines() if line.startswith("outside"))
    assert "by cost" in row


def test_a_custom_operation():
    seen = []

    def shapes(operation, x):
        seen.append(operation)
        return [x]

    @nnexec.custom_operator("ReleasedGain", shapes=shapes)
    def gain(operation, x):
        seen.append(operation)
        return x * np.float32(operation.options["gain"])

    x, y = writer.Tensor((1,)), writer.Tensor((1,))
    content = writer.write(writer.Operator("ReleasedGain", [x], [y], custom={"gain": 3}))
    assert nnexec.compile(nnexec.load(content)).run(np.float32([2]))[0].tolist() == [6]
    assert len(seen) >= 2
    for operation in seen:
        assert isinstance(operation, nnexec.CustomOperation)
        assert breaks(operation, "options option_bytes inputs outputs") == []
        for tensor in *operation.inputs, *operation.outputs:
            assert breaks(tensor, "name dtype shape scale zero_point") == []
