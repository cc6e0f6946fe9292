"""What no entry point can reach does not refuse the model."""

import pickle

import numpy as np
import pytest

import nnexec
from nnexec.litert import Interpreter
from tests.runtime.test_files import X, branch, scaling
from tests.support.calls import composite
from tests.support.checks import assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, write, write_graphs


def unknown(**graph):
    return Graph(Operator("Unknown", [Tensor((2,))], [Tensor((2,))]), **graph)


UNREACHED = {
    "unknown": unknown(),
    "variant": Graph(Operator("ABS", [Tensor((2,), "VARIANT")], [Tensor((2,), "VARIANT")])),
    "miswired": Graph(Operator("ADD", [Tensor((2,))], [Tensor((2,))]), inputs=[]),
    "cycle": Graph(composite([Tensor((2,))], [Tensor((2,))], 1)),
}


@pytest.mark.parametrize("name", UNREACHED)
def test_a_subgraph_that_nothing_calls(oracle, name):
    main = branch(2, 3)
    main.tensors += [Tensor((2,), "VARIANT"), Tensor((2,), object)]
    content, inputs = (
        write_graphs(main, UNREACHED[name], scaling(2), scaling(3)),
        [np.array(True), X],
    )
    model = compiled(content)
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_same(each.run(*inputs), oracle.run(content, inputs))
    assert {step.subgraph for step in model.steps} == {0, 2, 3}
    assert nnexec.slice(nnexec.load(content), 8).dropped.keys() <= {0}
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    assert interpreter.get_tensor_details(1)


def test_what_a_signature_or_a_call_reaches_is_refused():
    for graphs in (scaling(1), unknown(signature="other")), (branch(), scaling(1), unknown()):
        with pytest.raises(nnexec.UnsupportedError, match="'Unknown'"):
            compiled(write_graphs(*graphs))
    with pytest.raises(nnexec.ModelError, match=r"subgraph 3: operation 0 \(ADD\) has 1 inputs"):
        compiled(
            write_graphs(
                branch(3, 3),
                unknown(),
                unknown(),
                Graph(Operator("ADD", [Tensor((2,))], [Tensor((2,))])),
            )
        )


def with_a_dead_end():
    """Its tensors are numbered in this order."""
    x, lost, idle, y, spare = (Tensor((2,)) for _ in range(5))
    operators = [
        Operator("Unknown", [x], [lost]),
        Operator("ABS", [lost], [idle]),
        Operator("NEG", [x], [y]),
        Operator("SQUARE", [x], [spare]),
    ]
    return Graph(*operators, outputs=[y])


def test_an_operation_that_nothing_needs():
    content = write_graphs(with_a_dead_end())
    model = compiled(content, drivers=["reference"])
    assert [step.operations for step in model.steps] == [(2,), (3,)]
    assert_same(model.run(X), [-X])
    caller = Graph(composite([Tensor((2,))], [Tensor((2,))], 1))
    assert_same(compiled(write_graphs(caller, with_a_dead_end())).run(X), [-X])
    with pytest.raises(nnexec.UnsupportedError, match="'Unknown'"):
        compiled(content, keep=[2])


@pytest.mark.parametrize("preserve", [False, True])
def test_the_interpreter_gives_all_but_what_was_skipped(preserve):
    content = write_graphs(with_a_dead_end())
    interpreter = Interpreter(model_content=content, experimental_preserve_all_tensors=preserve)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, X)
    interpreter.invoke()
    with pytest.raises(ValueError, match=r"tensor 2 .* nnexec cannot run"):
        interpreter.get_tensor(2)
    assert_same([interpreter.get_tensor(k) for k in (3, 4)], [-X, X * X])


@pytest.mark.parametrize(
    "operator",
    [
        Operator("Unknown", [Tensor((2,))], []),
        Operator("Unknown", [Tensor((2,), is_variable=True)], [Tensor((2,))]),
        Operator("Unknown", [Tensor((), "RESOURCE")], [Tensor((2,))]),
    ],
)
def test_an_operation_that_may_have_effects_is_needed(operator):
    needed = scaling(2)
    with pytest.raises(nnexec.UnsupportedError, match="'Unknown'"):
        compiled(write(operator, *needed.operators, outputs=needed.outputs))
