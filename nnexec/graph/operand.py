"""Operands: their types, quantization and lifetimes."""

from enum import Enum, auto
from functools import cached_property
from typing import Any, cast

import numpy as np

from nnexec.frozen import dataclass

Shape = tuple[int, ...]
Array = np.ndarray[tuple[Any, ...], np.dtype[Any]]  # as NDArray, which is slow to import
# None is an unknown dimension, or in place of the tuple an unknown rank. 0 is an empty axis.
DeclaredShape = tuple[int | None, ...] | None


class OperandType(Enum):
    """An element type, with the name that messages use for it."""

    BOOL = ("bool scalar", np.bool_)
    INT32 = ("int32 scalar", np.int32)
    UINT32 = ("uint32 scalar", np.uint32)
    FLOAT16 = ("float16 scalar", np.float16)
    FLOAT32 = ("float32 scalar", np.float32)
    SUBGRAPH = ("subgraph", np.object_)
    TENSOR_BOOL8 = ("bool", np.bool_)
    TENSOR_FLOAT16 = ("float16", np.float16)
    TENSOR_FLOAT32 = ("float32", np.float32)
    TENSOR_INT32 = ("int32", np.int32)
    TENSOR_QUANT8_ASYMM = ("quantized uint8", np.uint8)
    TENSOR_QUANT8_ASYMM_SIGNED = ("quantized int8", np.int8)
    TENSOR_QUANT8_SYMM = ("symmetric int8", np.int8)
    TENSOR_QUANT8_SYMM_PER_CHANNEL = ("per-channel int8", np.int8)
    TENSOR_QUANT16_ASYMM = ("quantized uint16", np.uint16)
    TENSOR_QUANT16_SYMM = ("quantized int16", np.int16)
    # The rest occur in .tflite files and have no NNAPI counterpart.
    TENSOR_UINT8 = ("uint8", np.uint8)
    TENSOR_INT8 = ("int8", np.int8)
    TENSOR_INT16 = ("int16", np.int16)
    TENSOR_INT64 = ("int64", np.int64)
    TENSOR_UINT16 = ("uint16", np.uint16)
    TENSOR_UINT32 = ("uint32", np.uint32)
    TENSOR_UINT64 = ("uint64", np.uint64)
    TENSOR_FLOAT64 = ("float64", np.float64)
    TENSOR_COMPLEX64 = ("complex64", np.complex64)
    TENSOR_COMPLEX128 = ("complex128", np.complex128)
    TENSOR_BFLOAT16 = ("bfloat16", "bfloat16")
    TENSOR_FLOAT8_E4M3FN = ("float8_e4m3fn", "float8_e4m3fn")
    TENSOR_FLOAT8_E5M2 = ("float8_e5m2", "float8_e5m2")
    TENSOR_STRING = ("string", np.object_)  # each element is a bytes object
    # These have a scale and a zero point for each channel, or for each block.
    TENSOR_QUANT8_GROUPED = ("grouped uint8", np.uint8)
    TENSOR_QUANT8_GROUPED_SIGNED = ("grouped int8", np.int8)
    TENSOR_QUANT16_GROUPED = ("grouped int16", np.int16)
    RESOURCE = ("resource", np.int32)  # the handle of a variable
    OPAQUE = ("opaque", np.object_)

    def __init__(self, label: str, element: type | str) -> None:
        self.label, self._element = label, element
        self.is_tensor = self._name_.startswith("TENSOR_")

    @cached_property
    def dtype_name(self) -> str:
        return self._element if isinstance(self._element, str) else self.dtype.name

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if isinstance(self._element, str):
            import ml_dtypes  # it is slow to import, and few models need it

            return cast(np.dtype[Any], np.dtype(getattr(ml_dtypes, self._element)))
        return np.dtype(self._element)

    # Members are singletons, and Enum's own hash is a slow Python function.
    __hash__ = object.__hash__


class Lifetime(Enum):
    TEMPORARY_VARIABLE = auto()
    SUBGRAPH_INPUT = auto()
    SUBGRAPH_OUTPUT = auto()
    CONSTANT_COPY = auto()
    CONSTANT_REFERENCE = auto()
    NO_VALUE = auto()
    SUBGRAPH = auto()
    VARIABLE = auto()  # a file's tensor that operations update in place, and that outlives a run


@dataclass(frozen=True, eq=False)
class Quantization:
    """real = scale * (stored - zero_point).

    There is one scale, or one for each index of `axis`, or one for each tile of shape `block`. The
    blocks' scales form a grid of the tensor's rank, and keep the type of float that the file has.
    `zero_points` has one for each scale, if they differ. `zero_point` is then 0.
    """

    scales: Array
    zero_point: int = 0
    axis: int | None = None
    zero_points: Array | None = None
    block: Shape | None = None
    by_size: bool = False  # the file gives only the blocks' length, as its first form did

    @property
    def is_whole(self) -> bool:
        return self.axis is None and self.block is None


@dataclass(frozen=True, eq=False, repr=False)
class Operand:
    """A constant's `value` is read-only: a copy, or a view into a pool. A scalar's shape is ().

    A file's tensor has its stored `shape`. If it has a `shape_signature`, that is None at the
    dimensions that may vary. One that `has_rank` false may have any shape, whatever is stored.

    `bits` is 4 or 2 for a file's int4, uint4 and int2, whose arrays have a byte for each value.
    `lack` names what the file says of an OPAQUE operand that nnexec cannot express.
    """

    type: OperandType
    shape: DeclaredShape
    lifetime: Lifetime
    name: str = ""
    quantization: Quantization | None = None
    value: Array | None = None
    subgraph: int | None = None  # indexes Model.subgraphs
    shape_signature: DeclaredShape = None
    bits: int = 0
    has_rank: bool = True
    lack: str = ""

    def __repr__(self) -> str:
        shown = (f"{k}={getattr(self, k)!r}" for k in ("type", "shape", "lifetime", "name"))
        return f"Operand({', '.join(shown)})"

    @property
    def label(self) -> str:
        """Its type, in the file's words."""
        label, quantization = self.lack or self.type.label, self.quantization
        if self.bits:
            label = label.replace("int8", f"int{self.bits}")
        if quantization and label.startswith("grouped"):
            label = label.replace("grouped", "blockwise" if quantization.block else "per-channel")
            return label if quantization.zero_points is None else f"{label} with zero points"
        return label

    @property
    def is_fixed(self) -> bool:
        """Whether the rank and every dimension are declared, as they are in a file."""
        return self.shape is not None and None not in self.shape

    @property
    def fixed_shape(self) -> Shape:
        assert self.is_fixed
        return cast(Shape, self.shape)

    def admits(self, shape: DeclaredShape) -> bool:
        """Whether `shape` agrees with the declared one, wherever both are known."""
        if self.shape is None or shape is None or self.shape == shape:
            return True
        return len(shape) == len(self.shape) and all(
            ours is None or theirs is None or ours == theirs
            for ours, theirs in zip(self.shape, shape, strict=True)
        )

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype

    @property
    def scale(self) -> float:
        """The scale of a tensor that is quantized as a whole; otherwise 0."""
        quantization = self.quantization
        if quantization is None or not quantization.is_whole:
            return 0.0
        return float(quantization.scales[0])

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_point if self.quantization else 0
