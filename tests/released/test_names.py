"""The names in each public module, the members of each kind of object, and their arguments."""

import importlib

import numpy as np
import pytest

import nnexec
from nnexec import conformance, litert, slicing
from nnexec.drivers.hexagon import node_graphs
from tests.released import vectors
from tests.released.compatibility import breaks
from tests.support.containers import about, described
from tests.support.writer import Graph, Tensor

# A class has arguments here only if the docs have users call it.
MODULES = {
    "nnexec": """
        load(source, *, limits=None)
        load(source, *, limits=None, mapped=False)
        load(source, *, member=None)
        compile(model, *, threads=1, drivers=None, keep=(), without=(), arithmetic="litert",
                limits=None, carry=())
        compile(model, *, cache=None)
        export(model, output, name, *, shapes=None, builds=None, arithmetic="litert", limits=None,
               carry=())
        Model Compilation Context
        Limits(*, tensor_bytes=2**31 - 1, arena_bytes=2**33, operands=524_288, operations=262_144,
               rank=16, subgraph_depth=32, loop_seconds=None, cached_plans=64)
        Limits(*, packed_file_bytes=2**26)
        MetadataWarning
        NnexecError ModelError UnsupportedError InputError StateError ExecutionError
        OutputSizeError DeadlineError ResultCode OverflowWarning DriverWarning CacheWarning
        Execution(compilation, inputs, outputs, *, timeout=None, loop_timeout=None)
        Argument(place, dimensions=())
        Pool(buffer)
        Location(pool, offset=0, length=None, padding=0)
        DeviceBuffer(roles, dimensions=())
        Role(compilation, direction, position, probability=1.0)
        OutputShape
        Builder(name="model", *, relaxed=False)
        IndexBuilder(name="model")
        Value
        custom_operator(name, *, shapes=None)
        CustomOperation
        min_level(model)
        slice(model, level, *, strict=False)
        Level Slice""",
    "nnexec.slicing": "Reason",
    "nnexec.drivers": "Driver Partition Node Tensor OperandType",
    "nnexec.drivers.hexagon": "node_graphs(steps)",
    "nnexec.conformance": """
        read_cases(*paths)
        run_case(case, *, mode="general", drivers=None)
        build_model(case)
        Case Outcome Verdict""",
    "nnexec.litert": """
        Interpreter(
            model_path=None, model_content=None, experimental_delegates=None, num_threads=None,
            experimental_op_resolver_type=OpResolverType.AUTO,
            experimental_preserve_all_tensors=False,
            experimental_disable_delegate_clustering=False,
            experimental_default_delegate_latest_features=False,
            experimental_compress_quantization_zero_points=False,
            experimental_disable_delegate_node_fusion=False,
            experimental_force_delegate_node_profiling=False)
        InterpreterWithCustomOps(custom_op_registerers=None, **named)
        SignatureRunner(interpreter=None, signature_key=None)
        load_delegate(library, options=None)
        Delegate(library, options=None)
        OpResolverType
        install()
        CompiledModel TensorBuffer CpuKernelMode HardwareAccelerator Environment
        Options(hardware_accelerators=HardwareAccelerator.CPU, cpu_options=None, gpu_options=None,
                qualcomm_options=None, intel_openvino_options=None)
        CpuOptions(num_threads=0, kernel_mode=None, enable_ynnpack=False, xnnpack_flags=None,
                   xnnpack_weight_cache_path="")
        EnvironmentOptions GpuOptions QualcommOptions IntelOpenVinoOptions""",
}
_RUN = "run(*arrays, out=None, signature=None, **named) reset()"
_RUN += " carried get_carried(name) set_carried(name, value)"
_END = "name shape shape_signature dtype scale zero_point"
_STEP = "name driver subgraph operations macs"
_INTERPRETER = """
    allocate_tensors() invoke() reset_all_variables() num_subgraphs()
    resize_tensor_input(input_index, tensor_size, strict=False)
    set_tensor(tensor_index, value)
    get_tensor(tensor_index, subgraph_index=0)
    tensor(tensor_index)
    get_input_details() get_output_details() get_tensor_details(subgraph_index=0)
    get_signature_list() get_signature_runner(signature_key=None)
    _get_ops_details() _get_op_details(op_index) _get_full_signature_list()
    _get_tensor_details(tensor_index, subgraph_index=0)"""
# Kinds in lower case have no public class.
MEMBERS = {
    "Model": "name inputs outputs signatures",
    "input": _END,
    "output": _END,
    "signature": "inputs outputs",
    "Compilation": f"""
        {_RUN} profile(*arrays, repeats=20, signature=None) context() steps isa arena_bytes""",
    "Context": _RUN,
    "planned step": _STEP,
    "profiled step": _STEP,
    "executed step": _STEP,
    "Limits": """
        tensor_bytes arena_bytes operands operations rank subgraph_depth loop_seconds
        cached_plans""",
    "Execution": "compute() start(after=()) steps output_shapes duration",
    "OutputShape": "dimensions sufficient",
    "Pool": "shared(size) map(file, offset=0, length=None, *, writable=False)",
    "Location": "array(dtype, shape)",
    "DeviceBuffer": "copy_from(source, dimensions=()) copy_to(destination) shape",
    "Builder": """
        input(shape, dtype=np.float32, *, scale=0.0, zero_point=0, axis=0, name="")
        constant(array, dtype=None, *, scale=0.0, zero_point=0, axis=0, name="")
        operation(type, /, *arguments, outputs=None, dtype=None, scale=None, zero_point=None,
                  shapes=None, **named)
        finish(*outputs, **named)""",
    "Value": "shape dtype type scale zero_point index",
    "IndexBuilder": """
        add_operand(type, dimensions=(), scale=0.0, zero_point=0, *, name="")
        set_channel_scales(index, scales, axis)
        set_value(index, value)
        add_operation(type, inputs, outputs)
        identify_inputs_and_outputs(inputs, outputs)
        finish() relaxed order""",
    "Level": "reasons runtime_only refusal(level)",
    "Reason": "level text runtime_only subgraph operation operand",
    "Slice": "model reason level operations inputs outputs dropped",
    "hexagon graph": "nodes",
    "hexagon node": "id op inputs outputs padding value operation",
    "hexagon edge": "node output",
    "hexagon output": "shape dtype",
    "Outcome": "verdict reason",
    "Interpreter": _INTERPRETER,
    "InterpreterWithCustomOps": _INTERPRETER,
    "SignatureRunner": "__call__(**inputs) get_input_details() get_output_details()",
    "CompiledModel": """
        from_file(model_path, hardware_accel=None, environment=None, options=None)
        from_buffer(model_data, hardware_accel=None, environment=None, options=None)
        close() environment is_fully_accelerated()
        get_num_signatures() get_signature_list() get_signature_by_index(index)
        get_signature_index(key)
        get_input_tensor_details(signature_key) get_output_tensor_details(signature_key)
        get_input_buffer_requirements(input_index, signature_index=0)
        get_output_buffer_requirements(output_index, signature_index=0)
        create_input_buffer_by_name(signature_key, input_name)
        create_output_buffer_by_name(signature_key, output_name)
        create_input_buffers(signature_index) create_output_buffers(signature_index)
        resize_input_tensor(input_index, dims, signature_index=0, strict=True)
        resize_input_tensor_by_name(signature_key, input_name, dims, strict=True)
        run_by_index(signature_index, input_buffers, output_buffers)
        run_by_name(signature_key, input_map, output_map)""",
    "TensorBuffer": """
        create_from_host_memory(data_array) write(data_array) read(num_elements, output_dtype)
        get_tensor_details() destroy()""",
    "described model": "metadata",
    "metadata": "name description version author license inputs outputs files",
    "tensor metadata": "name description content mean std sample_rate channels labels box_format",
    "box format": "layout order in_pixels",
}


def running(model):
    compiled, image = nnexec.compile(model), np.zeros((1, 8, 8, 1), np.int8)
    execution = nnexec.Execution(compiled, [image], [None])
    (shape,) = execution.compute()
    buffer = nnexec.DeviceBuffer([nnexec.Role(compiled, "input", 0)])
    buffer.copy_from(image)
    step, _seconds = compiled.profile(image, repeats=1)[0]
    return {
        "Model": model,
        "input": model.inputs[0],
        "output": model.outputs[0],
        "signature": model.signatures["serving_default"],
        "Compilation": compiled,
        "Context": compiled.context(),
        "planned step": compiled.steps[0],
        "profiled step": step,
        "executed step": execution.steps[0],
        "Limits": nnexec.Limits(),
        "Execution": execution,
        "OutputShape": shape,
        "Pool": nnexec.Pool.shared(64),
        "Location": nnexec.Location(nnexec.Pool(bytearray(4))),
        "DeviceBuffer": buffer,
    }


def building():
    named, indexed = nnexec.Builder(), nnexec.IndexBuilder()
    x, y = (indexed.add_operand("TENSOR_QUANT8_ASYMM", [2], 1.0) for _ in "xy")
    indexed.add_operation("RELU", [x], [y])
    indexed.identify_inputs_and_outputs([x], [y])
    (graph,) = node_graphs(nnexec.compile(indexed.finish(), drivers=["hexagon"]).steps)
    relu = next(node for node in graph.nodes if node.op == "QuantizedRelu_8")
    return {
        "Builder": named,
        "Value": named.input((1,)),
        "IndexBuilder": indexed,
        "hexagon graph": graph,
        "hexagon node": relu,
        "hexagon edge": relu.inputs[0],
        "hexagon output": relu.outputs[0],
    }


def describing():
    boxes, stated = Tensor((1, 4)), about(content="boxes", box=([], 1, 0))
    model = nnexec.load(described(Graph(inputs=[boxes], outputs=[boxes]), outputs=[stated]))
    return {
        "described model": model,
        "metadata": model.metadata,
        "tensor metadata": model.metadata.outputs[0],
        "box format": model.metadata.outputs[0].box_format,
    }


@pytest.fixture
def objects(digits, folder):
    """One of each kind, made as a user would."""
    (folder / "cases.jsonl").write_text(vectors.FAILING)
    (case,) = conformance.read_cases("cases.jsonl")
    level, interpreter = nnexec.min_level(digits), litert.Interpreter("digits.tflite")
    compiled = litert.CompiledModel.from_file("digits.tflite")
    return {
        **running(digits),
        **describing(),
        "CompiledModel": compiled,
        "TensorBuffer": compiled.create_input_buffers(0)[0],
        **building(),
        "Level": level,
        "Reason": level.reasons[0],
        "Slice": nnexec.slice(digits, 4),
        "Case": case,
        "Outcome": conformance.run_case(case),
        "Interpreter": interpreter,
        "InterpreterWithCustomOps": litert.InterpreterWithCustomOps(model_path="digits.tflite"),
        "SignatureRunner": interpreter.get_signature_runner(),
    }


@pytest.mark.parametrize("name", MODULES)
def test_modules(name):
    assert breaks(importlib.import_module(name), MODULES[name]) == []


def test_members(objects):
    found = [f"{kind}: {line}" for kind in MEMBERS for line in breaks(objects[kind], MEMBERS[kind])]
    assert found == []


def test_objects_are_of_their_public_classes(objects):
    homes = {"Reason": slicing, "Case": conformance, "Outcome": conformance}
    homes |= dict.fromkeys(["Interpreter", "InterpreterWithCustomOps", "SignatureRunner"], litert)
    homes |= dict.fromkeys(["CompiledModel", "TensorBuffer"], litert)
    for kind in filter(lambda kind: kind[0].isupper(), objects):
        assert isinstance(objects[kind], getattr(homes.get(kind, nnexec), kind))
    assert isinstance(objects["Level"], int)
