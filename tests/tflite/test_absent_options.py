"""An operator without its option table gets what LiteRT's parser leaves, which is all zeros."""

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOptions
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import nnexec
from nnexec.tflite.custom import CUSTOM
from nnexec.tflite.operators import BUILTINS
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.oracle import AbortedError, RefusedError
from tests.support.strategies import FAMILIES, cases
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

CALLS = {"IF", "WHILE", "CALL_ONCE"}
# tests/runtime has these without their tables.
TESTED_APART = {
    *("STABLEHLO_COMPOSITE", "STABLEHLO_CASE", "HASHTABLE", "SKIP_GRAM"),
    *("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"),
}
# We take these operators' options from their tensors.
IMPLIED = {"ARG_MAX", "ARG_MIN", "CAST", "SHAPE", "SPARSE_TO_DENSE", "SPLIT", "SPLIT_V", "UNIQUE"}
WITH_TABLE = IMPLIED | {name for name, each in BUILTINS.items() if each.options not in ("", CUSTOM)}
# LiteRT may refuse these, or abort, where the zeros or the tensors leave no doubt of the result.
LENIENT = {
    *("ARG_MAX", "ARG_MIN", "SHAPE", "SPLIT", "SPLIT_V", "UNIQUE", "PACK", "UNPACK"),
    *("MIRROR_PAD", "LSTM", "SOFTMAX", "FULLY_CONNECTED", "STABLEHLO_RNG_BIT_GENERATOR"),
}
DRAWN = [family for family in FAMILIES if family.split("-")[0] in WITH_TABLE]


def as_floats(arrays):
    return [np.stack([x.real, x.imag]) if x.dtype.kind == "c" else x for x in arrays]


def ours(content, inputs, **options):
    """The outputs, or None for a refusal."""
    try:
        return as_floats(compiled(content, **options).run(*inputs))
    except nnexec.NnexecError:
        return None


def theirs(oracle, content, inputs):
    try:
        return as_floats(oracle.run(content, inputs))
    except (RefusedError, AbortedError):
        return None


def assert_alike(actual, expected, tolerance=0):
    assert (actual is None) == (expected is None)
    assert_same(actual or [], expected or [], tolerance)


def with_options(operator, options):
    """The file of one operator. It has no table if there are no `options`."""
    ends = operator.inputs, operator.outputs
    return write(Operator(operator.name, *ends, intermediates=operator.intermediates, **options))


def test_every_operator_with_a_table_is_covered():
    drawn = {family.split("-")[0] for family in DRAWN}
    assert drawn | CALLS | {"VAR_HANDLE"} == WITH_TABLE - TESTED_APART


@pytest.mark.parametrize("family", DRAWN)
@settings(max_examples=max(settings().max_examples // 25, 2))
@given(data=st.data())
def test_no_table_equals_litert(oracle, family, data):
    case = data.draw(cases(family))
    (operator,), name = case.operators, family.split("-")[0]
    if name == "STRIDED_SLICE":  # without its masks, it may name too many axes
        assume(operator.inputs[1].shape[0] <= len(operator.inputs[0].shape))
    bare = with_options(operator, {})
    zeros = {key: 0 for key, value in operator.options.items() if np.isscalar(value)}
    zeroed = with_options(operator, zeros)
    actual, expected = ours(bare, case.inputs), theirs(oracle, bare, case.inputs)
    if name == "FAKE_QUANT":  # its range is empty
        assert actual is None
        assert np.isnan(expected[0]).all()
    elif expected is None and name in LENIENT:
        assert_alike(actual, ours(zeroed, case.inputs))
    elif "LSTM" in name and operator.inputs[0].dtype is np.float32:
        # LiteRT is wrong without an activation, so each side is compared with itself.
        assert_alike(actual, ours(zeroed, case.inputs))
        assert_alike(expected, theirs(oracle, zeroed, case.inputs))
    else:
        assert_alike(actual, expected, FLOAT_TOLERANCE)


@pytest.mark.parametrize("name", ["ADD", "SUB"])
@pytest.mark.parametrize("table", ["absent", "of another type", "without the flag"])
def test_int16_sums_use_shifts_only_with_a_table_of_their_own(oracle, monkeypatch, name, table):
    a, b, result = (Tensor((512,), np.int16, 2.0**-bits) for bits in (12, 15, 12))
    operator = Operator(name, [a, b], [result])
    inputs = list(np.random.default_rng(0).integers(-9000, 9000, (2, 512), np.int16))
    rescaled, shifted = (
        oracle.run(with_options(operator, {"pot_scale_int16": flag}), inputs)
        for flag in (False, True)
    )
    assert not np.array_equal(rescaled, shifted)
    if table == "of another type":
        monkeypatch.setattr(BuiltinOptions, f"{name.title()}Options", 21)  # MulOptions
    content = with_options(operator, {} if table == "absent" else {"fused_activation_function": 0})
    expected = shifted if table == "without the flag" else rescaled
    assert_same(oracle.run(content, inputs), expected)
    for drivers in None, ["reference"]:
        assert_same(ours(content, inputs, drivers=drivers), expected)


@pytest.mark.parametrize("name", sorted(CALLS))
def test_a_call_without_a_table_names_the_main_subgraph(oracle, name):
    flag, x = Tensor((1,), np.bool_), Tensor((1,))
    ends = {"IF": ([flag, x], [Tensor((1,))]), "WHILE": ([x], [Tensor((1,))])}.get(name, ([], []))
    main = Graph(Operator(name, *ends), Operator("NEG", [x], [Tensor((1,))]))
    content = write_graphs(main, Graph())
    inputs = [np.ones(each.shape, each.dtype) for each in main.inputs]
    assert theirs(oracle, content, inputs) is None
    with pytest.raises(nnexec.ModelError):
        compiled(content)


def test_handles_without_a_table_name_one_variable(oracle):
    first, second = Tensor((), "RESOURCE"), Tensor((), "RESOURCE")
    content = write(
        Operator("VAR_HANDLE", [], [first]),
        Operator("VAR_HANDLE", [], [second]),
        Operator("ASSIGN_VARIABLE", [first, constant([3, 4], np.float32)], []),
        Operator("READ_VARIABLE", [second], [Tensor((2,))]),
    )
    for outputs in ours(content, []), oracle.run(content, []):
        assert_same(outputs, [np.float32([3, 4])])
