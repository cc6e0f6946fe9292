"""A file's IF and WHILE, signatures and dynamic shapes."""

import _thread
import signal
import threading

import numpy as np
import pytest

import nnexec
from nnexec.runtime.planning import planner
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.running import control
from tests.support.checks import assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs


def scaling(factor, **graph):
    x, y = Tensor((2,), name="x"), Tensor((2,), name="y")
    return Graph(Operator("MUL", [x, constant(factor, np.float32)], [y]), **graph)


def doubling():
    x = Tensor((2,))
    return Graph(Operator("CONCATENATION", [x, x], [Tensor((4,))]))


def branch(then=1, otherwise=2, condition=None, result=None):
    inputs = [condition or Tensor((), bool), Tensor((2,))]
    options = {"then_subgraph_index": then, "else_subgraph_index": otherwise}
    return Graph(Operator("IF", inputs, [result or Tensor((2,))], **options))


def loop(body):
    """Runs `body` while the first element is below 100."""
    x, first = Tensor((2,)), Tensor(())
    return write_graphs(
        Graph(
            Operator(
                "WHILE",
                [Tensor((2,))],
                [Tensor((2,))],
                cond_subgraph_index=1,
                body_subgraph_index=2,
            )
        ),
        Graph(
            Operator("GATHER_ND", [x, constant([0], np.int32)], [first]),
            Operator("LESS", [first, constant(100, np.float32)], [Tensor((), bool)]),
        ),
        body,
    )


X = np.float32([1, 2])


def test_the_arms_may_give_other_shapes_than_the_file_stores(compile_file):
    model = compile_file(write_graphs(branch(), scaling(3), doubling()))
    assert model.run(np.True_, X)[0].tolist() == [3, 6]
    assert model.run(np.False_, X)[0].tolist() == [1, 2, 1, 2]


def test_a_loop_may_change_a_shape(compile_file, oracle):
    x, longer = Tensor((2,)), Tensor((4,))
    content = loop(
        Graph(
            Operator("CONCATENATION", [x, x], [longer]),
            Operator("MUL", [longer, constant(5, np.float32)], [Tensor((4,))]),
        )
    )
    for start, size in (1, 16), (100, 2):
        actual = compile_file(content).run(start * X)
        assert actual[0].size == size
        assert_same(actual, oracle.run(content, [start * X]))


def test_a_long_loop_is_not_planned_again(monkeypatch):
    """Like a converted RNN, it has other shapes in each iteration."""
    x, head, longer = Tensor((2,)), Tensor((1,)), Tensor((3,))
    model = compiled(
        loop(
            Graph(
                Operator("SLICE", [x, constant([0], np.int32), constant([1], np.int32)], [head]),
                Operator("CONCATENATION", [x, head], [longer]),
                Operator("ADD", [longer, constant(1, np.float32)], [Tensor((3,))]),
            )
        )
    )
    assert model.run(X)[0].size == 101
    monkeypatch.setattr(Planner, "plan", None)
    assert model.run(X)[0].size == 101


def test_a_loop_has_a_minute_unless_it_is_given_another_limit(monkeypatch):
    """Python's clock can be set, so the loop is scheduled there. Programs get the same limit."""
    monkeypatch.setattr(planner, "_can_inline", lambda *_: False)
    hours = iter(range(0, 10**9, 3600))
    monkeypatch.setattr(control, "perf_counter", lambda: next(hours))
    with pytest.raises(nnexec.DeadlineError, match="within 60 s"):
        compiled(loop(scaling(2))).run(X)
    model = compiled(loop(scaling(2)), limits=nnexec.Limits(loop_seconds=np.inf))
    assert model.run(X)[0].tolist() == [128, 256]
    nnexec.Execution(model, [X], [None]).compute()
    nnexec.Execution(model, [X], [None], loop_timeout=10**6).compute()
    with pytest.raises(nnexec.DeadlineError):
        nnexec.Execution(model, [X], [None], loop_timeout=5000).compute()


@pytest.fixture
def interruptible():
    """A background job inherits an ignored SIGINT, and Python then installs no handler for it."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("interruptible", "scheduling")
def test_an_interrupt_stops_an_endless_loop():
    model = compiled(loop(scaling(2)))

    def spin():
        threading.Timer(0.05, _thread.interrupt_main).start()
        model.run(0 * X)

    with pytest.raises(KeyboardInterrupt):
        spin()
    assert model.run(X)[0].tolist() == [128, 256]


@pytest.mark.parametrize(
    ("graphs", "cause"),
    [
        ([branch(), scaling(1)], "names subgraph 2, of 2"),
        ([branch(condition=Tensor(())), scaling(1), scaling(2)], "its condition is float32"),
        ([branch(), scaling(1), branch(1, 1)], r"else_branch takes \['bool', 'float32'\]"),
        (
            [
                branch(),
                Graph(Operator("CAST", [Tensor((2,))], [Tensor((2,), np.int32)])),
                scaling(2),
            ],
            "then_branch gives",
        ),
        (
            [
                scaling(1),
                Graph(Operator("CALL_ONCE", [], [], init_subgraph_index=1), signature="s"),
            ],
            "cycle",
        ),
        (
            [scaling(1), Graph(Operator("CALL_ONCE", [], []), signature="s")],
            "subgraph 1: .*body takes",
        ),
        ([Graph(Operator("READ_VARIABLE", [Tensor(())], [Tensor(())]))], "not a resource"),
        ([Graph(Operator("READ_VARIABLE", [], [Tensor(())]))], "not a resource"),
        ([Graph(Operator("IF", [], [Tensor(())]))], "has 0 inputs"),
    ],
)
def test_calls_that_do_not_fit_are_refused(graphs, cause):
    with pytest.raises(nnexec.ModelError, match=cause):
        compiled(write_graphs(*graphs))


def test_a_condition_is_one_element():
    model = compiled(write_graphs(branch(condition=Tensor((2,), bool)), scaling(1), scaling(2)))
    with pytest.raises(nnexec.ExecutionError, match=r"IF.*condition has shape \[2\]"):
        model.run(np.ones(2, bool), X)


def test_a_signature_picks_its_subgraph(compile_file):
    content = write_graphs(scaling(2, signature="double"), scaling(3, signature="triple"))
    model = compile_file(content, keep=[0])
    for each in model, model.context():
        assert_same(each.run(X, signature="triple"), [3 * X])
        assert_same(each.run(x=X, signature="triple"), [3 * X])
        assert_same(each.run(X, signature="double"), [2 * X, X])
        assert_same(each.run(X), [2 * X, X])
        for wrong in "half", 0, ["double"]:
            with pytest.raises(nnexec.InputError, match=r"not one of .*\['double', 'triple'\]"):
                each.run(X, signature=wrong)


def relu(shape, signature):
    return write(Operator("RELU", [Tensor(shape, shape_signature=signature)], [Tensor(shape)]))


def test_only_the_dimensions_that_the_file_frees_may_vary(compile_file):
    model = compile_file(relu((1, 2), (-1, 2)))
    for count in 1, 3, 1, 3:
        rows = np.tile(np.float32([-1, count]), (count, 1))
        assert model.run(rows)[0].tolist() == [[0, count]] * count
    assert len(model._main.table.plans) == 2
    for shape in (1, 3), (2,):
        with pytest.raises(nnexec.InputError, match=r"shape \[\?, 2\]"):
            model.run(np.zeros(shape, np.float32))


def test_a_stored_shape_that_cannot_run_is_no_obstacle(compile_file):
    x = Tensor((1,), shape_signature=(-1,))
    model = compile_file(write(Operator("RESHAPE", [x], [Tensor((1, 2))], new_shape=[-1, 2])))
    assert model.run(X)[0].tolist() == [[1, 2]]
    with pytest.raises(nnexec.ExecutionError, match="RESHAPE"):
        model.run(X[:1])
