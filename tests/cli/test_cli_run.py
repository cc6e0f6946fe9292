"""What `nnexec run` prints."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.writer import Operator, Tensor, constant, write


def test_top_classes_have_real_scores(cli, classify):
    assert cli.rows(*classify) == [["1", "0.7500"], ["2", "0.5000"], ["0", "0.2500"]]
    assert cli.rows(*classify, "--top", 1) == [["1", "0.7500"]]


def test_other_outputs_are_summarized(cli, echo):
    model = echo(
        Tensor((2, 1), np.uint8, 0.5, 10, name="[red]\x1b"),
        Tensor((2,), name="wild"),
        Tensor((), np.int32, name="count"),
    )
    np.savez("in.npz", np.uint8([[8], [16]]), np.float32([-np.inf, np.inf]), np.int32(7))
    assert cli.rows("run", model, "in.npz") == [
        [r"[red]\x1b", "quantized", "uint8", "2x1", "-1", "1", "3"],
        ["wild", "float32", "2", "-inf", "nan", "inf"],
        ["count", "int32", "scalar", "7", "7", "7"],
    ]


def test_labels_need_a_classifier(cli, echo):
    np.save("in.npy", np.zeros((2, 2), np.float32))
    message = cli.refuses("run", echo(Tensor((2, 2))), "in.npy", "--labels", "labels.txt")
    assert message == "--labels needs one row of scores, but the model gives float32 [2, 2]"


@pytest.mark.parametrize("name", ["mobilenet_v2_1.0_224_quant", "tf2_mobilenet_v2_1.0_224_ptq"])
def test_the_parrot_is_a_macaw(cli, shared, name):
    model, inputs = shared / "models" / "public" / f"{name}.tflite", shared / "inputs"
    rows = cli.rows("run", model, inputs / "parrot.jpg", "--labels", inputs / "imagenet_labels.txt")
    _, score, label = rows[0]
    assert label == "macaw"
    assert float(score) > 0.8


@pytest.mark.parametrize(
    ("name", "photo", "expected"),
    [
        ("vww_96_int8", "grace_hopper.bmp", 1),  # a person
        ("vww_96_int8", "sunflower.bmp", 0),  # nobody
        ("pretrainedResnet_quant", "cat.bmp", 3),  # CIFAR-10's cat
        ("pretrainedResnet", "cat.bmp", 3),
    ],
)
def test_default_scaling_suits_public_models(cli, shared, name, photo, expected):
    model = shared / "models" / "public" / f"{name}.tflite"
    assert cli.rows("run", model, shared / "inputs" / photo)[0][0] == str(expected)


@pytest.mark.parametrize(("options", "expected"), [([], 0), (["--arithmetic", "micro"], 1)])
def test_the_arithmetic_can_be_chosen(cli, fed, options, expected):
    inputs = [Tensor((1, 1), np.int8, 1.0), constant([[1]], np.int8, 1.0)]
    layer = Operator("FULLY_CONNECTED", inputs, [Tensor((1, 1), np.int8, 15.0, name="y")])
    Path("layer.tflite").write_bytes(write(layer))
    np.save("in.npy", np.int8([[7]]))
    assert fed("layer.tflite", "in.npy", *options)["y"].item() == expected
    assert "p50" in cli.prints("bench", "layer.tflite", "--runs", 1, *options)


def test_a_complex_output_has_both_parts(cli, echo):
    np.save("in.npy", np.complex64([1 + 2j, 3 - 6j]))
    assert cli.rows("run", echo(Tensor((2,), np.complex64, name="z")), "in.npy") == [
        ["z", "(real)", "complex64", "2", "1", "2", "3"],
        ["z", "(imaginary)", "complex64", "2", "-6", "-2", "2"],
    ]
