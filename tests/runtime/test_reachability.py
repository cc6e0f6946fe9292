"""What no entry point can reach does not refuse the model."""

import pickle

import numpy as np
import pytest

import nnexec
from nnexec.litert import Interpreter
from tests.runtime.test_files import X, branch, scaling
from tests.support.calls import composite
from tests.support.checks import assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, write_graphs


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
