"""What cannot be exported is named, and leaves nothing behind."""

import os
import re
from unittest import mock

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native import isa
from nnexec.drivers.reference.driver import FUNCTIONS
from nnexec.exporting import library
from nnexec.ops.entry import CUSTOM_ENTRIES
from tests.runtime.graphs import unary
from tests.runtime.test_loop_slices import Body
from tests.runtime.test_state import Variable, initializer, ints, once
from tests.support.text import skip_gram
from tests.support.writer import Graph, Operator, Tensor, write, write_graphs

FREE = Tensor((1, 3), name="x", shape_signature=(-1, 3))
PLAIN = write(Operator("NEG", [FREE], [Tensor((1, 3), shape_signature=(-1, 3))]))


@pytest.fixture
def refusal(tmp_path):
    def export(model=PLAIN, name="net", kind=nnexec.NnexecError, **options):
        model = nnexec.load(model) if isinstance(model, bytes | os.PathLike) else model
        with pytest.raises(kind) as caught:
            nnexec.export(model, tmp_path / "deep/folder", name, **options)
        assert os.listdir(tmp_path) == []
        return str(caught.value)

    return export


@mock.patch.dict(CUSTOM_ENTRIES)
@mock.patch.dict(FUNCTIONS)
def test_every_operation_that_needs_python_is_named(refusal):
    nnexec.custom_operator("NotExported")(lambda operation, x: x)
    x, y, z = Tensor((5,)), Tensor((5,)), Tensor((5,), np.float64)
    content = write(
        Operator("NotExported", [x], [y]),
        Operator("WHERE", [y], [Tensor((), np.int64)]),
        Operator("CAST", [x], [z]),
        skip_gram(1),
    )
    message = refusal(content, kind=nnexec.UnsupportedError)
    assert message.startswith("<bytes>: it cannot be exported: ")
    for cause in "NotExported.* runs in Python", "WHERE.* depends on data", "SKIP_GRAM.* strings":
        assert [each for each in message.split("; ") if re.search(cause, each)]
    assert "CAST) runs in Python" in message


@pytest.mark.parametrize("is_inner", [False, True])
def test_a_loop_whose_shapes_change(refusal, is_inner):
    body = Body()
    if is_inner:
        content = body.finish_reading(body.slice([0, 0, 0], [("i", 0), 4, 3]))
    else:
        content = body.finish(body.add("CONCATENATION", [body.x, body.x]))
    culprit = (
        r"subgraph 2: operation \d+ \(\w+\)" if is_inner else r"exported: operation 0 \(WHILE\)"
    )
    assert re.search(f"{culprit} has a shape or a parameter that depends on data", refusal(content))


def test_a_variable_that_grows(refusal):
    operators = once()
    log = Variable("log", operators)
    operators.append(Operator("CONCATENATION", [log.read(), ints(1)], [longer := ints(3)]))
    log.assign(longer)
    content = write_graphs(Graph(*operators, outputs=[longer]), initializer(log=[0]))
    assert "variables take more than 32 sets of shapes" in refusal(content)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("split_concat_edgetpu", "edgetpu-custom-op"), ("model_invoking_error", "fake-op-double")],
)
def test_an_unknown_custom_operator(refusal, shared, name, cause):
    assert cause in refusal(shared / f"models/unsupported/{name}.tflite")


@pytest.mark.parametrize("name", ["", "7up", "a-b", "../x", "é", "a" * 65, "a\n", None, "pthread"])
def test_a_name_that_c_cannot_have(refusal, name):
    assert refusal(name=name, kind=nnexec.InputError).startswith("name ")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shapes": {"y": (1, 3)}}, "'y', which is not one of the inputs: ['x']"),
        ({"shapes": {"x": (2, 4)}}, "input 'x' has shape [?, 3], not shape [2, 4]"),
        ({"shapes": {"x": (-1, 3)}}, "must be whole numbers, 0 or more"),
        ({"shapes": {"x": (1.5, 3)}}, "must be whole numbers, 0 or more"),
        ({"shapes": {"x": (2**40, 3)}}, "limit"),
        ({"shapes": [(1, 3)]}, "shapes must map"),
        ({"builds": []}, "builds is empty"),
        ({"builds": ["sse9"]}, "'sse9'"),
        ({"arithmetic": "fast"}, "arithmetic has 'fast'"),
        ({"carry": ["z"]}, "'z'"),
        ({"model": "a.tflite"}, "export takes a Model"),
    ],
)
def test_bad_arguments(refusal, options, cause):
    assert cause in refusal(**options)


def test_a_build_that_this_cpu_cannot_run(refusal):
    for build in set(isa.BUILDS).difference(isa.available()):
        assert repr(build) in refusal(builds=["generic", build])


def test_a_built_model_needs_its_shapes(refusal):
    assert "its shape must be given" in refusal(unary("ABS", shape=(0, 2)))


def test_a_library_that_is_too_large(refusal, monkeypatch):
    monkeypatch.setattr(library, "MAX_BYTES", 100)
    assert "the limit is 100" in refusal()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"PATH": "", "CC": ""}, "needs a C compiler, and none is found"),
        ({"CC": "no-such-cc"}, "needs a C compiler, and CC names 'no-such-cc'"),
        ({"CFLAGS": "--no-such-flag"}, "no-such-flag"),
    ],
)
def test_no_compiler_that_works(refusal, monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert cause in refusal()


def test_earlier_files_outlast_a_failure(tmp_path, monkeypatch):
    folder = tmp_path / 'a "b" é'
    before = {path: path.read_bytes() for path in nnexec.export(nnexec.load(PLAIN), folder, "net")}
    monkeypatch.setenv("CC", "false")
    with pytest.raises(nnexec.UnsupportedError, match="failed"):
        nnexec.export(nnexec.load(PLAIN), folder, "net", shapes={"x": (2, 3)})
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("output", "cause"),
    [("file", "it is not a folder"), ("file/inside", "Not a directory"), (".", "it is a folder")],
)
def test_an_output_that_is_in_the_way(tmp_path, output, cause):
    (tmp_path / "file").touch()
    (tmp_path / "libnet.so").mkdir()
    with pytest.raises(nnexec.InputError, match=cause):
        nnexec.export(nnexec.load(PLAIN), tmp_path / output, "net")
    assert sorted(os.listdir(tmp_path)) == ["file", "libnet.so"]
