"""Opens a .tflite file and assembles its subgraphs."""

import os
import stat
import struct
import warnings
from dataclasses import replace

from nnexec._kernels.call import DefaultFloats
from nnexec.errors import InputError, ModelError, NnexecError, guard_memory, out_of_memory
from nnexec.graph import Model, SignatureDef, Subgraph
from nnexec.ops.limits import DEFAULT_LIMITS, Limits, check_counts, given_limits
from nnexec.tflite.flatbuffer import File, Table
from nnexec.tflite.operators import operator_name, read_operator, unknown_versions
from nnexec.tflite.retyping import retype_by_option, retyped
from nnexec.tflite.storage import Storage
from nnexec.tflite.tensors import OperandTable

_SCHEMA_VERSION = 3
_LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer; `git lfs pull` fetches the model",
    b"\x08": "it looks like a protocol buffer, such as ONNX or a SavedModel; convert it to .tflite",
    b"PK\x03\x04": "it is a zip archive; unpack it",
    b"\x1f\x8b": "it is a gzip archive; unpack it",
}


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview, *, limits: Limits | None = None
) -> Model:
    """Reads a .tflite model, from a path or from its bytes, into memory that it owns."""
    return read_model(*read_source(source), given_limits(limits))


@guard_memory
def read_source(source: object) -> tuple[str, bytes]:
    """The name that messages use for it, and its bytes."""
    if isinstance(source, bytes | bytearray | memoryview):
        return "<bytes>", bytes(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a model comes from a path or from bytes, not {type(source).__name__}")
    name = os.fsdecode(source)
    try:
        return name, _read_file(name)
    except MemoryError:
        raise out_of_memory()._within(name) from None
    except (ModelError, OSError, ValueError) as error:
        raise ModelError(f"{name}: {getattr(error, 'strerror', error)}") from None


def read_model(name: str, content: bytes, limits: Limits = DEFAULT_LIMITS) -> Model:
    try:
        with DefaultFloats():  # or a subnormal scale might count as 0
            return _read_model(name, content, limits)
    except NnexecError as error:
        raise error._within(name) from None
    except MemoryError:
        raise out_of_memory()._within(name) from None
    except (struct.error, IndexError, TypeError, ValueError) as error:
        raise ModelError(f"{name}: the file is truncated or corrupt") from error


def _read_file(path: str) -> bytes:
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
        kind = "a folder" if stat.S_ISDIR(mode) else "a device"
        raise ModelError(f"it is {kind}, not a .tflite file")
    with open(path, "rb") as file:
        return file.read()


def _check_identifier(content: bytes) -> None:
    if not content:
        raise ModelError("the file is empty")
    if content[4:8] != b"TFL3":
        hints = (hint for start, hint in _LOOKALIKES.items() if content.startswith(start))
        raise ModelError(f"not a .tflite file: {next(hints, 'it lacks the TFL3 identifier')}")


def _read_model(name: str, content: bytes, limits: Limits) -> Model:
    _check_identifier(content)
    file = File(content)
    root = file.root()
    if root.version != _SCHEMA_VERSION:
        raise ModelError(f"its schema version is {root.version}, not {_SCHEMA_VERSION}")
    if not (graphs := root.subgraphs):
        raise ModelError("it has no subgraph")
    counts = [graph.extent("tensors")[1] for graph in graphs]
    check_counts(sum(counts), sum(graph.extent("operators")[1] for graph in graphs), limits)
    codes, storage = root.operator_codes, Storage(file, root.buffers)
    names = list(map(operator_name, codes))
    subgraphs = tuple(_read_subgraph(each, storage, len(graphs), names) for each in graphs)
    signatures = dict(_read_signature(each, counts) for each in root.signature_defs)
    if newer := unknown_versions(codes):
        message = f"{name}: it has operators newer than those that nnexec knows: {'; '.join(newer)}"
        warnings.warn(message, stacklevel=4)
    return retyped(Model(name, subgraphs, signatures=signatures))


def _read_subgraph(
    graph: Table, storage: Storage, subgraph_count: int, names: list[str]
) -> Subgraph:
    inputs, outputs, operators = graph.inputs, graph.outputs, graph.operators
    table = OperandTable(storage, subgraph_count)
    results = [operator.outputs for operator in operators]
    written = {index for indices in results for index in indices}
    table.read(graph.tensors, set(inputs), set(outputs), written)
    table.check_indices(inputs + outputs, "the list of inputs and outputs")
    operations = []
    for position, operator in enumerate(operators):
        operation = read_operator(operator, results[position], position, names, table)
        retype_by_option(table.operands, names[operator.opcode_index], operator)
        if intermediates := operator.intermediates:
            table.check_indices(intermediates, f"operation {position} ({operation.type})")
            operation = replace(operation, intermediates=intermediates)
        operations.append(operation)
    table.unpack(operations, outputs)
    return Subgraph(tuple(table.operands), tuple(operations), inputs, outputs, graph.text("name"))


def _read_signature(stored: Table, tensor_counts: list[int]) -> tuple[str, SignatureDef]:
    key, subgraph = stored.text("signature_key"), stored.subgraph_index
    if subgraph >= len(tensor_counts):
        raise ModelError(f"signature {key!r} names subgraph {subgraph}, of {len(tensor_counts)}")
    inputs, outputs = (
        {pair.text("name"): pair.tensor_index for pair in pairs}
        for pairs in (stored.inputs, stored.outputs)
    )
    for index in *inputs.values(), *outputs.values():
        if index >= tensor_counts[subgraph]:
            raise ModelError(
                f"signature {key!r} names tensor {index}, of {tensor_counts[subgraph]}"
            )
    return key, SignatureDef(subgraph, inputs, outputs)
