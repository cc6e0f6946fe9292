"""A file's empty constant has no bytes, and is a value all the same."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnexec
from nnexec.cli import main
from nnexec.graph import Lifetime
from nnexec.litert import Interpreter
from tests.support import writer
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.strategies import FAMILIES, cases
from tests.support.writer import Graph, Operator, Tensor, constant, inputs_of, write, write_graphs

SHAPES = [(0,), (0, 3), (2, 0, 4)]
DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "c8", "c16", "?"]
ROWS = np.float32([[1, 2, 3], [4, 5, 6]])


def empty(shape=(0, 3), dtype=np.float32, **named):
    return constant(np.empty(shape, dtype), **named)


def interpret(content, inputs):
    interpreter = Interpreter(model_content=content)
    indices = [each["index"] for each in interpreter.get_input_details()]
    for index, array in zip(indices, inputs, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in zip(indices, inputs, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def assert_gives(content, inputs, expected, tolerance=0):
    """On both drivers, in a first run, a warm one and a pickled copy, and through `Interpreter`."""
    for drivers in None, ["reference"]:
        model = compiled(content, drivers=drivers)
        for each in model, model, pickle.loads(pickle.dumps(model)):
            assert_same(each.run(*inputs), expected, tolerance)
    assert_same(interpret(content, inputs), expected, tolerance)


def joined(first):
    return write(Operator("CONCATENATION", [first, Tensor((2, 3))], [Tensor((2, 3))], axis=0))


@pytest.mark.parametrize("name", ["loop_from_empty", "empty_constant_concat"])
def test_converted_models(shared, name):
    with np.load(shared / f"cases/{name}.npz") as arrays:
        inputs, outputs = (
            [arrays[key] for key in sorted(arrays) if key.startswith(side)]
            for side in ("in", "out")
        )
    assert_gives((shared / f"cases/{name}.tflite").read_bytes(), inputs, outputs, FLOAT_TOLERANCE)


@pytest.mark.parametrize("signature", [None, (0, 3), (-1, 3)])
@pytest.mark.parametrize("storage", ["no buffer", "buffer 0", "no data", "empty data", "appended"])
def test_every_way_to_store_one(monkeypatch, storage, signature):
    table = writer._File.table

    def without_buffers(self, kind, **fields):
        if kind == "Tensor":
            fields["buffer"] = None if storage == "no buffer" else 0
            self.ForceDefaults(True)
        return table(self, kind, **fields)

    if storage in ("no buffer", "buffer 0"):
        monkeypatch.setattr(writer._File, "table", without_buffers)
    first, rows = empty(shape_signature=signature), Tensor((2, 3))
    first = replace(first, value=None) if storage == "no data" else first
    graph = Graph(Operator("CONCATENATION", [first, rows], [Tensor((2, 3))], axis=0), inputs=[rows])
    assert_gives(write_graphs(graph, data_start=4096 * (storage == "appended")), [ROWS], [ROWS])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_as_the_output_of_a_model(shape, dtype):
    nothing = empty(shape, dtype)
    content = write(inputs=[], outputs=[nothing])
    assert_gives(content, [], [nothing.value])
    target = np.empty(shape, dtype)
    assert compiled(content).run(out=[target])[0] is target


def test_of_int4():
    nothing = Tensor((0, 3), "INT4", 0.5)
    content = write(Operator("DEQUANTIZE", [nothing], [Tensor((0, 3))]), inputs=[])
    assert_gives(content, [], [np.empty((0, 3), np.float32)])


def outcome(operator, fed, **options):
    try:
        return compiled(write(operator), **options).run(*map(fed.get, inputs_of(operator)))
    except nnexec.NnexecError:
        return []


@pytest.mark.parametrize("family", [each for each in FAMILIES if not each.startswith("network")])
@settings(max_examples=max(settings().max_examples // 50, 2))
@given(data=st.data())
def test_an_operator_takes_one_as_it_takes_an_empty_input(family, data):
    """All the axes of one drawn size become empty."""
    case = data.draw(cases(family))
    operator = case.operators[0]
    fed = dict(zip(inputs_of(*case.operators), case.inputs, strict=True))
    tensors = [each for each in operator.inputs if each and not each.is_variable]
    size = data.draw(st.sampled_from(sorted({n for each in tensors for n in each.shape}) or [0]))

    def emptied(is_constant):
        changed = {}
        for each in (each for each in tensors if size in each.shape):
            shape = tuple(0 if n == size else n for n in each.shape)
            value = np.empty(shape, np.int8 if isinstance(each.dtype, str) else each.dtype)
            changed[each] = replace(each, shape=shape, value=value if is_constant else None)
            fed[changed[each]] = value
        inputs = [changed.get(each, each) for each in operator.inputs]
        named = {"intermediates": operator.intermediates, "custom": operator.custom}
        return Operator(operator.name, inputs, operator.outputs, **named, **operator.options)

    expected = outcome(emptied(False), fed, drivers=["reference"])
    for drivers in None, ["reference"]:
        assert_same(outcome(emptied(True), fed, drivers=drivers), expected, FLOAT_TOLERANCE)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("flag", [False, True])
def test_as_an_argument_and_a_result_of_if(shape, flag):
    passed, own = Tensor(shape), empty((5, 0))
    branch = Operator(
        "IF",
        [Tensor((1,), np.bool_), empty(shape)],
        [Tensor(shape)],
        then_subgraph_index=1,
        else_subgraph_index=2,
    )
    arms = Graph(inputs=[passed], outputs=[passed]), Graph(inputs=[passed], outputs=[own])
    expected = np.empty(shape if flag else own.shape, np.float32)
    assert_gives(write_graphs(Graph(branch), *arms), [np.array([flag])], [expected])


@pytest.mark.parametrize("steps", [0, 3])
def test_as_the_start_of_a_loop(steps):
    left, rows = Tensor((1,), np.int32), Tensor((0, 3), shape_signature=(-1, 3))
    ends = [replace(left), replace(rows)]
    loop = Operator("WHILE", [left, empty()], ends, cond_subgraph_index=1, body_subgraph_index=2)
    test = Operator("GREATER", [left, constant([0], np.int32)], [Tensor((1,), np.bool_)])
    count = Operator("SUB", [left, constant([1], np.int32)], ends[:1])
    grow = Operator("CONCATENATION", [rows, constant(ROWS)], ends[1:], axis=0)
    content = write_graphs(Graph(loop), Graph(test, inputs=[left, rows]), Graph(count, grow))
    assert_gives(content, [np.int32([steps])], [np.int32([0]), np.tile(ROWS, (steps, 1))])


def test_as_the_first_value_of_a_variable():
    handle, past, grown = Tensor((), "RESOURCE"), Tensor((0, 3)), Tensor((2, 3))
    opening = Operator("VAR_HANDLE", [], [handle], shared_name="past")
    step = Graph(
        Operator("CALL_ONCE", [], [], init_subgraph_index=1),
        opening,
        Operator("READ_VARIABLE", [handle], [past]),
        Operator("CONCATENATION", [past, Tensor((2, 3))], [grown], axis=0),
        Operator("ASSIGN_VARIABLE", [handle, grown], []),
        outputs=[past],
    )
    start = Graph(opening, Operator("ASSIGN_VARIABLE", [handle, empty()], []))
    for drivers in None, ["reference"]:
        model = compiled(write_graphs(step, start), drivers=drivers)
        for count in range(3):
            assert_same(model.run(ROWS), [np.tile(ROWS, (count, 1))])


@pytest.mark.parametrize("data_start", [0, 4096])
def test_inputs_results_and_variables_are_not_constants(data_start):
    source, inner, result = (empty(shape_signature=(-1, 3)) for _ in range(3))
    negations = Operator("NEG", [source], [inner]), Operator("NEG", [inner], [result])
    graph = Graph(*negations, inputs=[source], outputs=[result, empty(is_variable=True)])
    content = write_graphs(graph, data_start=data_start)
    assert [each.lifetime for each in nnexec.load(content).main.operands] == [
        Lifetime.SUBGRAPH_INPUT,
        Lifetime.TEMPORARY_VARIABLE,
        Lifetime.SUBGRAPH_OUTPUT,
        Lifetime.VARIABLE,
    ]
    assert_gives(content, [ROWS], [ROWS, source.value])


def test_one_that_is_written_too_late_is_no_constant():
    late = Tensor((0, 3))
    content = write(Operator("NEG", [late], [Tensor((0, 3))]), Operator("NEG", [empty()], [late]))
    with pytest.raises(nnexec.ModelError, match="before it has a value"):
        compiled(content)


def test_it_can_be_kept_and_read_but_not_set():
    content, nothing = joined(empty()), empty().value
    assert_same(compiled(content, keep=[0]).run(ROWS), [ROWS, nothing])
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    assert_same([interpreter.get_tensor(0), interpreter.tensor(0)()], [nothing] * 2)
    with pytest.raises(ValueError, match="it is a constant"):
        interpreter.set_tensor(0, nothing)


def test_a_slice_leaves_out_only_its_reader():
    rows = Tensor((2, 3))
    join = Operator("CONCATENATION", [empty(), Tensor((2, 3))], [rows], axis=0)
    cut = nnexec.slice(nnexec.load(write(join, Operator("NEG", [rows], [Tensor((2, 3))]))), 8)
    assert cut.operations == (1,)
    assert "NNAPI cannot declare an empty tensor" in cut.dropped[0]
    assert_same(nnexec.compile(cut.model).run(ROWS), [-ROWS])


@pytest.mark.parametrize("command", [["inspect"], ["inspect", "--json"]])
def test_the_command_describes_its_model(tmp_path, capsys, command):
    (tmp_path / "model.tflite").write_bytes(joined(empty()))
    assert main([*command, str(tmp_path / "model.tflite")]) == 0
    printed = capsys.readouterr().out
    assert "CONCATENATION" in printed
    assert "before it has a value" not in printed
