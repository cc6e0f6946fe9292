"""Files that name the same data many times, and what a file says beside its operations."""

import flatbuffers.flexbuffers
import numpy as np
import pytest

import nnexec
from nnexec.graph import Lifetime, SignatureDef
from nnexec.tflite.custom import flex_map
from tests.support.writer import Graph, Operator, Tensor, _File, write_graphs

X, Y = Tensor((1, 2), name="x", shape_signature=(-1, 2)), Tensor((1, 2), name="y")
RELU = Graph(Operator("RELU", [X], [Y]))
UNCOUNTED = nnexec.Limits(operands=10**9, operations=10**9)


class Aliased(_File):
    """Repeats the tables of some kinds in their lists."""

    def __init__(self, graph, **repeats):
        self._repeats, self._kinds = repeats, {}
        super().__init__([graph], 0, False)

    def table(self, kind, **fields):
        offset = super().table(kind, **fields)
        self._kinds[offset] = kind
        return offset

    def tables(self, offsets):
        counts = ((each, self._repeats.get(self._kinds[each], 1)) for each in offsets)
        return super().tables([each for each, count in counts for _ in range(count)])


@pytest.mark.parametrize(
    ("graph", "repeats"),
    [
        (RELU, {"SubGraph": 1000, "Tensor": 1000}),
        (RELU, {"SubGraph": 1000, "Operator": 1000}),
        (Graph(Operator("RELU", [Tensor((1,), name="x" * 10**5)], [Y])), {"Tensor": 1000}),
        (Graph(Operator("RELU", [Tensor((10**4,), np.int8, [1] * 10**4)], [Y])), {"Tensor": 1000}),
        (Graph(Operator("ADD_N", [X] * 10**4, [Y])), {"Operator": 1000}),
        (Graph(Operator("Mine", [X], [Y], custom=bytes(10**5))), {"Operator": 1000}),
        (Graph(Operator("SQUEEZE", [X], [Y], squeeze_dims=[0] * 10**4)), {"Operator": 1000}),
        (Graph(Operator("M" * 10**5, [X], [Y])), {"OperatorCode": 1000}),
        (Graph(Operator("M" * 10**5, [X], [Y])), {"Operator": 1000}),
    ],
)
def test_aliasing_out_of_proportion_is_refused(graph, repeats):
    nnexec.load(Aliased(graph, **dict.fromkeys(repeats, 2)).content)
    with pytest.raises(nnexec.ModelError, match="far more data than the file holds"):
        nnexec.load(Aliased(graph, **repeats).content, limits=UNCOUNTED)


def test_damaged_options_raise_our_own_error():
    content = bytes(flatbuffers.flexbuffers.Dumps({"a": [1, [2.5, "b"]], "c": {"d": None}}))
    refused = 0
    for position in range(len(content)):
        for value in 0, 1, 4, 36, 40, 43, 64, 255:
            try:
                flex_map(content[:position] + bytes([value]) + content[position + 1 :])
            except nnexec.ModelError:
                refused += 1
    assert refused > len(content)


def test_signatures_variables_and_intermediates():
    state, inner = Tensor((2,), is_variable=True), Tensor((0,), np.int8, 0.25)
    second = Graph(Operator("Mine", [state, X], [Y], intermediates=[inner]), signature="step")
    model = nnexec.load(write_graphs(Graph(*RELU.operators, name="first"), second))
    assert model.signatures == {"step": SignatureDef(1, {"x": 1}, {"y": 2})}
    assert [each.name for each in model.subgraphs] == ["first", ""]
    assert (model.inputs[0].shape, model.inputs[0].shape_signature) == ((1, 2), (None, 2))
    operands, (operation,) = model.subgraphs[1].operands, model.subgraphs[1].operations
    assert operands[0].lifetime is Lifetime.VARIABLE
    assert [operands[index].scale for index in operation.intermediates] == [0.25]
