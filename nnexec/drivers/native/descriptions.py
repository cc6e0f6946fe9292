"""Tensors and multipliers as the plain dicts that the kernels' constructors take."""

from typing import Any

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    clamp_range,
)
from nnexec.graph import Shape
from nnexec.ops.definitions.window import Window
from nnexec.ops.node import Activation, Tensor


def flip(tensor: Tensor) -> int:
    return 128 if tensor.dtype == np.int8 else 0


def coding(tensor: Tensor, activation: Activation = Activation.NONE) -> dict[str, int]:
    """A tensor's zero point and limits; for 8 bits, as the kernels' unsigned values."""
    low, high = (0, 0) if tensor.dtype.kind == "f" else clamp_range(tensor, activation)
    up = flip(tensor)
    return {
        "item_bytes": tensor.dtype.itemsize,
        "flip": up,
        "zero_point": tensor.zero_point + up,
        "low": low + up,
        "high": high + up,
    }


def read_coding(tensor: Tensor) -> dict[str, int]:
    """For a kernel that only reads the tensor, and so needs no limits."""
    up = flip(tensor)
    size, zero_point = tensor.dtype.itemsize, tensor.zero_point + up
    return {"item_bytes": size, "flip": up, "zero_point": zero_point, "low": 0, "high": 0}


def stored(tensor: Tensor) -> dict[str, int]:
    """The coding in which a value counts as it is stored, whatever it stands for."""
    if tensor.dtype == bool:
        return {"item_bytes": 1, "flip": 0, "zero_point": 0, "low": 0, "high": 1}
    return coding(tensor) | {"zero_point": flip(tensor)}


def scalings(by: Multiplier) -> list[dict[str, int]]:
    pairs = zip(np.ravel(by.mantissa).tolist(), np.ravel(by.exponent).tolist(), strict=True)
    return [{"mantissa": mantissa, "exponent": exponent} for mantissa, exponent in pairs]


def describe_image(tensor: Tensor, shape: Shape, window: Window) -> dict[str, Any]:
    batch, height, width, channels = shape
    return {
        "batch": batch,
        "rows": {"size": height, **window.rows._asdict()},
        "columns": {"size": width, **window.columns._asdict()},
        "pixel_bytes": channels * tensor.dtype.itemsize,
    }
