"""The commonest reasons for which a lowering refuses a node. None means that it does not."""

from collections.abc import Callable

import numpy as np

from nnexec.ops.node import AnyNode, Tensor

Refusal = Callable[[AnyNode], str | None]


def not_quant8(node: AnyNode) -> str | None:
    return None if node.input.is_quant8 else f"its input is {node.input.operand.type.label}"


def not_quantized(node: AnyNode) -> str | None:
    return None if node.input.is_quantized else not_quant8(node)


def not_float32(node: AnyNode) -> str | None:
    source = node.input
    return None if source.dtype == np.float32 else f"its input is {source.operand.type.label}"


def not_among(tensor: Tensor, *dtypes: type) -> str | None:
    """For a kernel that takes stored values as they are."""
    return None if tensor.dtype in dtypes else f"it is on {tensor.operand.label}"


def empty_input(node: AnyNode) -> str | None:
    return None if node.input.size else "its input is empty"
