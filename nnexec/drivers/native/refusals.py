"""The commonest reasons for which a lowering refuses a node. None means that it does not."""

from collections.abc import Callable

import numpy as np

from nnexec.ops.node import AnyNode

Refusal = Callable[[AnyNode], str | None]


def not_quant8(node: AnyNode) -> str | None:
    return None if node.input.is_quant8 else f"its input is {node.input.operand.type.label}"


def not_quantized(node: AnyNode) -> str | None:
    return None if node.input.is_quantized else not_quant8(node)


def not_float32(node: AnyNode) -> str | None:
    source = node.input
    return None if source.dtype == np.float32 else f"its input is {source.operand.type.label}"
