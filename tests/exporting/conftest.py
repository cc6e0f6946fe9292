"""Exporting needs Linux."""

import itertools
import os
import sys

import pytest

from tests.exporting.libraries import Library, link_runner

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture(scope="session")
def runner(tmp_path_factory):
    """$EMULATOR starts the programs of another machine."""
    return [*os.environ.get("EMULATOR", "").split(), link_runner(tmp_path_factory.mktemp("runner"))]


@pytest.fixture
def export(runner, tmp_path):
    """Makes a Library of a model, a path or a file's bytes."""
    folders = (tmp_path / f"library{number}" for number in itertools.count())
    return lambda model, **options: Library(runner, next(folders), model, **options)
