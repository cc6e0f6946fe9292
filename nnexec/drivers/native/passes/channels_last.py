"""Keeps an NCHW network's tensors in NHWC, the layout in which its layers compute.

An NCHW layer comes as a node between two transposes. This pass moves the second past the
elementwise operations that follow, however many read it, until the next layer's first undoes it.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from nnexec.drivers.native.refusals import Refusal
from nnexec.ops.node import AnyNode, Node, Tensor
from nnexec.ops.tensors import constant, temporary

_TO_NHWC, _TO_NCHW, _IN_PLACE = (0, 2, 3, 1), (0, 3, 1, 2), (0, 1, 2, 3)
_ELEMENTWISE = {"ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "PRELU"}
_ELEMENTWISE |= {"RELU", "RELU1", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH"}


def _leaves_nhwc(node: AnyNode) -> bool:
    """Whether it ends a layer. A model's own TRANSPOSE joins two different operands, and stays."""
    is_implied = node.type == "TRANSPOSE" and node.input.index == node.output.index
    return is_implied and node.params == _TO_NCHW


def _in_nhwc(node: AnyNode, twins: dict[Tensor, Tensor]) -> AnyNode | None:
    """The same operation on the NHWC twins of its inputs, if each has one or is a constant."""
    if node.type not in _ELEMENTWISE and node.type != "CONCATENATION":
        return None
    if twins.keys().isdisjoint(node.inputs) or len(node.output.shape) != 4:
        return None
    inputs = []
    for tensor in node.inputs:
        if tensor in twins:
            inputs.append(twins[tensor])
        elif tensor.value is not None:
            value = tensor.value.reshape((1,) * (4 - len(tensor.shape)) + tensor.shape)
            inputs.append(constant(tensor, value.transpose(_TO_NHWC)))
        else:
            return None
    output = temporary(node.output, tuple(node.output.shape[axis] for axis in _TO_NHWC))
    params = _TO_NCHW[node.params] if node.type == "CONCATENATION" else node.params
    return replace(node, params=params, inputs=tuple(inputs), outputs=(output,))


def keep_channels_last(
    nodes: Sequence[AnyNode], keep: Collection[Tensor], refusal: Refusal
) -> Sequence[AnyNode]:
    twins: dict[Tensor, Tensor] = {}
    result: list[AnyNode] = []
    for node in nodes:
        if _leaves_nhwc(node):
            twins[node.output] = node.input
        elif node.type == "TRANSPOSE" and node.params == _TO_NHWC and node.input in twins:
            node = replace(node, params=_IN_PLACE, inputs=(twins[node.input],))
        elif twins and (moved := _in_nhwc(node, twins)) and refusal(moved) is None:
            twins[node.output] = moved.output
            result.append(moved)
            node = Node(node.index, "TRANSPOSE", _TO_NCHW, moved.outputs, node.outputs)
        result.append(node)
    if not twins:
        return nodes
    unused = twins.keys() - {tensor for node in result for tensor in node.inputs} - set(keep)
    return [node for node in result if node.output not in unused]
