"""Builds a model from Python values, with named parameters and inferred outputs."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from keyword import iskeyword
from typing import Any

import numpy as np

from nnexec.builder.forms import Form, forms, output_slots
from nnexec.builder.inference import Wishes, declare_outputs, infer_shapes, subgraph_results
from nnexec.builder.references import References
from nnexec.builder.values import (
    Value,
    as_constant,
    describe,
    literal,
    natural_array,
    omitted,
    shape_of,
)
from nnexec.errors import ModelError, NnexecError, guard_memory, out_of_memory
from nnexec.graph import Lifetime, Model, Operand, OperandType, Operation, Subgraph
from nnexec.ops import ENTRIES
from nnexec.ops.matching import check_operation
from nnexec.ops.nnapi_validation import check_operand_type
from nnexec.ops.slots import Slot, Slots

Sizes = Iterable[int | None] | None

_NO_SUBGRAPH = Subgraph((), (), (), ())


class Builder:
    """Declare inputs, add operations, then `finish`. A call that is refused changes nothing.

    Each NNAPI operation is also a method, in lower case: `conv_2d`, `add`, `if_`, `while_`.
    """

    def __init__(self, name: str = "model", *, relaxed: bool = False) -> None:
        self.name = name
        self.relaxed = relaxed
        self._operands: list[Operand] = []
        self._operations: list[Operation] = []
        self._references = References()

    @guard_memory
    def input(
        self,
        shape: Sizes,
        dtype: Any = np.float32,
        *,
        scale: Any = 0.0,
        zero_point: int = 0,
        axis: int = 0,
        name: str = "",
    ) -> Value:
        """None is an unknown dimension, or in place of the shape an unknown rank."""
        try:
            operand = describe(dtype, shape_of(shape), scale, zero_point, axis, name)
            return self._value(self._add(replace(operand, lifetime=Lifetime.SUBGRAPH_INPUT)))
        except NnexecError as error:
            raise error._within(f"{self.name}: operand {len(self._operands)} {name!r}") from None

    @guard_memory
    def constant(
        self,
        array: Any,
        dtype: Any = None,
        *,
        scale: Any = 0.0,
        zero_point: int = 0,
        axis: int = 0,
        name: str = "",
    ) -> Value:
        """Copies the array, which holds stored values. A list of scales runs along `axis`."""
        try:
            array = natural_array(array)
            dtype = array.dtype if dtype is None else dtype
            operand = describe(dtype, array.shape, scale, zero_point, axis, name)
            return self._value(self._add(as_constant(operand, array)))
        except NnexecError as error:
            raise error._within(f"{self.name}: operand {len(self._operands)} {name!r}") from None

    @guard_memory
    def operation(
        self,
        type: str,
        /,
        *arguments: Any,
        outputs: int | None = None,
        dtype: Any = None,
        scale: float | Sequence[float | None] | None = None,
        zero_point: int | Sequence[int | None] | None = None,
        shapes: Sequence[Sizes] | None = None,
        **named: Any,
    ) -> Any:
        """Adds an operation, and returns its output, or a tuple if it has several.

        `dtype`, `scale` and `zero_point` describe the outputs where the inputs do not; a list has
        an item for each. `outputs` is their number, and `shapes` declares theirs.
        """
        where = f"operation {len(self._operations)} ({type})"
        wishes = Wishes(dtype, scale, zero_point, shapes)
        try:
            if not isinstance(type, str) or type not in ENTRIES or not ENTRIES[type].signatures:
                raise ModelError("NNAPI has no such operation")
            options = [
                (form, slots)
                for form in forms(ENTRIES[type], arguments, named)
                for slots in output_slots(form, outputs, len(subgraph_results(form) or ()))
            ]
            errors = []
            for form, slots in [each for each in options if wishes.fit(*each)] or options:
                sizes = len(self._operands), len(self._references.subgraphs)
                try:
                    return self._apply(type, form, slots, wishes)
                except (NnexecError, MemoryError) as error:
                    del self._operands[sizes[0] :]
                    self._references.truncate(sizes[1])
                    if isinstance(error, MemoryError):
                        raise out_of_memory(error) from None
                    errors.append(error)
            raise errors[0] if errors else ModelError(f"it cannot have {outputs} outputs")
        except NnexecError as error:
            error.args = (str(error).removeprefix(f"{where}: "),)
            raise error._within(f"{self.name}: {where}") from None

    @guard_memory
    def finish(self, /, *outputs: Value, **named: Value) -> Model:
        """The model with these outputs. A keyword gives an output its name."""
        operands = list(self._operands)
        try:
            indices = tuple(map(self._index, (*outputs, *named.values())))
            if not indices:
                raise ModelError("it needs an output")
            for index, name in zip(indices, [""] * len(outputs) + list(named), strict=True):
                if operands[index].lifetime is not Lifetime.TEMPORARY_VARIABLE:
                    raise ModelError(
                        f"operand {index} is a {operands[index].lifetime.name} already, "
                        "but each output must be a different result of an operation"
                    )
                operands[index] = replace(
                    operands[index], lifetime=Lifetime.SUBGRAPH_OUTPUT, name=name
                )
            inputs = [k for k, e in enumerate(operands) if e.lifetime is Lifetime.SUBGRAPH_INPUT]
            main = Subgraph(tuple(operands), tuple(self._operations), tuple(inputs), indices)
            return self._references.complete(self.name, main, self.relaxed)
        except NnexecError as error:
            raise error._within(self.name) from None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        type = name.removesuffix("_").upper()
        if not name.islower() or type not in _operation_names():
            raise AttributeError(f"Builder has no method {name!r}, and NNAPI no such operation")
        return partial(self.operation, type)

    def __dir__(self) -> list[str]:
        names = (name.lower() for name in _operation_names())
        return [*super().__dir__(), *(name + "_" * iskeyword(name) for name in names)]

    def _add(self, operand: Operand) -> int:
        check_operand_type(operand)
        self._operands.append(operand)
        return len(self._operands) - 1

    def _value(self, index: int) -> Value:
        operand = self._operands[index]
        return Value(index, operand.type, operand.shape, operand.scale, operand.zero_point, self)

    def _index(self, value: Value) -> int:
        if not isinstance(value, Value) or value._builder is not self:
            raise ModelError(f"{value!r} is not a value of this builder")
        return value.index

    def _argument(self, form: Form, slot: Slot, value: Any) -> Value:
        kind = slot.type(form.binding)
        try:
            if isinstance(value, Value):
                self._index(value)
                return value
            if value is None:
                operand = omitted(slot.name, kind or OperandType.TENSOR_FLOAT32)
            elif kind is OperandType.SUBGRAPH:
                number = self._references.add(value)
                operand = Operand(kind, (), Lifetime.SUBGRAPH, slot.name, subgraph=number)
            else:
                scales = [getattr(each, "scale", 0.0) for _, each in form.inputs[:2]]
                operand = literal(slot, value, kind, math.prod(scales))
            return self._value(self._add(operand))
        except NnexecError as error:
            raise error._within(f"its {slot.name}") from None

    def _apply(self, type: str, form: Form, slots: Slots, wishes: Wishes) -> Any:
        values = {slot.name: self._argument(form, slot, value) for slot, value in form.inputs}
        inputs = {name: self._operands[value.index] for name, value in values.items()}
        results = [self._add(each) for each in declare_outputs(form, slots, inputs, wishes)]
        operation = Operation(type, tuple(each.index for each in values.values()), tuple(results))
        # Position 0 is the main subgraph, to which no operand refers.
        check_operation(self._operands, operation, (_NO_SUBGRAPH, *self._references.subgraphs))
        known = {value.index: value.shape for value in values.values()}
        shapes = infer_shapes(self._operands, len(self._operations), operation, known)
        is_certain = all(e.is_fixed or e.lifetime is Lifetime.NO_VALUE for e in inputs.values())
        outputs = []
        for index, shape in zip(results, shapes, strict=True):
            operand = self._operands[index]
            if operand.shape is None and shape is not None:
                # What was found by trying sizes is shown, but only its rank is relied on.
                self._operands[index] = replace(
                    operand, shape=shape if is_certain else (None,) * len(shape)
                )
            outputs.append(
                replace(self._value(index), shape=operand.shape if shape is None else shape)
            )
        self._operations.append(operation)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _operation_names() -> list[str]:
    return [name for name, entry in ENTRIES.items() if entry.signatures]
