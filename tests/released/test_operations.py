"""The builder's method for each NNAPI operation, with its arguments' names, order and defaults."""

import keyword
from pathlib import Path

import numpy as np
import pytest

import nnexec
from tests.released.arguments import Data, arguments_of
from tests.released.operations import RELEASED, parse, still_serves

OUTPUTS = {"CAST": {"dtype": np.int32}, "QUANTIZE": {"dtype": np.uint8, "scale": 0.01}}


def evaluate(operation, positional, named):
    builder, fed = nnexec.Builder(), []

    def given(value):
        if type(value) is tuple:
            return list(map(given, value))
        if not isinstance(value, Data):
            return value
        array, scale, zero_point, kind = value
        fed.append(array)
        return builder.input(array.shape, kind or array.dtype, scale=scale, zero_point=zero_point)

    name = operation.lower()
    method = getattr(builder, name + "_" * keyword.iskeyword(name))
    named = {name: given(value) for name, value in named.items()} | OUTPUTS.get(operation, {})
    results = method(*map(given, positional), **named)
    model = builder.finish(*results) if isinstance(results, tuple) else builder.finish(results)
    return nnexec.compile(model, drivers=["reference"]).run(*fed)


def test_the_listed_signatures():
    """tests/ops/test_operations_page.py holds the page to what the builder takes."""
    listed = parse((Path(__file__).parents[2] / "docs/operations.md").read_text("utf-8"))
    assert len(RELEASED) >= 118
    assert [old for old in RELEASED if not any(still_serves(new, old) for new in listed)] == []


@pytest.mark.parametrize("signature", RELEASED, ids=lambda each: each.operation)
def test_calls_by_name_by_position_and_with_defaults_agree(signature):
    named = arguments_of(signature)
    expected = evaluate(signature.operation, [], named)

    data = [value for value in named.values() if isinstance(value, Data)]
    rest = {name: value for name, value in named.items() if not isinstance(value, Data)}
    if variadic := [each.name for each in signature.inputs if each.is_variadic]:
        call = [*data, *rest.pop(*variadic)], rest  # it would take the parameters too
    else:
        call = [*data, *rest.values()], {}
    np.testing.assert_equal(evaluate(signature.operation, *call), expected)

    defaults = {each.name: each.default for each in signature.inputs if each.default is not None}
    brief = {k: value for k, value in named.items() if k not in defaults or value != defaults[k]}
    np.testing.assert_equal(evaluate(signature.operation, [], brief), expected)


@pytest.mark.parametrize(
    ("changed", "serves"),
    [
        ("F(a, b=1[, c=2]) -> x[, y]", True),
        ("F(a=0, b=1, c?) -> x", True),
        ("G(a, b=1) -> x", False),
        ("F(a) -> x", False),
        ("F(a, c=1) -> x", False),
        ("F(b=1, a) -> x", False),
        ("F(a, b=2) -> x", False),
        ("F(a, b) -> x", False),
        ("F(a, b=1, c) -> x", False),
        ("F(a, b=1) -> y, x", False),
    ],
)
def test_a_signature_may_only_grow(changed, serves):
    assert still_serves(*parse(changed), *parse("F(a, b=1) -> x")) is serves
