"""Collects what the benchmarks measure, and prints it after pytest-benchmark's own table."""

from collections import defaultdict
from pathlib import Path

import pytest

from benchmarks import racing, report
from tests.conftest import shared

__all__ = ["shared"]

_RESULTS = defaultdict(list)
_NOTES = []


def pytest_addoption(parser):
    parser.addoption("--transformers", type=Path, help="the folder of converted transformers")


@pytest.fixture
def transformers(request):
    return request.config.getoption("--transformers") or pytest.skip("it needs --transformers")


@pytest.fixture
def race(benchmark):
    def race(group, name, path, threads=1, inputs=None):
        benchmark.group = group
        _RESULTS[group].append(racing.race(benchmark, name, path, threads, inputs))

    return race


@pytest.fixture
def note():
    return _NOTES.append


def pytest_benchmark_update_json(output_json):
    output_json["machine"] = report.machine()


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section(f"Each peer's time over ours: {report.machine()}")
    for group, results in _RESULTS.items():
        for line in *report.table(group, results), "", *report.means(group, results), "":
            terminalreporter.line(line)
    for line in _NOTES:
        terminalreporter.line(line)
