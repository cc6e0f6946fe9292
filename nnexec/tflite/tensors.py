"""A subgraph's tensors as operands, under the file's own indices."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nnexec.errors import ModelError, NnexecError
from nnexec.graph import Array, Lifetime, Operand, OperandType, Quantization, Shape
from nnexec.tflite.flatbuffer import INT8, INT32, UINT8, UINT32, Table
from nnexec.tflite.schema import TensorType
from nnexec.tflite.storage import Storage

# The numbers of fields in the schema's Tensor and QuantizationParameters.
_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTIZATION, _IS_VARIABLE, _SPARSITY, _SHAPE_SIGNATURE = range(8)
_SCALE, _ZERO_POINT, _DETAILS_TYPE, _QUANTIZED_DIMENSION = 2, 3, 4, 6

_PLAIN = {
    TensorType.FLOAT32: OperandType.TENSOR_FLOAT32,
    TensorType.FLOAT16: OperandType.TENSOR_FLOAT16,
    TensorType.INT32: OperandType.TENSOR_INT32,
    TensorType.UINT8: OperandType.TENSOR_UINT8,
    TensorType.INT64: OperandType.TENSOR_INT64,
    TensorType.BOOL: OperandType.TENSOR_BOOL8,
    TensorType.INT16: OperandType.TENSOR_INT16,
    TensorType.INT8: OperandType.TENSOR_INT8,
    TensorType.UINT16: OperandType.TENSOR_UINT16,
    TensorType.UINT32: OperandType.TENSOR_UINT32,
    TensorType.UINT64: OperandType.TENSOR_UINT64,
    TensorType.FLOAT64: OperandType.TENSOR_FLOAT64,
    TensorType.COMPLEX64: OperandType.TENSOR_COMPLEX64,
    TensorType.COMPLEX128: OperandType.TENSOR_COMPLEX128,
    TensorType.RESOURCE: OperandType.RESOURCE,
}
_QUANTIZED = {
    TensorType.UINT8: (OperandType.TENSOR_QUANT8_ASYMM, 0, 255),
    TensorType.INT8: (OperandType.TENSOR_QUANT8_ASYMM_SIGNED, -128, 127),
    TensorType.INT16: (OperandType.TENSOR_QUANT16_SYMM, -32768, 32767),
}
# A bias's scale takes no part in the arithmetic. A single one is read so that it can be checked.
_BIASES = TensorType.INT32, TensorType.INT64
_FLOAT32 = np.dtype(np.float32)
_NO_BYTES = np.frombuffer(b"", np.uint8)
_TYPE_NAMES = {code: name.lower() for name, code in vars(TensorType).items() if name.isupper()}
_PARAMETER_TYPES = {
    bool: OperandType.BOOL,
    int: OperandType.INT32,
    float: OperandType.FLOAT32,
    tuple: OperandType.TENSOR_INT32,
    bytes: OperandType.TENSOR_UINT8,
}
_MAX_RANK = 32  # NumPy's limit; compiling applies a lower one


class Callee(NamedTuple):
    """A parameter that refers to a subgraph."""

    subgraph: int


Parameter = bool | int | float | tuple[int, ...] | bytes | Callee | None


def integers(vector: Array | int) -> tuple[int, ...]:
    """The bindings give 0 for a vector that is absent."""
    return () if isinstance(vector, int) else tuple(vector.tolist())


class OperandTable:
    """The file's tensors, followed by the parameters that operators' options add."""

    def __init__(self, storage: Storage, subgraph_count: int, gaps: dict[str, None]) -> None:
        self._storage, self._subgraph_count, self._gaps = storage, subgraph_count, gaps
        self._tensor_count = 0
        self._parameters: dict[tuple[type, Parameter], int] = {}
        self.operands: list[Operand] = []

    def read(
        self, tensors: list[Table], inputs: set[int], outputs: set[int], written: set[int]
    ) -> None:
        self._tensor_count = len(tensors)
        for index, tensor in enumerate(tensors):
            name = tensor.text(_NAME)
            roles = index in inputs, index in outputs, index in written
            try:
                self.operands.append(self._read(tensor, name, *roles))
            except NnexecError as error:
                raise error._within(f"operand {index} {name!r}") from None

    def note_gap(self, gap: str) -> None:
        self._gaps[gap] = None

    def check_indices(self, indices: Iterable[int], where: str) -> None:
        for index in indices:
            if not 0 <= index < self._tensor_count:
                raise ModelError(f"{where} names tensor {index}, of {self._tensor_count}")

    def parameter(self, value: Parameter) -> int:
        """The index of a constant operand that holds `value`; None is an omitted operand."""
        key = type(value), value
        if key not in self._parameters:
            self._parameters[key] = len(self.operands)
            if value is None:
                self.operands.append(Operand(OperandType.OPAQUE, (), Lifetime.NO_VALUE))
            elif isinstance(value, Callee):
                if not 0 <= value.subgraph < self._subgraph_count:
                    raise ModelError(
                        f"an operation names subgraph {value.subgraph}, of {self._subgraph_count}"
                    )
                self.operands.append(
                    Operand(OperandType.SUBGRAPH, (), Lifetime.SUBGRAPH, subgraph=value.subgraph)
                )
            else:
                kind = _PARAMETER_TYPES[type(value)]
                array = np.array(memoryview(value) if type(value) is bytes else value, kind.dtype)
                self.operands.append(
                    Operand(kind, array.shape, Lifetime.CONSTANT_COPY, value=array)
                )
        return self._parameters[key]

    def _read(
        self, tensor: Table, name: str, is_input: bool, is_output: bool, is_written: bool
    ) -> Operand:
        shape, code = tensor.integers(_SHAPE), tensor.scalar(_TYPE, INT8)
        if len(shape) > _MAX_RANK:
            raise ModelError(f"its rank, {len(shape)}, is over {_MAX_RANK}")
        if shape and min(shape) < 0:
            raise ModelError(f"its shape, {list(shape)}, has a negative size")
        data = None if is_input else self._storage.data(tensor.scalar(_BUFFER, UINT32))
        is_variable = tensor.scalar(_IS_VARIABLE, UINT8)
        if 0 in shape and (data is None or not data.size):
            # An empty constant has no bytes, so it is known only by having no other source.
            data = None if is_input or is_written or is_variable else _NO_BYTES
        sparsity = tensor.table(_SPARSITY)
        is_packed = code == TensorType.INT4 and data is not None and sparsity is None
        kind, quantization = self._read_type(
            TensorType.INT8 if is_packed else code, tensor.table(_QUANTIZATION), shape
        )
        value = None
        if data is not None and kind.is_tensor:
            lifetime = Lifetime.CONSTANT_REFERENCE
            if is_packed:
                value = self._storage.nibbles(data, shape)
            elif sparsity is None:
                value = self._storage.plain(data, kind.dtype, shape)
            else:
                value = self._storage.sparse(data, kind.dtype, shape, sparsity)
        elif is_input:
            lifetime = Lifetime.SUBGRAPH_INPUT
        elif is_variable:
            lifetime = Lifetime.VARIABLE
        elif sparsity is not None and kind.is_tensor:  # all of it is zero
            lifetime = Lifetime.CONSTANT_REFERENCE
            value = self._storage.sparse(_NO_BYTES, kind.dtype, shape, sparsity)
        else:
            lifetime = Lifetime.SUBGRAPH_OUTPUT if is_output else Lifetime.TEMPORARY_VARIABLE
        signature = None
        if tensor.offsets[_SHAPE_SIGNATURE] and (sizes := tensor.integers(_SHAPE_SIGNATURE)):
            signature = tuple(None if size < 0 else size for size in sizes)
        return Operand(kind, shape, lifetime, name, quantization, value, None, signature)

    def _read_type(
        self, code: int, stored: Table | None, shape: Shape
    ) -> tuple[OperandType, Quantization | None]:
        if code not in _PLAIN:
            self.note_gap(f"{_TYPE_NAMES.get(code, f'type {code}')} tensors")
            return OperandType.OPAQUE, None
        if stored is None:
            return _PLAIN[code], None
        if code in _BIASES and stored.extent(_SCALE, 4)[1] == 1:
            return _PLAIN[code], Quantization(stored.array(_SCALE, _FLOAT32))
        if code not in _QUANTIZED:
            return _PLAIN[code], None
        if stored.scalar(_DETAILS_TYPE, UINT8):
            self.note_gap("blockwise or custom quantization")
        scales = stored.array(_SCALE, _FLOAT32)
        if len(scales) > 1:
            low, high = scales.min(), scales.max()
        else:
            low = high = scales.item() if len(scales) else 0
        if not (low >= 0 and high < math.inf):
            raise ModelError("it has a scale that is negative or not finite")
        if not high:  # old converters gave a scale of 0 to tensors that are not quantized
            return _PLAIN[code], None
        zero_points = stored.raw(_ZERO_POINT, 8)
        zero_point = int.from_bytes(zero_points[:8], "little", signed=True)
        is_uniform = zero_points[8:] == zero_points[:-8]
        kind, least, most = _QUANTIZED[code]
        if len(scales) == 1:
            if not (is_uniform and least <= zero_point <= most):
                raise ModelError(f"it needs one zero point in {least}..{most}")
            return kind, Quantization(scales, zero_point)
        axis = stored.scalar(_QUANTIZED_DIMENSION, INT32)
        if not 0 <= axis < len(shape) or shape[axis] != len(scales):
            raise ModelError(f"it has {len(scales)} scales for axis {axis} of {list(shape)}")
        if code != TensorType.INT8 or not is_uniform:
            self.note_gap("per-channel quantization other than int8 with one zero point")
            return OperandType.OPAQUE, None
        if not least <= zero_point <= most:
            raise ModelError(f"it needs one zero point in {least}..{most}")
        return OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, Quantization(scales, zero_point, axis)
