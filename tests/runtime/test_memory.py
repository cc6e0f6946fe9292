"""A constant exists once, and plans own no arena."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnexec
from nnexec.runtime import planned
from tests.runtime.graphs import F32, I32, Graph, unary
from tests.support.checks import assert_same, compiled
from tests.support.memory import tracing
from tests.support.writer import Operator, Tensor, constant, write

TABLE = np.arange(2**18, dtype=np.float32).reshape(-1, 64)


@pytest.fixture
def arenas(monkeypatch):
    """The size of each arena that is allocated."""
    sizes, allocate = [], planned.allocate
    monkeypatch.setattr(planned, "allocate", lambda size: sizes.append(size) or allocate(size))
    return sizes


def lookup_file():
    ids, rows = Tensor((1,), np.int32, shape_signature=(-1,)), Tensor((1, 64))
    return nnexec.load(write(Operator("GATHER", [constant(TABLE), ids], [rows])) + bytes(128))


def lookup_model():
    graph = Graph()
    return graph.finish(graph.add("GATHER", [TABLE, 0, graph.input(I32, (0,))], (F32, ())))


@pytest.mark.parametrize("make", [lookup_file, lookup_model])
def test_all_plans_and_threads_read_one_table(make):
    model = make()
    compilation, lengths = nnexec.compile(model), range(1, 20)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(compilation.run, (np.arange(n, dtype=np.int32) for n in lengths))
        for n, outputs in zip(lengths, results, strict=True):
            assert_same(outputs, [TABLE[:n]])
    plans = compilation._main.table.plans.values()
    (address,) = {buffer.address for plan in plans for buffer in plan.constants}
    assert len(plans) == len(lengths)
    assert all(plan.nbytes < TABLE.nbytes / 10 for plan in plans)
    (stored,) = (k.value for k in model.main.operands if k.value is not None and k.value.size > 1)
    assert (address == stored.ctypes.data) == (make is lookup_file)  # a file's is read in place


@pytest.mark.parametrize("length", [2, 64])
def test_a_table_at_the_end_of_a_file_is_copied_if_it_could_be_read_past(length):
    """Only rows longer than a vector are read exactly."""
    table, ids = TABLE.reshape(-1, length), Tensor((2,), np.int32)
    model = nnexec.load(write(Operator("GATHER", [constant(table), ids], [Tensor((2, length))])))
    (stored,) = (k.value for k in model.main.operands if k.value is not None and k.value.size > 1)
    compilation = nnexec.compile(model)
    (buffer,) = compilation._main.declared_plan.constants
    assert_same(compilation.run(np.int32([0, len(table) - 1])), [table[[0, -1]]])
    assert (buffer.address == stored.ctypes.data) == (length == 64)


def test_all_plans_share_one_arena(arenas):
    run = nnexec.compile(unary("RELU")).run
    for length in [*range(1000, 1100), *range(1, 100)]:
        run(np.ones(length, np.float32))
    assert len(arenas) == 2


def test_a_large_arena_does_not_outlive_its_use(arenas):
    run, large, small = (
        nnexec.compile(unary("RELU")).run,
        np.ones(2**24, np.float32),
        np.float32([1]),
    )
    with tracing() as traced:
        for array in large, large, small, small:
            run(array)
        assert [size > 2**26 for size in arenas] == [True, False]
    assert traced.held < 2**20


def test_run_time_weights_are_held_once_for_all_plans():
    x = Tensor((1, 512), np.int8, 0.5, shape_signature=(-1, 512))
    weights, y = Tensor((512, 512), np.int8, 0.01), Tensor((1, 512), np.int8, 1.0)
    run = compiled(write(Operator("FULLY_CONNECTED", [x, weights, None], [y]))).run
    values = np.ones(weights.shape, np.int8)
    run(np.ones((40, 512), np.int8), values)
    with tracing() as traced:
        for rows in range(1, 40):
            assert (run(np.ones((rows, 512), np.int8), values)[0] == 3).all()
    assert traced.held < 8 * values.nbytes


def test_the_variables_together_are_bounded():
    states = [Tensor((1000,), is_variable=True) for _ in range(4)]
    content = write(*(Operator("NEG", [each], [Tensor((1000,))]) for each in states))
    with pytest.raises(nnexec.UnsupportedError, match="its variables take 16000 bytes"):
        compiled(content, limits=nnexec.Limits(arena_bytes=15_999))
