"""STABLEHLO_CASE."""

import numpy as np
import pytest

import nnexec
from nnexec.runtime.running import control
from tests.runtime.test_files import X, doubling, scaling
from tests.runtime.test_state import Variable, initializer, ints, once
from tests.support.calls import case
from tests.support.checks import assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, constant, write_graphs

INDICES = [0, 1, 2, 3, -1, -(2**31), 2**31 - 1]


def choosing(*branches, index=None):
    return Graph(case([index or ints(), Tensor((2,))], [Tensor((2,))], *branches))


@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize("shape", [(), (1,)])
def test_each_index_takes_litert_s_branch(oracle, compile_file, scheduling, count, shape):
    main = choosing(*range(count, 0, -1), index=ints(*shape))
    content = write_graphs(main, *(scaling(k + 2) for k in range(count)))
    model = compile_file(content)
    for index in INDICES:
        inputs = [np.full(shape, index, np.int32), X]
        assert_same(model.run(*inputs), oracle.run(content, inputs))


def test_fixed_shapes_make_one_program(monkeypatch):
    monkeypatch.setattr(control.Control, "__call__", None)
    model = compiled(write_graphs(choosing(1, 2, 1), scaling(2), scaling(3)))
    assert [model.run(np.int32(k), X)[0][0] for k in range(4)] == [2, 3, 2, 2]
    fixed = choosing(1, 2, 1, index=constant(1, np.int32))
    assert compiled(write_graphs(fixed, scaling(2), scaling(3))).run(X)[0][0] == 3


def test_branches_may_differ_in_shape():
    model = compiled(write_graphs(choosing(1, 2, 1), scaling(2), doubling()))
    assert [model.run(np.int32(k), X)[0].tolist() for k in (0, 1)] == [[2, 4], [1, 2, 1, 2]]


def test_only_the_branch_that_is_taken_assigns(scheduling):
    def assigning(value):
        Variable("v", operators := []).assign(constant([value] * 2, np.int32))
        return Graph(*operators)

    operators = [*once(), case([ints()], [], 2, 3, 4, 2)]
    Variable("v", operators).read()
    graphs = initializer(v=[0, 0]), Graph(), assigning(1), assigning(2)
    model = compiled(write_graphs(Graph(*operators), *graphs))
    assert [model.run(np.int32(k))[0][0] for k in (0, 1, 3, 2, 0)] == [0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("main", "words"),
    [
        (choosing(), "it has no branches"),
        (Graph(Operator("STABLEHLO_CASE", [ints()], [ints()])), "it has no branches"),
        (Graph(case([], [ints()], 1)), "its index is missing"),
        (choosing(1, 0), "its branch 1 takes"),
        (choosing(1, 2), "names subgraph 2, of 2"),
        (choosing(1, index=constant(0, np.int64)), "its index is int64, not int32"),
        (choosing(1, index=constant([0, 0], np.int32)), r"its index has shape \[2\]"),
    ],
)
def test_refusals(main, words):
    with pytest.raises(nnexec.NnexecError, match=words):
        compiled(write_graphs(main, scaling(2))).run(X)
