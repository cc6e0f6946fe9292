"""What QUANTIZE and DEQUANTIZE take in a file."""

import math
from itertools import product

from nnexec.graph import Operand, Shape
from nnexec.ops.entry import require
from nnexec.ops.node import QUANTIZED
from nnexec.ops.types import F16, FLOATS, GROUPED, I32, PER_CHANNEL

_SCALED = (*QUANTIZED, PER_CHANNEL, *GROUPED)
QUANTIZING = [
    *product(FLOATS, [*_SCALED, *FLOATS]),
    *product([*QUANTIZED, I32], QUANTIZED),
    *product(QUANTIZED, [I32]),
]
DEQUANTIZING = list(product([*_SCALED, F16], FLOATS))


def require_scales(role: str, operand: Operand, shape: Shape) -> None:
    """They were checked against the declared shape, which need not be the real one."""
    where, quantization = f"its {role}, {operand.name!r},", operand.quantization
    if operand.type is I32:
        require(
            0 < operand.scale < math.inf and abs(operand.zero_point) < 2**31,
            f"{where} needs one positive scale, and a zero point that int32 holds",
        )
    if quantization is None or quantization.is_whole:
        return
    if (axis := quantization.axis) is not None:
        fits = shape[axis : axis + 1] == (len(quantization.scales),)
    else:
        fits = shape == operand.shape
    require(fits, f"{where} has shape {list(shape)}, but scales for {list(operand.fixed_shape)}")
