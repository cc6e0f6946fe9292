"""The libraries, each linked once however many processes the tests run in."""

import os
import sys

import pytest

from nnexec.exporting.objects import object_file
from tests.standalone import linking

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Calls a function with a folder, unless it has made the named file there already."""
    import fcntl

    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "standalone"
    folder.mkdir(exist_ok=True)

    def made(name, make):
        with (folder / f"{name.replace('/', '_')}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return folder / name if (folder / name).exists() else make(folder)

    return made


@pytest.fixture(scope="session")
def library(once):
    """By the name of a build."""

    def find(build):
        objects = object_file("call"), object_file(build)
        name = f"{build}/libnnexec.so"
        return once(name, lambda folder: linking.link_build(folder / build, build, *objects))

    return find


@pytest.fixture
def runner(isa, once, library):
    """run_image, for each build that this CPU can run."""
    return once(f"{isa}/run_image", lambda _: linking.link_runner(library(isa)))
