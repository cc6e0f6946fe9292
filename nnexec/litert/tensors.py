"""One subgraph's tensors as an interpreter's caller sees them: their shapes and their values."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from nnexec._kernels.call import TensorBuffer, TensorTable
from nnexec.errors import InputError
from nnexec.graph import Array, Lifetime, Operand, Shape
from nnexec.litert.details import is_float8, tensor_count
from nnexec.litert.engine import Engine, Positions
from nnexec.litert.errors import InterpreterError, type_name
from nnexec.memory.subbyte import elements
from nnexec.ops.limits import DEFAULT_LIMITS
from nnexec.runtime.arguments import as_held, has_type

_VALUES = (
    "_inputs",
    "_last_inputs",
    "_result_positions",
    "_results",
    "_others",
    "_resized",
    "_given_away",
)


def _mismatch(given: Shape, wanted: Shape) -> str:
    if len(given) != len(wanted):
        return f"Got {len(given)} but expected {len(wanted)} for"
    axis = next(axis for axis, size in enumerate(given) if size != wanted[axis])
    return f"Got {given[axis]} but expected {wanted[axis]} for dimension {axis} of"


class Tensors(TensorTable):
    """`_inputs` are for the next run, from the first allocation on. `_results` are the last run's.

    `_others` overrides both. It has the views, and whatever else has been computed or set since the
    last run. `_resized` has the shapes that wait for an allocation. While both are empty, the base
    class does the setting, invoking and getting.

    A program usually reads a result once. So a large one is `_given_away` and not copied, and if it
    is wanted again the run is repeated. That happens once: from then on it `_keeps_results`.
    """

    def __init__(self, engine: Engine, number: int) -> None:
        self._engine, self.number = engine, number
        self.count = tensor_count(engine.content, number)
        self.inputs = engine.model.subgraphs[number].inputs
        self._variables = [
            k for k, o in enumerate(self.operands) if o.lifetime is Lifetime.VARIABLE
        ]
        self._input_positions = {index: k for k, index in enumerate(self.inputs)}
        self._inputs: list[TensorBuffer] | None = None
        self._last_inputs: list[TensorBuffer] | None = None
        self._results: list[TensorBuffer] = []
        self._result_positions: Positions = {}
        self._others: dict[int, Array] = {}
        self._resized: dict[int, Shape] = {}
        self._views: WeakValueDictionary[int, Array] = WeakValueDictionary()
        self._planned: tuple[list[Shape], dict[int, Shape]] | None = None
        self._given_away: frozenset[int] | None = None
        self._has_views = self._keeps_results = False
        self._checks_values = any(self.operands[index].bits for index in self.inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensors, (self._engine, self.number), [getattr(self, name) for name in _VALUES]

    def __setstate__(self, values: list[object]) -> None:
        self._hold(*values)

    @cached_property
    def operands(self) -> Sequence[Operand]:
        return self._engine.model.subgraphs[self.number].operands

    def index(self, given: int) -> int:
        index = operator.index(given)
        if not 0 <= index < self.count:
            raise InputError(
                f"Invalid tensor index {index} exceeds max tensor index {self.count}; "
                f"the subgraph's tensors are 0 to {self.count - 1}"
            )
        return index

    def shape(self, index: int) -> Shape:
        if index in self._resized:
            return self._resized[index]
        if (value := self._held(index)) is not None:
            return value.shape  # true even of one that was given away
        if self._inputs is not None:
            inputs = [each.shape for each in self._inputs]
            if not self._planned or self._planned[0] != inputs:
                self._planned = inputs, self._engine.shapes(self.number, inputs)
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
            fault = (
                "ResizeInputTensorStrict only allows mutating unknown dimensions identified by -1, "
                f"and its shape signature is {[-1 if size is None else size for size in declared]}"
            )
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
        if self._inputs is not None and not self._resized:
            return
        self._engine.shapes(self.number, list(map(self.shape, self.inputs)))
        inputs = [self.zeros(k) if k in self._resized else self._input(k) for k in self.inputs]
        self._reset_variable_tensors()
        self._hold(inputs, None, {}, [], {}, {}, None)
        for index, view in list(self._views.items()):
            if view.shape == self.shape(index):
                self._others[index] = view
        self.forget_variables()

    def checked(self, index: int, value: object) -> Array:
        """`value`, which must have the tensor's type."""
        array, operand = np.asarray(value), self.operands[index]
        if is_float8(operand.dtype) and array.dtype in (np.int8, np.uint8):
            array = array.view(operand.dtype)
        elif array.dtype.kind == "S" and array.ndim == 0 and array.itemsize > 1:
            array = np.array(array.tobytes(), object)  # as in LiteRT, NULs at its end count
        if not has_type(operand, array.dtype):
            raise InputError(
                f"Cannot set tensor: Got value of type {type_name(array.dtype)} but expected type "
                f"{type_name(operand.dtype)} for input {index}, name: {operand.name!r}; "
                f"it is {operand.label}, and NumPy's type is {array.dtype}"
            )
        return as_held(operand, array, self._name(index))

    def set(self, index: int, value: object) -> None:
        array, shape = self.checked(index, value), self.shape(index)
        if array.shape != shape:
            raise InputError(
                f"Cannot set tensor: Dimension mismatch. {_mismatch(array.shape, shape)} input "
                f"{index}: {self._name(index)} has shape {list(shape)}, not {list(array.shape)}"
            )
        if self.operands[index].value is not None:
            raise InputError(f"cannot set {self._name(index)}: it is a constant")
        if self._inputs is None or index in self._resized:
            raise InputError(
                "Cannot set tensor: Tensor is unallocated. Try calling allocate_tensors() first, "
                f"for {self._name(index)}"
            )
        if (view := self._views.get(index)) is not None and view.shape == shape:
            view[...], self._others[index] = array, view
        else:
            self._others[index] = np.array(array, self.operands[index].dtype, order="C")

    def get(self, index: int) -> Array:
        """The caller must not write to it."""
        if self._given_away and index in self._given_away:
            assert self._last_inputs is not None
            self._result_positions, self._results = self._engine.run(self.number, self._last_inputs)
            self._given_away, self._keeps_results = None, True
        if (value := self._held(index)) is not None and index not in self._resized:
            return value
        operand, graph = self.operands[index], self._engine.reached.subgraphs[self.number]
        if operand.value is not None:
            return elements(operand)
        if not operand.type.is_tensor:
            fault = f"its type is {operand.label}"
        elif self.number not in self._engine.entries:
            fault = "its subgraph is no entry point, nor a composite's whose inputs are known"
        elif any(index in graph.operations[k].outputs for k in graph.skipped):
            fault = "it needs an operation that nnexec cannot run, and that no output needs"
        elif self._inputs is None or index in self._resized:
            raise InputError(
                f"Tensor data is null. Run allocate_tensors() first, for {self._name(index)}"
            )
        elif (value := self._computed(index)) is not None:
            return value
        else:
            fault = (
                "it depends on variables that the run has changed, so it cannot be computed again; "
                "pass experimental_preserve_all_tensors=True to keep it"
            )
        raise InputError(f"cannot get {self._name(index)}: {fault}")

    def as_run(self, index: int) -> Array:
        """As `get`, but an input has the value that the last run had, whatever was set since."""
        if self._last_inputs is not None and index in self._input_positions:
            return self._last_inputs[self._input_positions[index]].array
        return self.get(index)

    def view(self, index: int) -> Array:
        """An array that follows the tensor for as long as the tensor keeps its shape."""
        value = self.get(index)
        if self.operands[index].value is not None:
            return value
        if value is not self._views.get(index):
            value = self._views[index] = self._others[index] = value.copy()
            self._has_views = True
        return value.view()  # so that the caller cannot reshape ours

    def invoke(self) -> None:
        if self._resized or self._inputs is None:
            raise InterpreterError(
                "Invoke called on model that is not ready. "
                "Call allocate_tensors() before invoke(), and after any resize"
            )
        self._run(list(map(self._input, self.inputs)))

    def call(self, given: Mapping[int, Array]) -> tuple[Positions, list[TensorBuffer]]:
        """Resizes, allocates, sets and invokes. What it returns owes nothing to other threads."""
        self._engine.compiled()  # compiling refuses the types that a buffer cannot hold
        inputs = [
            TensorBuffer.copy_of(given[k], self.operands[k].dtype) if k in given else self._input(k)
            for k in self.inputs
        ]
        if self._variables and [each.shape for each in inputs] != [*map(self.shape, self.inputs)]:
            self._reset_variable_tensors()
        return self._run(inputs)

    def zeros(self, index: int) -> TensorBuffer:
        dtype, shape = self.operands[index].dtype, self.shape(index)
        if math.prod(filter(None, shape)) * dtype.itemsize > (most := DEFAULT_LIMITS.tensor_bytes):
            raise InterpreterError(
                f"{self._name(index)} has shape {list(shape)}; the limit is {most} bytes"
            )
        return TensorBuffer.zeros(dtype, shape)

    def forget_variables(self) -> None:
        """After the engine's have been reset."""
        for index in self._variables:
            self._others.pop(index, None)
            if index in self._result_positions:
                self._others[index] = self._variable(index)
            if (view := self._views.get(index)) is not None:
                view[...], self._others[index] = self.get(index), view

    def _run(self, inputs: list[TensorBuffer]) -> tuple[Positions, list[TensorBuffer]]:
        state = self._engine.state()
        if self._variables and (touched := self._others.keys() & self._variables):
            self._engine.assign({(self.number, k): self._input(k) for k in touched})
        results = self._engine.run(self.number, inputs)
        before = [getattr(self, name) for name in _VALUES]
        self._hold(inputs.copy(), inputs, *results, {}, {}, None)
        try:
            if self._has_views:
                self._update_views()
        except MemoryError:  # the view of an inner tensor needs a second run; the first is undone
            self._engine.restore(state)
            self._hold(*before)
            raise
        return results

    def _hold(self, *values: object) -> None:
        for name, value in zip(_VALUES, values, strict=True):
            setattr(self, name, value)

    def _update_views(self) -> None:
        views = list(self._views.items())
        values = [self._computed(k) if (held := self._held(k)) is None else held for k, _ in views]
        for (index, view), value in zip(views, values, strict=True):  # nothing here can fail
            if value is not None and value.shape == view.shape:
                view[...], self._others[index] = value, view

    def _held(self, index: int) -> Array | None:
        if index in self._others:
            return self._others[index]
        if index in self._result_positions:
            return self._results[self._result_positions[index]].array
        if self._inputs and index in self._input_positions:
            return self._inputs[self._input_positions[index]].array
        return None

    def _input(self, index: int) -> TensorBuffer:
        if index in self._others:  # anything may have been put in a view
            return TensorBuffer.copy_of(self.checked(index, self._others[index]))
        return self._inputs[self._input_positions[index]] if self._inputs else self.zeros(index)

    def _variable(self, index: int) -> Array:
        return self._engine.state()[self.number, index].array

    def _computed(self, index: int) -> Array | None:
        """The value of a tensor that the last run did not return."""
        if index in self._variables:
            return self._variable(index)
        operations = self._engine.model.subgraphs[self.number].operations
        if self._last_inputs is None or all(index not in each.outputs for each in operations):
            return self.zeros(index).array
        revealed = self._engine.reveal(self.number, index, self._last_inputs)
        self._others |= {k: value for k, value in revealed.items() if self._held(k) is None}
        return revealed.get(index)

    def _reset_variable_tensors(self) -> None:
        """As LiteRT does whenever it allocates anew. Resource variables keep their values."""
        if self._variables:
            self._engine.reset(self.number)
            self.forget_variables()

    def _name(self, index: int) -> str:
        return f"tensor {index} {self.operands[index].name!r}"
