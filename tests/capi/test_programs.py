"""Plain C programs, in which the library starts Python by itself, and `nnexec config`."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from nnexec import ResultCode
from nnexec.capi import LIBRARY, libpython
from nnexec.cli import main

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/c_api.md").read_text("utf-8")

needs_libpython = pytest.mark.skipif(not libpython.find(), reason="Python has no shared library")


@pytest.fixture(scope="module")
def example(build):
    return build(ROOT / "examples/convolution.c")


@needs_libpython
def test_the_commands_in_the_docs_print_what_it_shows(tmp_path):
    commands, shown = re.search(r"```sh\n(.*?)```\s+```text\n(.*?)```", PAGE, re.DOTALL).groups()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    printed = subprocess.check_output(["sh", "-ec", commands], cwd=tmp_path, env=environment)
    assert printed.decode() == shown


@needs_libpython
def test_the_example_convolves_with_the_weights_in_the_file(example, tmp_path):
    weights = np.random.default_rng(0).integers(-2, 3, (2, 3, 3))
    (weights + 128).astype(np.uint8).tofile(tmp_path / "weights")
    image = np.pad(np.full((3, 3), 100), (3, 0))
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3))
    expected = np.einsum("yxij,fij->yfx", windows, weights) // 4
    result = example(tmp_path / "weights")
    assert (result.returncode, result.stderr) == (0, "")
    printed = list(map(int, re.findall(r"-?\d+", result.stdout)))
    assert printed == expected.clip(-128, 127).ravel().tolist()


@needs_libpython
def test_a_failure_is_one_line_on_stderr(example, tmp_path):
    (tmp_path / "weights").write_bytes(bytes(5))
    result = example(tmp_path / "weights")
    assert result.returncode == 1
    assert re.fullmatch(
        "ANeuralNetworksMemory_createFromFd: BAD_DATA: .*5 bytes.*\n", result.stderr
    )


def test_a_missing_interpreter_is_named(example, tmp_path):
    result = example(tmp_path / "weights", NNEXEC_PYTHON=str(tmp_path / "absent"))
    assert result.returncode == 1
    assert f"cannot run {tmp_path / 'absent'}" in result.stderr


@pytest.fixture(scope="module")
def counter(build, tmp_path_factory):
    source = tmp_path_factory.mktemp("c") / "count.c"
    source.write_text(
        "#include <NeuralNetworks.h>\n"
        "int main(void) { uint32_t count; return ANeuralNetworks_getDeviceCount(&count); }\n"
    )
    return build(source, "-Wl,--enable-new-dtags")  # so that LD_LIBRARY_PATH comes first


def environment_at(folder, home=sys.base_prefix, has_nnexec=True):
    """The interpreter of a new virtual environment, which sees this one's packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (folder / "pyvenv.cfg").write_text(
        f"home = {home}/bin\ninclude-system-site-packages = false\n", "utf-8"
    )
    site = folder / f"lib/python{sysconfig.get_python_version()}/site-packages"
    ours = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
    (site / "ours.pth").write_text(f"# José's packages\n{ours * has_nnexec}", "utf-8")
    return str(folder / "bin/python")


@needs_libpython
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_python_may_lie_under_a_path_that_is_not_ascii(counter, tmp_path, locale):
    (tmp_path / "josé").symlink_to(sys.base_prefix)
    python = environment_at(tmp_path / "環境", tmp_path / "josé")
    result = counter(NNEXEC_PYTHON=python, LC_ALL="", LC_CTYPE="", LANG=locale)
    assert (result.returncode, result.stderr) == (0, "")


@needs_libpython
def test_a_copy_of_the_library_needs_only_the_interpreter(counter, tmp_path, monkeypatch):
    bare = environment_at(tmp_path / "bare", has_nnexec=False)
    shutil.copy(LIBRARY, tmp_path)
    (tmp_path / "sysconfig.py").write_text("raise SystemExit('the working folder was searched')")
    monkeypatch.chdir(tmp_path)
    result = counter(NNEXEC_PYTHON=sys.executable, LD_LIBRARY_PATH=str(tmp_path))
    assert (result.returncode, result.stderr) == (0, "")

    result = counter(NNEXEC_PYTHON=bare, LD_LIBRARY_PATH=str(tmp_path), PYTHONPATH="")
    assert result.returncode == ResultCode.OP_FAILED
    assert result.stderr == (
        f"libneuralnetworks: {bare} cannot import nnexec (No module named 'nnexec'); "
        "set NNEXEC_PYTHON to the interpreter for which it is installed\n"
    )


def test_a_program_that_is_not_python_is_named(counter):
    result = counter(NNEXEC_PYTHON="true")
    assert result.returncode == ResultCode.OP_FAILED
    assert result.stderr == "libneuralnetworks: true did not start as Python; set NNEXEC_PYTHON\n"


@needs_libpython
def test_threads_race_to_start_python_and_cycles_leak_nothing(build):
    """The program also checks that its signal handlers and its locale are left alone."""
    result = build(Path(__file__).with_name("cycles.c"))("4", "20000", LC_ALL="C.UTF-8")
    assert (result.returncode, result.stderr) == (0, "")
    growths = [int(line.split()[2]) for line in result.stdout.splitlines()]
    assert len(growths) == 2
    assert max(growths) < 256  # kB; the smallest object, once in each cycle, would be 320


def test_objects_may_be_freed_after_python_has_shut_down():
    program = f"""
import ctypes
library, model = ctypes.CDLL({str(LIBRARY)!r}), ctypes.c_void_p()
assert library.ANeuralNetworksModel_create(ctypes.byref(model)) == 0
assert ctypes.CDLL(None).__cxa_atexit(library.ANeuralNetworksModel_free, model, None) == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_config_names_the_folder(capsys):
    assert main(["config", "--libdir"]) == 0
    assert (Path(capsys.readouterr().out.strip()) / "libneuralnetworks.so").is_file()


@pytest.mark.filterwarnings("default")
def test_config_says_when_python_has_no_shared_library(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    monkeypatch.setitem(libpython.sysconfig.get_config_vars(), "LIBDIR", str(tmp_path))
    assert main(["config", "--libs"]) == 0
    printed = capsys.readouterr()
    assert "-lneuralnetworks" in printed.out
    assert "has no shared library" in printed.err
