"""Rows of a table, by their indices."""

from dataclasses import replace

from nnexec.arithmetic.dynamic_range import is_dynamic_range, stored_weights
from nnexec.arithmetic.quantization import dequantize
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array, Quantization
from nnexec.memory.subbyte import elements
from nnexec.ops.checks import check_indices
from nnexec.ops.node import AnyNode, Tensor


def _of_rows(whole: Quantization, rows: Array) -> Quantization:
    if whole.is_whole:
        return whole
    places = rows // whole.block[0] if whole.block else rows
    return replace(
        whole,
        scales=whole.scales[places],
        zero_points=None if whole.zero_points is None else whole.zero_points[places],
        block=whole.block and (1, *whole.block[1:]),
    )


def real_rows(table: Tensor, values: Array, rows: Array) -> Array:
    """Some rows of quantized weights, as float32."""
    assert table.operand.quantization
    stored = stored_weights(elements(table.operand, values.take(rows, axis=0)), table)
    return dequantize(stored, _of_rows(table.operand.quantization, rows))


@implements("EMBEDDING_LOOKUP")
def embedding_lookup(node: AnyNode, lookups: Array, values: Array) -> Array:
    check_indices(node, "lookups", lookups, len(values))
    if is_dynamic_range(node.output, node.inputs[1]):
        return real_rows(node.inputs[1], values, lookups)
    return values.take(lookups, axis=0)
