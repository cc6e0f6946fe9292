"""Where models come from, and files that are not models."""

import contextlib

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.layers import activations, conv_2d, depthwise_conv_2d, fully_connected
from tests.support.writer import Operator, Tensor, constant, write


@pytest.fixture(scope="module")
def content():
    image = activations((1, 4, 4, 2))
    conv = conv_2d(image, 2, kernel=3)
    depthwise = depthwise_conv_2d(*conv.outputs)
    total, mean = activations(image.shape), activations((1, 2))
    dense = fully_connected(mean, 3)
    return write(
        conv,
        depthwise,
        Operator("ADD", [image, *depthwise.outputs], [total], fused_activation_function=1),
        Operator("MEAN", [total, constant([1, 2], np.int32)], [mean]),
        dense,
        Operator("SOFTMAX", dense.outputs, [Tensor((1, 3), np.int8, 1 / 256, -128)], beta=1.0),
    )


def run(source):
    model = nnexec.load(source)
    compilation = nnexec.compile(model)
    if compilation.arena_bytes > 2**22:  # a mutant may be valid and vast
        return None
    return compilation.run(*(np.ones(each.shape, each.dtype) for each in model.inputs))


def test_a_model_comes_from_a_path_or_from_bytes(content, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(content)
    for source in path, str(path), bytearray(content), memoryview(content):
        assert_same(run(source), run(content))
    with pytest.raises(nnexec.InputError, match="from a path or from bytes, not int"):
        nnexec.load(3)


def test_a_model_owns_its_bytes(content):
    buffer, image = bytearray(content), np.ones((1, 4, 4, 2), np.int8)
    model = nnexec.load(buffer)
    buffer[:] = bytes(len(buffer))
    assert_same(nnexec.compile(model).run(image), run(content))


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        (b"PK\x03\x04\x14\0\0\0", "zip archive"),
        (b"\x1f\x8b\x08\0", "gzip archive"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"\xef\xbb\xbf" + b"\r\n" * 200 + b"<html>", "a web page"),
        (b"some other text", "lacks the TFL3 identifier"),
    ],
)
def test_other_files_are_recognized(tmp_path, start, message):
    path = tmp_path / "model.tflite"
    path.write_bytes(start)
    with pytest.raises(nnexec.ModelError, match=rf"model\.tflite: .*{message}"):
        nnexec.load(path)


@pytest.mark.parametrize(("name", "message"), [("", "it is a folder"), ("absent", "No such file")])
def test_paths_that_are_not_files(tmp_path, name, message):
    with pytest.raises(nnexec.ModelError, match=message):
        nnexec.load(tmp_path / name)


def test_a_truncated_file_is_refused(content):
    # The last bytes are the padding of a string or a vector.
    for length in range(8, len(content) - 8, 3):
        with pytest.raises(nnexec.ModelError, match="truncated"):
            nnexec.load(content[:length])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore::nnexec.OverflowWarning", "ignore:.* operators newer than")
def test_mutants_run_or_raise_our_own_errors(content, seed):
    rng, survivors = np.random.default_rng(seed), 0
    for _ in range(400):
        mutant = bytearray(content)
        for position in rng.integers(len(mutant), size=rng.integers(1, 4)):
            mutant[position] = rng.choice([0, 1, 127, 128, 255, rng.integers(256)])
        with contextlib.suppress(nnexec.NnexecError):
            survivors += run(mutant) is not None
    assert 0 < survivors < 400


@pytest.mark.parametrize(
    ("name", "lack"),
    [
        ("model_invoking_error", "fake-op-double"),
        ("posenet_mobilenet_v1_075_353_481_16_quant_decoder", "PosenetDecoderOp"),
        ("split_concat_edgetpu", "edgetpu-custom-op"),
    ],
)
def test_custom_operators_are_named(shared, name, lack):
    with pytest.raises(nnexec.UnsupportedError, match=f"not supported: custom operator '{lack}'$"):
        compiled(shared / "models/unsupported" / f"{name}.tflite")
