"""One subgraph's tensors as an interpreter's caller sees them: their shapes and their values."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from nnexec.errors import InputError
from nnexec.graph import Array, Lifetime, Operand, Shape
from nnexec.litert.details import tensor_count
from nnexec.litert.engine import Engine, InterpreterError
from nnexec.ops.limits import DEFAULT_LIMITS


class Tensors:
    """No value lies in an arena. An array is replaced, and never written to, unless it is a view.

    `_values` has the inputs from the first allocation on, and whatever else has been computed or
    set since the last run began. `_resized` has the shapes that wait for an allocation.
    """

    def __init__(self, engine: Engine, number: int) -> None:
        self._engine, self.number = engine, number
        self.count = tensor_count(engine.content, number)
        self.inputs = engine.model.subgraphs[number].inputs
        self._variables = [
            k for k, o in enumerate(self.operands) if o.lifetime is Lifetime.VARIABLE
        ]
        self._values: dict[int, Array] = {}
        self._resized: dict[int, Shape] = {}
        self._views: WeakValueDictionary[int, Array] = WeakValueDictionary()
        self._last_inputs: list[Array] | None = None
        self._planned: tuple[list[Shape], dict[int, Shape]] | None = None
        self._is_allocated = self._has_inner_view = False

    def __getstate__(self) -> dict[str, Any]:
        return {key: each for key, each in vars(self).items() if key not in ("operands", "_views")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _views=WeakValueDictionary())

    @cached_property
    def operands(self) -> Sequence[Operand]:
        return self._engine.model.subgraphs[self.number].operands

    def index(self, given: int) -> int:
        index = operator.index(given)
        if not 0 <= index < self.count:
            raise InputError(f"there is no tensor {index}; the subgraph has {self.count}")
        return index

    def shape(self, index: int) -> Shape:
        if index in self._resized:
            return self._resized[index]
        if (value := self._values.get(index)) is not None:
            return value.shape
        if self._is_allocated:
            inputs = [self._values[k].shape for k in self.inputs]
            if not self._planned or self._planned[0] != inputs:
                self._planned = inputs, self._engine.shapes(self.number, inputs, inner=True)
            return self._planned[1].get(index, self.operands[index].fixed_shape)
        return self.operands[index].fixed_shape

    def resize(self, index: int, shape: Shape, strict: bool) -> None:
        if not 0 <= index < self.count:
            raise InterpreterError(f"there is no tensor {index}; the subgraph has {self.count}")
        operand, current = self.operands[index], self.shape(index)
        declared = operand.shape_signature or current
        if strict and len(shape) != len(current):
            fault = f"its rank is {len(current)}"
        elif strict and any(a not in (None, b) for a, b in zip(declared, shape, strict=False)):
            fault = f"its shape signature is {[-1 if size is None else size for size in declared]}"
        elif shape == current:
            return
        elif operand.value is not None:
            fault = "it is a constant"
        elif min(shape, default=0) < 0:
            fault = "a size is negative"
        elif len(shape) > DEFAULT_LIMITS.rank:
            fault = f"the limit of rank is {DEFAULT_LIMITS.rank}"
        else:
            self._resized[index] = shape
            return
        raise InterpreterError(f"cannot resize {self._name(index)} to {list(shape)}: {fault}")

    def allocate(self) -> None:
        if self._is_allocated and not self._resized:
            return
        shapes = list(map(self.shape, self.inputs))
        self._engine.shapes(self.number, shapes, inner=False)
        values = {
            index: self._zeros(index, shape) if index in self._resized else self._held(index)
            for index, shape in zip(self.inputs, shapes, strict=True)
        }
        self._reset_variable_tensors()
        self._values, self._resized, self._last_inputs, self._is_allocated = values, {}, None, True
        for index, view in list(self._views.items()):
            if view.shape == self.shape(index):
                values[index] = view
        self.forget_variables()

    def checked(self, index: int, value: object) -> Array:
        """A copy of `value`, which must have the tensor's type."""
        array, dtype = np.asarray(value), self.operands[index].dtype
        if array.dtype is not dtype and array.dtype.newbyteorder("=") != dtype:
            raise InputError(f"cannot set {self._name(index)}: it is {dtype}, not {array.dtype}")
        return np.array(array, dtype, order="C")

    def set(self, index: int, value: object) -> None:
        array, shape = self.checked(index, value), self.shape(index)
        if array.shape != shape:
            fault = f"it has shape {list(shape)}, not {list(array.shape)}"
        elif self.operands[index].value is not None:
            fault = "it is a constant"
        elif not self._is_allocated or index in self._resized:
            fault = "call allocate_tensors() first"
        else:
            if self._views and (view := self._views.get(index)) is not None and view.shape == shape:
                view[...], array = array, view
            self._values[index] = array
            return
        raise InputError(f"cannot set {self._name(index)}: {fault}")

    def get(self, index: int) -> Array:
        """The caller must not write to it."""
        if (value := self._values.get(index)) is not None and index not in self._resized:
            return value
        operand = self.operands[index]
        if operand.value is not None:
            return operand.value
        if not operand.type.is_tensor:
            fault = f"its type is {operand.type.label}"
        elif self.number not in self._engine.entries:
            fault = "it belongs to a subgraph that only IF, WHILE or CALL_ONCE runs"
        elif not self._is_allocated or index in self._resized:
            fault = "call allocate_tensors() first"
        elif (value := self._computed(index)) is not None:
            return value
        else:
            fault = (
                "it depends on variables that the run has changed, so it cannot be computed again; "
                "pass experimental_preserve_all_tensors=True to keep it"
            )
        raise InputError(f"cannot get {self._name(index)}: {fault}")

    def view(self, index: int) -> Array:
        """An array that follows the tensor for as long as the tensor keeps its shape."""
        value = self.get(index)
        if self.operands[index].value is not None:
            return value
        if value is not self._views.get(index):
            if index not in self.inputs and index not in self._engine.returned(self.number):
                self._has_inner_view = True
            value = self._views[index] = self._values[index] = value.copy()
        return value.view()  # so that the caller cannot reshape ours

    def invoke(self) -> None:
        if self._resized or not self._is_allocated:
            raise InterpreterError("call allocate_tensors() before invoke(), and after any resize")
        values = self._values
        arrays = [values[index] for index in self.inputs]
        run = self._run_or_undo if self._has_inner_view else self._run
        run([each.copy() for each in arrays] if self._views else arrays)

    def call(self, given: Mapping[int, Array]) -> dict[int, Array]:
        """Resizes, allocates, sets and invokes. What it returns owes nothing to other threads."""
        arrays = [given[k] if k in given else self._held(k).copy() for k in self.inputs]
        if self._variables and [each.shape for each in arrays] != [*map(self.shape, self.inputs)]:
            self._reset_variable_tensors()
        return self._run_or_undo(arrays) if self._has_inner_view else self._run(arrays)

    def forget_variables(self) -> None:
        """After the engine's have been reset."""
        for index in self._variables:
            self._values.pop(index, None)
            if (view := self._views.get(index)) is not None:
                view[...], self._values[index] = self.get(index), view

    def _run(self, arrays: list[Array]) -> dict[int, Array]:
        if self._variables and (touched := self._values.keys() & self._variables):
            state = self._engine.state()
            state.values |= {(self.number, k): self._values[k].copy() for k in touched}
            self._engine.restore(state)
        results = self._engine.run(self.number, arrays)
        values = dict(zip(self.inputs, arrays, strict=False)) | results
        self._values, self._resized, self._last_inputs = values, {}, arrays
        self._is_allocated = True
        views = list(self._views.items()) if self._views else ()
        for index, _ in views:  # first, so that a failure here changes no view
            if index not in values and (value := self._computed(index)) is not None:
                values[index] = value
        for index, view in views:
            if (value := values.get(index)) is not None and value.shape == view.shape:
                view[...], values[index] = value, view
        return results

    def _run_or_undo(self, arrays: list[Array]) -> dict[int, Array]:
        """The view of an inner tensor needs memory after the run, which is undone without it."""
        state = self._engine.state()
        before = self._values, self._resized, self._last_inputs
        try:
            return self._run(arrays)
        except MemoryError:
            self._engine.restore(state)
            self._values, self._resized, self._last_inputs = before
            raise

    def _computed(self, index: int) -> Array | None:
        """The value of a tensor that the last run did not return."""
        if index in self._variables:
            return self._engine.state().values[self.number, index]
        operations = self._engine.model.subgraphs[self.number].operations
        if self._last_inputs is None or all(index not in each.outputs for each in operations):
            return self._zeros(index, self.shape(index))
        revealed = self._engine.reveal(self.number, index, self._last_inputs)
        for key, value in revealed.items():
            self._values.setdefault(key, value)
        return revealed.get(index)

    def _held(self, index: int) -> Array:
        value = self._values.get(index)
        return self._zeros(index, self.shape(index)) if value is None else value

    def _zeros(self, index: int, shape: Shape) -> Array:
        dtype = self.operands[index].dtype
        if math.prod(filter(None, shape)) * dtype.itemsize > (most := DEFAULT_LIMITS.tensor_bytes):
            raise InterpreterError(
                f"{self._name(index)} has shape {list(shape)}; the limit is {most} bytes"
            )
        return np.zeros(shape, dtype)

    def _reset_variable_tensors(self) -> None:
        """As LiteRT does whenever it allocates anew. Resource variables keep their values."""
        if self._variables:
            self._engine.reset(self.number)
            self.forget_variables()

    def _name(self, index: int) -> str:
        return f"tensor {index} {self.operands[index].name!r}"
