"""EMBEDDING_LOOKUP."""

from functools import partial

import numpy as np

from nnexec.arithmetic.dynamic_range import is_dynamic_range, is_mislabelled, weight_scales
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.target import Lowered, Target
from nnexec.graph import Shape
from nnexec.memory.subbyte import is_packed
from nnexec.ops.checks import check_indices
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.tensors import constant
from nnexec.program.calls import Call


def _bits(table: Tensor) -> int:
    return table.operand.bits if is_packed(table.value) else 8


def _block(table: Tensor) -> Shape:
    """How many rows, and how many values of each, share a scale."""
    quantization, length = table.operand.quantization, table.size // table.shape[0]
    assert quantization
    return quantization.block or (table.shape[0] if quantization.is_whole else 1, length)


def refusal(node: AnyNode) -> str | None:
    table, quantization = node.inputs[1], node.inputs[1].operand.quantization
    if not table.size or table.dtype.hasobject:
        return f"its table is empty, or holds {table.operand.label}"
    if not (quantization and is_dynamic_range(node.output, table)):
        return None
    if node.output.dtype != np.float32 or table.dtype.itemsize > 1:
        return f"it takes {table.operand.label} to {node.output.operand.label}"
    if quantization.zero_points is not None:
        return "its table has several zero points"
    block = _block(table)
    return "its blocks do not start on bytes" if block[2:] or block[1] * _bits(table) % 8 else None


def _gather(target: Target, output: Tensor, table: Tensor, indices: Tensor) -> Call:
    shape = {
        "batch": 1,
        "groups": 1,
        "picks": indices.size,
        "slice_bytes": table.nbytes // table.shape[0],
        "index_bytes": 4,
    }
    kernel = target.kernels.GatherSlices(shape, table.shape[:1])
    return Call(kernel, (output, table, indices), 20 * indices.size + output.nbytes / 16)


def _dequantize(target: Target, output: Tensor, table: Tensor, indices: Tensor) -> Call:
    bits, stored, (block_rows, block_length) = _bits(table), weight_scales(table), _block(table)
    flip = (table.dtype == np.int8 or is_mislabelled(table)) << bits - 1
    form = {
        "rows": table.shape[0],
        "length": table.size // table.shape[0],
        "block_rows": block_rows,
        "block_length": block_length,
        "bits": bits,
        "flip": flip,
        "zero_point": table.zero_point + flip,
    }
    kernel = target.kernels.DequantizeLookup(form, indices.size)
    scales = shared(target, "scales", [stored], lambda: stored.astype(np.float32, copy=False))
    if table.value is not None:
        table = constant(table, table.value.view(table.dtype))
    operands = output, table, indices, constant(output, scales)
    return Call(kernel, operands, output.size / 2)


def lookup(job: Job, target: Target) -> Lowered:
    node, (indices, table) = job.node, job.node.inputs
    is_real = table.operand.quantization and is_dynamic_range(node.output, table)
    call = (_dequantize if is_real else _gather)(target, node.output, table, indices)
    explain = 2, partial(check_indices, node, "lookups", count=table.shape[0])
    return Lowered("dequantize_lookup" if is_real else "gather", [call._replace(explain=explain)])
