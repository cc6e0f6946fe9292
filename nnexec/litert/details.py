"""LiteRT's detail dictionaries. They tell what the file stores, so they are read from it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnexec.graph import Array, Operand, OperandType, Quantization, Shape
from nnexec.tflite.builtin import builtin_name
from nnexec.tflite.flatbuffer import File, Table
from nnexec.tflite.storage import read_sparsity

Details = dict[str, Any]

_CLASSES: dict[OperandType, type] = {
    OperandType.TENSOR_STRING: np.bytes_,
    OperandType.RESOURCE: np.object_,
    OperandType.TENSOR_FLOAT8_E4M3FN: np.int8,
    OperandType.TENSOR_FLOAT8_E5M2: np.int8,
}


def is_float8(dtype: np.dtype[Any]) -> bool:
    """LiteRT takes and gives those as their bytes."""
    return dtype.itemsize == 1 and dtype.kind in "Vf"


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


def _affine(stored: Table | None, compress: bool) -> Details:
    scales, zero_points, axis = np.empty(0, np.float32), _int32(()), 0
    if stored and stored.extent("scale")[1]:
        scales, axis = stored.array("scale").copy(), stored.quantized_dimension
        zero_points = _int32(stored.zero_point or [0])
        if (zero_points == zero_points[0]).all():
            zero_points = zero_points[:1].repeat(1 if compress else len(scales))
    return {
        "scales": scales,
        "zero_points": zero_points,
        "quantized_dimension": axis,
        "block_size": 0,
    }


def _blockwise(stored: Table, quantization: Quantization) -> Details:
    """LiteRT describes only blocks along the last axis, which the file gives by their size."""
    details = stored.member("details", "BlockwiseQuantization")
    if not details or not details.block_size:
        return _affine(None, compress=False)
    scales, given = quantization.scales.flatten(), quantization.zero_points
    zero_points = np.full(len(scales), quantization.zero_point) if given is None else given.ravel()
    return {
        "scales": scales,
        "zero_points": _int32(() if details.zero_points == -1 else zero_points),
        "quantized_dimension": stored.quantized_dimension,
        "block_size": details.block_size,
    }


def tensor_details(
    content: bytes, subgraph: int, index: int, operand: Operand, shape: Shape, compress: bool
) -> Details:
    """With `compress`, zero points that are all equal are given once."""
    tensor = _subgraph(content, subgraph).item("tensors", index)
    stored, sparsity = tensor.quantization, tensor.sparsity
    whole = 0.0, 0
    if operand.quantization and operand.quantization.block:
        parameters = _blockwise(stored, operand.quantization)
    elif (parameters := _affine(stored, compress))["scales"].size == 1:
        whole = parameters["scales"].item(), int(parameters["zero_points"][0])
    return {
        "name": operand.name,
        "index": index,
        "shape": _int32(shape),
        "shape_signature": _int32(tensor.shape_signature or shape),
        "dtype": _CLASSES.get(operand.type) or operand.dtype.type,
        "quantization": whole,
        "quantization_parameters": parameters,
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
