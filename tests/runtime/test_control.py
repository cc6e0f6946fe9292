"""IF and WHILE, as they run."""

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native import NativeDriver
from nnexec.graph import Dialect
from nnexec.ops.rules import RULES
from tests.runtime.graphs import BOOL8, F32, Graph, counted_loop, double, loop_parts, unary
from tests.support.checks import assert_same
from tests.support.memory import tracing

pytestmark = pytest.mark.usefixtures("scheduling")

X, YES, NO = np.float32([-1, 2]), np.array([True]), np.array([False])


def branch(then, otherwise, shape=(), result=()):
    graph = Graph()
    inputs = [graph.input(BOOL8, (1,)), then, otherwise, graph.input(F32, shape)]
    return graph.finish(graph.add("IF", inputs, (F32, result)))


def plus(number, shape=()):
    return unary("ADD", np.float32([number]), 0, shape=shape)


def times(count):
    return np.int32([count])


def test_the_branches_may_differ_in_shape():
    run = nnexec.compile(branch(plus(10), unary("CONCATENATION", np.float32([7]), 0))).run
    assert_same(run(YES, X), [X + 10])
    assert_same(run(NO, X), [np.float32([-1, 2, 7])])


def test_a_branch_that_is_not_taken_need_not_suit_the_shapes():
    run = nnexec.compile(branch(plus(1), unary("ADD", np.ones(3, np.float32), 0), (2,))).run
    assert_same(run(YES, X), [X + 1])
    with pytest.raises(nnexec.ExecutionError, match=r"\(IF\): subgraph 2: operation 0 \(ADD\)"):
        run(NO, X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (branch(plus(1, (3,)), plus(2)), r"is given shape \[2\], but is declared as \[3\]"),
        (branch(plus(1), plus(2), result=(3,)), r"shape \[2\], but is declared as \[3\]"),
    ],
)
def test_declared_shapes_bind_on_both_sides_of_a_call(model, message):
    with pytest.raises(nnexec.ExecutionError, match=message):
        nnexec.compile(model).run(YES, X)


def test_an_omitted_condition_fails():
    with pytest.raises(nnexec.ExecutionError, match="its condition is omitted"):
        nnexec.compile(branch(plus(1), plus(2))).run(None, X)


def test_two_calls_of_one_subgraph_keep_their_results_apart():
    graph, callee = Graph(), plus(1)
    once = graph.add("IF", [YES, callee, callee, graph.input(F32, (2,))], (F32, ()))
    twice = graph.add("IF", [NO, callee, callee, once], (F32, ()))
    assert_same(nnexec.compile(graph.finish(once, twice)).run(X), [X + 1, X + 2])


@pytest.mark.parametrize("count", [0, 1, 2, 7])
def test_a_loop_runs_while_its_condition_holds(count):
    (result,) = nnexec.compile(counted_loop(double)).run(X, times(count))
    assert_same([result], [X * 2**count])
    assert not np.shares_memory(result, X)


def test_carried_values_may_trade_places():
    """(a, b) becomes (b, a + b), through a view and through a loop that never runs."""

    def start():
        graph = Graph()
        return graph, graph.input(F32, (1,)), graph.input(F32, (1,))

    graph, a, b = start()
    condition = graph.finish(graph.add("LESS", [b, np.float32([50])], (BOOL8, (1,))))
    graph, a, b = start()
    view = graph.add("RESHAPE", [b, np.int32([1])], (F32, (1,)))
    never = graph.add("WHILE", [*loop_parts(double), a, times(0), times(0)], (F32, (1,)))
    body = graph.finish(view, graph.add("ADD", [never, b, 0], (F32, (1,))))
    graph, a, b = start()
    model = graph.finish(*graph.add("WHILE", [condition, body, a, b], (F32, (1,)), (F32, (1,))))
    assert np.ravel(nnexec.compile(model).run(*np.float32([[0], [1]]))).tolist() == [34, 55]


def test_a_carried_value_may_grow():
    def append(graph, x, counter):
        return graph.add(
            "CONCATENATION", [x, graph.add("CAST", [counter], (F32, ())), 0], (F32, ())
        )

    run = nnexec.compile(counted_loop(append)).run
    assert_same(run(X, times(100)), [np.float32([-1, 2, *range(100)])])


def test_the_counter_may_be_a_parameter():
    def add_next(graph, x, counter):
        item = graph.add("SLICE", [np.float32([1, 10, 100]), counter, times(1)], (F32, ()))
        return graph.add("ADD", [x, item, 0], (F32, ()))

    assert_same(nnexec.compile(counted_loop(add_next)).run(X, times(3)), [X + 111])


def test_loops_and_branches_nest():
    def step(graph, x, counter):
        doubled = graph.add("WHILE", [*loop_parts(double), x, times(0), counter], (F32, ()))
        early = graph.add("LESS", [counter, times(2)], (BOOL8, (1,)))
        return graph.add("IF", [early, plus(1), plus(-1), doubled], (F32, ()))

    expected = X
    for counter in range(4):
        expected = expected * 2**counter + (1 if counter < 2 else -1)
    assert_same(nnexec.compile(counted_loop(step)).run(X, times(4)), [expected])


def test_the_deepest_nesting_compiles_each_subgraph_once():
    model = plus(1)
    for _ in range(32):
        graph = Graph()
        model = graph.finish(
            graph.add("IF", [YES, model, model, graph.input(F32, (2,))], (F32, ()))
        )
    compilation = nnexec.compile(model)
    assert len(compilation.steps) == 33
    assert_same(compilation.run(X), [X + 1])


def test_a_body_runs_on_the_native_kernels():
    compilation = nnexec.compile(counted_loop(double, (F32, (2,))))
    ran = nnexec.Execution(compilation, [X, times(3)], [None])
    ran.compute()
    for steps in compilation.steps, ran.steps:
        assert (steps[0].name, steps[0].driver, steps[0].subgraph) == ("while", "runtime", 0)
        body = [(step.driver, step.operations) for step in steps if step.subgraph == 2]
        assert body == [("native", (0,)), ("native", (1,))]


def test_an_unclaimed_operation_in_a_subgraph_is_refused_when_compiling(monkeypatch):
    monkeypatch.setattr(NativeDriver, "refusal", lambda _, n: "no" if n.type == "RELU" else None)
    with pytest.raises(nnexec.UnsupportedError, match=r"subgraph 2: .*\(RELU\) on native"):
        nnexec.compile(branch(plus(1), unary("RELU"), (2,)), drivers=["native"])


def test_iterations_reuse_their_memory():
    x = np.zeros(2**16, np.float32)
    run = nnexec.compile(counted_loop(double, (F32, x.shape))).run
    run(x, times(1))  # which makes the arena
    peaks = []
    for count in 2, 50:
        with tracing() as traced:
            run(x, times(count))
        peaks.append(round(traced.peak / x.nbytes))
    assert peaks == [1, 1]  # the result


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"loop_timeout": 0.001}, "within 0.001 s"),
        ({"loop_timeout": 1e9}, "within 0.002 s"),
        ({"timeout": 0.2}, "deadline passed during"),
    ],
)
def test_an_endless_loop_is_stopped(monkeypatch, limits, message):
    rules = RULES[Dialect.NNAPI]._replace(most_loop_seconds=0.002)
    monkeypatch.setitem(RULES, Dialect.NNAPI, rules)
    compilation = nnexec.compile(counted_loop(double))
    endless = nnexec.Execution(compilation, [X, times(2**31 - 1)], [None], **limits)
    with pytest.raises(nnexec.DeadlineError, match=message) as failure:
        endless.compute()
    assert failure.value.code is nnexec.ResultCode.MISSED_DEADLINE_TRANSIENT
    assert_same(compilation.run(X, times(1)), [2 * X])
