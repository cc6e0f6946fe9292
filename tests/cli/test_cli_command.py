"""The entry point, and how it fails."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import nnexec
from tests.support.writer import Operator, Tensor, write

DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"


@pytest.fixture(params=["run", "bench"])
def refusal(request, cli):
    inputs = ["input.npy"] if request.param == "run" else []
    return lambda model, *options: cli.refuses(request.param, model, *inputs, *options)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_version(cli):
    assert cli.prints("--version") == f"nnexec {version('nnexec')}\n"


def test_no_arguments_prints_the_help(cli):
    assert cli.prints() == cli.prints("--help")


def test_the_module_exits_with_the_status(tmp_path):
    missing = tmp_path / "missing.tflite"
    result = python("-m", "nnexec", "bench", missing)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f"nnexec: {missing}: No such file or directory\n"


def test_slow_imports_wait_until_they_are_used():
    slow = {"rich", "PIL", "soundfile", "nnexec.conformance"}
    result = python("-c", f"import sys, nnexec.cli; print({slow} & sys.modules.keys())")
    assert result.stdout == "set()\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (DIGITS.read_bytes()[:1000], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        (b"\x08\x07\x12\x07pytorch\x1a\x032.1", "ONNX"),
    ],
    ids=["empty", "truncated", "lfs", "onnx"],
)
def test_a_file_that_is_not_a_model(refusal, content, cause):
    Path("model.tflite").write_bytes(content)
    message = refusal("model.tflite")
    assert message.startswith("model.tflite: ")
    assert cause in message


def test_a_folder(refusal):
    assert "a folder" in refusal(".")


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("model_invoking_error", "fake-op-double"),
        ("split_concat_edgetpu", "edgetpu-custom-op"),
        ("posenet_mobilenet_v1_075_353_481_16_quant_decoder", "PosenetDecoderOp"),
    ],
)
def test_an_unsupported_model(refusal, shared, name, operator):
    message = refusal(shared / "models" / "unsupported" / f"{name}.tflite")
    assert "not supported" in message
    assert operator in message


def test_a_line_break_in_a_path_stays_on_the_line(refusal):
    assert refusal("a\nb\x1b[2J").startswith(r"a\nb\x1b[2J: ")


@pytest.mark.parametrize("option", [("--threads", "0"), ("--driver", "gpu"), ("--fast",)])
def test_a_bad_option(refusal, option):
    assert option[0] in refusal(DIGITS, *option)


def test_a_bad_instruction_set(refusal, monkeypatch):
    monkeypatch.setenv("NNEXEC_ISA", "sse9")
    message = refusal(DIGITS)
    assert "NNEXEC_ISA is 'sse9', which is not a build of the kernels" in message
    assert "generic" in message


def test_running_out_of_memory(refusal, monkeypatch):
    def exhaust(*_, **__):
        raise MemoryError

    monkeypatch.setattr(nnexec, "compile", exhaust)
    assert refusal(DIGITS) == "out of memory"


@pytest.mark.parametrize(
    "line",
    [
        "run net in.npy",
        "bench net --runs 1",
        "diff net in.npy --driver native",
        "graph net -o a.dot --memory",
        "export net --output out --name net",
    ],
)
def test_a_limit_can_be_raised_or_lowered(cli, line):
    if line.startswith("export") and sys.platform != "linux":
        pytest.skip("exporting needs Linux")
    Path("net").write_bytes(write(Operator("NEG", [Tensor((300,))], [Tensor((300,))])))
    np.save("in.npy", np.ones(300, np.float32))
    message = cli.refuses(*line.split(), "--limit", "tensor_bytes=1k")
    assert message.endswith(
        "1024 bytes (Limits.tensor_bytes); raise it with --limit tensor_bytes=N"
    )
    cli.prints(*line.split(), "--limit", "tensor_bytes=2K", "--limit", "loop_seconds=inf")


def test_a_limit_past_its_default(cli):
    shape = (1,) * 17
    Path("net").write_bytes(write(Operator("NEG", [Tensor(shape)], [Tensor(shape)])))
    assert "--limit rank=N" in cli.refuses("bench", "net", "--runs", 1)
    assert "cannot run" in cli.prints("inspect", "net")
    assert "p50" in cli.prints("bench", "net", "--runs", 1, "--limit", "rank=17")
    assert "cannot run" not in cli.prints("inspect", "net", "--limit", "rank=17")


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("size=1", "'size' is not one of tensor_bytes, "),
        ("rank", "does not end in a number"),
        ("operands=1.5G", "does not end in a number"),
        ("rank=33", "rank must be a whole number from 1 to 32"),
        ("loop_seconds=nan", "loop_seconds must be"),
    ],
)
def test_a_bad_limit(refusal, limit, cause):
    assert cause in refusal(DIGITS, "--limit", limit)
