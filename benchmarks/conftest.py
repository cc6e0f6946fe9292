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
    parser.addoption("--chart", help="draw the quantized models' ratios in this PNG or SVG file")
    parser.addoption("--transformers", type=Path, help="the folder of converted transformers")


@pytest.fixture
def transformers(request):
    return request.config.getoption("--transformers") or pytest.skip("it needs --transformers")


@pytest.fixture
def race(benchmark):
    def race(group, name, content, threads=1):
        benchmark.group = group
        _RESULTS[group].append(racing.race(benchmark, name, content, threads))

    return race


@pytest.fixture
def note():
    return _NOTES.append


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section(f"XNNPACK's time over ours: {report.machine()}")
    for group, results in _RESULTS.items():
        for line in *report.table(group, results), "", *report.means(group, results), "":
            terminalreporter.line(line)
    for line in _NOTES:
        terminalreporter.line(line)
    if path := config.getoption("--chart"):
        report.draw(_RESULTS["quantized model"], path)
