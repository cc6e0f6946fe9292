"""Hypothesis profiles, the shared data, the kernel builds and the oracle."""

import contextlib
import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings
from hypothesis.internal.conjecture import providers

from nnexec._kernels import cpu
from nnexec.drivers.native.isa import BUILDS, available, is_installed
from nnexec.drivers.native.lowering.table import ROWS_BY_TYPE
from tests.support.oracle import Oracle

settings.register_profile(
    "default",
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    print_blob=True,
    # `isa` only sets a variable, so examples may share it.
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
_DEFAULT = settings.get_profile("default")
settings.register_profile("long", _DEFAULT, max_examples=2000, derandomize=False)
settings.register_profile(
    "emulated", _DEFAULT, max_examples=10, suppress_health_check=list(HealthCheck)
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "default"))

# Hypothesis would also draw the literals of whichever modules a worker happens to have imported.
providers._get_local_constants = lambda: providers._local_constants

# On Python 3.10 LiteRT warns when imported, and tests check what their child processes print.
os.environ.setdefault("PYTHONWARNINGS", "ignore:ai-edge-litert support for Python")

if _EMULATED := os.environ.get("NNEXEC_EMULATED_ISA"):  # see tests/emulation/run_avxvnni.sh
    cpu.supported = lambda: [_EMULATED]


def pytest_collection_modifyitems(items):
    """Generated layers have biases at the int32 limit on purpose."""
    for item in items:
        if is_hypothesis_test(getattr(item, "function", None)):
            item.add_marker(pytest.mark.filterwarnings("ignore::nnexec.OverflowWarning"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Hypothesis wraps a test's settings again for each set of parameters. The release for
    Python 3.10 then overflows the stack in unwrapping them."""
    function, name = getattr(item, "function", None), "_hypothesis_internal_use_settings"
    with pytest.MonkeyPatch.context() as patch:
        if hasattr(function, name):
            patch.setattr(function, name, getattr(function, name))
        return (yield)


def _give_up(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of models and photos that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "models").is_dir():
        _give_up(f"there is no test data in {folder}")
    return folder


@pytest.fixture(params=list(filter(is_installed, BUILDS)))
def isa(request, monkeypatch):
    """Forces each build of the kernels in turn."""
    if request.param not in available():
        pytest.skip(f"this CPU cannot run the {request.param} build")
    monkeypatch.setenv("NNEXEC_ISA", request.param)
    return request.param


@pytest.fixture
def floor_on_numpy(monkeypatch):
    """Makes FLOOR an operation that the native driver lacks."""
    monkeypatch.delitem(ROWS_BY_TYPE, "FLOOR")


@pytest.fixture(scope="session")
def oracle():
    if importlib.util.find_spec("ai_edge_litert") is None:
        _give_up("LiteRT is not installed")
    with contextlib.closing(Oracle()) as process:
        yield process


@pytest.fixture(scope="session")
def micro():
    """Runs a file on TFLite Micro."""
    if importlib.util.find_spec("tflite_micro") is None:
        _give_up("tflite-micro is not installed")
    with contextlib.closing(Oracle()) as process:
        yield process.micro
