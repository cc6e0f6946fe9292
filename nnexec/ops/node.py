"""Operations as drivers see them: named parameters, and tensors whose shapes are known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Any, Generic, TypeVar

import numpy as np

from nnexec.graph import Array, Operand, OperandType, Shape
from nnexec.graph.composite import Origin, name_operation

Params = TypeVar("Params")
_Item = TypeVar("_Item")

QUANT8 = (OperandType.TENSOR_QUANT8_ASYMM, OperandType.TENSOR_QUANT8_ASYMM_SIGNED)
QUANTIZED = (*QUANT8, OperandType.TENSOR_QUANT16_SYMM)
_LARGEST = float(np.finfo(np.float32).max)
_BOUNDS = (-_LARGEST, _LARGEST), (0.0, _LARGEST), (-1.0, 1.0), (0.0, 6.0)  # by activation
_TRUE_BOUNDS = (-math.inf, math.inf), (0.0, math.inf), *_BOUNDS[2:]


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    RELU1 = 2
    RELU6 = 3

    @property
    def bounds(self) -> tuple[float, float]:
        """As in LiteRT, even NONE clamps an infinity to the largest finite float."""
        return _BOUNDS[self]


class Arithmetic(Enum):
    """Whose results to reproduce.

    ACCURATE has LiteRT's for static quantization. But it gives every dynamic range layer's input a
    zero point, and its floats keep infinities and NaN.
    """

    LITERT = "litert"
    MICRO = "micro"
    ACCURATE = "accurate"


class Tensor:
    """An operand with its shape for one plan. Tensors compare by identity."""

    __slots__ = (
        "dtype",
        "index",
        "operand",
        "scale",
        "shape",
        "size",
        "stored",
        "value",
        "zero_point",
    )

    def __init__(self, index: int | None, operand: Operand, shape: Shape) -> None:
        self.index = index  # None for a driver's own temporary
        self.operand = operand
        self.shape = shape
        self.size = math.prod(shape)
        self.dtype: np.dtype[Any] = operand.dtype
        self.scale = operand.scale
        self.zero_point = operand.zero_point
        self.value: Array | None = operand.value
        self.stored: Tensor | None = None  # the narrower constant that `value` was computed from

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_quant8(self) -> bool:
        return self.operand.type in QUANT8

    @property
    def is_quantized(self) -> bool:
        return self.operand.type in QUANTIZED

    def __repr__(self) -> str:
        return f"operand {self.index} {self.operand.name!r}"


@dataclass(frozen=True, eq=False)
class Node(Generic[Params]):
    """`inputs` holds the data tensors in the entry's order, less any that were omitted."""

    index: int
    type: str
    params: Params
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    macs: int = 0
    names: tuple[str, ...] = ()  # of the inputs
    arithmetic: Arithmetic = Arithmetic.LITERT
    is_nnapi: bool = False  # for the few operations that the dialects compute differently
    origin: Origin | None = None  # in a composite, whose position is then the `index`

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def is_accurate(self) -> bool:
        return self.arithmetic is Arithmetic.ACCURATE

    @property
    def keeps_nan(self) -> bool:
        """Whether a NaN wins a MAXIMUM, a MINIMUM or their reductions."""
        return self.is_nnapi or self.is_accurate

    def bounds(self, activation: Activation) -> tuple[float, float]:
        """What its floats are clamped to."""
        return (_TRUE_BOUNDS if self.is_accurate else _BOUNDS)[activation]

    def named(self, items: Sequence[_Item]) -> dict[str, _Item]:
        """The inputs, or their arrays, by slot name. Omitted ones are absent."""
        return dict(zip(self.names, items, strict=True))

    def __repr__(self) -> str:
        return name_operation(self.index, self.type, self.origin)


AnyNode = Node[Any]
