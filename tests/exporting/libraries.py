"""Exports a model, calls it from C, and compares what it gives with `compiled.run`."""

import os
import re
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nnexec
from nnexec.runtime.signatures import ends
from tests.standalone.linking import compiler, run

RESET, UNWRITTEN = "reset", b"\xa5"
_WAYS = [(1, "end"), (2, "start"), (3, "odd")]  # threads, and where the tensors lie


class Call(NamedTuple):
    inputs: list
    signature: str | None = None


def link_runner(folder):
    """With $CFLAGS, as the libraries are."""
    source, runner = Path(__file__).with_name("run_library.c"), folder / "run_library"
    flags = ["-O1", "-Wall", "-Wextra", "-Werror", *os.environ.get("CFLAGS", "").split()]
    run(*compiler(), *flags, source, "-o", runner, "-ldl")
    return runner


class Library:
    """`runner` is the command that starts run_library.c."""

    def __init__(self, runner, folder, model, **options):
        self.model = model if isinstance(model, nnexec.Model) else nnexec.load(model)
        self.runner, self.options = runner, options
        self.header, self.static, self.shared, _ = nnexec.export(
            self.model, folder, "net", **options
        )
        self.macros = dict(re.findall(r"#define net_(\w+) (\S+)", self.header.read_text()))

    def code(self, error):
        return int(self.macros[f"ERROR_{error}"])

    def sizes(self, side, signature):
        start = f"SIGNATURE_{signature}_{side}" if signature else side
        return [
            int(self.macros[f"{start}_{k}_BYTES"]) for k in range(int(self.macros[f"{start}S"]))
        ]

    def start(self, script, threads=1, place="end"):
        command = [*self.runner, self.shared, str(threads), place]
        environment = os.environ | {"MALLOC_PERTURB_": "90"}  # no run may count on new memory
        return subprocess.run(
            command, input=script, capture_output=True, check=False, env=environment
        )

    def call(self, calls, threads=1, place="end"):
        """For each run, its outputs' bytes or else its error code."""
        done = self.start(b"".join(map(self._spell, calls)), threads, place)
        assert (done.returncode, done.stderr) == (0, b"")
        results, rest = [], done.stdout
        for each in (k for k in calls if k is not RESET):
            end = 1 + sum(self.sizes("OUTPUT", each.signature))
            code, outputs, rest = rest[0], rest[1:end], rest[end:]
            assert not (code and outputs.strip(UNWRITTEN)), "a run that failed wrote an output"
            results.append(code or outputs)
        return results

    def _spell(self, call):
        if call is RESET:
            return b"net_reset\n"
        inputs, sizes = [k.tobytes() for k in call.inputs], self.sizes("OUTPUT", call.signature)
        assert list(map(len, inputs)) == self.sizes("INPUT", call.signature)
        parts = [f"net_run{f'_{call.signature}' if call.signature else ''}\n".encode()]
        parts += [struct.pack("2Q", len(inputs), len(sizes))]
        parts += [struct.pack("Q", len(each)) + each for each in inputs]
        return b"".join([*parts, struct.pack(f"{len(sizes)}Q", *sizes)])

    def check(self, calls, error=None, ways=_WAYS):
        """A run that fails in Python must give `error`. Returns the results."""
        options = {k: v for k, v in self.options.items() if k not in ("shapes", "builds")}
        compiled, expected = nnexec.compile(self.model, **options), []
        for each in calls:
            if each is RESET:
                compiled.reset()
                continue
            try:
                outputs = compiled.run(*each.inputs, signature=each.signature)
                expected.append(b"".join(map(np.ndarray.tobytes, outputs)))
            except nnexec.NnexecError:
                if not error:
                    raise
                expected.append(self.code(error))
        assert not error or self.code(error) in expected
        for way in ways:
            assert self.call(calls, *way) == expected
        return expected


def sample(operand, sign, rng, shape=None):
    """`sign` takes a branch one way or the other."""
    values = rng.integers(0, 100, operand.shape if shape is None else shape)
    if operand.dtype in (np.int32, np.int64):  # an index, or a position in a cache
        values = values % 8
    else:
        values = sign * values / (64 if operand.dtype.kind == "f" else 1)
    return np.asarray(values % 256 if operand.dtype == np.uint8 else values).astype(operand.dtype)


def sample_calls(model, carried=()):
    """Two runs of each entry point, each from the state that the others left, and a fresh one."""
    rng, calls = np.random.default_rng(0), []
    for sign in 1, -1:
        for key in *[None][: not carried], *model.signatures:
            operands = [each for each in ends(model, key)[0] if each.name not in carried]
            calls.append(Call([sample(each, sign, rng) for each in operands], key))
    return [*calls, RESET, calls[-1]]
