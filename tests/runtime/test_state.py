"""Resource variables, variable tensors and contexts."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnexec
from nnexec.runtime.entry_point import EntryPoint
from tests.support.checks import assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs


def ints(*shape, **named):
    return Tensor(shape, np.int32, **named)


class Variable:
    """One subgraph's handle. Each method adds an operator to `operators`."""

    def __init__(self, name, operators, container=None, handle=None):
        self.handle, self._operators = handle or Tensor((), "RESOURCE", name=name), operators
        if handle is None:
            operators.append(
                Operator("VAR_HANDLE", [], [self.handle], shared_name=name, container=container)
            )

    def read(self, value=None):
        value = value or ints(2)
        self._operators.append(Operator("READ_VARIABLE", [self.handle], [value]))
        return value

    def assign(self, value):
        self._operators.append(Operator("ASSIGN_VARIABLE", [self.handle, value], []))


def initializer(**values):
    operators = []
    for name, value in values.items():
        Variable(name, operators).assign(constant(value, np.int32))
    return Graph(*operators)


def once():
    return [Operator("CALL_ONCE", [], [], init_subgraph_index=1)]


def accumulate(operators, variable, step):
    total = ints(2, name="total")
    operators.append(Operator("ADD", [variable.read(), step], [total]))
    variable.assign(total)
    return total


def accumulator():
    """Adds its input to a total that starts at [10, 20], and returns the total."""
    operators = once()
    total = accumulate(operators, Variable("sum", operators), ints(2, name="step"))
    return write_graphs(Graph(*operators, outputs=[total]), initializer(sum=[10, 20]))


def listed(outputs):
    return [each.tolist() for each in outputs]


STEP = np.int32([1, 2])


def test_contexts_are_independent_and_can_be_reset(compile_file):
    model = compile_file(accumulator())
    first, second = model.context(), model.context()
    assert [listed(first.run(STEP)) for _ in range(3)] == [[[11, 22]], [[12, 24]], [[13, 26]]]
    assert listed(second.run(STEP)) == listed(model.run(STEP)) == [[11, 22]]
    first.reset()
    assert listed(first.run(STEP)) == [[11, 22]]
    assert listed(second.run(STEP)) == listed(model.run(STEP)) == [[12, 24]]
    model.reset()
    assert listed(model.run(STEP)) == [[11, 22]]


def test_every_way_of_calling_shares_the_default_context(compile_file):
    model, out = compile_file(accumulator()), np.zeros(2, np.int32)
    spaced = np.zeros(4, np.int32)[::2]
    calls = [
        lambda: model.run(STEP)[0],
        lambda: model.run(step=STEP)[0],
        lambda: model.run(STEP.astype(">i4"))[0],
        lambda: model.run(STEP, out=[out])[0],
        lambda: model.run(STEP, out=[spaced])[0],
        lambda: nnexec.Execution(model, [STEP], [out]).compute() and out,
        lambda: model.profile(STEP, repeats=2) and model.run(STEP)[0],
    ]
    assert [call()[0] for call in calls * 2] == list(range(11, 25))


def test_threads_take_turns():
    model = compiled(accumulator())
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda _: model.run(STEP)[0][0], range(2000))
    assert sorted(totals) == list(range(11, 2011))


def test_a_warm_frame_runs_no_python(monkeypatch):
    context = compiled(accumulator()).context()
    context.run(STEP)
    monkeypatch.setattr(EntryPoint, "evaluate", None)
    assert listed(context.run(STEP)) == [[12, 24]]
    assert {step.driver for step in compiled(accumulator()).steps} == {"native"}


def test_a_read_is_a_snapshot(compile_file, oracle):
    """The two variables swap, and each is read again after its assignment."""
    operators = once()
    a, b = Variable("a", operators), Variable("b", operators)
    old = a.read(), b.read()
    a.assign(old[1])
    b.assign(old[0])
    outputs = [*old, a.read(), b.read()]
    content = write_graphs(Graph(*operators, outputs=outputs), initializer(a=[1, 2], b=[3, 4]))
    model = compile_file(content)
    for expected in oracle.play(content, [[]] * 4):
        assert_same(model.run(), expected)
    assert listed(model.run()) == [[1, 2], [3, 4], [3, 4], [1, 2]]


def test_a_variable_may_grow(compile_file):
    operators, longer = once(), ints(3)
    log = Variable("log", operators)
    operators.append(Operator("CONCATENATION", [log.read(), ints(1)], [longer]))
    log.assign(longer)
    model = compile_file(write_graphs(Graph(*operators, outputs=[longer]), initializer(log=[0])))
    for count in range(1, 6):
        assert listed(model.run(np.int32([count]))) == [list(range(count + 1))]


def test_contexts_that_made_their_variables_in_other_orders_share_a_plan(compile_file):
    def setter(name):
        operators = []
        Variable(name, operators).assign(ints(2, name="value"))
        return Graph(*operators, signature=name)

    operators = []
    total = accumulate(operators, Variable("a", operators), Variable("b", operators).read())
    add = Graph(*operators, outputs=[total], signature="add")
    model = compile_file(write_graphs(setter("a"), setter("b"), add))
    values = {"a": np.int32([100, 200]), "b": STEP}
    contexts = {order: model.context() for order in ("ab", "ba")}
    for order, context in contexts.items():
        for name in order:
            context.run(values[name], signature=name)
    for count in 1, 2, 3:
        for context in contexts.values():
            assert listed(context.run(signature="add")) == [[100 + count, 200 + 2 * count]]


def test_signatures_share_variables(compile_file):
    adding, peeking = once(), once()
    total = accumulate(adding, Variable("sum", adding), ints(2, name="step"))
    seen = Variable("sum", peeking).read()
    clearing = []
    Variable("sum", clearing).assign(ints(2, name="value"))
    content = write_graphs(
        Graph(*adding, outputs=[total], signature="add"),
        initializer(sum=[10, 20]),
        Graph(*peeking, outputs=[seen], signature="peek"),
        Graph(*clearing, signature="set"),
    )
    model = compile_file(content)
    assert listed(model.run(signature="peek")) == [[10, 20]]
    for signature in "add", "add", None, None, "add":
        model.run(STEP, signature=signature)
    assert listed(model.run(signature="peek")) == listed(model.run(signature="peek")) == [[15, 30]]
    for _ in range(2):
        assert model.run(value=-STEP, signature="set") == []
    assert listed(model.run(STEP)) == [[0, 0]]


@pytest.mark.usefixtures("scheduling")
@pytest.mark.parametrize("is_passed", [False, True], ids=["by name", "by handle"])
def test_a_loop_updates_a_variable(compile_file, oracle, is_passed):
    def ends():
        return [ints(), *[Tensor((), "RESOURCE")] * is_passed]

    main, body, given, tested, after = once(), [], ends(), ends(), ints()
    outer = Variable("sum", main)
    arguments = [ints(), *[outer.handle] * is_passed]
    main.append(Operator("WHILE", arguments, ends(), cond_subgraph_index=2, body_subgraph_index=3))
    inner = Variable("sum", body, handle=given[1] if is_passed else None)
    accumulate(body, inner, constant(STEP))
    body.append(Operator("SUB", [given[0], constant(1, np.int32)], [after]))
    total = outer.read()
    content = write_graphs(
        Graph(*main, outputs=[total]),
        initializer(sum=[10, 20]),
        Graph(
            Operator("GREATER", [tested[0], constant(0, np.int32)], [Tensor((), bool)]),
            inputs=tested,
        ),
        Graph(*body, inputs=given, outputs=[after, *given[1:]]),
    )
    model, calls = compile_file(content), [[np.array(count, np.int32)] for count in (3, 0, 2)]
    results = [model.run(*call) for call in calls]
    assert list(map(listed, results)) == [[[13, 26]], [[13, 26]], [[15, 30]]]
    assert list(map(listed, oracle.play(content, calls))) == list(map(listed, results))


@pytest.mark.usefixtures("scheduling")
def test_call_once_keeps_its_place(compile_file):
    operators = []
    variable = Variable("v", operators)
    variable.assign(ints(2))
    operators += once()
    value = variable.read()
    model = compile_file(write_graphs(Graph(*operators, outputs=[value]), initializer(v=[7, 8])))
    assert [listed(model.run(STEP)) for _ in range(2)] == [[[7, 8]], [[1, 2]]]


def test_a_container_is_part_of_the_name(compile_file):
    operators = []
    one, other = Variable("bc", operators, "a"), Variable("c", operators, "ab")
    one.assign(ints(2))
    other.assign(constant([5, 5], np.int32))
    value = one.read()
    assert listed(compile_file(write(*operators, outputs=[value])).run(STEP)) == [[1, 2]]


@pytest.mark.parametrize("warm_runs", [0, 3])
def test_a_failed_run_changes_nothing(compile_file, warm_runs):
    operators, picked = once(), ints(1)
    total = accumulate(operators, Variable("sum", operators), constant(STEP))
    operators.append(Operator("GATHER_ND", [total, ints(1, 1)], [picked]))
    model = compile_file(write_graphs(Graph(*operators), initializer(sum=[0, 0])))
    for _ in range(warm_runs):
        model.run(np.int32([[0]]))
    with pytest.raises(nnexec.ExecutionError, match="GATHER_ND"):
        model.run(np.int32([[2]]))
    with pytest.raises(nnexec.ExecutionError, match="output 0"):
        model.run(np.int32([[0]]), out=[np.zeros(5, np.int32)])
    assert listed(model.run(np.int32([[0]]))) == [[warm_runs + 1]]


def test_a_read_needs_a_value_of_its_type():
    operators = []
    Variable("never", operators).read()
    with pytest.raises(nnexec.ExecutionError, match=r"READ_VARIABLE.*'never'.*not been assigned"):
        compiled(write(*operators)).run()
    operators = once()
    Variable("v", operators).read(Tensor((2,)))
    with pytest.raises(nnexec.ExecutionError, match="holds int32, not float32"):
        compiled(write_graphs(Graph(*operators), initializer(v=[1, 2]))).run()


@pytest.mark.parametrize(("dtype", "first"), [(np.int8, 5), (np.uint8, 0)])
def test_a_variable_tensor_starts_as_in_litert(compile_file, oracle, dtype, first):
    state = Tensor((2,), dtype, 0.5, 5, is_variable=True)
    content = write(Operator("RESHAPE", [state], [Tensor((2,), dtype, 0.5, 5)], new_shape=[2]))
    (expected,) = oracle.run(content, [])
    model = compile_file(content, keep=[0])
    assert (
        listed(model.run()) == listed(model.run()) == [expected.tolist()] * 2 == [[first] * 2] * 2
    )


def test_each_branch_may_have_variable_tensors(compile_file):
    def arm():
        x = Tensor((2,))
        return Graph(Operator("ADD", [x, Tensor((2,), is_variable=True)], [Tensor((2,))]))

    arms = {"then_subgraph_index": 1, "else_subgraph_index": 2}
    main = Graph(Operator("IF", [Tensor((1,), bool), Tensor((2,))], [Tensor((2,))], **arms))
    model = compile_file(write_graphs(main, arm(), arm()))
    for flag in True, False:
        assert listed(model.run(np.array([flag]), np.float32([1, 2]))) == [[1, 2]]
