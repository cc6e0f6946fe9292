"""Whole models, through each engine's Python interface."""

from pathlib import PurePath

import pytest

import nnexec
from benchmarks.racing import inputs_for, litert
from benchmarks.suites import FLOAT, SUITES, path_of
from tests.support.checks import assert_same


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("group", "name"), [(k, name) for k in SUITES for name in SUITES[k]])
def test_model(race, shared, group, name, threads):
    race(group, PurePath(name).name, path_of(name, shared), threads)


@pytest.mark.parametrize("name", FLOAT)
def test_both_engines_give_the_same_answers(shared, name):
    """The tests never see MediaPipe's models. Some magnify rounding, in either engine."""
    content = path_of(name, shared).read_bytes()
    model = nnexec.load(content)
    inputs = inputs_for(model)
    ours = nnexec.compile(model, drivers=["native"]).run(*inputs)
    assert_same(ours, litert(content, inputs)(), 1e-3)
