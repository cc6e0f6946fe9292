"""A float32 MUL joins the activation that gates it, or the ADD that follows it."""

from dataclasses import replace

from nnexec.drivers.native.job import GATED, MULTIPLY_ADD, SILU
from nnexec.drivers.native.passes.dataflow import Dataflow, either_way, is_plain
from nnexec.ops.node import AnyNode

_GATES = (SILU, "GELU", "LOGISTIC", "TANH", "RELU")
_SHORTEST_ROW = 32  # shorter ones are faster as the MUL and the ADD join them, several at a time


def fuse_gate(node: AnyNode, flow: Dataflow) -> AnyNode | None:
    for gate, other in either_way(node):
        curve = flow.private_writer(gate)
        if not (curve and curve.type in _GATES) or other in (gate, curve.input):
            continue
        if gate.size == other.size == node.output.size:
            params = curve, node.params
            return replace(node, type=GATED, params=params, inputs=(curve.input, other))
    return None


def fuse_multiply_add(node: AnyNode, flow: Dataflow) -> AnyNode | None:
    """Only for a constant factor. A recurrent cell's gate times its state must come before the sum,
    or the new state could not take the old one's memory."""
    output = node.output
    if not output.shape or output.shape[-1] < _SHORTEST_ROW:
        return None
    for product, addend in either_way(node):
        first = flow.private_writer(product) if product is not addend else None
        if not (first and is_plain(first, "MUL") and product.size == output.size):
            continue
        inputs = *first.inputs, addend
        is_scaling = any(each.value is not None for each in first.inputs)
        if is_scaling and all(each.shape[-1:] == output.shape[-1:] for each in inputs):
            return replace(node, type=MULTIPLY_ADD, inputs=inputs)
    return None
