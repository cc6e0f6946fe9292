"""The peak resident memory of a process that loads a model and runs it once."""

import subprocess
import sys
from pathlib import PurePath

import pytest

from benchmarks.suites import SUITES, path_of

PROGRAMS = {
    "nnexec": """
import nnexec
model = nnexec.load(sys.argv[1])
nnexec.compile(model).run(*[numpy.zeros(each.shape, each.dtype) for each in model.inputs])
""",
    "LiteRT": """
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1], num_threads=1)
interpreter.allocate_tensors()
for each in interpreter.get_input_details():
    interpreter.set_tensor(each["index"], numpy.zeros(each["shape"], each["dtype"]))
interpreter.invoke()
""",
}


def mebibytes(program, path):
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = sys.executable, "-c", f"import sys, numpy\n{program}\n{report}", path
    return int(subprocess.run(command, capture_output=True, check=True).stdout) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_peak_resident_memory(note, shared):
    note(f"Peak resident memory with NumPy alone: {mebibytes('', ''):.1f} MiB")
    rows = []
    for name in (name for suite in SUITES.values() for name in suite):
        ours, theirs = (mebibytes(each, path_of(name, shared)) for each in PROGRAMS.values())
        rows.append((ours / theirs, PurePath(name).name, ours, theirs))
    for ratio, name, ours, theirs in sorted(rows, reverse=True):
        note(f"  {name}: {ours:.1f} MiB, {ratio:.2f} times LiteRT's {theirs:.1f}")
