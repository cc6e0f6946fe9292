"""The command's subcommands, options, defaults, exit statuses and JSON keys."""

import json
import re
import runpy
import shlex
import sys
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pytest

import nnexec
from tests.released import vectors
from tests.released.compatibility import missing_keys
from tests.support.containers import zipped
from tests.support.writer import Operator, Tensor, write

RUN, BENCH = "run digits.tflite digit.png", "bench digits.tflite --runs 1"
DIFF, GRAPH = "diff digits.tflite digit.png", "graph digits.tflite -o a.dot"
DRIVERS = "--driver hexagon --driver native --driver reference"
RUNNING = ["--signature serving_default", "--threads 2", DRIVERS]
RUNNING += ["--arithmetic litert", "--arithmetic micro", "--arithmetic accurate"]
PIXELS = ["--mean 1 --std 2", "--crop"]
# Each line must succeed alone, and with each of its options.
LINES = {
    "": ["-h", "--help", "--version"],
    RUN: ["--labels digits_labels.txt", "--top 3", "--output a.npz", *PIXELS, *RUNNING],
    "run colour.tflite digit.png": ["--mean 1,2,3 --std 4,5,6"],
    "bench digits.tflite --seconds 0.01": [],
    BENCH: ["--profile", "--json", *RUNNING],
    "inspect digits.tflite": ["--json", DRIVERS],
    "inspect cases.jsonl --case plain": [],
    "slice digits.tflite --level 4": ["--graph a.dot"],
    **{f"slice digits.tflite --level {level}": [] for level in (1, 8, 1.1, 1.2, 1.3, "1.0")},
    "slice cases.jsonl --case plain --level 1": [],
    GRAPH: ["--level 4", "--memory", DRIVERS],
    "graph cases.jsonl --case plain --output a.dot": [],
    f"{DIFF} --driver native": ["--json", *PIXELS, DRIVERS],
    "diff cases.jsonl --case plain --driver native": [],
    "conform cases.jsonl": [
        *("-k ^pl", "--operation DEQUANTIZE --operation DEQUANTIZE", "-v", "--verbose", DRIVERS),
        *(f"--mode {mode}" for mode in vectors.MODES),
    ],
    "conform . cases.jsonl": [],
    "drivers": [],
    f"{RUN} --limit tensor_bytes=4G --min-score 0.5 --sample-rate 16000": [],
    "run colour.tflite digit.png --draw a.png": [],
    f"{BENCH} digit.png": ["--shape 1,8,8,1", "--race", *PIXELS],
    "bench colour.tflite --runs 1 --carry t0=t1": [],
    "inspect colour.task --member colour": ["--summary", "--all"],
}
if sys.platform == "linux":
    LINES["export digits.tflite --output out --name digits"] = [
        *("--shape 1,8,8,1", "--shape image=1,8,8,1", "--build generic --build generic"),
        *("--loop-timeout 1", "--arithmetic accurate"),
    ]
    LINES["export colour.tflite --output out --name colour"] = ["--carry t0=t1"]
DEFAULTS = {
    "run": {"--top": "5", "--threads": "1", "--arithmetic": "litert"},
    "bench": {"--seconds": "2", "--threads": "1", "--arithmetic": "litert"},
    "conform": {"--mode": "general"},
}

NULL, NUMBER = type(None), int | float
LEVEL = int | str | None
BENCH_KEYS = {
    "model": str,
    "threads": int,
    "runs": int,
    "isa": str,
    "load_ms": NUMBER,
    "latency_ms": dict.fromkeys(["min", "p50", "p90", "p99", "max"], NUMBER),
    "macs": int,
    "gmac_per_s": NUMBER,
    "arena_bytes": int,
    "steps": NULL,
}
STEP_KEYS = {
    "name": str,
    "driver": str,
    "operations": [int],
    "output_shapes": [[int]],
    **dict.fromkeys(["ms", "share", "gmac_per_s", "gb_per_s"], NUMBER),
    **dict.fromkeys(["macs", "bytes"], int),
}
TENSOR_KEYS = {
    "index": int,
    "name": str,
    "type": str,
    "shape": [int],
    "scales": [NUMBER],
    "zero_point": int,
    "axis": int | None,
    "block": list | None,
}
OPERATION_KEYS = {
    **dict.fromkeys(["subgraph", "index", "macs"], int),
    "input_shapes": [[int]],
    "output_shapes": [[int]],
    "type": str,
    "level": LEVEL,
    "driver": str,
    "refusals": dict,
    "composite": dict | None,
}
INSPECT_KEYS = {
    "model": str,
    "macs": int,
    "inputs": [TENSOR_KEYS],
    "outputs": [TENSOR_KEYS],
    "operations": [OPERATION_KEYS],
    "min_level": NULL,
    "runtime_only": bool,
    "reasons": list,
    "arena_bytes": int,
    "unsupported": NULL,
}
ERROR_KEYS = {"differing": int, "largest": NUMBER}
DIFFERENCE_KEYS = {"index": int, "type": str, "driver": str, "elements": int}
DIFFERENCE_KEYS |= {"own": ERROR_KEYS, "accumulated": ERROR_KEYS}
AGREEMENT_KEYS = {"agree": bool, "elements": int, "relative": NUMBER, **ERROR_KEYS}
RACE_KEYS = {
    "version": str,
    "latency_ms": BENCH_KEYS["latency_ms"],
    "peak_memory_bytes": int,
    "ratio": NUMBER,
    "reference": AGREEMENT_KEYS,
    "default": AGREEMENT_KEYS,
    "reference_fault": NULL,
    "outputs_agree": bool,
}
SIGNATURE_KEYS = {"name": str, "subgraph": int, "inputs": [TENSOR_KEYS], "outputs": [TENSOR_KEYS]}
END_KEYS = {
    **dict.fromkeys(["name", "description", "content"], str),
    **dict.fromkeys(["sample_rate", "channels", "labels"], int),
    **{"mean": list, "std": list, "box_format": dict | None},
}
METADATA_KEYS = {
    **dict.fromkeys(["name", "description", "version", "author", "license"], str),
    **{"inputs": [END_KEYS], "outputs": [END_KEYS], "files": dict},
}
KEYS = {
    BENCH: BENCH_KEYS,
    f"{BENCH} --profile": BENCH_KEYS | {"steps": [STEP_KEYS]},
    f"{BENCH} --driver reference": BENCH_KEYS | {"isa": NULL},
    "inspect digits.tflite": INSPECT_KEYS,
    "inspect colour.tflite": {"min_level": int},
    "inspect digits.tflite --driver hexagon": {"arena_bytes": NULL, "unsupported": str},
    f"{BENCH} digit.png": {"peak_memory_bytes": int, "litert": NULL, "notes": list},
    f"{BENCH} --race": {"litert": RACE_KEYS},
    "inspect digits.tflite --all": {"signatures": [SIGNATURE_KEYS], "metadata": NULL},
    "inspect colour.task": {"metadata": METADATA_KEYS},
    f"{DIFF} --driver native": {"first": NULL, "operations": [DIFFERENCE_KEYS]},
}


def one_operator(name):
    return write(Operator(name, [Tensor((1, 2, 2, 3))], [Tensor((1, 2, 2, 3))]))


@pytest.fixture
def command(folder, monkeypatch, capsys):
    """Runs `python -m nnexec` in this process, and returns what it printed."""
    Path("cases.jsonl").write_text(vectors.PASSING)
    Path("colour.tflite").write_bytes(one_operator("RELU"))
    Path("colour.task").write_bytes(zipped({"colour": zipped({"a": b""}, one_operator("RELU"))}))

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["nnexec", *shlex.split(line)])
        with pytest.raises(SystemExit) as ending:
            runpy.run_module("nnexec", run_name="__main__")
        out, err = capsys.readouterr()
        assert (ending.value.code or 0) == status, f"nnexec {line}: {err}"
        return out

    return run


@pytest.mark.parametrize("line", LINES)
def test_command_lines(command, line):
    for options in "", *LINES[line]:
        command(f"{line} {options}")


@pytest.mark.parametrize("name", DEFAULTS)
def test_defaults(command, name):
    entries = re.split(r"\n  (?=-)", command(f"{name} --help"))
    found = {each.split()[0]: re.findall(r"\[default:\s+([\w.]+)", each) for each in entries}
    assert {option: "".join(found[option]) for option in DEFAULTS[name]} == DEFAULTS[name]


@pytest.mark.parametrize("line", KEYS)
def test_json_keys(command, line):
    assert missing_keys(json.loads(command(f"{line} --json")), KEYS[line]) == []


def test_saved_outputs_have_the_model_s_names(command):
    command(f"{RUN} --output a.npz")
    with np.load("a.npz") as saved:
        assert list(saved) == ["StatefulPartitionedCall_1:0"]


def test_exit_statuses(command):
    @nnexec.custom_operator("ReleasedInterrupt")
    def interrupt(operation, x):
        raise KeyboardInterrupt

    Path("interrupt.tflite").write_bytes(one_operator("ReleasedInterrupt"))
    Path("wrong.jsonl").write_text(vectors.FAILING)
    command("run absent.tflite digit.png", status=1)
    command("conform wrong.jsonl", status=1)
    command(f"{RUN} --unknown", status=2)
    command("run interrupt.tflite digit.png", status=130)


def test_the_installed_script(monkeypatch, capsys):
    (script,) = entry_points(group="console_scripts", name="nnexec")
    monkeypatch.setattr(sys, "argv", ["nnexec", "drivers"])
    assert not script.load()()
    assert {"native", "reference", "hexagon"} <= set(capsys.readouterr().out.split())
