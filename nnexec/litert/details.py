"""LiteRT's detail dictionaries. They tell what the file stores, so they are read from it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnexec.graph import Array, Operand, Shape
from nnexec.tflite.codes import TensorType
from nnexec.tflite.flatbuffer import File, Table
from nnexec.tflite.operators import builtin_name
from nnexec.tflite.storage import read_sparsity

Details = dict[str, Any]

_CLASSES = {TensorType.STRING: np.bytes_, TensorType.RESOURCE: np.object_}


def _int32(values: ArrayLike) -> Array:
    return np.array(values, np.int64).astype(np.int32)


def _subgraph(content: bytes, number: int) -> Table:
    return File(content).root().item("subgraphs", number)


def tensor_count(content: bytes, subgraph: int) -> int:
    """How many of the subgraph's operands are the file's tensors."""
    return _subgraph(content, subgraph).extent("tensors")[1]


def _sparsity(stored: Table) -> Details:
    order, blocks, levels = read_sparsity(stored)
    metadata = [
        {"format": 0, "dense_size": size}
        if segments is None or indices is None
        else {"format": 1, "array_segments": _int32(segments), "array_indices": _int32(indices)}
        for size, segments, indices in levels
    ]
    block_map = {"block_map": _int32(blocks)} if blocks else {}
    return {"traversal_order": _int32(order), **block_map, "dim_metadata": metadata}


def tensor_details(
    content: bytes, subgraph: int, index: int, operand: Operand, shape: Shape, compress: bool
) -> Details:
    """With `compress`, zero points that are all equal are given once."""
    tensor = _subgraph(content, subgraph).item("tensors", index)
    stored, sparsity = tensor.quantization, tensor.sparsity
    scales, zero_points, axis = np.empty(0, np.float32), _int32(()), 0
    if stored and stored.extent("scale")[1]:
        scales, axis = stored.array("scale").copy(), stored.quantized_dimension
        zero_points = _int32(stored.zero_point or [0])
        if (zero_points == zero_points[0]).all():
            zero_points = zero_points[:1].repeat(1 if compress else len(scales))
    return {
        "name": operand.name,
        "index": index,
        "shape": _int32(shape),
        "shape_signature": _int32(tensor.shape_signature or shape),
        "dtype": _CLASSES.get(tensor.type, operand.dtype.type),
        "quantization": (scales.item(), int(zero_points[0])) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": scales,
            "zero_points": zero_points,
            "quantized_dimension": axis,
            "block_size": 0,
        },
        "sparsity_parameters": _sparsity(sparsity) if sparsity else {},
    }


def operator_details(content: bytes, position: int) -> Details:
    """All but the types, for an operator of the main subgraph."""
    operator = _subgraph(content, 0).item("operators", position)
    entry = File(content).root().item("operator_codes", operator.opcode_index)
    name = builtin_name(entry)
    return {
        "index": position,
        "op_name": entry.text("custom_code") if name == "CUSTOM" else name,
        "inputs": _int32(operator.inputs),
        "outputs": _int32(operator.outputs),
    }
