"""Null pointers, and the states and rules of models, devices, compilations and memory."""

import ctypes
import mmap

import numpy as np
import pytest

from nnexec.capi.model import Model
from nnexec.conformance.case import Case, CaseOperand, CaseSubgraph
from nnexec.graph import Operation
from tests.capi.client import CODES, PROTOTYPES, counted, listed, operand_type
from tests.capi.support import (
    FLOATS,
    READ_WRITE,
    U32,
    constant_addition,
    described,
    doubling,
    evaluate,
    mapped,
    refused,
)
from tests.support.vectors import addition


@pytest.mark.parametrize("name", [n for n, (result, _) in PROTOTYPES.items() if result == "int"])
def test_each_null_pointer_is_refused(nn, name):
    parameters = PROTOTYPES[name][1]
    # It is refused before any handle is used, so any object will do for one.
    stand_in, scratch = object(), np.zeros(8, np.uint64)

    def argument(parameter):
        if "* const*" in parameter:
            return listed([id(stand_in)])[0]
        is_handle = parameter.count("*") == 1 and "ANeuralNetworks" in parameter
        is_handle &= "OperandType" not in parameter and "Params" not in parameter
        return id(stand_in) if is_handle else scratch if "*" in parameter else 1

    may_be_null = "const ANeuralNetworksOperandType* type" if "Execution" in name else ""
    needed = [k for k, each in enumerate(parameters) if "*" in each and each != may_be_null]
    assert needed
    for position in needed:
        arguments = [None if k == position else argument(p) for k, p in enumerate(parameters)]
        with refused("UNEXPECTED_NULL"):
            getattr(nn, name.lstrip("_"))(*arguments)


def test_null_may_be_freed_and_a_refused_handle_is_null(nn):
    for name in PROTOTYPES:
        if name.endswith("_free"):
            getattr(nn, name)(None)
    handle = ctypes.c_void_p(1)
    with refused("UNEXPECTED_NULL"):
        nn.Execution_create(None, ctypes.byref(handle))
    assert handle.value is None


def test_failures_are_logged_and_no_exception_escapes(nn, caplog, monkeypatch):
    model = nn.get("Model_create")
    with refused("BAD_DATA"):
        nn.Model_addOperand(model, operand_type("TENSOR_QUANT8_ASYMM", [2]))
    assert "ANeuralNetworksModel_addOperand: BAD_DATA: model: operand 0: its scale" in caplog.text
    for kind, code in (MemoryError, "OUT_OF_MEMORY"), (SystemExit, "OP_FAILED"):

        def fail(*_, kind=kind):
            raise kind("planted")

        monkeypatch.setattr(Model, "add_operand", fail)
        with refused(code):
            nn.Model_addOperand(model, operand_type("INT32"))
        assert f"{code}: planted" in caplog.text


def test_a_model_changes_only_before_finish_and_is_used_only_after(nn):
    model, other = nn.model(addition(), finish=False), nn.get("Model_create")
    nn.Model_addOperand(other, operand_type("MODEL"))
    devices = listed([nn.devices()["native"]])
    uses = [
        lambda: nn.get("Compilation_create", model),
        lambda: nn.get("Compilation_createForDevices", model, *devices),
        lambda: nn.Model_getSupportedOperationsForDevices(model, *devices, np.zeros(1, bool)),
        lambda: nn.Model_setOperandValueFromModel(other, 0, model),
    ]
    changes = [
        lambda: nn.Model_addOperand(model, operand_type("INT32")),
        lambda: nn.Model_setOperandValue(model, 2, np.zeros(1, np.int32), 4),
        lambda: nn.Model_relaxComputationFloat32toFloat16(model, True),
        lambda: nn.add_operation(model, "ADD", [0, 1, 2], [3]),
        lambda: nn.Model_identifyInputsAndOutputs(model, *counted([0]), *counted([3])),
        lambda: nn.Model_finish(model),
    ]
    for use in uses:
        with refused("BAD_STATE"):
            use()
    nn.Model_finish(model)
    for use in uses:
        use()
    for change in changes:
        with refused("BAD_STATE"):
            change()


def test_an_operation_is_checked_when_it_is_added(nn):
    model = nn.model(addition(), finish=False)
    nn.Model_addOperand(model, operand_type("TENSOR_FLOAT32", [1, 1, 1, 1, 3]))
    nn.Model_setOperandValue(model, 4, np.zeros(3, np.float32), 12)
    for code, inputs in (-1, [0]), (106, [0]), (0, [0, 1]), (0, [0, 2, 2]), (0, [0, 9, 2]):
        with refused("BAD_DATA"):
            nn.Model_addOperation(model, code, *counted(inputs), *counted([3]))
    with refused("BAD_DATA"):  # for its rank
        nn.add_operation(model, "ADD", [0, 4, 2], [3])
    assert evaluate(nn, model, [1, 2, 3], finish=True) == [11, 22, 33]


@pytest.mark.parametrize(("count", "expected"), [(32, 1), (33, 5)])
def test_128_bytes_are_copied_and_more_are_referenced(nn, count, expected):
    model, value = constant_addition(nn, count), np.ones(count, np.float32)
    with refused("BAD_DATA"):
        nn.Model_setOperandValue(model, 1, value, value.nbytes - 1)
    nn.Model_setOperandValue(model, 1, value, value.nbytes)
    value[:] = 5
    assert evaluate(nn, model, [0] * count, finish=True) == [expected] * count


@pytest.mark.parametrize("offset", [8, 5])
def test_a_constant_outlives_its_memory_handle(nn, offset):
    model = constant_addition(nn, 3)
    content = np.frombuffer(bytes(offset) + np.float32([4, 5, 6]).tobytes(), np.uint8)
    memory, _ = mapped(nn, content, mmap.PROT_READ)
    for wrong in (offset + 1, 12), (offset, 8), (2**64 - 4, 12):
        with refused("BAD_DATA"):
            nn.Model_setOperandValueFromMemory(model, 1, memory, *wrong)
    nn.Model_setOperandValueFromMemory(model, 1, memory, offset, 12)
    nn.Memory_free(memory)
    assert evaluate(nn, model, [1, 1, 1], finish=True) == [5, 6, 7]


def test_the_devices_are_the_drivers(nn):
    def facts(device):
        nn.Device_wait(device)
        assert nn.get("Device_getVersion", device, kind=ctypes.c_char_p).startswith(b"nnexec")
        kind = nn.get("Device_getType", device, kind=ctypes.c_int32)
        return kind, nn.get("Device_getFeatureLevel", device, kind=ctypes.c_int64)

    found = {name: facts(device) for name, device in nn.devices().items()}
    expected = {"native": (2, 1000008), "reference": (2, 1000008), "hexagon": (4, 27)}
    assert found.items() >= expected.items()
    with refused("BAD_DATA"):
        nn.get("getDevice", len(found))
    assert nn.getRuntimeFeatureLevel() == 1000008
    assert (nn.getDefaultLoopTimeout(), nn.getMaximumLoopTimeout()) == (2 * 10**9, 15 * 10**9)


def test_support_is_reported_in_the_order_of_adding(nn):
    kind = "TENSOR_QUANT8_ASYMM"
    operands = (
        CaseOperand(kind, (4,), "SUBGRAPH_INPUT", 1.0),
        CaseOperand(kind, (4,), "TEMPORARY_VARIABLE", 1.0),
        CaseOperand(kind, (4,), "SUBGRAPH_OUTPUT", 1 / 128, 128),
    )
    operations = Operation("TANH", (1,), (2,)), Operation("RELU", (0,), (1,))
    model = nn.model(Case("unsorted", (CaseSubgraph(operands, operations, (0,), (2,)),)))

    def supported(*names):
        flags, devices = np.zeros(2, bool), listed([nn.devices()[name] for name in names])
        nn.Model_getSupportedOperationsForDevices(model, *devices, flags)
        return flags.tolist()

    assert supported("hexagon") == [False, True]
    assert supported("hexagon", "native") == supported("reference") == [True, True]
    for names in (), ("native", "native"):
        with refused("BAD_DATA"):
            supported(*names)
    compilation = nn.compile(model, "hexagon", finish=False)
    with refused("BAD_DATA"):
        nn.Compilation_finish(compilation)
    with refused("BAD_STATE"):
        nn.get("Execution_create", compilation)


def test_of_listed_devices_the_cheapest_is_chosen(nn):
    handle = nn.compile(nn.model(addition()), "reference", "native")
    compiled = ctypes.cast(handle, ctypes.py_object).value.finished
    assert [step.driver for step in compiled.steps] == ["native"]


def test_a_compilation_changes_only_before_finish_and_is_used_only_after(nn, tmp_path):
    compilation = nn.compile(nn.model(addition()), "native", finish=False)
    changes = [
        lambda: nn.Compilation_setPreference(compilation, CODES["PREFER_LOW_POWER"]),
        lambda: nn.Compilation_setPriority(compilation, CODES["PRIORITY_HIGH"]),
        lambda: nn.Compilation_setCaching(compilation, bytes(tmp_path), bytes(32)),
        lambda: nn.Compilation_setTimeout(compilation, 2**64 - 1),
        lambda: nn.Compilation_finish(compilation),
    ]
    queries = [name for name in PROTOTYPES if "Preferred" in name]
    for name in "Execution_create", "Burst_create":
        with refused("BAD_STATE"):
            nn.get(name, compilation)
    with refused("BAD_STATE"):
        nn.get(queries[0], compilation, 0, kind=U32)
    for setter in nn.Compilation_setPreference, nn.Compilation_setPriority:
        with refused("BAD_DATA"):
            setter(compilation, 3)
    for change in changes:
        change()
    for change in changes:
        with refused("BAD_STATE"):
            change()
    assert [nn.get(name, compilation, 0, kind=U32) for name in queries] == [64] * 4
    with refused("BAD_DATA"):
        nn.get(queries[0], compilation, 1, kind=U32)


def test_a_compilation_misses_its_deadline(nn):
    compilation = nn.compile(nn.model(addition()), "native", finish=False)
    nn.Compilation_setTimeout(compilation, 1)
    with refused("MISSED_DEADLINE_TRANSIENT"):
        nn.Compilation_finish(compilation)


def test_the_environment_sets_the_threads(nn, monkeypatch, caplog):
    for wrong, cause in ("many", "NNEXEC_THREADS must be"), ("0", "from 1 to 256"):
        monkeypatch.setenv("NNEXEC_THREADS", wrong)
        with refused("BAD_DATA"):
            nn.compile(nn.model(addition()))
        assert cause in caplog.text
    monkeypatch.setenv("NNEXEC_THREADS", "2")
    assert evaluate(nn, nn.model(addition()), [1, 2, 3]) == [11, 22, 33]


def test_what_cannot_be_mapped_is_refused(nn, tmp_path):
    (tmp_path / "file").write_bytes(bytes(16))
    with (tmp_path / "file").open("rb") as file:
        for size, fd, offset in (0, file.fileno(), 0), (4, -1, 0), (16, file.fileno(), 1):
            with refused("BAD_DATA"):
                nn.get("Memory_createFromFd", size, mmap.PROT_READ, fd, offset)
        with refused("UNMAPPABLE"):
            nn.get("Memory_createFromFd", 16, READ_WRITE, file.fileno(), 0)
    assert nn.library.ASharedMemory_create(None, ctypes.c_size_t(0)) == -1


def test_arguments_lie_in_memory(nn):
    execution = nn.execution(nn.compile(nn.model(addition())))
    memory, view = mapped(nn, np.float32([0, 1, 2, 3, 0, 0, 0, 9]))
    frozen, _ = mapped(nn, np.zeros(3, np.float32), mmap.PROT_READ)
    for wrong in (memory, 24, 12), (memory, 0, 0), (memory, 16, 16), (frozen, 0, 12):
        with refused("BAD_DATA"):
            nn.Execution_setOutputFromMemory(execution, 0, None, *wrong)
    nn.Execution_setInputFromMemory(execution, 0, None, memory, 4, 12)
    nn.Execution_setOutputFromMemory(execution, 0, None, memory, 16, 12)
    nn.Memory_free(memory)
    nn.Execution_compute(execution)
    assert view.tolist() == [0, 1, 2, 3, 11, 22, 33, 9]


def test_described_memory_carries_a_value_between_executions(nn):
    compilation, declared = doubling(nn), operand_type(FLOATS, [3])
    first, second = (described(nn, compilation, "Input", "Output", dimensions=[3]) for _ in "12")
    shared, view = mapped(nn, np.float32([1, 2, 3]))

    def double(source, target):
        execution = nn.execution(compilation)
        nn.Execution_setInputFromMemory(execution, 0, declared, source, 0, 0)
        nn.Execution_setOutputFromMemory(execution, 0, None, target, 0, 0)
        nn.Execution_compute(execution)

    with refused("BAD_DATA"):
        nn.Memory_copy(first, shared)
    with refused("OP_FAILED"):
        double(first, second)
    nn.Memory_copy(shared, first)
    double(first, second)
    double(second, first)
    nn.Memory_copy(first, second)
    nn.Memory_copy(second, shared)
    assert view.tolist() == [4, 8, 12]
    for target in first, described(nn, compilation, "Input"):
        with refused("BAD_DATA"):
            double(first, target)
    with refused("BAD_DATA"):
        nn.Execution_setInputFromMemory(nn.execution(compilation), 0, declared, first, 0, 12)
    with refused("BAD_DATA"):
        nn.Model_setOperandValueFromMemory(constant_addition(nn, 3), 1, first, 0, 12)


def test_mapped_memory_is_copied_only_to_its_own_size(nn):
    (source, _), (target, view) = mapped(nn, np.uint8([1, 2])), mapped(nn, np.uint8([0, 0]))
    nn.Memory_copy(source, target)
    assert view.tolist() == [1, 2]
    for wrong, _ in mapped(nn, np.uint8([0])), mapped(nn, np.uint8([0, 0]), mmap.PROT_READ):
        with refused("BAD_DATA"):
            nn.Memory_copy(source, wrong)


def test_a_description_checks_each_call(nn):
    floats, description = nn.compile(nn.model(addition())), nn.get("MemoryDesc_create")
    integers = nn.compile(nn.model(addition(kind="TENSOR_INT32")))
    unfinished = nn.compile(nn.model(addition()), finish=False)
    with refused("BAD_DATA"):
        nn.MemoryDesc_finish(description)
    nn.MemoryDesc_addOutputRole(description, floats, 0, 0.5)
    for role in (floats, 1, 1), (floats, 0, 0), (integers, 0, 1), (unfinished, 0, 1):
        with refused("BAD_DATA"):
            nn.MemoryDesc_addInputRole(description, *role)
    with refused("BAD_DATA"):
        nn.MemoryDesc_addOutputRole(description, floats, 0, 1)
    with refused("BAD_DATA"):
        nn.MemoryDesc_setDimensions(description, *counted([4]))
    with refused("BAD_STATE"):
        nn.get("Memory_createFromDesc", description)
    nn.MemoryDesc_finish(description)
    with refused("BAD_STATE"):
        nn.MemoryDesc_addInputRole(description, floats, 0, 1)


def test_what_needs_android_is_refused(nn):
    with refused("OP_FAILED"):
        nn.get("Memory_createFromAHardwareBuffer", bytes(8))
    with refused("BAD_DATA"):
        nn.get("Event_createFromSyncFenceFd", 1)
    array, fd = np.zeros(3, np.float32), np.int32([7])
    execution = nn.execution(nn.compile(nn.model(addition())), [array], [array])
    event = nn.get("Execution_startCompute", execution)
    with refused("BAD_DATA"):
        nn.Event_getSyncFenceFd(event, fd)
    nn.Event_free(event)
    assert fd[0] == -1


@pytest.mark.parametrize("devices", [(), ("native",)])
def test_a_compilation_is_cached_by_its_content_and_not_its_token(nn, tmp_path, devices):
    folder, x, result = tmp_path / "é", np.float32([1, 2]), np.zeros(2, np.float32)
    seen = []
    for value in 3, 4, 3:
        model = constant_addition(nn, 2)
        nn.Model_setOperandValue(model, 1, np.float32([value, value]), 8)
        nn.Model_finish(model)
        compilation = nn.compile(model, *devices, finish=False)
        nn.Compilation_setCaching(compilation, bytes(folder), bytes(32))
        nn.Compilation_finish(compilation)
        execution = nn.execution(compilation, [x], [result])
        nn.Execution_compute(execution)
        nn.Execution_free(execution)
        nn.Compilation_free(compilation)
        assert result.tolist() == [1 + value, 2 + value]
        seen.append({each.stat().st_ino for each in folder.iterdir()})
    assert seen[0] < seen[1] == seen[2]
