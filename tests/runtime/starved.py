"""Calls that the system refuses memory. Each scenario runs in a process of its own:

python -m tests.runtime.starved NAME
"""

import contextlib
import io
import pickle
import resource
import sys
import tempfile
import threading
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.cli import main
from nnexec.litert import Interpreter
from nnexec.runtime.nnapi import futures
from tests.capi.client import Client, Refused
from tests.capi.support import constant_addition, doubling
from tests.support.checks import compiled
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

MIB = 2**20
SHAPE = (MIB,)
ONES = np.ones(SHAPE, np.float32)
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function


@contextlib.contextmanager
def room(size):
    """Lets the address space grow by only `size` bytes."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def check_refusal(error, kinds):
    if isinstance(error, Refused):
        assert str(error) == "OUT_OF_MEMORY"
    else:
        assert error.code is nnexec.ResultCode.OUT_OF_MEMORY
        assert str(error).count("out of memory") == 1
        assert all(isinstance(error, kind) for kind in (MemoryError, *kinds))


def starve(call, *kinds):
    """Repeats the call with more room until it succeeds, so that each large allocation fails."""
    for size in range(MIB, 400 * MIB, 2 * MIB):
        try:
            with room(size):
                result = call()
        except (Refused, nnexec.ExecutionError) as error:
            check_refusal(error, kinds)
        else:
            assert size > MIB, "it was never refused"
            return result
    raise AssertionError("it never succeeded")


def negation():
    x, inner = Tensor(SHAPE, name="x", shape_signature=(-1,)), Tensor(SHAPE)
    steps = Operator("NEG", [x], [inner]), Operator("ADD", [inner, inner], [Tensor(SHAPE)])
    return write(*steps, signature="main")


def counter():
    """Adds its input to a variable, and returns the sum. Tensor 3 is the negated input."""
    x, handle = Tensor(SHAPE, name="x"), Tensor((), "RESOURCE")
    old, negated, new = Tensor(SHAPE), Tensor(SHAPE), Tensor(SHAPE, name="sum")
    opening = Operator("VAR_HANDLE", [], [handle], shared_name="sum")
    step = Graph(
        Operator("CALL_ONCE", [], [], init_subgraph_index=1),
        opening,
        Operator("READ_VARIABLE", [handle], [old]),
        Operator("NEG", [x], [negated]),
        Operator("SUB", [old, negated], [new]),
        Operator("ASSIGN_VARIABLE", [handle, new], []),
        outputs=[new],
        signature="main",
    )
    start = Graph(opening, Operator("ASSIGN_VARIABLE", [handle, constant(0 * ONES)], []))
    return write_graphs(step, start)


@scenario
def loading():
    content = counter()
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        for source in file.name, bytearray(content), memoryview(content):
            assert starve(partial(nnexec.load, source)).inputs[0].name == "x"
        assert starve(partial(Interpreter, file.name), ValueError).num_subgraphs() == 2


def layer():
    inputs = [Tensor((1, 1024)), constant(ONES.reshape(1024, 1024))]
    return nnexec.load(write(Operator("FULLY_CONNECTED", inputs, [Tensor((1, 1024))])))


@scenario
def compiling():
    assert (starve(partial(nnexec.compile, layer())).run(ONES[None, :1024])[0] == 1024).all()


@scenario
def running():
    for drivers in None, ["reference"]:
        model, longer = compiled(negation(), drivers=drivers), np.tile(ONES, 2)
        assert (starve(partial(model.run, ONES))[0] == -2).all()
        assert (starve(partial(model.run, x=ONES, signature="main"))[0] == -2).all()
        assert (starve(partial(model.context().run, ONES))[0] == -2).all()
        assert (starve(partial(model.run, longer, out=[longer.copy()]))[0] == -2).all()
        assert len(starve(partial(model.profile, ONES, repeats=1))) == 2


@scenario
def running_with_state():
    for drivers in None, ["reference"]:
        model = compiled(counter(), drivers=drivers)
        for run in model.run, model.context().run:
            for count in 1, 2, 3:
                assert (starve(partial(run, ONES))[0] == count).all()
            assert (run(ONES)[0] == 4).all()
            assert (starve(partial(run, ONES))[0] == 5).all()
            assert (starve(partial(run, x=ONES))[0] == 6).all()
            spaced = np.zeros(2 * MIB, np.float32)[::2]
            assert (starve(partial(run, ONES, out=[spaced], signature="main"))[0] == 7).all()


@scenario
def pickling():
    model = compiled(counter())
    for _ in range(2):
        model.run(ONES)
    with room(MIB):  # the variables are shared, not copied
        rebuild, arguments, state = model.__reduce__()
    assert (rebuild(*arguments).run(ONES)[0] == 1).all()
    kind, (entry_points,), _ = nnexec.compile(layer()).__reduce__()
    rebuild, arguments = entry_points.__reduce__()
    assert (kind(starve(partial(rebuild, *arguments))).run(ONES[None, :1024])[0] == 1024).all()
    rebuild, arguments = state.values[0].__reduce__()
    assert (starve(partial(rebuild, *arguments)).array == 2).all()
    assert (pickle.loads(pickle.dumps(model)).run(ONES)[0] == 3).all()


@scenario
def executions():
    result = ONES.copy()
    execution = nnexec.Execution(compiled(counter()), [ONES], [result])
    for count in 1, 2:
        starve(execution.compute)
        assert (result == count).all()
    starve(lambda: execution.start().result())
    assert (result == 3).all()


@scenario
def threads():
    threading.stack_size(8 * MIB)
    result, awaited, calls = ONES.copy(), Future(), []
    execution = nnexec.Execution(compiled(negation()), [ONES], [result], timeout=60)
    started = starve(partial(execution.start, [awaited]))  # its timer needs a thread
    with room(MIB):
        futures.when_done([], None, lambda: calls.append(threading.current_thread()))
    awaited.set_result(None)
    started.result()
    assert (result == -2).all()
    futures._executor().shutdown()
    assert calls == [threading.current_thread()]


@scenario
def buffers():
    buffer, copy = nnexec.DeviceBuffer([nnexec.Role(compiled(negation()), "input", 0)]), 0 * ONES
    starve(partial(buffer.copy_from, ONES, SHAPE))
    buffer.copy_to(copy)
    assert (copy == 1).all()
    with pytest.raises(nnexec.InputError) as failure, room(MIB):
        nnexec.Pool.shared(4 * MIB)
    assert failure.value.code is nnexec.ResultCode.OUT_OF_MEMORY


@scenario
def building():
    b = nnexec.Builder()
    x = starve(partial(b.constant, ONES))
    total = starve(partial(b.concatenation, ONES, ONES, x, b.input((1,)), axis=0))
    model = b.finish(total)
    assert len(model.main.operands) == 6
    assert nnexec.compile(model).run(ONES[:1])[0].sum() == 3 * MIB + 1


@scenario
def building_by_index():
    b = nnexec.IndexBuilder()
    x, first, second, y = (b.add_operand("TENSOR_FLOAT32", [size]) for size in (1, MIB, MIB, 0))
    axis = b.add_operand("INT32")
    b.set_value(axis, np.int32(0))
    b.set_value(first, ONES)
    starve(partial(b.set_value, second, ONES[::-1]))
    b.add_operation("CONCATENATION", [x, first, second, axis], [y])
    b.identify_inputs_and_outputs([x], [y])
    assert nnexec.compile(starve(b.finish)).run(ONES[:1])[0].sum() == 2 * MIB + 1


@scenario
def slicing():
    layer = Operator("FULLY_CONNECTED", [Tensor((1, 1)), constant(ONES[:, None])], [Tensor(())])
    content = write(layer)  # NNAPI needs a bias, so slicing makes one
    assert starve(partial(nnexec.slice, nnexec.load(content), 8)).operations == (0,)
    assert starve(partial(nnexec.min_level, nnexec.load(content))) == 1


@scenario
def interpreting():
    interpreter = Interpreter(model_content=negation())
    starve(interpreter.allocate_tensors)
    starve(partial(interpreter.set_tensor, 0, ONES))
    starve(interpreter.invoke, RuntimeError)
    with room(MIB):  # the first read of a large result takes the interpreter's own buffer
        first = interpreter.get_tensor(2)
    assert (starve(partial(interpreter.get_tensor, 2)) == first).all()
    assert (first == -2).all()
    assert (starve(partial(interpreter.get_tensor, 1)) == -1).all()
    assert (starve(interpreter.tensor(2)) == -2).all()
    assert (starve(partial(interpreter.get_signature_runner(), x=ONES))["t2"] == -2).all()


@scenario
def interpreting_with_state():
    interpreter = Interpreter(model_content=counter())
    runner = interpreter.get_signature_runner()
    for count in 1, 2, 3:
        assert (starve(partial(runner, x=ONES))["sum"] == count).all()
    interpreter = Interpreter(model_content=counter())
    interpreter.allocate_tensors()
    negated, total = interpreter.tensor(3)(), interpreter.tensor(4)()
    interpreter.set_tensor(2, ONES)
    for count in 1, 2, 3:
        if count < 3:
            starve(interpreter.invoke, RuntimeError)
        else:
            with room(MIB):  # a warm run allocates nothing
                interpreter.invoke()
        assert (negated == -1).all()
        assert (total == count).all()


@scenario
def command():
    with tempfile.TemporaryDirectory() as folder:
        model, array = f"{folder}/model.tflite", f"{folder}/ones.npy"
        Path(model).write_bytes(counter())
        np.save(array, ONES)
        for arguments in ["run", model, array], ["inspect", model], ["bench", model]:
            with contextlib.redirect_stderr(io.StringIO()) as printed, room(MIB):
                status = main(arguments)
            assert (status, printed.getvalue()) == (1, f"nnexec: {model}: out of memory\n")


@scenario
def c_interface():
    nn, result = Client(), ONES.copy()
    doubling(nn)  # which loads the library's Python side
    model = constant_addition(nn, MIB)
    nn.Model_setOperandValue(model, 1, ONES, ONES.nbytes)
    starve(partial(nn.Model_finish, model))
    compilation = nn.compile(model, "native", finish=False)
    starve(partial(nn.Compilation_finish, compilation))
    execution = nn.execution(compilation, [ONES], [result])
    nn.Execution_setReusable(execution, True)
    starve(partial(nn.Execution_compute, execution))
    assert (result == 2).all()

    description = nn.get("MemoryDesc_create")
    nn.MemoryDesc_addInputRole(description, compilation, 0, 1.0)
    nn.MemoryDesc_finish(description)
    with tempfile.TemporaryFile() as file:
        file.truncate(ONES.nbytes)
        source = nn.get("Memory_createFromFd", ONES.nbytes, 1, file.fileno(), 0)
    starve(partial(nn.Memory_copy, source, nn.get("Memory_createFromDesc", description)))


if __name__ == "__main__":
    compiled(negation()).run(ONES)  # so that no scenario is refused the kernels' library
    SCENARIOS[sys.argv[1]]()
