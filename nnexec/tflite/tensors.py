"""A subgraph's tensors as operands, under the file's own indices."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnexec.errors import ModelError, NnexecError
from nnexec.graph import Array, Lifetime, Operand, OperandType, Operation, Shape
from nnexec.memory.subbyte import is_packed
from nnexec.tflite.element_types import ElementType, element_type, plain_type
from nnexec.tflite.flatbuffer import Table
from nnexec.tflite.storage import Storage

_NO_BYTES = np.frombuffer(b"", np.uint8)
_PARAMETER_TYPES = {
    bool: OperandType.BOOL,
    int: OperandType.INT32,
    float: OperandType.FLOAT32,
    tuple: OperandType.TENSOR_INT32,
    bytes: OperandType.TENSOR_UINT8,
}
_READ_PACKED = ("FULLY_CONNECTED", "CONV_2D", "EMBEDDING_LOOKUP")  # their second input
_MAX_RANK = 32  # NumPy's limit; compiling applies a lower one


class Callee(NamedTuple):
    """A parameter that refers to a subgraph."""

    subgraph: int


Parameter = bool | int | float | tuple[int, ...] | bytes | Callee | None


class OperandTable:
    """The file's tensors, followed by the parameters that operators' options add."""

    def __init__(self, storage: Storage, subgraph_count: int) -> None:
        self._storage, self._subgraph_count = storage, subgraph_count
        self._tensors: list[Table] = []
        self._parameters: dict[tuple[type, Parameter], int] = {}
        self.operands: list[Operand] = []

    def read(
        self, tensors: list[Table], inputs: set[int], outputs: set[int], written: set[int]
    ) -> None:
        self._tensors = tensors
        for index, tensor in enumerate(tensors):
            name = tensor.text("name")
            roles = index in inputs, index in outputs, index in written
            try:
                self.operands.append(self._read(tensor, name, *roles))
            except NnexecError as error:
                raise error._within(f"operand {index} {name!r}") from None

    def unpack(self, operations: list[Operation], results: Iterable[int]) -> None:
        """Unpacks all 4- and 2-bit constants but those that only dynamic range layers read."""
        operands, others = self.operands, set(results)
        packed = [index for index, each in enumerate(operands) if is_packed(each.value)]
        for each in operations if packed else ():
            gives_floats = all(operands[k].type is OperandType.TENSOR_FLOAT32 for k in each.outputs)
            is_layer = each.type in _READ_PACKED and gives_floats
            others.update(each.inputs[:1] + each.inputs[2:] if is_layer else each.inputs)
        for index in packed:
            operand = operands[index]
            value, shape, bits = np.asarray(operand.value), operand.fixed_shape, operand.bits
            if index in others or not value.size or math.prod(shape[1:]) * bits % 8:
                value = self._storage.unpacked(value, operand.dtype, shape, bits)
            else:
                value = value.reshape(shape[0], -1)
            operands[index] = replace(operand, value=value)

    def check_indices(self, indices: Iterable[int], where: str) -> None:
        for index in indices:
            if not 0 <= index < len(self._tensors):
                raise ModelError(f"{where} names tensor {index}, of {len(self._tensors)}")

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
        shape, is_variable = _shape(tensor), tensor.is_variable
        element = element_type(tensor, shape, self._constant)
        data = None if is_input else self._storage.data(tensor.buffer)
        if data is not None and not data.size and 0 in shape:
            data = None
        # An empty or wholly sparse constant has no bytes, so only its lack of a source shows it.
        if data is None and not (is_input or is_variable):
            data = _NO_BYTES if (0 in shape and not is_written) or tensor.sparsity else None
        value = None
        if data is not None and element.type.is_tensor:
            lifetime, value = Lifetime.CONSTANT_REFERENCE, self._value(tensor, data, element, shape)
        elif is_input:
            lifetime = Lifetime.SUBGRAPH_INPUT
        elif is_variable:
            lifetime = Lifetime.VARIABLE
        else:
            lifetime = Lifetime.SUBGRAPH_OUTPUT if is_output else Lifetime.TEMPORARY_VARIABLE
        return Operand(
            element.type,
            shape,
            lifetime,
            name,
            element.quantization,
            value,
            shape_signature=tuple(None if k < 0 else k for k in tensor.shape_signature) or None,
            bits=element.bits,
            has_rank=bool(shape) or tensor.has_rank,
            lack=element.lack,
        )

    def _value(self, tensor: Table, data: Array, element: ElementType, shape: Shape) -> Array:
        dtype = element.type.dtype
        if element.type is OperandType.TENSOR_STRING:
            return self._storage.strings(data, shape)
        if sparsity := tensor.sparsity:
            return self._storage.sparse(data, dtype, shape, sparsity, element.bits)
        if element.bits:
            return self._storage.packed(data, shape, element.bits)
        return self._storage.plain(data, dtype, shape)

    def _constant(self, index: int) -> Array | None:
        """The value of a tensor that holds another's scales or zero points."""
        self.check_indices([index], "its blockwise quantization")
        tensor = self._tensors[index]
        element, data = plain_type(tensor), self._storage.data(tensor.buffer)
        if data is None or not element.type.is_tensor:
            return None
        shape, dtype = _shape(tensor), element.type.dtype
        value = self._value(tensor, data, element, shape)
        return (
            self._storage.unpacked(value, dtype, shape, element.bits) if is_packed(value) else value
        )


def _shape(tensor: Table) -> Shape:
    shape: Shape = tensor.shape
    if len(shape) > _MAX_RANK:
        raise ModelError(f"its rank, {len(shape)}, is over {_MAX_RANK}")
    if shape and min(shape) < 0:
        raise ModelError(f"its shape, {list(shape)}, has a negative size")
    return shape
