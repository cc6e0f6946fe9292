"""The StableHLO operators give what LiteRT gives, or else what their specification asks for."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnexec
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.comparators import comparator
from tests.support.delegated import run_delegated
from tests.support.refusals import refusal_test
from tests.support.strategies import STABLEHLO_FORMS, cases
from tests.support.strategies.stablehlo import body
from tests.support.writer import RELU, Graph, Operator, Tensor, constant, write

SORTS = [family for family in STABLEHLO_FORMS if "SORT" in family]
few = settings(max_examples=max(settings().max_examples // 10, 2))
ROW, MATRIX = Tensor((4,)), Tensor((3, 4))


def run(operator, *inputs):
    return compiled(write(operator)).run(*inputs)


def longs(**options):
    return {
        key: np.int64(each) if isinstance(each, list) else each for key, each in options.items()
    }


@pytest.mark.parametrize("family", [each for each in STABLEHLO_FORMS if each not in SORTS])
@few
@given(data=st.data())
def test_outputs_equal_litert(oracle, family, data):
    case = data.draw(cases(family))
    litert = run_delegated if re.search("_AND|SHIFT", family) else oracle.run
    expected = litert(case.content, case.inputs)
    for drivers in ["reference"], None:
        outputs = compiled(case.content, drivers=drivers).run(*case.inputs)
        assert_same(outputs, expected, FLOAT_TOLERANCE * ("REDUCE" in family))


@pytest.mark.parametrize("family", SORTS)
@settings(max_examples=settings().max_examples // 3)
@given(data=st.data())
def test_sort_equals_numpy(family, data):
    case = data.draw(cases(family))
    (operator,) = case.operators
    axis, pairs = operator.options["dimension"], zip(case.inputs, operator.keys, strict=False)
    ranks = [
        np.unique(values, return_inverse=True)[1].reshape(values.shape) * (-1 if descends else 1)
        for values, descends in pairs
    ]
    order = np.lexsort(ranks[::-1], axis)
    expected = [np.take_along_axis(values, order, axis) for values in case.inputs]
    assert_same(compiled(case.content).run(*case.inputs), expected)


def sort(region, *inputs, dimension=0):
    outputs = [Tensor((), each.dtype) for each in inputs]
    options = {"dimension": dimension, "comparator_subgraph_index": region}
    return Operator("STABLEHLO_SORT", inputs, outputs, **options)


@pytest.mark.parametrize(
    ("style", "descends", "order"),
    [
        ("total", False, [4, 5, 2, 1, 3, 0]),
        ("total", True, [0, 3, 1, 2, 5, 4]),
        ("canonical", False, [5, 1, 2, 3, 0, 4]),
        ("converted", True, [0, 4, 3, 1, 2, 5]),
    ],
)
def test_only_the_total_order_sees_the_signs_of_zeros_and_nans(style, descends, order):
    values = np.float32([np.nan, 0.0, -0.0, np.inf, -np.nan, -1])
    region = comparator([np.float32, np.int32], [descends], style)
    operator = sort(region, Tensor((6,)), constant(range(6), np.int32))
    assert_same(run(operator, values), [values[order], np.int32(order)])


def scatter(region, source=MATRIX, indices=(2, 1), updates=(2, 4), **changes):
    """Of rows."""
    options = {
        "update_window_dims": [1],
        "inserted_window_dims": [0],
        "scatter_dims_to_operand_dims": [0],
        "index_vector_dim": 1,
        "update_computation_subgraph_index": region,
    }
    inputs = [source, Tensor(indices, np.int64), Tensor(updates)]
    return Operator("STABLEHLO_SCATTER", inputs, [Tensor(())], **longs(**options | changes))


def gather(indices=(2, 1), **changes):
    """Of rows."""
    options = {
        "offset_dims": [1],
        "collapsed_slice_dims": [0],
        "start_index_map": [0],
        "index_vector_dim": 1,
        "slice_sizes": [1, 4],
    }
    inputs = [MATRIX, Tensor(indices, np.int64)]
    return Operator("STABLEHLO_GATHER", inputs, [Tensor(())], **longs(**options | changes))


def reduce_window(region, value=0, **options):
    options = longs(**{"window_dimensions": [2], "body_subgraph_index": region} | options)
    inputs = [ROW, constant(value, np.float32)]
    return Operator("STABLEHLO_REDUCE_WINDOW", inputs, [Tensor(())], **options)


def pad(source=ROW, low=(0,), high=(0,), interior=(0,), value=9):
    options = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": interior}
    options = {key: np.int64(each) for key, each in options.items()}
    return Operator("STABLEHLO_PAD", [source, constant(value, np.float32)], [Tensor(())], **options)


@pytest.mark.parametrize(
    ("name", "function"),
    [("ADD", np.add), ("MUL", np.multiply), ("MAXIMUM", np.maximum), ("MINIMUM", np.minimum)],
)
def test_a_scatter_may_have_a_builtin_for_its_body(name, function):
    """litert-torch writes them, and LiteRT refuses them."""
    values, updates = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
    updates[0, 0], expected = np.nan, values.copy()
    expected[2] = function(function(values[2], updates[0]), updates[1])
    outputs = run(scatter(body(name)), values, np.int64([[2], [2]]), updates[:2])
    assert_same(outputs, [expected])


def test_indices_need_no_axis_for_a_start_of_one_number_and_may_be_huge():
    values, indices = (
        np.arange(12, dtype=np.float32).reshape(3, 4),
        np.int64([2**63 - 1, 1, -(2**63)]),
    )
    assert_same(run(gather((3,)), values, indices), [values[::-1]])
    operator = scatter(body(None), indices=(3,), updates=(3, 4))
    assert_same(run(operator, values, indices, -values), [values * np.float32([[1], [-1], [1]])])


def test_a_windows_maximum_keeps_a_nan():
    outputs = run(reduce_window(body("MAXIMUM"), -np.inf), np.float32([1, np.nan, 2, 3]))
    assert_same(outputs, [np.float32([np.nan, np.nan, 3])])


def test_padding_may_crop_an_axis_away_or_fill_an_empty_one():
    cropped = pad(MATRIX, (-3, 0), (0, 1), (0, 0))
    assert_same(run(cropped, np.ones((3, 4), np.float32)), [np.empty((0, 5), np.float32)])
    assert_same(run(pad(Tensor((0,)), [1], [1], [3]), np.float32([])), [np.float32([9, 9])])


def test_a_shift_outside_the_width_gives_zero():
    inputs = [constant([1] * 4, np.int32), Tensor((4,), np.int32)]
    operator = Operator("STABLEHLO_SHIFT_LEFT", inputs, [Tensor((), np.int32)])
    assert_same(run(operator, np.int32([31, 32, 33, -1])), [np.int32([-(2**31), 0, 0, 0])])


def altered(region, position, **changes):
    vars(region.operators[position]).update(changes)
    return region


def random_bits(size, algorithm):
    outputs = [Tensor((size,), np.uint64), Tensor((4,), np.uint32)]
    inputs = [Tensor((size,), np.uint64)]
    return Operator("STABLEHLO_RNG_BIT_GENERATOR", inputs, outputs, algorithm=algorithm)


X, Y, FLAG = Tensor(()), Tensor(()), Tensor((), np.bool_)
ASCENDING = comparator([np.float32], [False], "builtin")
test_what_is_not_supported_is_named = refusal_test(
    nnexec.UnsupportedError,
    (scatter(body("SUB")), "STABLEHLO_SCATTER with a body of SUB"),
    (scatter(body("ADD", fused_activation_function=RELU)), "ADD with a fused activation"),
    (scatter(Graph(inputs=[X, Y], outputs=[X])), "a body that drops the new value"),
    (scatter(Graph(Operator("MUL", [X, X], [Tensor(())]), inputs=[X, Y])), "not the MUL of its"),
    (reduce_window(body(None)), "STABLEHLO_REDUCE_WINDOW with an empty body"),
    (reduce_window(body("ADD"), padding=[0, 2**30]), "(Limits.tensor_bytes)"),
    (pad(interior=[2**30]), "(Limits.tensor_bytes)"),
    (sort(body("ADD"), ROW), "STABLEHLO_SORT with a comparator whose ADD is no part"),
    (sort(Graph(Operator("EQUAL", [X, Y], [FLAG])), ROW), "does not order its arguments"),
    (sort(Graph(Operator("LESS", [X, X], [FLAG]), inputs=[X, Y]), ROW), "does not order"),
    (sort(altered(comparator(["f"], [False], "canonical"), 0, name="LESS"), ROW), "whose SELECT"),
    (sort(altered(comparator("ii", [0, 0], "builtin"), 2, name="LESS"), ROW), "whose LOGICAL_AND"),
    (sort(comparator("f" * 12, [False] * 12, "canonical"), ROW), "a comparator of 141 operators"),
)
test_a_broken_rule_is_named = refusal_test(
    nnexec.ModelError,
    (Operator("STABLEHLO_ADD", [MATRIX, ROW], [X]), "has shape [4], but operand 0 't0' has [3, 4]"),
    (scatter(-1), "names subgraph -1, of 1"),
    (scatter(7), "names subgraph 7, of 1"),
    (scatter(body("LOGICAL_OR")), "its body is logical, but its input, operand 0 't0', is float32"),
    (scatter(body(None), updates=(3, 4)), "has shape [3, 4], but needs [2] with a window's axes"),
    (scatter(body(None), indices=(2, 2)), "of shape [2, 2], need size 1 along axis 1"),
    (scatter(body(None), inserted_window_dims=[]), "its window_axes, [1], must be 2 ascending"),
    (gather(index_vector_dim=3), "its index_axis must be from 0 to 2, not 3"),
    (gather(start_index_map=[2]), "must be distinct axes of a tensor of rank 2"),
    (gather(slice_sizes=[1, 5]), "a window of shape [1, 5] does not fit in shape [3, 4]"),
    (gather(slice_sizes=[2, 4]), "must be 1 along its collapsed_axes"),
    (gather(slice_sizes=[1, 2**40]), "has an option that is too large for 32 bits"),
    (reduce_window(body("ADD"), window_strides=[0]), "its strides, [0], must be 1 or more"),
    (reduce_window(body("ADD"), padding=[1]), "its padding has 1 numbers, but needs 2"),
    (pad(interior=[-1]), "its interior, [-1], must be 0 or more"),
    (pad(value=[1, 2]), "must be one number"),
    (sort(ASCENDING, ROW, MATRIX), "has shape [3, 4], but operand 0 't0' has [4]"),
    (sort(ASCENDING, ROW, dimension=1), "axis 1 is outside a tensor of rank 1"),
    (sort(comparator("ff", [0, 0], "plain"), ROW), "its comparator reads input 1, of 1"),
    (random_bits(3, 2), "has shape [3], but needs [2]"),
    (random_bits(2, 3), "its algorithm must be 0, 1 or 2, not 3"),
)
