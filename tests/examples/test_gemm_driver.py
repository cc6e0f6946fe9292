"""Installs the example driver, offline and into a folder of its own, and uses it as a user does."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native import NativeDriver
from tests.runtime.graphs import F32, Graph

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gemm")
    source = shutil.copytree(ROOT / "examples" / "gemm_driver", folder / "source")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", folder / "site"]
    subprocess.run([*install, source], check=True)
    return folder / "site"


def command(site, *arguments):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (site, ROOT)))}
    line = [sys.executable, "-m", "nnexec", *arguments]
    done = subprocess.run(line, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_it_is_listed(site):
    assert re.search(r"^gemm +3 +0\.5 +0\.5 +0\.5 +by cost$", command(site, "drivers"), re.M)


@pytest.mark.parametrize("mode", ["general", "device-buffers"])
def test_it_conforms(site, shared, mode):
    (vectors,) = (shared / "conformance").glob("*1_0*")
    summary = command(site, "conform", vectors, "--driver", "gemm", "--mode", mode)
    passed = re.fullmatch(r"(\d+) passed, 0 failed, \d+ skipped\n", summary)
    assert int(passed[1]) >= 20


def test_it_takes_its_share_where_it_is_the_cheapest(site, monkeypatch, floor_on_numpy):
    rng = np.random.default_rng(0)
    graph = Graph()
    weights, bias = (rng.normal(size=shape).astype(np.float32) for shape in ((4, 3, 3, 2), 4))
    image = graph.input(F32, (1, 7, 6, 2))
    features = graph.add("CONV_2D", [image, weights, bias, 1, 2, 1, 1], (F32, (1, 7, 3, 4)))
    model = graph.finish(graph.add("FLOOR", [features], (F32, (1, 7, 3, 4))))
    monkeypatch.syspath_prepend(site)
    assert nnexec.compile(model).steps[0].driver == "native"
    monkeypatch.setattr(NativeDriver, "cost", lambda self, operand_type: 2)
    compiled = nnexec.compile(model)
    assert [step.driver for step in compiled.steps] == ["gemm", "reference"]
    pixels = rng.normal(size=(1, 7, 6, 2)).astype(np.float32)
    expected = nnexec.compile(model, drivers=["reference"]).run(pixels)
    np.testing.assert_array_equal(compiled.run(pixels), expected)
