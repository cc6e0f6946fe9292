"""The terms in which each family of operations turns a job into kernel calls."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from nnexec.arithmetic.fixedpoint import Multiplier, clamp_range
from nnexec.drivers.native.job import Job
from nnexec.drivers.protocol import Options
from nnexec.graph import Array, Lifetime, Shape
from nnexec.ops.definitions.window import Window
from nnexec.ops.node import Activation, AnyNode, Tensor

WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV_2D", "FULLY_CONNECTED")


@dataclass(frozen=True)
class Target:
    """The build to lower for, and the weights already packed for it."""

    kernels: ModuleType
    options: Options
    packed: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def panel(self) -> int:
        return int(2 * self.kernels.lanes)


class Call(NamedTuple):
    """A kernel on its operands, the output first, each from a byte offset on."""

    kernel: Any
    operands: tuple[Tensor, ...]
    cycles: float  # a rough cost, which decides how many tasks it is worth
    offsets: tuple[int, ...] = (0, 0, 0, 0)


class Lowered(NamedTuple):
    """No calls means that the output is the input's memory."""

    name: str
    calls: list[Call]


Lowering = Callable[[Job, Target], Lowered]
Refusal = Callable[[AnyNode], str | None]

LOWERINGS: dict[str, tuple[Lowering, Refusal]] = {}


def _in_turn(
    first: tuple[Lowering, Refusal], second: tuple[Lowering, Refusal]
) -> tuple[Lowering, Refusal]:
    return (
        lambda job, target: (second if first[1](job.node) else first)[0](job, target),
        lambda node: first[1](node) and second[1](node),
    )


def lowers(*types: str, unless: Refusal = lambda _: None) -> Callable[[Lowering], Lowering]:
    """A type may have several lowerings. A node gets the first that does not refuse it."""

    def register(lowering: Lowering) -> Lowering:
        for name in types:
            entry = lowering, unless
            LOWERINGS[name] = _in_turn(LOWERINGS[name], entry) if name in LOWERINGS else entry
        return lowering

    return register


def not_quant8(node: AnyNode) -> str | None:
    return None if node.input.is_quant8 else f"its input is {node.input.operand.type.label}"


def not_quantized(node: AnyNode) -> str | None:
    return None if node.input.is_quantized else not_quant8(node)


def not_float32(node: AnyNode) -> str | None:
    source = node.input
    return None if source.dtype == np.float32 else f"its input is {source.operand.type.label}"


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


def temporary(like: Tensor, shape: Shape) -> Tensor:
    operand = replace(like.operand, lifetime=Lifetime.TEMPORARY_VARIABLE, value=None)
    return Tensor(None, operand, shape)


def constant(like: Tensor, value: Array) -> Tensor:
    operand = replace(like.operand, lifetime=Lifetime.CONSTANT_COPY, value=value)
    return Tensor(None, operand, value.shape)
