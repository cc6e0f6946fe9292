"""Who gets each operation, in how many steps, and what happens when a driver fails."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnexec
from nnexec.drivers import OperandType
from nnexec.drivers.native.driver import PreparedNative
from tests.runtime.graphs import BOOL8, F32, I32, Graph, counted_loop, double, loop_parts, unary
from tests.support import checks, writer
from tests.support.checks import assert_same
from tests.support.drivers import Stub, install
from tests.support.writer import Operator, Tensor, constant, write_graphs

pytestmark = pytest.mark.usefixtures("floor_on_numpy")

X = np.float32([[-1.5, 0.25, 2], [3, -4.5, 0.5]])
FIXED = (F32, X.shape)


def chain(*names):
    graph = Graph()
    value = graph.input(*FIXED)
    for name in names:
        value = graph.add(name, [value, value, 0] if name in ("ADD", "MUL") else [value], FIXED)
    return graph.finish(value)


def drivers_of(model, **options):
    return [step.driver for step in nnexec.compile(model, **options).steps]


@pytest.mark.parametrize(
    ("costs", "winner"),
    [
        ((0.5, 0.25), "b"),
        ((0.25, 0.25), "a"),
        ((1, 1), "reference"),
        ((0.5, {OperandType.TENSOR_INT32: 0.1}), "a"),
        ((0.5, {OperandType.TENSOR_FLOAT32: 0.1}), "b"),
    ],
)
def test_the_cheapest_claimant_wins(monkeypatch, costs, winner):
    install(monkeypatch, Stub("a", cost=costs[0]), Stub("b", cost=costs[1]), Stub("c", claims=()))
    assert drivers_of(chain("FLOOR")) == [winner]


def test_a_list_overrides_the_costs():
    dear, cheap = Stub("dear", ["RELU"], cost=9), Stub("cheap", ["RELU", "FLOOR"])
    found = drivers_of(chain("RELU", "FLOOR", "ADD"), drivers=[dear, cheap, "native"])
    assert found == ["dear", "cheap", "native"]


def test_a_driver_may_be_only_for_those_who_name_it(monkeypatch):
    shy = Stub()
    shy.only_by_name = True
    install(monkeypatch, shy)
    assert drivers_of(chain("ADD")) == ["native"]
    assert drivers_of(chain("ADD"), drivers=["stub"]) == ["stub"]


def test_each_refusal_comes_with_its_reason():
    with pytest.raises(nnexec.UnsupportedError, match=r"1 \(FLOOR\) on stub: it is not on the"):
        nnexec.compile(chain("RELU", "FLOOR"), drivers=Stub(claims=["RELU"]))


@pytest.mark.parametrize(
    ("level", "asked"), [(1, [0, 3]), (2, [0, 3]), (3, [0, 1, 3]), (4, [0, 1, 2, 3])]
)
def test_a_driver_is_asked_only_about_its_slice(level, asked):
    stub, model = Stub(level=level), chain("RELU", "NEG", "HARD_SWISH", "FLOOR")
    steps = nnexec.compile(model, drivers=[stub, "reference"]).steps
    assert [node.index for node in stub.asked] == asked
    assert [k for step in steps if step.driver == "stub" for k in step.operations] == asked


def test_an_operation_outside_the_slice_is_refused_with_its_level():
    with pytest.raises(nnexec.UnsupportedError, match=r"\(NEG\) on stub: .* slice .*level 3"):
        nnexec.compile(chain("RELU", "NEG"), drivers=[Stub(level=2)])


def test_each_subgraph_has_its_own_slice():
    graph, stub = Graph(), Stub(level=1)
    arms = chain("NEG", "RELU"), chain("FLOOR", "ABS")
    chosen = graph.add("IF", [graph.input(BOOL8, (1,)), *arms, graph.input(*FIXED)], FIXED)
    model = graph.finish(graph.add("TANH", [chosen], FIXED))
    found = drivers_of(model, drivers=[stub, "reference"])
    assert found == ["runtime", "reference", "stub", "stub", "reference", "stub"]
    assert sorted(node.type for node in stub.asked) == ["FLOOR", "RELU", "TANH"]


def test_independent_operations_are_gathered():
    graph = Graph()
    x = graph.input(*FIXED)
    ends = [graph.add("FLOOR", [graph.add("RELU", [x], FIXED)], FIXED) for _ in range(3)]
    first, second = Stub("first", ["RELU"]), Stub("second")
    compiled = nnexec.compile(graph.finish(*ends), drivers=[first, second])
    assert [(step.driver, len(step.operations)) for step in compiled.steps] == [
        ("first", 3),
        ("second", 3),
    ]
    assert first.partitions[0].outputs == second.partitions[0].inputs
    assert_same(compiled.run(X), [np.float32([[0, 0, 2], [3, 0, 0]])] * 3)


def test_fewer_steps_are_not_worth_any_amount_of_memory():
    def steps(size):
        graph, kind = Graph(), (F32, (size,))
        total = x = graph.input(*kind)
        for _ in range(100):
            total = graph.add("ADD", [total, graph.add("RELU", [x], kind), 0], kind)
        drivers = [Stub("first", ["RELU"]), Stub("second")]
        return len(drivers_of(graph.finish(total), drivers=drivers))

    assert (steps(2**10), steps(2**20)) == (2, 200)


def test_a_partition_hides_its_temporaries_and_constants():
    graph, stub = Graph(), Stub()
    x = graph.input(*FIXED)
    y = graph.add("RELU", [graph.add("ADD", [x, X, 0], FIXED)], FIXED)
    nnexec.compile(graph.finish(y), drivers=[stub], threads=2)
    (partition,) = stub.partitions
    assert [node.type for node in partition.nodes] == ["ADD", "RELU"]
    assert [tensor.index for tensor in partition.inputs + partition.outputs] == [x, y]
    assert partition.threads == 2


def test_operations_are_gathered_past_a_branch():
    graph = Graph()
    x, flag = graph.input(*FIXED), graph.input(BOOL8, (1,))
    before = graph.add("RELU", [x], FIXED)
    chosen = graph.add("IF", [flag, chain("NEG"), chain("ABS"), before], FIXED)
    model = graph.finish(chosen, graph.add("FLOOR", [x], FIXED))
    compiled = nnexec.compile(model, drivers=[Stub(claims=["RELU", "FLOOR"]), "reference"])
    steps = [(step.driver, step.operations) for step in compiled.steps if step.subgraph == 0]
    assert steps == [("stub", (0, 2)), ("runtime", (1,))]
    assert_same(compiled.run(X, np.bool_([True])), [-X.clip(0), np.floor(X)])


@pytest.mark.parametrize("name", ["streaming.int8", "streaming.f32"])
@pytest.mark.parametrize("seed", range(3))
def test_variables_keep_their_order_among_several_drivers(shared, name, seed):
    model = nnexec.load(shared / "models" / "converted" / f"{name}.tflite")
    rng = np.random.default_rng(seed)
    owners = rng.integers(3, size=len(model.main.operations))
    drivers = [Stub(f"stub{k}", set(np.flatnonzero(owners == k))) for k in range(2)]
    whole = nnexec.compile(model, drivers=["reference"])
    parted = nnexec.compile(model, drivers=[*drivers, "reference"])
    for _ in range(4):
        inputs = [rng.uniform(-9, 9, each.shape).astype(each.dtype) for each in model.inputs]
        assert_same(parted.run(*inputs), whole.run(*inputs))
    assert any(driver.executed for driver in drivers)


def test_a_step_that_fails_after_an_assignment_leaves_the_variable_as_it_was():
    handle, x, old, y = Tensor((), "RESOURCE"), Tensor((2,)), Tensor((2,)), Tensor((2,))
    start = writer.Graph(
        Operator("VAR_HANDLE", [], [handle], shared_name="v"),
        Operator("ASSIGN_VARIABLE", [handle, constant([1, 2], np.float32)], []),
    )
    main = writer.Graph(
        Operator("CALL_ONCE", [], [], init_subgraph_index=1),
        Operator("VAR_HANDLE", [], [handle], shared_name="v"),
        Operator("READ_VARIABLE", [handle], [old]),
        Operator("ASSIGN_VARIABLE", [handle, x], []),
        Operator("RELU", [old], [y]),
    )
    stub = Stub(claims=["RELU"])
    run = checks.compiled(write_graphs(main, start), drivers=[stub, "reference"]).run
    assert run(np.float32([3, 4]))[0].tolist() == [1, 2]
    stub.at = "execute"
    with pytest.raises(nnexec.ExecutionError):
        run(np.float32([5, 6]))
    stub.at = None
    assert run(np.float32([7, 8]))[0].tolist() == [3, 4]


def test_a_loop_body_of_growing_shapes_is_partitioned():
    def grow(graph, x, counter):
        return double(graph, graph.add("CONCATENATION", [x, x, 0], (F32, ())), counter)

    stub = Stub(claims=["CONCATENATION"])
    compiled = nnexec.compile(counted_loop(grow), drivers=[stub, "reference"])
    assert_same(compiled.run(np.float32([1]), np.int32([3])), [np.full(8, 8, np.float32)])
    assert [each.outputs[0].shape for each in stub.executed] == [(2,), (4,), (8,)]


@pytest.mark.parametrize(("method", "verb"), [("refusal", "answer for"), ("prepare", "prepare")])
def test_a_failure_in_compiling_falls_back_unless_the_driver_was_named(monkeypatch, method, verb):
    install(monkeypatch, Stub(claims=["RELU", "ADD"], at=method, fails=["ADD"]))
    model = chain("RELU", "FLOOR", "ADD")
    message = rf"stub driver failed to {verb} operation 2 \(ADD\): OSError: no {method} today"
    with pytest.warns(nnexec.DriverWarning, match=message):
        assert drivers_of(model) == ["stub", "reference", "native"]
    with pytest.raises(nnexec.ExecutionError, match=message):
        nnexec.compile(model, drivers=["stub", "reference"])


def test_a_failure_in_executing_falls_back_unless_the_driver_was_named(monkeypatch):
    install(monkeypatch, Stub(at="execute"))
    model, message = chain("RELU", "ADD"), r"failed to execute operation 0 \(RELU\) and 1 more"
    with pytest.warns(nnexec.DriverWarning, match=message):
        assert_same(nnexec.compile(model).run(X), [2 * X.clip(0)])
    with pytest.raises(nnexec.ExecutionError, match=message) as caught:
        nnexec.compile(model, drivers=["stub", "reference"]).run(X)
    assert isinstance(caught.value.__cause__, OSError)


def test_the_native_driver_falls_back_too(monkeypatch):
    monkeypatch.setattr(PreparedNative, "specialize", lambda *_: 1 / 0)
    with pytest.warns(nnexec.DriverWarning, match="native driver failed to prepare"):
        assert_same(nnexec.compile(chain("ADD")).run(X), [2 * X])


def test_bad_data_is_not_the_drivers_fault(monkeypatch):
    install(monkeypatch, Stub())
    graph = Graph()
    model = graph.finish(graph.add("GATHER", [X, 0, graph.input(I32, (1,))], (F32, (1, 3))))
    with pytest.raises(nnexec.ExecutionError, match=r"^operation 0 \(GATHER\)"):
        nnexec.compile(model).run(np.int32([2]))


def test_a_driver_cannot_spoil_its_inputs(monkeypatch):
    stub = Stub()
    stub.execute = lambda prepared, inputs, outputs: inputs[0].fill(0)
    install(monkeypatch, stub)
    with pytest.warns(nnexec.DriverWarning, match="read-only"):
        assert_same(nnexec.compile(chain("ADD")).run(X), [2 * X])


def test_executions_of_one_partition_never_overlap():
    class Forgetful(Stub):
        def execute(self, prepared, inputs, outputs):
            self.held = inputs[0].copy()
            sleep(0.001)
            outputs[0][...] = self.held

    run = nnexec.compile(unary("RELU", shape=(1,)), drivers=[Forgetful()]).run
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(run, np.arange(20, dtype=np.float32)[:, None])
    assert [int(output[0]) for (output,) in results] == list(range(20))


UNARY, BINARY = ("RELU", "FLOOR", "NEG", "ABS"), ("ADD", "SUB", "MAXIMUM")


def grow_graph(draw, graph, sources, kind, depth):
    """Adds random operations, and returns the values that they make."""
    values = list(sources)
    names = (*UNARY, *BINARY, *BINARY, "RESHAPE", *(("IF", "WHILE") if depth else ()))
    for _ in range(draw(st.integers(1, 4 + 5 * depth))):
        name = draw(st.sampled_from(names))
        a, b = (draw(st.sampled_from(values)) for _ in range(2))
        if name == "IF":
            arms = [Graph(), Graph()]
            arms = [g.finish(grow_graph(draw, g, [g.input(*kind)], kind, 0)[-1]) for g in arms]
            inputs = [graph.inputs[1], *arms, a]
        elif name == "WHILE":
            parts = loop_parts(lambda g, x, _: grow_graph(draw, g, [x], kind, 0)[-1], kind)
            inputs = [*parts, a, np.int32([0]), np.int32([2])]
        elif name == "RESHAPE":
            inputs = [a, graph.inputs[2] if depth else np.int32(X.shape)]
        else:
            inputs = [a] if name in UNARY else [a, b] if name == "MAXIMUM" else [a, b, 0]
        values.append(graph.add(name, inputs, kind))
    return values[len(sources) :]


@st.composite
def models(draw):
    graph, kind = Graph(), (F32, draw(st.sampled_from([X.shape, (0, 0), ()])))
    x, _, _ = graph.input(*kind), graph.input(BOOL8, (1,)), graph.input(I32, (2,))
    *values, last = grow_graph(draw, graph, [x], kind, 1)
    return graph.finish(*(each for each in values if draw(st.booleans())), last)


def stubs(name):
    some = st.sets(st.integers(0, 8) | st.sampled_from(UNARY + BINARY), min_size=1, max_size=6)
    return st.builds(
        Stub,
        st.just(name),
        st.none() | some,
        st.sampled_from([0.05, 0.01, 0.5, 2]),
        st.sampled_from([None, 4, 3, 2, 1]),
        st.sampled_from([None, "execute", "prepare", "refusal"]),
        st.none() | some,
    )


@given(models(), st.tuples(*map(stubs, "abc")), st.booleans())
def test_partitioned_results_equal_unpartitioned_ones(monkeypatch, model, drivers, flag):
    inputs = X, np.bool_([flag]), np.int32(X.shape)
    expected = nnexec.compile(model, drivers=["reference"]).run(*inputs)
    install(monkeypatch, *drivers)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", nnexec.DriverWarning)
        run = nnexec.compile(model).run
        for _ in range(2):
            assert_same(run(*inputs), expected)
    failures = sum(driver.failures for driver in drivers)
    assert len(caught) == failures

    try:
        results = nnexec.compile(model, drivers=[*drivers, "reference"]).run(*inputs)
    except nnexec.ExecutionError:
        results = None
    assert (results is None) == (sum(driver.failures for driver in drivers) > failures)
    assert_same(results or expected, expected)
