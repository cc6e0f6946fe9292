"""A result that a file declares with the wrong type gets the one that LiteRT gives it.

tests/coverage tries that on each operator alone. Here the new type has further to go.
"""

import numpy as np
import pytest

import nnexec
from tests.support.calls import branch, composite, loop
from tests.support.checks import assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, constant, type_code, write, write_graphs

WHOLE = np.int32([3, -1, 7])


def ints():
    return Tensor((3,), np.int32)


def negation(source):
    return Operator("NEG", [source], [Tensor((3,))])


def test_the_type_flows_to_later_operations_and_the_outputs(oracle):
    first = negation(ints())
    second = Operator("ADD", first.outputs * 2, [Tensor((3,), np.int64)])
    third = Operator("CAST", second.outputs, [Tensor((3,))])
    content = write(first, second, third, outputs=second.outputs + third.outputs)
    assert [each.dtype for each in nnexec.load(content).outputs] == [np.int32, np.float32]
    assert_same(compiled(content).run(WHOLE), oracle.run(content, [WHOLE]))


def test_an_option_gives_the_type(oracle):
    place = Tensor((), np.int32)
    options = {"output_type": type_code(np.int64)}
    content = write(
        Operator("ARG_MAX", [ints(), constant(0, np.int32)], [place], **options),
        Operator("ADD", [place, constant(2**40, np.int64)], [Tensor((), np.int64)]),
    )
    assert_same(compiled(content).run(WHOLE), oracle.run(content, [WHOLE]))


@pytest.mark.parametrize("scales", [0.5, [0.5, 2, 4]])
def test_a_tensor_keeps_its_own_scales(oracle, scales):
    picked = Tensor((3,), np.uint8, scales, 3)
    content = write(
        Operator("GATHER", [Tensor((3,), np.int8, 9), constant([2, 1, 0], np.int32)], [picked]),
        Operator("DEQUANTIZE", [picked], [Tensor((3,))]),
    )
    values = WHOLE.astype(np.int8)
    assert_same(compiled(content).run(values), oracle.run(content, [values]))


def test_a_zero_point_that_the_new_type_lacks_is_not_used():
    picked = Tensor((3,), np.uint8, 0.5, 200)
    content = write(
        Operator("GATHER", [Tensor((3,), np.int8, 9), constant([2, 1, 0], np.int32)], [picked]),
        Operator("DEQUANTIZE", [picked], [Tensor((3,))]),
    )
    with pytest.raises(nnexec.UnsupportedError, match="DEQUANTIZE from int8 to float32"):
        compiled(content)


def _calls():
    results, callee = [Tensor((3,))], Graph(negation(Tensor((3,))))
    yield Graph(composite([ints()], results, 1)), callee
    yield Graph(branch([constant([True]), ints()], results, 1, 1)), callee
    tested, first = Tensor((3,)), Tensor((1,), np.int32)
    test = Graph(
        Operator("GATHER", [tested, constant([0], np.int32)], [first]),
        Operator("GREATER", [first, constant([0], np.int32)], [Tensor((1,), bool)]),
    )
    yield Graph(loop([ints()], results, 1, 2)), test, callee


@pytest.mark.parametrize("graphs", list(_calls()), ids=["composite", "if", "while"])
def test_the_type_flows_into_and_out_of_a_call(oracle, graphs):
    content = write_graphs(*graphs)
    assert_same(compiled(content).run(WHOLE), [-WHOLE])
    assert_same(oracle.run(content, [WHOLE]), [-WHOLE])


def test_case_gives_its_branches_its_own_scales(oracle):
    ends = Tensor((3,), np.int8, 0.5, 1), Tensor((3,), np.int8, 0.25, -2)
    inputs = [constant([0], np.int32), ends[0]]
    content = write_graphs(
        Graph(Operator("STABLEHLO_CASE", inputs, ends[1:], branch_subgraph_indices=[1])),
        Graph(Operator("RELU", [Tensor((3,), np.int8, 3)], [Tensor((3,), np.int8)])),
    )
    values = WHOLE.astype(np.int8)
    assert_same(compiled(content).run(values), oracle.run(content, [values]))


def test_a_signatures_inputs_keep_their_types():
    callee = Graph(negation(Tensor((3,))), signature="negate")
    content = write_graphs(Graph(composite([ints()], [ints()], 1)), callee)
    with pytest.raises(nnexec.ModelError, match=r"takes \['float32'\], not \['int32'\]"):
        compiled(content)


def test_dequantize_gives_float16_to_an_operation_on_float16():
    halves = [Tensor((3,), np.float16) for _ in range(3)]
    content = write(
        Operator("DEQUANTIZE", [Tensor((3,), np.int8, 0.5, 1)], halves[:1]),
        Operator("ADD", halves[:2], halves[2:]),
    )
    results = compiled(content).run(WHOLE.astype(np.int8), np.float16([1, 2, 3]))
    assert_same(results, [np.float16([2, 1, 6])])
