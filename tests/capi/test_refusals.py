"""When the library refuses a faulty model: no sooner than Android does, and never silently."""

import ctypes
import re

import numpy as np
import pytest

import nnexec
from nnexec.conformance import build_model
from nnexec.conformance.case import Case, CaseOperand, CaseSubgraph
from nnexec.graph import Operation
from tests.capi.client import CODES, OperandType, counted, listed, operand_type
from tests.capi.support import FLOATS, described, evaluate, mapped, refused
from tests.support.vectors import addition, operand, with_operand

U8, S8, INTS = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED", "TENSOR_INT32"
U16, S16, FLAGS = "TENSOR_QUANT16_ASYMM", "TENSOR_QUANT16_SYMM", "TENSOR_BOOL8"
INT, REAL, FLAG = ("INT32",), ("FLOAT32",), ("BOOL",)
IMAGE, OEM_SCALAR, OEM_TENSOR, OEM_OPERATION = (1, 4, 4, 1), 10000, 10001, 10000


def declared(nn, *types):
    model = nn.get("Model_create")
    for each in types:
        nn.Model_addOperand(model, operand_type(*each))
    return model


def add(nn, model, kind, inputs, outputs):
    """An operation on the model's first operands, which are then its inputs and outputs."""
    ends = range(inputs), range(inputs, inputs + outputs)
    nn.add_operation(model, kind, *ends)
    nn.Model_identifyInputsAndOutputs(model, *counted(ends[0]), *counted(ends[1]))


def layer(bias_scale, *parameters, weights=(1, 1, 1, 1)):
    return [(U8, IMAGE, 0.5), (U8, weights, 0.5), (INTS, [1], bias_scale), *parameters]


LATE = {
    "CONV_2D": (layer(1, *[INT] * 4), [(U8, IMAGE, 1)], "bias.* has scale 1, but needs 0.25"),
    "DEPTHWISE_CONV_2D": (layer(1, *[INT] * 5), [(U8, IMAGE, 1)], "bias.* has scale 1"),
    "GROUPED_CONV_2D": (layer(1, *[INT] * 5, FLAG), [(U8, IMAGE, 1)], "bias.* has scale 1"),
    "TRANSPOSE_CONV_2D": (layer(1, *[INT] * 7, FLAG), [(U8, IMAGE, 1)], "bias.* has scale 1"),
    "FULLY_CONNECTED": (layer(1, INT, weights=(1, 16)), [(U8, (1, 1), 1)], "bias.* has scale 1"),
    "ROI_POOLING": (
        [(U8, IMAGE, 1), (U16, (1, 4), 1), (INTS, [1]), INT, INT, REAL, REAL, FLAG],
        [(U8, IMAGE, 1)],
        "boxes.* but needs 0.125 and 0",
    ),
    "GENERATE_PROPOSALS": (
        [
            *[(U8, IMAGE, 1), (U8, (1, 4, 4, 4), 1), (S16, (1, 4), 1), (U16, (1, 2), 0.125)],
            *[REAL, REAL, INT, INT, REAL, REAL, FLAG],
        ],
        [(U8, [0], 1), (U16, (0, 4), 0.125), (INTS, [0])],
        "anchors.* but needs 0.125 and 0",
    ),
    "TANH": ([(U8, [4], 1)], [(U8, [4], 1)], "output.* but needs 0.0078125 and 128"),
    "LOGISTIC": ([(S8, [4], 1)], [(S8, [4], 1 / 256)], "output.* but needs 0.00390625 and -128"),
    "SOFTMAX": ([(S8, [1, 4], 1), REAL], [(S8, [1, 4], 1)], "output.* but needs 0.00390625"),
    "L2_NORMALIZATION": ([(U8, IMAGE, 1)], [(U8, IMAGE, 1)], "output.* but needs 0.0078125"),
    "PAD_V2": ([(FLOATS, [4]), (INTS, [2]), REAL], [(FLOATS, [0])], "paddings.* has rank 1"),
    "SPACE_TO_BATCH_ND": (
        [(FLOATS, IMAGE), (INTS, [2]), (INTS, [4])],
        [(FLOATS, [0] * 4)],
        "paddings.* has rank 1",
    ),
}


@pytest.mark.parametrize("kind", LATE)
def test_scales_and_the_ranks_of_parameters_are_refused_by_finish(nn, caplog, kind):
    inputs, outputs, cause = LATE[kind]
    model = declared(nn, *inputs, *outputs)
    add(nn, model, kind, len(inputs), len(outputs))
    with refused("BAD_DATA"):
        nn.Model_finish(model)
    assert re.search(rf"operation 0 \({kind}\): its {cause}", caplog.text)


def test_the_python_builder_refuses_them_at_once():
    builder = nnexec.Builder()
    source = builder.input([4], np.uint8, scale=1)
    with pytest.raises(nnexec.ModelError, match=r"needs 0\.0078125 and 128"):
        builder.tanh(source, scale=1)


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        ("TRANSPOSE", [FLOATS, (INTS, [5])]),
        ("SQUEEZE", [FLOATS, (INTS, [1])]),
        ("DEQUANTIZE", ["TENSOR_QUANT8_SYMM_PER_CHANNEL"]),
    ],
)
def test_rank_5_is_refused_though_an_operand_still_awaits_its_value(nn, caplog, kind, inputs):
    source, *others = inputs

    def attempt(rank):
        model = declared(nn, (source, [1] * rank), *others, (FLOATS,))
        add(nn, model, kind, len(inputs), 1)

    attempt(4)
    with refused("BAD_DATA"):
        attempt(5)
    assert "has rank 5, but needs rank 1 to 4" in caplog.text


def called(nn, kind, callees, arguments, results, early=True):
    """A model whose one operation is an IF or a WHILE. It is not finished."""
    condition = [(FLAGS, [1])] * (kind == "IF")
    model = declared(nn, *condition, ("MODEL",), ("MODEL",), *arguments, *results)
    first, count = len(condition), len(condition) + 2 + len(arguments)

    def refer():
        for index, callee in enumerate(callees, first):
            nn.Model_setOperandValueFromModel(model, index, callee)

    if early:
        refer()
    outputs = range(count, count + len(results))
    nn.add_operation(model, kind, range(count), outputs)
    refer()
    inputs = [*range(first), *range(first + 2, count)]
    nn.Model_identifyInputsAndOutputs(model, *counted(inputs), *counted(outputs))
    return model


VECTOR = FLOATS, [3]


@pytest.mark.parametrize(
    ("arguments", "results", "cause"),
    [
        ([(INTS, [3])], [VECTOR], "its argument 0 is int32"),
        ([VECTOR], [(INTS, [3])], "its output 0 is int32"),
        ([VECTOR, VECTOR], [VECTOR], "takes 1 inputs, but is given 2"),
        ([VECTOR], [VECTOR, VECTOR], "has 1 outputs, not 2"),
    ],
)
def test_an_if_must_agree_with_its_branches(nn, caplog, arguments, results, cause):
    branches = [nn.model(addition())] * 2
    nn.Model_finish(called(nn, "IF", branches, [VECTOR], [VECTOR]))
    with refused("BAD_DATA"):
        called(nn, "IF", branches, arguments, results)
    assert cause in caplog.text
    model = called(nn, "IF", branches, arguments, results, early=False)
    with refused("BAD_DATA"):
        nn.Model_finish(model)


def bad_activation():
    case = addition()
    main = case.main
    operands = (*main.operands[:2], operand("INT32", 999, "CONSTANT_COPY"), main.operands[3])
    return Case("bad", (CaseSubgraph(operands, main.operations, main.inputs, main.outputs),))


FAULTY = {
    "its activation must be from 0 to 3, not 999": bad_activation,
    "shapes [2] and [3] do not broadcast": lambda: with_operand(addition(), 0, dimensions=(2,)),
    "but is declared as [4]": lambda: with_operand(addition(), 3, dimensions=(4,)),
}


def supported(nn, model, name, count=1):
    flags = np.zeros(count, bool)
    nn.Model_getSupportedOperationsForDevices(model, *listed([nn.devices()[name]]), flags)
    return flags.tolist()


@pytest.mark.parametrize("cause", FAULTY)
@pytest.mark.parametrize("devices", [(), ("native", "nnapi-reference")])
def test_clashing_shapes_and_bad_parameters_fail_each_computation(nn, caplog, cause, devices):
    case = FAULTY[cause]()
    compilation = nn.compile(nn.model(case), *devices)
    source, result = (np.ones(each.dimensions, np.float32) for each in case.inputs + case.outputs)
    for _ in range(2):
        caplog.clear()
        with refused("OP_FAILED"):
            nn.Execution_compute(nn.execution(compilation, [source], [result]))
        assert "model: operation 0 (ADD): " in caplog.text
        assert cause in caplog.text
    assert (result == 1).all()
    with pytest.raises(nnexec.ModelError):
        build_model(case)


def test_only_the_reference_takes_such_a_model(nn, caplog):
    model = nn.model(bad_activation())
    assert supported(nn, model, "reference") == [True]
    assert supported(nn, model, "native") == [False]
    with refused("BAD_DATA"):
        nn.compile(model, "native")
    assert "not 999" in caplog.text


def test_the_fault_names_an_operation_as_it_was_added(nn, caplog):
    lifetimes = "SUBGRAPH_INPUT", "TEMPORARY_VARIABLE", "SUBGRAPH_OUTPUT"
    operands = tuple(map(CaseOperand, [FLOATS] * 3, [(3,), (3,), (2,)], lifetimes))
    operations = Operation("TANH", (1,), (2,)), Operation("RELU", (0,), (1,))
    case = Case("unsorted", (CaseSubgraph(operands, operations, (0,), (2,)),))
    arrays = np.ones(3, np.float32), np.ones(2, np.float32)
    with refused("OP_FAILED"):
        nn.Execution_compute(nn.execution(nn.compile(nn.model(case)), arrays[:1], arrays[1:]))
    assert "operation 0 (TANH): its output" in caplog.text


def test_a_caller_has_the_fault_of_its_subgraph(nn, caplog):
    branches = nn.model(bad_activation()), nn.model(addition())
    model = called(nn, "IF", branches, [VECTOR], [VECTOR])
    nn.Model_finish(model)
    arrays = np.ones(1, bool), np.ones(3, np.float32), np.ones(3, np.float32)
    with refused("OP_FAILED"):
        nn.Execution_compute(nn.execution(nn.compile(model), arrays[:2], arrays[2:]))
    assert "operation 0 (IF): model: operation 0 (ADD): its activation" in caplog.text


def test_its_failure_empties_the_memory_that_it_writes(nn):
    failing, source = nn.compile(nn.model(bad_activation())), np.ones(3, np.float32)
    memory, (shared, _) = described(nn, failing, "Output"), mapped(nn, source)
    nn.Memory_copy(shared, memory)
    nn.Memory_copy(memory, shared)
    execution = nn.execution(failing, [source])
    nn.Execution_setOutputFromMemory(execution, 0, None, memory, 0, 0)
    with refused("OP_FAILED"):
        nn.Execution_compute(execution)
    with refused("BAD_DATA"):
        nn.Memory_copy(memory, shared)


def oem_type(code, *dimensions):
    return OperandType(code, *counted(dimensions), 0, 0)


def test_oem_operands_take_values_and_do_not_stop_a_model(nn):
    model = nn.model(addition(), finish=False)
    nn.Model_addOperand(model, oem_type(OEM_SCALAR))
    nn.Model_addOperand(model, oem_type(OEM_TENSOR, 4))
    nn.Model_setOperandValue(model, 4, bytes(range(200)), 200)
    nn.Model_setOperandValue(model, 5, bytes(range(4)), 4)
    for wrong in (
        lambda: nn.Model_setOperandValue(model, 5, bytes(5), 5),
        lambda: nn.Model_addOperand(model, oem_type(OEM_SCALAR, 4)),
        lambda: nn.add_operation(model, "LOGICAL_NOT", [5], [5]),
    ):
        with refused("BAD_DATA"):
            wrong()
    assert evaluate(nn, model, [1, 2, 3], finish=True) == [11, 22, 33]


def oem_model(nn):
    """RELU, which is added first, reads what the OEM operation writes."""
    model = declared(nn, VECTOR, VECTOR, VECTOR)
    nn.add_operation(model, "RELU", [1], [2])
    nn.Model_addOperation(model, OEM_OPERATION, *counted([0]), *counted([1]))
    nn.Model_identifyInputsAndOutputs(model, *counted([0]), *counted([2]))
    nn.Model_finish(model)
    return model


def test_no_device_supports_the_oem_operation(nn, caplog):
    assert supported(nn, oem_model(nn), "reference", 2) == [True, False]
    caller = called(nn, "IF", [oem_model(nn), nn.model(addition())], [VECTOR], [VECTOR])
    nn.Model_finish(caller)
    for name in nn.devices():
        assert not supported(nn, oem_model(nn), name, 2)[1]
        assert supported(nn, caller, name) == [False]
    for devices in (), ("reference",):
        compilation = nn.compile(oem_model(nn), *devices, finish=False)
        with refused("BAD_DATA"):
            nn.Compilation_finish(compilation)
        with refused("BAD_STATE"):
            nn.get("Execution_create", compilation)
    assert "operation 1 is or calls an OEM_OPERATION, which no device supports" in caplog.text


def test_the_python_builder_has_no_oem_operation():
    builder = nnexec.IndexBuilder()
    ends = [[builder.add_operand(FLOATS, [3])] for _ in range(2)]
    with pytest.raises(nnexec.ModelError, match="no such operation"):
        builder.add_operation("OEM_OPERATION", *ends)


def test_no_dimensions_may_come_with_a_pointer(nn):
    """Android refuses this, but programs that were written for nnexec may rely on it."""
    model, size = nn.get("Model_create"), ctypes.c_uint32(7)
    nn.Model_addOperand(model, OperandType(CODES["INT32"], 0, ctypes.pointer(size), 0, 0))
    nn.Model_setOperandValue(model, 0, bytes(4), 4)
    with refused("BAD_DATA"):
        nn.Model_addOperand(model, OperandType(CODES[FLOATS], 1, None, 0, 0))


def test_the_reference_has_android_s_name_too(nn):
    assert list(nn.devices())[:3] == ["native", "reference", "hexagon"]
    for names in ["nnapi-reference"], ["reference", "nnapi-reference"]:
        handle = nn.compile(nn.model(addition()), *names)
        compiled = ctypes.cast(handle, ctypes.py_object).value.finished
        assert [step.driver for step in compiled.steps] == ["reference"]
