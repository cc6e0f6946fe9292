"""For operations that NNAPI computes in float32, whatever their operands' types."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from nnexec.arithmetic.fixedpoint import centered, clamp_range, round_away
from nnexec.drivers.reference.driver import Function
from nnexec.graph import Array, OperandType
from nnexec.ops.node import AnyNode, Tensor


def _to_reals(values: Array, tensor: Tensor) -> Array:
    if tensor.operand.type is OperandType.TENSOR_INT32:
        return values
    if not tensor.scale:
        return values.astype(np.float32, copy=False)
    return centered(values, tensor).astype(np.float32) * np.float32(tensor.scale)


def _from_reals(reals: Array, tensor: Tensor) -> Array:
    if tensor.operand.type is OperandType.TENSOR_INT32 or not tensor.scale:
        return reals
    steps = np.nan_to_num(reals / np.float32(tensor.scale)) + tensor.zero_point
    return np.clip(round_away(steps), *clamp_range(tensor))


def on_reals(function: Function) -> Callable[..., list[Array]]:
    """Hands the function float32 for all but int32 inputs, and quantizes what it returns."""

    @wraps(function)
    def converted(node: AnyNode, *arrays: Array) -> list[Array]:
        result = function(node, *map(_to_reals, arrays, node.inputs))
        return list(
            map(_from_reals, result if isinstance(result, list) else [result], node.outputs)
        )

    return converted
