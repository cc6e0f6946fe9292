"""When the system refuses memory, the error is nnexec's, and the call can be made again."""

import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import nnexec
from nnexec.capi import LIBRARY
from nnexec.errors import out_of_memory
from tests.conftest import _give_up
from tests.runtime.starved import SCENARIOS

# Or malloc would keep freed blocks and reserves, and serve large requests from them.
NO_RESERVES = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan aborts at the cap")
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_refused_call_loses_nothing(name):
    if name == "c_interface" and not LIBRARY.exists():
        _give_up("the C library is not built")
    child = subprocess.run(
        [sys.executable, "-m", "tests.runtime.starved", name],
        cwd=Path(__file__).parents[2],
        env=os.environ | NO_RESERVES,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert child.returncode == 0, child.stderr


def test_the_error_crosses_processes():
    error = pickle.loads(pickle.dumps(out_of_memory(MemoryError("of 4 MiB"))))
    assert isinstance(error, nnexec.ExecutionError)
    assert (error.code, str(error)) == (nnexec.ResultCode.OUT_OF_MEMORY, "out of memory: of 4 MiB")


def test_a_guarded_function_keeps_its_signature():
    assert list(inspect.signature(nnexec.slice).parameters) == ["model", "level", "strict"]
    assert pickle.loads(pickle.dumps(nnexec.slice)) is nnexec.slice
