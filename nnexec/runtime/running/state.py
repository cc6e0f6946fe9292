"""A model's state, and how a plan reads and updates it.

A *variable tensor*, such as an LSTM's cell state, is an ordinary data input of its operation, and
the operation **updates it in place**. Its entry declares nothing, and it is not among the outputs.
A reference function assigns to the array that it is given (`cell[...] = new`), and a kernel writes
to the operand's bytes. Both get a private copy, whose `value` is None, and which the runtime stores
when the run has succeeded. It starts as zeros, or as the zero point if it is int8.

A *resource variable* is named by a handle, and has no value until it is assigned one, of any shape.

To a plan, either is a tensor in its arena. Reads are copies. Assignments are only noted, and each
variable's last becomes a copy at the plan's end, so a step that fails has changed no state.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnexec.errors import ExecutionError, ModelError
from nnexec.graph import Array, Lifetime, Operand, Shape
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.limits import Limits, check_tensor
from nnexec.ops.node import AnyNode, Node, Tensor
from nnexec.ops.resolution import Resolver, Tensors

Key = int | tuple[int, int]  # a resource's handle, or a variable tensor's subgraph and index
Form = tuple[np.dtype[Any], Shape]
Forms = tuple[tuple[Key, Form], ...]


@dataclass
class State:
    """Its arrays are replaced, never written to, so that a copy is cheap."""

    values: dict[Key, Array] = field(default_factory=dict)
    called: set[int] = field(default_factory=set)  # the subgraphs that CALL_ONCE has run

    def copy(self) -> "State":
        return State(self.values.copy(), self.called.copy())

    def forms(self, keys: Iterable[Key]) -> Forms:
        values = self.values
        return tuple([(k, (values[k].dtype, values[k].shape)) for k in keys if k in values])


def initial_value(index: int, operand: Operand, limits: Limits) -> Array:
    check_tensor(Tensor(index, operand, operand.fixed_shape), limits)
    fill = operand.zero_point if operand.dtype == np.int8 else 0
    return np.broadcast_to(np.array(fill, operand.dtype), operand.fixed_shape)


def resource_key(handle: Array | None) -> int:
    if handle is None or handle.size != 1:
        raise ExecutionError("a variable's handle must be one element")
    return int(handle.item())


def _temporary(index: int | None, like: Operand, shape: Shape) -> Tensor:
    return Tensor(index, replace(like, lifetime=Lifetime.TEMPORARY_VARIABLE, value=None), shape)


class Ledger:
    """The variables of one plan. `forms` has those that hold a value when it starts."""

    def __init__(self, forms: Mapping[Key, Form]) -> None:
        self._forms = forms
        self.loaded: dict[Key, Tensor] = {}  # where their values are when the plan starts
        self.stored: dict[Key, Tensor] = {}  # and, for those that it assigns, when it ends
        self._assigners: dict[Key, int] = {}

    @property
    def is_steady(self) -> bool:
        """Whether the plan leaves each variable where its next run looks for it."""
        return all(self.loaded.get(key) is tensor for key, tensor in self.stored.items())

    def current(self, key: Key, index: int | None, like: Operand) -> Tensor:
        if key not in self.stored and key not in self.loaded:
            self.loaded[key] = _temporary(index, like, self._forms[key][1])
        return self.stored.get(key) or self.loaded[key]

    def read(self, position: int, key: Key, index: int, operand: Operand) -> AnyNode:
        source = self.current(key, index, operand)
        return Node(position, READ, None, (source,), (Tensor(index, operand, source.shape),))

    def assign(self, position: int, key: Key, value: Tensor) -> None:
        self.stored[key], self._assigners[key] = value, position

    def access(
        self, resolver: Resolver, operands: tuple[Operand, ...], tensors: Tensors
    ) -> list[AnyNode]:
        """The nodes of a READ_VARIABLE or an ASSIGN_VARIABLE."""
        *given, handle = (tensors[index] for index in resolver.operation.inputs)
        key = resource_key(handle.value)
        if given:
            self.assign(resolver.position, key, given[0])
            return []
        (index,) = resolver.operation.outputs
        if key not in self.stored and key not in self._forms:
            raise ModelError(f"{resolver}: its variable, {handle}, has not been assigned a value")
        dtype = self.stored[key].dtype if key in self.stored else self._forms[key][0]
        if dtype != operands[index].dtype:
            raise ModelError(
                f"{resolver}: its variable, {handle}, holds {dtype}, not {operands[index].dtype}"
            )
        node = self.read(resolver.position, key, index, operands[index])
        tensors[index] = node.output
        return [node]

    def commit(self) -> list[AnyNode]:
        """Copies each new value over the old, unless its type or its shape has changed."""
        nodes = []
        for key, value in self.stored.items():
            if self._forms.get(key) == (value.dtype, value.shape):
                fresh = _temporary(value.index, value.operand, value.shape)
                home = self.stored[key] = self.loaded.setdefault(key, fresh)
                nodes.append(Node(self._assigners[key], ASSIGN, None, (value,), (home,)))
        return nodes
