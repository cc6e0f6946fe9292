"""Assembles a .tflite file's subgraphs."""

import warnings
from dataclasses import replace

import nnexec.tflite.custom_operators  # noqa: F401, which registers their entries
from nnexec.graph import Model, Subgraph
from nnexec.graph.model import Source
from nnexec.ops.limits import DEFAULT_LIMITS, Limits
from nnexec.tflite.file_model import FileModel
from nnexec.tflite.flatbuffer import Table
from nnexec.tflite.operators import operator_name, read_operator, unknown_versions
from nnexec.tflite.outline import Outline, reading
from nnexec.tflite.retyping import retype_by_option, retyped
from nnexec.tflite.storage import Storage
from nnexec.tflite.tensors import OperandTable


def read_model(name: str, source: Source, limits: Limits = DEFAULT_LIMITS) -> Model:
    with reading(name):
        outline = Outline(source.content, limits)
        graphs, codes = outline.graphs, outline.root.operator_codes
        storage, names = (
            Storage(outline.file, outline.root.buffers),
            list(map(operator_name, codes)),
        )
        subgraphs = tuple(_read_subgraph(each, storage, len(graphs), names) for each in graphs)
        signatures = outline.signatures()
        if newer := "; ".join(unknown_versions(codes)):
            message = f"{name}: it has operators newer than those that nnexec knows: {newer}"
            warnings.warn(message, stacklevel=4)
        model = retyped(FileModel(name, subgraphs, signatures=signatures))
        vars(model)["_limits"] = limits
        return model._made_from(source)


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
