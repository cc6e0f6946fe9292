"""Comparisons and choices between tensors. They work on arrays of any shape."""

import numpy as np

from nnexec.arithmetic.conversion import requantize
from nnexec.arithmetic.fixedpoint import to_multiplier
from nnexec.drivers.reference.conversion import real_values
from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.elementwise import aligned
from nnexec.graph import Array, Shape
from nnexec.ops.node import AnyNode, Node

_COMPARISON_HEADROOM = 8  # bits
_RELATIONS: dict[str, np.ufunc] = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
}


@implements("MAXIMUM", "MINIMUM")
def extreme(node: AnyNode, a: Array, b: Array) -> Array:
    """A file's compares stored values whatever their scales, and LiteRT's gives b beside a NaN."""
    if not node.is_nnapi:
        wins = a > b if node.type == "MAXIMUM" else a < b
        return np.where(wins | (a != a) if node.keeps_nan else wins, a, b)
    a, b = requantize(a, node.inputs[0], node.output), requantize(b, node.inputs[1], node.output)
    result: Array = np.maximum(a, b) if node.type == "MAXIMUM" else np.minimum(a, b)
    return result


@implements(*_RELATIONS)
def relate(node: AnyNode, a: Array, b: Array) -> Array:
    """A file's quantized values are first rounded to multiples of 1/256, but it orders int16
    values as they are stored."""
    if node.is_nnapi:
        a, b = map(real_values, (a, b), node.inputs)
    elif node.input.is_quant8 or (node.input.is_quantized and node.type in ("EQUAL", "NOT_EQUAL")):
        scales = to_multiplier([tensor.scale for tensor in node.inputs])
        a, b = aligned(node, (a, b), _COMPARISON_HEADROOM, scales)
    holds: Array = _RELATIONS[node.type](a, b)
    return holds


@implements("SELECT", "SELECT_V2")
def select(node: Node[Shape], condition: Array, a: Array, b: Array) -> Array:
    """A file's copies stored values whatever their scales."""
    if node.is_nnapi:
        a, b = (requantize(x, node.inputs[k], node.output) for k, x in enumerate((a, b), 1))
    return np.where(condition.reshape(node.params), a, b).reshape(node.output.shape)
