"""NNAPI's own level: operands and operations by index, with its object states."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnexec.builder.declaration import constant_view, declare, quantization, whole_numbers
from nnexec.builder.ordering import run_order
from nnexec.builder.references import References
from nnexec.errors import ModelError, NnexecError, StateError, guard_memory, out_of_memory
from nnexec.graph import Array, Lifetime, Model, Operand, OperandType, Operation, Subgraph
from nnexec.memory.pool import Location, Pool
from nnexec.ops.matching import match
from nnexec.ops.nnapi_validation import check_operand_shape, check_operand_type
from nnexec.ops.types import PER_CHANNEL

MAX_COPIED_BYTES = 128

_POSITION = re.compile(r"(?<=^operation )\d+")


class IndexBuilder:
    """Builds a model as ANeuralNetworksModel does.

    A call that is refused changes nothing, except `finish`, after which no call is taken.
    """

    def __init__(self, name: str = "model") -> None:
        self.name = name
        self.relaxed = False
        # After `finish`: for each operation of the model, the index that `add_operation` gave it.
        self.order: tuple[int, ...] = ()
        self._operands: list[Operand] = []
        self._operations: list[Operation] = []
        self._inputs: tuple[int, ...] = ()
        self._outputs: tuple[int, ...] = ()
        self._borrowed: dict[int, Array] = {}
        self._references = References()
        self._closed = ""

    def add_operand(
        self,
        type: OperandType | str,
        dimensions: Iterable[int] = (),
        scale: float = 0.0,
        zero_point: int = 0,
        *,
        name: str = "",
    ) -> int:
        """Returns the new index. 0 is an unknown dimension, and no dimensions an unknown rank."""
        self._require_open()
        index = len(self._operands)
        try:
            operand = declare(type, dimensions, scale, zero_point, name)
            if operand.type is not PER_CHANNEL:
                check_operand_type(operand)
            elif operand.scale or operand.zero_point:
                raise ModelError(
                    "it is quantized per channel, so its scale and zero point must be 0"
                )
            else:  # its scales come later
                check_operand_shape(operand)
        except NnexecError as error:
            raise error._within(f"{self.name}: operand {index}") from None
        self._operands.append(operand)
        return index

    @guard_memory
    def set_channel_scales(self, index: int, scales: Sequence[float] | Array, axis: int) -> None:
        """Gives a per-channel tensor one scale for each index of `axis`."""
        operand = self._operand(index)
        try:
            operand = replace(operand, quantization=quantization(scales, 0, axis))
            check_operand_type(operand)
        except NnexecError as error:
            raise error._within(f"{self.name}: operand {index}") from None
        self._operands[index] = operand

    @guard_memory
    def set_value(self, index: int, value: Any) -> None:
        """Makes the operand a constant or, given None, an omitted one.

        `value` is a `Location`, which is used in place; a finished `Model`, for a subgraph
        operand; or any buffer. A buffer of up to 128 bytes is copied now, a longer one by `finish`.
        """
        operand = self._operand(index)
        value = Location(value) if isinstance(value, Pool) else value
        raw = array = subgraph = None
        try:
            if operand.lifetime in (Lifetime.SUBGRAPH_INPUT, Lifetime.SUBGRAPH_OUTPUT):
                raise ModelError("an input or an output of the model cannot be given a value")
            if value is None:
                lifetime = Lifetime.NO_VALUE
            elif isinstance(value, Location):
                lifetime, array = Lifetime.CONSTANT_REFERENCE, constant_view(operand, value.bytes)
                if not array.flags.aligned:
                    raise ModelError(f"{value} is not aligned to {array.itemsize} bytes")
            elif isinstance(value, Model | IndexBuilder):
                lifetime, subgraph = Lifetime.SUBGRAPH, self._refer(operand, value)
            else:
                raw = _bytes_of(operand, value)
                if raw.size > MAX_COPIED_BYTES:
                    lifetime, array = Lifetime.CONSTANT_REFERENCE, constant_view(operand, raw)
                else:
                    lifetime, array = Lifetime.CONSTANT_COPY, constant_view(operand, raw.copy())
        except ModelError as error:
            raise self._refusal(index, error) from None
        self._operands[index] = Operand(
            operand.type,
            operand.shape,
            lifetime,
            operand.name,
            operand.quantization,
            array,
            subgraph,
        )
        self._borrowed.pop(index, None)
        if raw is not None and raw.size > MAX_COPIED_BYTES and not isinstance(value, bytes):
            self._borrowed[index] = raw

    def add_operation(self, type: str, inputs: Iterable[int], outputs: Iterable[int]) -> int:
        """Returns the operation's index. Operations may come in any order."""
        self._require_open()
        position = len(self._operations)
        where = f"{self.name}: operation {position} ({type})"
        operation = Operation(
            type,
            self._indices(f"{where}: its inputs", inputs),
            self._indices(f"{where}: its outputs", outputs),
        )
        try:
            if not isinstance(type, str):
                raise ModelError("an operation's type is its name")
            self._check_added(operation)
        except NnexecError as error:
            raise error._within(where) from None
        self._operations.append(operation)
        return position

    def identify_inputs_and_outputs(self, inputs: Iterable[int], outputs: Iterable[int]) -> None:
        self._require_open()
        inputs = self._indices(f"{self.name}: its inputs", inputs)
        outputs = self._indices(f"{self.name}: its outputs", outputs)
        changed: dict[int, Operand] = {}
        for indices, lifetime in (
            (inputs, Lifetime.SUBGRAPH_INPUT),
            (outputs, Lifetime.SUBGRAPH_OUTPUT),
        ):
            for index in indices:
                operand = changed.get(index, self._operands[index])
                if operand.lifetime is not Lifetime.TEMPORARY_VARIABLE:
                    cause = (
                        f"it cannot be a {lifetime.name}: it is a {operand.lifetime.name} already"
                    )
                    raise self._refusal(index, cause)
                changed[index] = replace(operand, lifetime=lifetime)
        for index, operand in changed.items():
            self._operands[index] = operand
        self._inputs, self._outputs = inputs, outputs

    def finish(self) -> Model:
        """Sorts the operations, validates the model and returns it."""
        self._require_open()
        self._closed = "it failed to finish"
        try:
            for index, raw in self._borrowed.items():
                operand = self._operands[index]
                self._operands[index] = replace(operand, value=constant_view(operand, raw.copy()))
            self._borrowed.clear()
            self.order = tuple(run_order(self._operations))
            operations = tuple(self._operations[position] for position in self.order)
            main = Subgraph(tuple(self._operands), operations, self._inputs, self._outputs)
            model = self._complete(main)
        except MemoryError as error:
            self._closed = ""  # the model is not at fault, so the caller may try again
            raise out_of_memory(error)._within(self.name) from None
        except NnexecError as error:
            raise self._as_added(error)._within(self.name) from None
        self._closed = "it is finished"
        return model

    def _check_added(self, operation: Operation) -> None:
        """The rest waits for `finish`, since operands may get their values and scales later."""
        match(self._operands, operation)

    def _complete(self, main: Subgraph) -> Model:
        return self._references.complete(self.name, main, self.relaxed)

    def _as_added(self, error: NnexecError) -> NnexecError:
        """The caller knows an operation by the index that it had before sorting."""
        if self.order:
            error.args = (_POSITION.sub(lambda at: str(self.order[int(at[0])]), str(error)),)
        return error

    def _require_open(self) -> None:
        if self._closed:
            raise StateError(f"{self.name}: the model cannot change, because {self._closed}")

    def _indices(self, what: str, indices: Iterable[int]) -> tuple[int, ...]:
        indices = whole_numbers(what, indices)
        for index in indices:
            if not 0 <= index < len(self._operands):
                raise ModelError(
                    f"{what} name operand {index}, but there are {len(self._operands)}"
                )
        return indices

    def _operand(self, index: int) -> Operand:
        self._require_open()
        if not (isinstance(index, int | np.integer) and 0 <= index < len(self._operands)):
            raise self._refusal(index, f"there are {len(self._operands)} operands")
        return self._operands[index]

    def _refusal(self, index: int, cause: object) -> ModelError:
        return ModelError(f"{self.name}: operand {index!r}: {cause}")

    def _refer(self, operand: Operand, model: "Model | IndexBuilder") -> int:
        if isinstance(model, IndexBuilder):
            raise StateError(f"{self.name}: a subgraph must be the Model that `finish` returns")
        if operand.type is not OperandType.SUBGRAPH:
            raise ModelError(f"it is {operand.type.label}, so its value cannot be a model")
        return self._references.add(model)


def _bytes_of(operand: Operand, value: Any) -> Array:
    if isinstance(value, np.ndarray | np.generic):
        # Plain bytes are taken as they are; other elements would be misread.
        if value.dtype not in (operand.dtype, np.uint8) or value.dtype.hasobject:
            raise ModelError(f"it is {operand.type.label}, but its value is {value.dtype}")
        return np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    try:
        return Pool(value).bytes
    except ValueError:
        kind = type(value).__name__
        raise ModelError(f"its value must be contiguous bytes or an array, not {kind}") from None
