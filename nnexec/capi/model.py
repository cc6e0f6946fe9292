"""ANeuralNetworksModel. It refuses a fault when Android does, which is later than the builders."""

from dataclasses import replace
from typing import Any

from nnexec import graph
from nnexec.builder import IndexBuilder
from nnexec.capi.codes import OEM_OPERATION, OEM_SCALAR, OEM_TENSOR, OPERAND_TYPES, OPERATIONS
from nnexec.errors import InputError, ModelError, StateError
from nnexec.graph import OperandType, Operation, Subgraph
from nnexec.memory.pool import Location, Pool
from nnexec.ops.matching import check_as_added
from nnexec.ops.nnapi_validation import check_shapes

# An ANeuralNetworksOperandType: the code, the dimensions, the scale and the zero point.
Declared = tuple[int, tuple[int, ...], float, int]

# Nothing reads an OEM operand, so one of a byte an element stands in for it.
_STAND_INS = {OEM_SCALAR: OperandType.BOOL, OEM_TENSOR: OperandType.TENSOR_BOOL8}


class Model(IndexBuilder):
    """Once it is finished, `fault` says why every computation will fail, if it will, and
    `oem_operations` lists those that are or call an OEM operation, as they were added."""

    fault = ""
    oem_operations: tuple[int, ...] = ()
    _model: graph.Model | None = None

    def __init__(self) -> None:
        super().__init__()
        self._oem_operands: dict[int, int] = {}  # each one's code
        self._callees: dict[int, Model] = {}  # by operand

    @property
    def finished(self) -> graph.Model:
        if self._model is None:
            raise StateError(f"the model cannot be used: {self._closed or 'it is not finished'}")
        return self._model

    def declare(self, declared: Declared) -> None:
        self._require_open()
        code, dimensions, scale, zero_point = declared
        if code in _STAND_INS:
            self._oem_operands[self.add_operand(_STAND_INS[code], dimensions)] = code
        else:
            self.add_operand(OPERAND_TYPES.name_of(code), dimensions, scale, zero_point)

    def set_value(self, index: int, value: Any) -> None:
        has_any_size = self._oem_operands.get(index) == OEM_SCALAR
        super().set_value(index, bytes(1) if has_any_size and value is not None else value)

    def set_value_from_memory(self, index: int, memory: object, offset: int, length: int) -> None:
        operand = self._operand(index)
        if not isinstance(memory, Pool):
            raise InputError("memory from a description cannot hold a constant")
        location = Location(memory, offset, length)
        is_aligned = location.bytes.ctypes.data % operand.dtype.itemsize == 0
        self.set_value(index, location if is_aligned else location.bytes)

    def set_value_from_model(self, index: int, value: "Model") -> None:
        self._require_open()
        super().set_value(index, value.finished)
        self._callees[index] = value

    def add_coded_operation(
        self, code: int, inputs: tuple[int, ...], outputs: tuple[int, ...]
    ) -> None:
        self._require_open()
        self.add_operation(OPERATIONS.name_of(code), inputs, outputs)

    def relax(self, allow: bool) -> None:
        self._require_open()
        self.relaxed = allow

    def finish(self) -> graph.Model:
        self._model = super().finish()
        return self._model

    def _check_added(self, operation: Operation) -> None:
        if operation.type == OEM_OPERATION:
            return
        for index in self._oem_operands.keys() & {*operation.inputs, *operation.outputs}:
            raise ModelError(f"operand {index} has an OEM type, which only {OEM_OPERATION} takes")
        # No operand refers to position 0, the main subgraph, so any will do there.
        others = self._references.subgraphs
        check_as_added(self._operands, operation, (*others[:1], *others))

    def _complete(self, main: Subgraph) -> graph.Model:
        skipped = (k for k, each in enumerate(main.operations) if each.type == OEM_OPERATION)
        main = replace(main, skipped=frozenset(skipped))
        model = self._references.complete(self.name, main, self.relaxed, shapes=False)
        self.oem_operations = tuple(
            position
            for position, operation in enumerate(self._operations)
            if operation.type == OEM_OPERATION
            or any(callee.oem_operations for callee in self._called_by(operation))
        )
        if not self.oem_operations:
            self.fault = self._find_fault(main)
        return model

    def _called_by(self, operation: Operation) -> list["Model"]:
        return [self._callees[index] for index in operation.inputs if index in self._callees]

    def _find_fault(self, main: Subgraph) -> str:
        for position, operation in enumerate(self._operations):
            for callee in self._called_by(operation):
                if callee.fault:
                    return f"{self.name}: operation {position} ({operation.type}): {callee.fault}"
        try:
            check_shapes(main)
        except ModelError as error:
            return f"{self.name}: {self._as_added(error)}"
        return ""
