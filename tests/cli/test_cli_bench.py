"""What `nnexec bench` reports. Nothing here depends on how fast the machine is."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.cli.workload import sample_inputs
from tests.support.writer import Operator, Tensor, write

DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"
MACS = 8 * 8 * (9 * 16 + 9 * 16 + 16 * 32) + 4 * 4 * 32 * 10


def test_json(cli):
    report = json.loads(cli.prints("bench", DIGITS, "--runs", 3, "--threads", 2, "--json"))
    compiled = nnexec.compile(nnexec.load(DIGITS), threads=2)
    latency = report["latency_ms"]
    assert (report["runs"], report["threads"], report["macs"]) == (3, 2, MACS)
    assert (report["isa"], report["arena_bytes"]) == (compiled.isa, compiled.arena_bytes)
    assert list(latency) == ["min", "p50", "p90", "p99", "max"]
    assert list(latency.values()) == sorted(latency.values())
    assert report["gmac_per_s"] == pytest.approx(MACS / latency["p50"] / 1e6)
    assert report["steps"] is None


def test_the_profile_accounts_for_the_whole_model(cli):
    steps = json.loads(cli.prints("bench", DIGITS, "--runs", 1, "--profile", "--json"))["steps"]
    assert sum(step["macs"] for step in steps) == MACS
    assert sum(step["share"] for step in steps) == pytest.approx(1)
    assert steps[-1]["output_shapes"] == [[1, 10]]


def test_tables(cli):
    text = cli.prints("bench", DIGITS, "--runs", 1, "--profile", "--driver", "reference")
    profile, totals = text.split("\n\n")
    compiled = nnexec.compile(nnexec.load(DIGITS), drivers=["reference"])
    assert [row.split()[:2] for row in profile.splitlines()[1:]] == [
        [step.name, "reference"] for step in compiled.steps
    ]
    assert "none (no native kernels)" in totals
    assert f"{compiled.arena_bytes:,} bytes" in totals


def test_there_is_always_one_run(cli):
    assert json.loads(cli.prints("bench", DIGITS, "--seconds", 0, "--json"))["runs"] == 1


@pytest.mark.parametrize("option", [("--runs", 0), ("--seconds", -1), ("--seconds", "nan")])
def test_a_bad_length(cli, option):
    assert option[0] in cli.refuses("bench", DIGITS, *option)


def test_inputs_are_seeded_and_valid(echo):
    tensors = Tensor((4096,), np.int8, 0.1), Tensor((64,)), Tensor((4,), np.int32), Tensor(())
    model = nnexec.load(echo(*tensors))
    first = nnexec.compile(model).run(*sample_inputs(model.inputs))
    quantized, floats, indices, _ = first
    assert (quantized.min(), quantized.max()) == (-128, 127)
    assert 0 < abs(floats).max() <= 1
    assert not indices.any()
    np.testing.assert_equal(sample_inputs(model.inputs), first)


def shapes_run(cli, *arguments):
    report = json.loads(cli.prints("bench", *arguments, "--runs", 1, "--profile", "--json"))
    return report["steps"][-1]["output_shapes"]


@pytest.fixture
def rows(cli):
    x, y = (Tensor((1, 2, 2, 3), name=k, shape_signature=(-1, -1, -1, 3)) for k in "xy")
    Path("net").write_bytes(write(Operator("NEG", [x], [y]), signature="go"))
    np.save("five.npy", np.zeros((5, 2, 2, 3), np.float32))
    return "net"


def test_other_shapes_and_real_inputs(cli, rows):
    assert shapes_run(cli, rows, "--shape", "4,2,2,3") == [[4, 2, 2, 3]]
    assert shapes_run(cli, rows, "--shape", "x=4,1,2,3", "--signature", "go") == [[4, 1, 2, 3]]
    assert shapes_run(cli, rows, "five.npy") == [[5, 2, 2, 3]]
    picture = DIGITS.with_name("digit.png")
    assert shapes_run(cli, rows, picture, "--shape", "1,6,7,3") == [[1, 6, 7, 3]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--shape z=1", "--shape has 'z', which is not one of the inputs: ['x']"),
        ("--shape 1,2,2,4", "[1, 2, 2, 4]"),
        ("--shape -1,2,2,3", "negative size"),
        ("--shape 99999,99999,99999,3", "(Limits.tensor_bytes)"),
        ("five.npy --shape 4,2,2,3", "--shape disagrees with the array for input 'x'"),
        ("--carry z*", "carry has 'z*'"),
    ],
)
def test_a_bad_workload(cli, rows, options, cause):
    assert cause in cli.refuses("bench", rows, *options.split())


def test_a_carried_tensor_may_be_among_the_files_or_not(cli, shared):
    model, given = (shared / f"models/modern/smollm.{k}" for k in ("dyn8.tflite", "decode.npz"))
    with np.load(given) as arrays:
        np.savez("few.npz", **{name: arrays[name] for name in arrays if "kv_cache" not in name})
    line = "bench", model, "--signature", "decode", "--runs", 1
    for files in [], [given], ["few.npz"]:
        assert "p50" in cli.prints(*line, *files, "--carry", "kv_cache*")
    assert "the files hold 3" in cli.refuses(*line, "few.npz")


def test_peak_memory_counts_the_run_and_not_the_parent(rows):
    def peak(*options):
        line = sys.executable, "-m", "nnexec", "bench", rows, "--runs", "1", "--json", *options
        return json.loads(subprocess.check_output(line))["peak_memory_bytes"]

    ballast = np.ones(2**28, np.uint8)
    assert peak() + 2 * 48 * 2**20 < peak("--shape", "4,1024,1024,3")
    assert peak() < ballast.nbytes
