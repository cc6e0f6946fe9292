"""The examples do what their README says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nnexec

ROOT = Path(__file__).parents[2]


def python(arguments):
    command = [sys.executable, "-W", "error", *arguments.split()]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def test_the_command_reads_a_six():
    output = python(
        "-m nnexec run examples/digits.tflite examples/digit.png"
        " --labels examples/digits_labels.txt"
    )
    index, score, label = output.splitlines()[1].split()
    assert (index, label) == ("6", "six")
    assert float(score) > 0.9


def test_the_script_reads_a_six():
    assert python("examples/classify.py").startswith("six ")


def test_worker_processes_read_a_six():
    assert python("examples/score_folder.py examples").startswith("digit.png: six ")


@pytest.mark.skipif(sys.platform != "linux", reason="exporting needs Linux")
def test_the_c_program_reads_a_six_where_there_is_no_python(tmp_path):
    (commands,) = re.findall(
        r"```sh\n(nnexec export.*?)```", (ROOT / "README.md").read_text(), re.S
    )
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = f'nnexec() {{ "$PYTHON" -m nnexec "$@"; }}\n{commands}'
    environment = os.environ | {"PYTHON": sys.executable}
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)

    program = (tmp_path / "build/classify").rename(tmp_path / "classify")
    environment = {"PATH": "/nowhere", "PYTHONHOME": "/nowhere", "LD_DEBUG": "files"}
    done = subprocess.run(program, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("six (9")
    loaded = set(re.findall(r"file=(lib\w+)", done.stderr))
    assert loaded <= {"libc", "libm", "libpthread"}
    assert not re.search(rb"Py_|PyObject|libpython", program.read_bytes())


def test_the_c_program_holds_the_picture():
    source = (ROOT / "examples/classify.c").read_text()
    (listed,) = re.findall(r"pixels\[\w+\] = \{(.*?),\s*\}", source, re.S)
    with Image.open(ROOT / "examples/digit.png") as picture:
        reduced = np.asarray(picture.convert("L").reduce(32))
    assert list(map(int, listed.split(","))) == reduced.ravel().tolist()


def test_the_model_is_int8_throughout():
    model = nnexec.load(ROOT / "examples" / "digits.tflite")
    written = (index for operation in model.main.operations for index in operation.outputs)
    assert {model.main.operands[index].dtype for index in written} == {np.dtype(np.int8)}
