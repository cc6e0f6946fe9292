"""`nnexec bench --race`. Nothing here depends on which engine is faster."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.cli.race import agreement
from nnexec.ops.entry import CUSTOM_ENTRIES
from nnexec.report.rival import Rival
from tests.cli.test_cli_bench import DIGITS
from tests.support.containers import zipped
from tests.support.writer import Operator, Tensor, write

pytestmark = pytest.mark.usefixtures("oracle")


def raced(cli, *arguments):
    return json.loads(cli.prints("bench", *arguments, "--race", "--runs", 2, "--json"))


def test_json(cli):
    report = raced(cli, DIGITS, DIGITS.with_name("digit.png"), "--threads", 2)
    race = report["litert"]
    assert (report["runs"], race["version"], race["outputs_agree"]) == (2, "2.4.1", True)
    assert race["ratio"] == pytest.approx(race["latency_ms"]["p50"] / report["latency_ms"]["p50"])
    exact = {"agree": True, "elements": 10, "differing": 0, "largest": 0, "relative": 0}
    assert (race["reference"], race["reference_fault"]) == (exact, None)
    assert race["default"].keys() == exact.keys()
    assert race["peak_memory_bytes"] > 2**24


def test_a_member_of_a_bundle_as_a_table(cli):
    Path("a.task").write_bytes(zipped({"digits": DIGITS.read_bytes()}))
    text = " ".join(cli.prints("bench", "a.task", "--race", "--seconds", 0).split())
    assert "(its median time over ours) its reference kernels outputs agree exactly" in text


def test_a_difference_is_found(cli, shared):
    model = shared / "models/public/mobilenet_v1_0.25_128_quant.tflite"
    race = raced(cli, model, shared / "inputs/parrot.jpg", "--driver", "hexagon")["litert"]
    assert not race["outputs_agree"]
    assert race["reference"]["differing"] > 0


def test_known_causes_of_a_difference_are_noted(cli, shared):
    model, given = (
        shared / f"models/modern/bert.{k}" for k in ("dyn8.tflite", "serving_default.npz")
    )
    assert raced(cli, DIGITS)["notes"] == []
    first, second = raced(cli, model, given, "--arithmetic", "accurate")["notes"]
    assert "--arithmetic litert" in first
    assert second.startswith("dynamic range")


def test_a_decoder_that_carries_its_cache(cli, shared):
    folder = shared / "models/modern"
    line = folder / "smollm.f32.tflite", folder / "smollm.prefill_8.npz", "--carry", "kv_cache*"
    reference = raced(cli, *line, "--signature", "prefill_8")["litert"]["reference"]
    with np.load(line[1]) as arrays:
        assert reference["elements"] == sum(arrays[k].size for k in arrays if "kv_cache" in k)
    assert reference["agree"]


def test_another_shape(cli, shared):
    model = shared / "models/converted/dyn_batch.int8.tflite"
    reference = raced(cli, model, "--shape", "3,19,21,3")["litert"]["reference"]
    assert (reference["elements"], reference["differing"]) == (3 * 19, 0)


def test_a_file_that_the_reference_kernels_refuse(cli, shared):
    race = raced(cli, shared / "models/modern/bert.dyn4b32.tflite")["litert"]
    assert race["reference"] is None
    assert race["reference_fault"].startswith("LiteRT cannot run it: ")
    assert race["outputs_agree"] == race["default"]["agree"]


def test_a_file_that_litert_refuses(cli):
    Path("net").write_bytes(write(Operator("Unraced", [Tensor((1,))], [Tensor((1,))])))
    nnexec.custom_operator("Unraced")(lambda operation, x: x)
    try:
        message = cli.refuses("bench", "net", "--race")
    finally:
        del CUSTOM_ENTRIES["custom operator 'Unraced'"]
    assert message.startswith("LiteRT cannot run it: Encountered unresolved custom op: Unraced")


def test_a_rival_that_crashes():
    with Rival() as rival:
        os.kill(rival._process.pid, signal.SIGKILL)
        with pytest.raises(nnexec.ExecutionError, match="its process died, with status -9"):
            rival.peak_memory_bytes()


def test_without_litert(cli, monkeypatch):
    monkeypatch.setattr("nnexec.cli.race.find_spec", lambda name: None)
    assert "install the package ai-edge-litert" in cli.refuses("bench", DIGITS, "--race")


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (np.float32([100, np.nan]), np.float32([100.001, np.nan]), (True, 1)),
        (np.float32([100, 0]), np.float32([100, 0.1]), (False, 1)),
        (np.float32([1]), np.float32([0]), (False, 1)),
        (np.float32([1]), np.float32([np.nan]), (False, 1)),
        (np.int32([10**6]), np.int32([10**6 + 1]), (False, 1)),
        (np.int8([1]), np.int8([1, 1]), (False, 2)),
        (np.array([b"a"], object), np.array([b"b"], object), (False, 1)),
    ],
)
def test_agreement(ours, theirs, expected):
    found = agreement([ours], [theirs])
    assert (found.agree, found.differing) == expected
    json.dumps(vars(found), allow_nan=False)
