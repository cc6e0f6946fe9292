"""Our table of the schema's fields, against the schema that LiteRT ships."""

import contextlib
import inspect
import re
from unittest import mock

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as theirs
from flatbuffers import flexbuffers

import nnexec
from nnexec.ops.validation import file_form
from nnexec.tflite.builtin import Builtin
from nnexec.tflite.codes import OPERATORS, VERSIONS, Details, TensorType
from nnexec.tflite.flatbuffer import SCALARS, VECTORS, File, Table
from nnexec.tflite.operators import BUILTINS, EMPTY_TABLE
from nnexec.tflite.schema import tables
from tests.support.writer import (
    Graph,
    Operator,
    Tensor,
    constant,
    options_table,
    subbyte,
    write,
    write_graphs,
)

TABLES = tables()
OTHER_SPEC = bytes(flexbuffers.Dumps({"spec": "other"}))
SUPPORTED = [
    name for name in OPERATORS.values() if file_form(BUILTINS.get(name, Builtin()).entry or name)
]


def members(enumeration):
    return {name: code for name, code in vars(enumeration).items() if name[0] != "_"}


def their_fields(table):
    """Each field's number, type and default, by its name without underscores."""
    fields = {}
    for function in filter(re.compile(f"{table}Add[A-Z]").match, vars(theirs)):
        name, builder = function.removeprefix(f"{table}Add"), mock.Mock()
        getattr(theirs, function)(builder, 1)
        ((method, (number, _, default), _),) = builder.method_calls
        kind = method.removeprefix("Prepend").removesuffix("Slot").lower()
        if kind == "uoffsettrelative":
            source = inspect.getsource(getattr(getattr(theirs, table), name))
            if numbers := re.search(r"Get\(flatbuffers.number_types.(\w+)Flags", source):
                kind = f"[{numbers[1].lower()}]"
            elif inner := re.search(r"obj = (\w+)\(\)", source):
                kind = f"[{inner[1]}]" if "Vector(o)" in source else inner[1]
            else:
                kind = "[uint8]" if "String(" in source else "union"
        fields[name.lower()] = number, kind, default
    return fields


def their_type(kind):
    if kind in SCALARS:
        return np.dtype(SCALARS[kind].format).name
    return f"[{VECTORS[kind].name}]" if kind in VECTORS else kind


@pytest.fixture
def read(monkeypatch):
    """The fields that have been read, each with its table's name."""
    seen, kinds = set(), {id(layout.fields): name for name, layout in TABLES.items()}
    for method in "__getattr__", "extent", "member":

        def spy(table, name, *rest, original=getattr(Table, method)):  # noqa: B008
            seen.add((kinds[id(table.fields)], name))
            return original(table, name, *rest)

        monkeypatch.setattr(Table, method, spy)
    return seen


def effective(table):
    return {(table, name) for name, field in TABLES[table].fields.items() if field.has_effect}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_has_the_schemas_fields(table):
    fields, union, code = TABLES[table]
    ours = {
        k.replace("_", ""): (f.number, their_type(f.type), f.default) for k, f in fields.items()
    }
    assert ours == their_fields(table)
    if union:
        codes = theirs.BuiltinOptions2 if union.endswith("2") else theirs.BuiltinOptions
        assert code == getattr(codes, table)


def test_the_codes_are_the_schemas():
    assert {name: code for code, name in OPERATORS.items()} == members(theirs.BuiltinOperator)
    assert {each.name: each for each in TensorType} == members(theirs.TensorType)
    assert list(Details) == list(members(theirs.QuantizationDetails).values())
    assert theirs.QuantizationDetails.BlockwiseQuantization == Details.BLOCKWISE


@pytest.mark.parametrize("name", SUPPORTED)
def test_an_operator_reads_every_option_that_has_an_effect(read, name):
    table, builtin = options_table(name), BUILTINS.get(name, Builtin())
    assert builtin.options in ("", table)
    if their_fields(table):
        if builtin.options:
            with contextlib.suppress(nnexec.ModelError):  # this file has no subgraph for a body
                builtin.read(File(EMPTY_TABLE).root(table))
        assert read - {("Model", "subgraphs")} == effective(table)


def test_loading_reads_every_other_field_that_has_an_effect(read):
    levels = [2, (np.int32([0, 1, 1]), np.uint16([0])), (np.uint8([0, 1]), np.uint8([0]))]
    sparse = Tensor((2, 2, 2), value=np.float32([1]), sparsity=((0, 1, 2), (), levels))
    blocks = subbyte([[1, 2]], "INT4", constant([[1]], np.float16), block=2)
    inputs = [sparse, blocks, Tensor((2,), np.int8, [1, 2]), Tensor(())]
    operators = (
        Operator("Mine", inputs, [Tensor((1,))]),
        Operator("SOFTMAX", inputs[3:], [Tensor((1,))], beta=1),
    )
    content = write_graphs(Graph(*operators, signature="main"), metadata=bytes(8))
    with pytest.warns(nnexec.MetadataWarning, match="M001"):
        assert nnexec.load(content).metadata is None
    expected = {pair for name in TABLES if not TABLES[name].union for pair in effective(name)}
    second_union = {("Operator", "builtin_options_2"), ("Operator", "builtin_options_2_type")}
    assert read - effective("SoftmaxOptions") == expected - second_union


def test_a_newer_version_gets_a_warning_and_runs():
    def absolute(version):
        return write(Operator("ABS", [Tensor((1,))], [Tensor((1,))], code_version=version))

    nnexec.load(absolute(VERSIONS["ABS"]))
    with pytest.warns(UserWarning, match="<bytes>: .* newer .*: ABS version 99, over 5") as caught:
        model = nnexec.load(absolute(99))
    assert caught[0].filename == __file__
    assert nnexec.compile(model).run(np.float32([-2])) == [2]


def test_the_known_versions_are_the_newest_that_litert_has(oracle):
    def is_registered(name, version):
        operator = Operator(name, [Tensor((1,))], [Tensor((1,))], code_version=version)
        return oracle.resolves(write(operator))

    registered = [name for name in OPERATORS.values() if is_registered(name, VERSIONS[name])]
    assert len(registered) > 150
    assert [k for k in VERSIONS if k != "CUSTOM" and is_registered(k, VERSIONS[k] + 1)] == []


@pytest.mark.parametrize(
    ("weights", "options", "words"),
    [
        (constant([[1]], np.int8, 1), {"quant_spec": OTHER_SPEC}, "with the quant_spec 'other'"),
        (Tensor((1, 1), fields={"external_buffer": 1}), {}, "float32 in an external buffer"),
        (Tensor((1, 1), "VARIANT"), {}, "from float32 and variant to float32"),
        (subbyte([[1]], "INT2"), {}, "from float32 and int2 to float32"),
    ],
)
def test_a_refusal_has_the_files_words(weights, options, words):
    operator = Operator("FULLY_CONNECTED", [Tensor((1, 1)), weights], [Tensor((1, 1))], **options)
    with pytest.raises(nnexec.UnsupportedError, match=words):
        nnexec.compile(nnexec.load(write(operator)))
