"""The C library's symbols, the types in its headers, and the variables that it reads.

tests/capi/test_header.py holds the headers' constants and layouts to the NDK's.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is built only on Linux")

EXAMPLE = Path(__file__).parents[2] / "examples/convolution.c"


def config(*options):
    return subprocess.check_output([sys.executable, "-m", "nnexec", "config", *options], text=True)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    flags = shlex.split(config("--cflags", "--libs"))

    def build(source):
        program = tmp_path_factory.mktemp("c") / "program"
        subprocess.run(["cc", "-Wall", "-Werror", source, "-o", program, *flags], check=True)
        return program

    return build


def test_every_function_is_declared_as_it_was_and_exported(build):
    assert subprocess.run([build(Path(__file__).with_name("functions.c"))]).returncode == 0


def test_the_library_s_name():
    assert (Path(config("--libdir").strip()) / "libneuralnetworks.so").is_file()


def test_the_environment(build, tmp_path):
    if config().split()[-2:] == ["libpython", "none"]:
        pytest.skip("this Python has no shared library")
    command = [build(EXAMPLE), tmp_path / "weights"]

    def succeeds(**variables):
        run = subprocess.run(command, env=os.environ | variables, capture_output=True, timeout=120)
        return run.returncode == 0

    assert succeeds(NNEXEC_PYTHON=sys.executable, NNEXEC_THREADS="2")
    assert not succeeds(NNEXEC_PYTHON=str(tmp_path / "absent"))
    assert not succeeds(NNEXEC_THREADS="0")
