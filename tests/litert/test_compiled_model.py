"""`CompiledModel` and its buffers, against LiteRT's own."""

import inspect
import math
import os

import numpy as np
import pytest

import nnexec.litert
from nnexec.litert import CompiledModel, HardwareAccelerator, Options, TensorBuffer
from tests.litert.test_differential import SMALL, assert_alike, outcome
from tests.litert.test_processes import python
from tests.support.checks import assert_same
from tests.support.interpreters import noise
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs


@pytest.fixture(scope="module")
def theirs(oracle):
    from ai_edge_litert import compiled_model

    return compiled_model


def contents(buffer):
    details = buffer.get_tensor_details()
    return buffer.read(math.prod(details["shape"]), details["dtype"]).reshape(details["shape"])


def filled(model, *arrays, signature=0):
    buffers = model.create_input_buffers(signature)
    for buffer, array in zip(buffers, arrays, strict=True):
        buffer.write(array)
    return buffers


def test_the_arguments_are_the_same(theirs):
    def arguments(function):
        listed = inspect.signature(function).parameters.values()
        return [(each.name, each.default) for each in listed]

    for kind in "CompiledModel", "TensorBuffer", "Options":
        for name, function in inspect.getmembers(getattr(theirs, kind), inspect.isroutine):
            if not name.startswith("_"):
                ours = getattr(getattr(nnexec.litert, kind), name)
                assert arguments(ours) == arguments(function), name
    for kind in "Options", "CpuOptions", "EnvironmentOptions":
        assert arguments(getattr(nnexec.litert, kind)) == arguments(getattr(theirs, kind))
    for kind in "HardwareAccelerator", "CpuKernelMode":
        assert getattr(nnexec.litert, kind).__members__ == getattr(theirs, kind).__members__
    classes = {name for name, each in vars(theirs).items() if inspect.isclass(each)} - {"Any"}
    assert classes <= set(nnexec.litert.__all__)


@pytest.mark.parametrize(
    "name",
    [
        "converted/signatures.int8",
        "converted/branch.f32",
        "converted/cnn.int8_uio",
        "converted/streaming.int8",
        "modern/smollm.f32",
        "public/mobilenet_v1_0.25_128_quant",
    ],
)
def test_details_and_results(theirs, shared, name):
    def session(module):
        cpu = module.CpuOptions(kernel_mode=module.CpuKernelMode.REFERENCE)
        path, rng = str(shared / f"models/{name}.tflite"), np.random.default_rng(0)
        model = module.CompiledModel.from_file(path, options=module.Options(cpu_options=cpu))
        yield model.get_signature_list()
        for index in range(model.get_num_signatures()):
            yield (signature := model.get_signature_by_index(index))
            yield model.get_signature_index(key := signature["key"])
            yield model.get_input_tensor_details(key), model.get_output_tensor_details(key)
            yield model.get_input_buffer_requirements(0, index)
            yield model.get_output_buffer_requirements(0, index)
            inputs, outputs = model.create_input_buffers(index), model.create_output_buffers(index)
            for _ in range(3):
                for buffer in inputs:
                    value = noise(buffer.get_tensor_details(), rng)
                    buffer.write(value % 8 if value.dtype == np.int32 else value)
                model.run_by_index(index, inputs, outputs)
                yield list(map(contents, outputs))
            sides = zip(("inputs", "outputs"), (inputs, outputs), strict=True)
            model.run_by_name(key, *(dict(zip(signature[k], v, strict=True)) for k, v in sides))
            yield list(map(contents, outputs))

    assert_alike(list(session(nnexec.litert)), list(session(theirs)))


MISTAKES = {
    "Unsupported dtype": lambda m, i, o: i[0].write(np.ones(3)),
    "must be a NumPy array": lambda m, i, o: i[0].write([1.0]),
    "source buffer is larger": lambda m, i, o: i[0].write(np.ones(4, np.float32)),
    "destination buffer is larger": lambda m, i, o: i[0].read(4, np.float32),
    "has been destroyed": lambda m, i, o: (i[0].destroy(), m.run_by_index(0, i, o)),
    "Input buffer size mismatch": lambda m, i, o: m.run_by_index(0, [], o),
    "Output buffer size mismatch": lambda m, i, o: m.run_by_index(0, i, []),
    "Signature index is out of range": lambda m, i, o: m.run_by_index(1, i, o),
    "Failed to get signature_index": lambda m, i, o: m.run_by_name("absent", {}, {}),
    "missing some output": lambda m, i, o: m.run_by_name("only", {"x": i[0]}, {}),
    "New shape is not compatible": lambda m, i, o: m.resize_input_tensor(0, [1, 4]),
    "Input index out of range": lambda m, i, o: m.resize_input_tensor(1, [1, 3]),
    "Unknown signature: a": lambda m, i, o: m.resize_input_tensor_by_name("a", "x", [1, 3]),
    "Unknown input 'a'": lambda m, i, o: m.resize_input_tensor_by_name("only", "a", [1, 3]),
    "Failed to load model from file": lambda m, i, o: m.from_file("absent.tflite"),
    "Failed to load model from buffer": lambda m, i, o: m.from_buffer(b"not a model"),
    "C-contiguous": lambda m, i, o: i[0].create_from_host_memory(np.ones(6, np.float32)[::2]),
}


@pytest.mark.parametrize("phrase", MISTAKES)
def test_mistakes_have_the_same_type_and_phrase(theirs, phrase):
    kinds = []
    for module in nnexec.litert, theirs:
        model = module.CompiledModel.from_buffer(SMALL)
        with pytest.raises((ValueError, RuntimeError), match=phrase) as caught:
            MISTAKES[phrase](model, model.create_input_buffers(0), model.create_output_buffers(0))
        kinds.append(isinstance(caught.value, ValueError))
    assert kinds[0] == kinds[1]


def test_a_buffer_is_bytes(theirs):
    def session(module):
        (buffer,) = module.CompiledModel.from_buffer(SMALL).create_input_buffers(0)
        buffer.write(np.float32([[1, 0], [2, 0], [3, 0]])[:, 0])
        buffer.write(np.uint8([0, 0, 0, 0, 0, 0, 128]))
        return [buffer.read(2, np.float32), buffer.read(12, "uint8"), buffer.read(0, np.int64)]

    assert_alike(session(nnexec.litert), session(theirs))


def test_an_input_takes_its_buffer_s_shape_and_an_output_its_result_s():
    model = CompiledModel.from_buffer(SMALL)
    one, outputs = filled(model, np.float32([1, 1, 1])), model.create_output_buffers(0)
    model.resize_input_tensor_by_name("only", "x", [2, 3])
    assert model.get_output_tensor_details("only")["y"]["shape"] == [2, 3]
    two = filled(model, np.zeros(6, np.float32))
    for inputs, expected in (two, [[1, 0, 3]] * 2), (one, [[2, 0, 4]]):
        model.run_by_index(0, inputs, outputs)
        assert contents(outputs[0]).tolist() == expected
    assert model.get_input_tensor_details("only")["x"]["shape"] == [1, 3]


def test_runs_read_and_write_the_caller_s_arrays():
    model, memory = CompiledModel.from_buffer(SMALL), np.zeros(8, np.float32)
    x, y = memory[1:4], memory[4:7]  # flat, and not aligned
    inputs, outputs = ([TensorBuffer.create_from_host_memory(each)] for each in (x, y))
    x[:] = 5
    model.run_by_index(0, inputs, outputs)
    assert memory.tolist() == [0, 5, 5, 5, 6, 3, 8, 0]

    batch = [TensorBuffer.create_from_host_memory(np.zeros((2, 3), np.float32))]
    with pytest.raises(RuntimeError, match=r"output 'y'.*\[2, 3\], too large for its array"):
        model.run_by_index(0, batch, outputs)
    y.flags.writeable = False
    with pytest.raises(RuntimeError, match="read-only"):
        model.run_by_index(0, inputs, [TensorBuffer.create_from_host_memory(y)])
    assert memory.tolist() == [0, 5, 5, 5, 6, 3, 8, 0]


def test_what_litert_would_misread_is_refused():
    model = CompiledModel.from_buffer(SMALL)
    outputs = model.create_output_buffers(0)
    with pytest.raises(
        RuntimeError, match=r"input 'x' .*: it is float32, but its buffer holds int32"
    ):
        model.run_by_index(
            0, [TensorBuffer.create_from_host_memory(np.int32([[1, 2, 3]]))], outputs
        )
    with pytest.raises(RuntimeError, match=r"missing some input TensorBuffers: \['x'\]"):
        model.run_by_name("only", {}, {"y": outputs[0]})
    with pytest.raises(RuntimeError, match="not a TensorBuffer"):
        model.run_by_index(0, [np.ones((1, 3), np.float32)], outputs)
    with model:
        assert contents(outputs[0]).tolist() == [[0, 0, 0]]
    with pytest.raises(RuntimeError, match="has been closed"):
        model.get_signature_list()


def test_tensors_without_names_stay_apart():
    a, b, total = (Tensor((2,), name="") for _ in range(3))
    model = CompiledModel.from_buffer(write(Operator("SUB", [a, b], [total])))
    outputs = model.create_output_buffers(0)
    model.run_by_index(0, filled(model, np.float32([5, 7]), np.float32([1, 2])), outputs)
    assert contents(outputs[0]).tolist() == [4, 5]


def test_int16_has_buffers_and_strings_have_none():
    x, y = Tensor((2,), np.int16, 1.0), Tensor((2,), np.int16, 1.0)
    model = CompiledModel.from_buffer(write(Operator("RELU", [x], [y])))
    outputs = model.create_output_buffers(0)
    model.run_by_index(0, filled(model, np.int16([-300, 300])), outputs)
    assert contents(outputs[0]).tolist() == [0, 300]
    x, y = Tensor((2,), object, name="words"), Tensor((2,), object)
    model = CompiledModel.from_buffer(write(Operator("RESHAPE", [x, constant([2], np.int32)], [y])))
    with pytest.raises(RuntimeError, match=r"input 'words' .*: no buffer holds string"):
        model.create_input_buffers(0)


def test_other_accelerators():
    with pytest.raises(RuntimeError, match="Some ops are not accelerated"):
        CompiledModel.from_buffer(SMALL, HardwareAccelerator.GPU)
    options = Options.create()
    assert CompiledModel.from_buffer(SMALL, options=options).is_fully_accelerated()
    options.hardware_accelerators |= HardwareAccelerator.GPU
    options.gpu_options.enforce_f32 = True
    with pytest.warns(UserWarning, match="runs on the CPU"):
        assert not CompiledModel.from_buffer(SMALL, options=options).is_fully_accelerated()
    assert outcome(CompiledModel.from_buffer, SMALL, 1, None, options) is ValueError


def test_litert_s_own_options_are_taken(theirs):
    cpu = theirs.CpuOptions(num_threads=2, kernel_mode=theirs.CpuKernelMode.REFERENCE)
    model = CompiledModel.from_buffer(SMALL, options=theirs.Options(cpu_options=cpu))
    engine = model._signatures[0]._engine
    assert (engine._threads, engine._arithmetic) == (min(2, os.cpu_count()), "litert")


def cache_model():
    """It puts a row in the cache, and looks up an entry of the result."""
    cache, updated = (Tensor((4, 2), name=name) for name in ("cache", "updated"))
    row, start = Tensor((1, 2), name="row"), Tensor((2,), np.int32, name="start")
    key, entry = Tensor((1,), np.int32, name="key"), Tensor((1, 2), name="entry")
    update = Operator("DYNAMIC_UPDATE_SLICE", [cache, row, start], [updated])
    look_up = Operator("GATHER", [updated, key], [entry])
    content = write_graphs(Graph(update, look_up, outputs=[updated, entry], signature="step"))
    return CompiledModel.from_buffer(content)


def step(model, cache, updated, position, key=0):
    others = filled(
        model, *map(np.float32, ([], [position + 1] * 2)), *map(np.int32, ([position, 0], [key]))
    )
    entry = model.create_output_buffer_by_name("step", "entry")
    model.run_by_index(0, [cache, *others[1:]], [updated, entry])
    return entry


def address(buffer):
    return buffer._value.address


def test_an_output_that_is_passed_back_is_not_copied(monkeypatch):
    model, seen = cache_model(), []
    old, new = (model.create_input_buffer_by_name("step", "cache") for _ in range(2))
    engine = model._signatures[0]._engine
    run = engine.run

    def watched(number, inputs, *others):
        positions, results = run(number, inputs, *others)
        seen.append((inputs[0].address, results[0].address))
        return positions, results

    monkeypatch.setattr(engine, "run", watched)
    for position in range(4):
        step(model, old, new, position)
        assert contents(old)[:, 0].tolist() == [*range(1, position + 1), *[0] * (4 - position)]
        old, new = new, old
    assert contents(old)[:, 0].tolist() == [1, 2, 3, 4]
    assert [read for read, _ in seen[1:]] == [written for _, written in seen[:-1]]
    assert len({written for _, written in seen}) == 2


def test_a_buffer_that_is_both_input_and_output_is_updated_in_place():
    model = cache_model()
    first, cache = (model.create_input_buffer_by_name("step", "cache") for _ in range(2))
    step(model, first, cache, 0)
    step(model, cache, cache, 1)  # until now, the arena may use its memory again
    home = address(cache)
    for position in 2, 3:
        assert contents(step(model, cache, cache, position, position))[0, 0] == position + 1
        assert address(cache) == home
    assert contents(cache)[:, 0].tolist() == [1, 2, 3, 4]
    assert not contents(first).any()


def test_a_shared_value_is_never_written_over():
    model = cache_model()
    cache, twin = (model.create_input_buffer_by_name("step", "cache") for _ in range(2))
    twin._receive(cache._value)  # as when a model returns one tensor under two names
    step(model, cache, cache, 0)
    assert not contents(twin).any()
    twin._receive(cache._value)
    cache.write(np.float32([7]))
    assert_same([contents(twin)[0], contents(cache)[0]], np.float32([[1, 1], [7, 1]]))


def test_after_a_failure_a_cache_remains_and_other_outputs_say_so():
    model = cache_model()
    cache, other = (model.create_input_buffer_by_name("step", "cache") for _ in range(2))
    step(model, cache, cache, 0)
    for updated in cache, other:
        with pytest.raises(RuntimeError, match="GATHER"):
            step(model, cache, updated, 1, key=9)
    with pytest.raises(RuntimeError, match="the run that was to fill it failed"):
        contents(other)
    step(model, cache, other, 1)
    assert contents(other)[:, 0].tolist() == [1, 2, 0, 0]


PROGRAM = """{}
import nnexec.litert
nnexec.litert.install()
import ai_edge_litert.compiled_model
from ai_edge_litert import cpu_kernel_mode, cpu_options, environment, gpu_options, options
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.tensor_buffer import TensorBuffer
print({{each.__module__.split(".")[0] for each in [
    ai_edge_litert.compiled_model.CompiledModel, TensorBuffer, HardwareAccelerator, options.Options,
    cpu_kernel_mode.CpuKernelMode, cpu_options.CpuOptions, gpu_options.GpuOptions,
    environment.Environment,
]}})
"""


@pytest.mark.parametrize("first", ["", "import ai_edge_litert.compiled_model"])
def test_the_aliases(theirs, first):
    assert python("-W", "ignore", "-c", PROGRAM.format(first)).stdout == "{'nnexec'}\n"
