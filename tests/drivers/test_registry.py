"""Drivers that other packages register, sound or not."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.cli import main
from tests.runtime.graphs import unary
from tests.support.drivers import Stub

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = unary("FLOOR", shape=(2,))

pytestmark = pytest.mark.usefixtures("floor_on_numpy")
SOUND = "from tests.support.drivers import Stub\nmake = lambda: Stub('plug', level=2)"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Puts a distribution on the path, in a folder or in a zip file."""

    def write(source, name="plug", zipped=False):
        files = {
            f"{tmp_path.name}.py": source,
            "plug-1.dist-info/METADATA": "Name: plug\nVersion: 1\n",
            "plug-1.dist-info/entry_points.txt": f"[nnexec.drivers]\n{name} = {tmp_path.name}:make",
        }
        with zipfile.ZipFile(tmp_path / "plug.zip", "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
            archive.extractall(tmp_path / "site")
        monkeypatch.syspath_prepend(tmp_path / ("plug.zip" if zipped else "site"))

    return write


@pytest.mark.parametrize("zipped", [False, True])
def test_a_registered_driver_is_found(package, zipped):
    package(SOUND, zipped=zipped)
    for drivers in None, ["plug"]:
        assert [step.driver for step in nnexec.compile(MODEL, drivers=drivers).steps] == ["plug"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_library", "ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "has no attribute 'make'"),
        ("make = dict", "makes no nnexec.drivers.Driver"),
        (SOUND.replace("'plug'", "'other'"), "calls itself 'other'"),
        (SOUND.replace("level=2", "level=9"), "feature level 9"),
    ],
)
def test_a_broken_one_is_a_warning_unless_it_is_named(package, capsys, source, cause):
    package(source)
    with pytest.warns(nnexec.DriverWarning, match=f"plug driver failed to load: .*{cause}"):
        assert nnexec.compile(MODEL).run(np.float32([1.5, -1.5]))[0].tolist() == [1, -2]
    with pytest.raises(nnexec.UnsupportedError, match=cause):
        nnexec.compile(MODEL, drivers=["plug"])
    assert nnexec.compile(MODEL, drivers=["reference"]).steps
    assert main(["drivers"]) == 0
    assert cause in capsys.readouterr().out


def test_a_name_cannot_be_taken_twice(package):
    package(SOUND, "reference")
    with pytest.warns(nnexec.DriverWarning, match="already a driver named reference"):
        assert [step.driver for step in nnexec.compile(MODEL).steps] == ["reference"]


def test_the_command_lists_levels_and_costs(package, capsys):
    package(SOUND + "\nStub = type('Shy', (Stub,), {'only_by_name': True})")
    assert main(["drivers"]) == 0
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"reference any 1 1 1 by cost", "plug 2 0.05 0.05 0.05 only by name"} < set(rows)


@pytest.mark.filterwarnings("always::nnexec.DriverWarning")
def test_the_command_gives_a_warning_one_line(package, capsys):
    package("import no_such_library")
    assert main(["bench", str(EXAMPLES / "digits.tflite"), "--runs", "1"]) == 0
    assert capsys.readouterr().err.startswith("nnexec: warning: the plug driver failed to load")


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        (Stub(""), "needs a name"),
        (Stub("native"), "nnexec's own"),
        (Stub(level="1.0"), "feature level '1.0'"),
        (Stub(cost=float("nan")), "cost nan"),
        (Stub(cost="low"), "cost 'low'"),
        (Stub, "not one of"),
        (7, "not one of"),
    ],
)
def test_a_malformed_driver_is_refused(driver, message):
    with pytest.raises(nnexec.InputError, match=message):
        nnexec.compile(MODEL, drivers=[driver])


def test_an_answer_must_be_a_reason_or_none():
    stub = Stub()
    stub.refusal = lambda node: False
    with pytest.raises(nnexec.ExecutionError, match="a reason or None, not False"):
        nnexec.compile(MODEL, drivers=[stub])


def test_without_any_a_compilation_imports_no_metadata():
    script = (
        "import sys, nnexec; sys.modules['importlib.metadata'] = None;"
        f"nnexec.compile(nnexec.load({str(EXAMPLES / 'digits.tflite')!r}))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
