"""STABLEHLO_COMPOSITE, which runs as its decomposition in the caller's place."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import nnexec
from tests.support.calls import branch, composite
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.strategies import cases
from tests.support.writer import (
    Graph,
    Operator,
    Tensor,
    constant,
    inputs_of,
    outputs_of,
    write_graphs,
)

X = np.float32([1, -2])


def pairs(count):
    return [Tensor((2,)) for _ in range(count)]


def unary(name):
    return Graph(Operator(name, pairs(1), pairs(1)))


def calling(number, **options):
    return Graph(composite(pairs(1), pairs(1), number, **options))


def twice(number):
    x, y, z = pairs(3)
    return Graph(composite([x], [y], number), composite([y], [z], number))


def test_the_shared_case(shared, compile_file):
    with np.load(shared / "cases/composite_rms_norm.npz") as case:
        model = compile_file((shared / "cases/composite_rms_norm.tflite").read_bytes())
        assert_same(model.run(case["in0"]), [case["out0"]], FLOAT_TOLERANCE)


@pytest.mark.parametrize("family", ["network-int8", "FULLY_CONNECTED-float32", "ADD-uint8"])
@settings(max_examples=20)
@given(data=st.data())
def test_a_drawn_model_gives_the_same_inside_composites(oracle, family, data):
    case, depth = data.draw(cases(family)), data.draw(st.integers(1, 3))
    ends = inputs_of(*case.operators), outputs_of(*case.operators)
    assume(ends[0])
    callers = [Graph(composite(*ends, k + 1)) for k in range(depth)]
    model = compiled(write_graphs(*callers, Graph(*case.operators)))
    tolerance = FLOAT_TOLERANCE if "float" in family else 0
    assert_same(model.run(*case.inputs), oracle.run(case.content, case.inputs), tolerance)
    assert [k.name for k in model.steps] == [k.name for k in compiled(case.content).steps]


def test_nodes_know_their_composite_and_steps_keep_the_files_numbers():
    x, y, z = pairs(3)
    outer = composite([y], [z], 1, "outer", {"epsilon": 0.5}, version=3)
    content = write_graphs(Graph(Operator("ABS", [x], [y]), outer), twice(2), unary("NEG"))
    model = compiled(content, keep=[1], drivers=["reference"])
    assert_same(model.run(X), [abs(X), abs(X)])
    assert [step.operations for step in model.steps] == [(0,), (1,), (1,)]
    plain, first, second = (step.nodes[0] for step in model.steps)
    assert plain.origin is None
    assert first.origin.composite is not second.origin.composite
    assert first.origin.composite.inputs == (first.input.index,)
    assert first.origin.composite.outputs == (first.output.index,)
    found, position = second.origin.composite.origin
    assert (found.name, found.version, found.attributes) == ("outer", 3, {"epsilon": 0.5})
    assert (found.inputs, found.outputs, position) == ((1,), (2,), 1)


def test_passes_fuse_across_the_boundary():
    x, y, z = (Tensor((8,), np.int8, 1 / 128) for _ in range(3))
    main = Graph(Operator("TANH", [x], [y]), composite([y], [z], 1))
    (step,) = compiled(write_graphs(main, Graph(Operator("TANH", [y], [z])))).steps
    assert step.operations == (0, 1)


def test_a_driver_with_a_feature_level_takes_a_decomposition():
    x, y, z = (Tensor((1, 2, 2, 4), np.uint8, scale, 3) for scale in (0.1, 0.2, 0.3))
    body = Graph(Operator("ADD", [x, x], [y]), Operator("ADD", [x, y], [z]))
    content, inputs = (
        write_graphs(Graph(composite([x], [z], 1)), body),
        np.full(x.shape, 9, np.uint8),
    )
    model = compiled(content, drivers=["hexagon"])
    assert {(step.driver, step.operations) for step in model.steps} == {("hexagon", (0,))}
    assert_same(model.run(inputs), compiled(write_graphs(body), drivers=["hexagon"]).run(inputs))


def test_constants_that_are_passed_in_fold():
    x, c, negated, y = pairs(4)
    body = Graph(Operator("NEG", [c], [negated]), Operator("ADD", [x, negated], [y]), inputs=[x, c])
    model = compiled(write_graphs(Graph(composite([x, constant(X)], [y], 1)), body))
    assert [node.type for step in model.steps for node in step.nodes] == ["ADD"]
    assert_same(model.run(3 * X), [2 * X])


def test_each_side_has_its_own_quantization(oracle, compile_file):
    def tensor(scale, zero_point=0):
        return Tensor((4,), np.int8, scale, zero_point)

    weights, result = constant([1, -7, 9, 100], np.int8, 0.5, 3), tensor(0.7, -9)
    main = Graph(
        composite([tensor(0.1), weights], [result], 1),
        Operator("DEQUANTIZE", [result], [Tensor((4,))]),
    )
    body = Graph(Operator("ADD", [tensor(0.3, 5), tensor(0.2, -1)], [tensor(0.4, 2)]))
    content, inputs = write_graphs(main, body), [np.int8([-100, 0, 33, 127])]
    assert_same(compile_file(content).run(*inputs), oracle.run(content, inputs))


def test_types_pass_in_and_out_whatever_is_declared(oracle, compile_file):
    def wrong():
        return Tensor((2,), np.int32)

    body = Graph(Operator("ADD", [wrong(), constant(X)], [wrong()]))
    content = write_graphs(Graph(composite(pairs(1), [wrong()], 1)), body)
    assert_same(compile_file(content).run(X), oracle.run(content, [X]))


def test_outputs_that_are_inputs_constants_or_repeated(compile_file):
    x, y = pairs(2)
    body = Graph(Operator("NEG", [x], [y]), outputs=[x, constant(5 * X), y, y])
    model = compile_file(write_graphs(Graph(composite(pairs(1), pairs(4), 1)), body))
    assert_same(model.run(X), [X, 5 * X, -X, -X])


def test_a_decomposition_may_branch_and_have_shapes_that_depend_on_data(oracle, scheduling):
    flag, (x, y), found = Tensor((1,), bool), pairs(2), Tensor((1, 1), np.int64)
    body = Graph(branch([flag, x], [y], 2, 3), Operator("WHERE", [y], [found]))
    main = Graph(composite([flag, x], [found], 1))
    content = write_graphs(main, body, unary("RELU"), unary("NEG"))
    for inputs in [np.array([True]), X], [np.array([False]), X]:
        assert_same(compiled(content).run(*inputs), oracle.run(content, inputs))


def test_uses_of_a_decomposition_share_its_variables(compile_file):
    """Each use adds its input and X to the state, and gives that."""
    x, y = Tensor((1, 2)), Tensor((1, 2))
    weights, state = constant(np.eye(2), np.float32), replace(x, is_variable=True)
    cell = Operator(
        "RNN", [x, weights, weights, constant(X), state], [y], fused_activation_function=0
    )
    z = Tensor((1, 2))
    content = write_graphs(Graph(composite([x], [y], 1), composite([y], [z], 1)), Graph(cell))
    model, first = compile_file(content), [5 * X[None]]
    assert_same(model.run(X[None]), first)
    assert_same(model.run(X[None]), [15 * X[None]])
    model.reset()
    assert_same(model.run(X[None]), first)


def test_errors_name_the_composite_and_the_files_operands(compile_file):
    x, index, y = Tensor((2,)), Tensor((1,), np.int32), Tensor((1,))
    main = Graph(composite([x, index], [y], 1, "pick"))
    model = compile_file(write_graphs(main, Graph(Operator("GATHER", [x, index], [y]))))
    place = r"operation 0 \(composite 'pick'\): operation 0 of subgraph 1"
    with pytest.raises(nnexec.ExecutionError, match=rf"{place} \(GATHER\): .*out of range"):
        model.run(X, np.int32([2]))
    limits = nnexec.Limits(tensor_bytes=1000)
    tiled = Tensor((2000,), name="wide")
    wide = Graph(
        Operator("TILE", [x, constant([1000], np.int32)], [tiled]), Operator("NEG", [tiled], [y])
    )
    with pytest.raises(nnexec.UnsupportedError, match=f"{place} .*operand 2 of subgraph 1 'wide'"):
        compile_file(write_graphs(calling(1, name="pick"), wide), limits=limits)


@pytest.mark.parametrize(
    "options", [{"attributes": b"\xff\xff\xff"}, {"composite_attributes_format": 1}]
)
def test_attributes_that_cannot_be_read_are_no_fault(options):
    (step,) = compiled(write_graphs(calling(1, **options), unary("NEG"))).steps
    assert step.nodes[0].origin.composite.attributes is None


@pytest.mark.parametrize(
    ("graphs", "words"),
    [
        ([calling(1), calling(2, name="n"), unary("Mine")], "'Mine' in composite 'n'"),
        ([calling(0)], "in a cycle"),
        ([calling(1), calling(2), calling(1)], "in a cycle"),
        ([calling(2), unary("NEG")], "names subgraph 2, of 2"),
        ([calling(1, name="n"), unary("ADD")], "subgraph 1 in composite 'n': .* has 1 inputs"),
        ([calling(1), Graph(Operator("ADD", pairs(2), pairs(1)))], "its decomposition takes"),
        ([Graph(composite(pairs(1), pairs(2), 1)), unary("NEG")], "its decomposition gives"),
        ([*map(twice, range(1, 30)), unary("NEG")], r"expand to \d+ operations"),
        ([*map(calling, range(1, 40)), unary("NEG")], "nest 39 deep"),
    ],
)
def test_refusals(graphs, words):
    with pytest.raises(nnexec.NnexecError, match=words):
        compiled(write_graphs(*graphs))


def test_expansion_is_bounded_in_operands_and_over_both_arms():
    x = Tensor((2,))
    wide = Graph(Operator("ADD_N", [x] * 300, pairs(1)))
    content = write_graphs(*map(twice, range(1, 12)), wide)
    with pytest.raises(nnexec.UnsupportedError, match=r"composites expand to \d+ operands"):
        compiled(content)
    main = Graph(branch([Tensor((1,), bool), x], pairs(1), 1, 2))
    content = write_graphs(main, twice(3), twice(3), twice(4), twice(5), unary("NEG"))
    with pytest.raises(nnexec.UnsupportedError, match="composites expand to 40 operations"):
        compiled(content, limits=nnexec.Limits(operations=30))
