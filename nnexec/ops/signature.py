"""The forms in which each dialect writes an operation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from nnexec.graph import Array, Lifetime, Operand, OperandType, Subgraph
from nnexec.ops.node import Tensor
from nnexec.ops.slots import Binding, Slot, Slots
from nnexec.ops.types import Typing


class Declared(NamedTuple):
    """An operand as the model declares it, in its slot. Its shape may be unknown."""

    slot: Slot
    number: int
    operand: Operand

    def __str__(self) -> str:
        return f"its {self.slot.name}, operand {self.number} {self.operand.name!r},"


@dataclass(frozen=True)
class Declaration:
    """An operation before its shapes are known. `declaration[name]` is a slot's operand."""

    members: Mapping[str, Declared]  # inputs, then outputs
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    subgraphs: Sequence[Subgraph]

    def __getitem__(self, name: str) -> Operand:
        return self.members[name].operand

    def __contains__(self, name: str) -> bool:
        return name in self.members and self[name].lifetime is not Lifetime.NO_VALUE

    def describe(self, name: str) -> str:
        """How a message about the slot begins: "its bias, operand 2 'b',"."""
        return str(self.members[name])

    def group(self, name: str) -> list[Declared]:
        """The slot's operand, or all of a variadic slot's."""
        if name in self.members:
            return [self.members[name]]
        keys = takewhile(self.members.__contains__, (f"{name}_{k}" for k in count()))
        return [self.members[key] for key in keys]

    def constant(self, name: str) -> Array | None:
        return self[name].value if name in self else None

    def subgraph(self, name: str) -> Subgraph:
        index = self[name].subgraph
        assert index is not None
        return self.subgraphs[index]


@dataclass(frozen=True, eq=False)
class Signature:
    """One of an operation's NNAPI forms. `entry.nnapi` says what the fields mean."""

    inputs: Slots
    outputs: Slots
    bindings: Sequence[tuple[Binding, int]]  # each with its feature level
    output_quantization: Mapping[OperandType, tuple[float, int]]
    check: Callable[[Declaration], None] | None
    check_scales: Callable[[Declaration], None] | None
    extra_level: Callable[[Declaration], tuple[int, str]] | None

    @cached_property
    def defaults(self) -> dict[str, Tensor]:
        """The parameters that the end of the list may leave out."""
        tensors = {}
        for slot in self.inputs:
            if slot.tail and slot.default is not None:
                kind = slot.type(self.bindings[0][0])
                assert kind is not None
                value = np.array(slot.default, kind.dtype)
                operand = Operand(kind, (), Lifetime.CONSTANT_COPY, slot.name, value=value)
                tensors[slot.name] = Tensor(None, operand, ())
        return tensors


@dataclass(frozen=True, eq=False)
class FileForm:
    """An operation from a .tflite file has its `data` tensors, then its `parameters`.

    A data name may end in "?" (it may be omitted), and the last in "*" (there may be any number).
    A typing lists the types of the data inputs that are given, then of the outputs. If `typed` is
    not 0, it lists only that many inputs, and the rule checks the others.
    """

    data: tuple[str, ...]
    parameters: tuple[str, ...]
    typings: frozenset[Typing]
    typed: int = 0

    def may_omit(self, position: int) -> bool:
        return position < len(self.data) and self.data[position].endswith("?")

    @property
    def is_variadic(self) -> bool:
        return bool(self.data) and self.data[-1].endswith("*")

    def accepts_count(self, count: int) -> bool:
        if self.is_variadic:
            return count >= len(self.data)
        return count <= len(self.data) and all(map(self.may_omit, range(count, len(self.data))))

    def accepts_types(self, inputs: Sequence[OperandType], outputs: Sequence[OperandType]) -> bool:
        """Any number of inputs or outputs in one place of a typing may each suit it apart."""
        given = [(each,) for each in set(inputs)] if self.is_variadic else [inputs]
        results = tuple(dict.fromkeys(outputs))
        return all(
            (*taken, *results) in self.typings
            or all((*taken, each) in self.typings for each in results)
            for taken in (each[: self.typed or None] for each in given or [()])
        )

    def slots(self, count: int) -> Slots:
        """All are optional, since the check of a file's wiring has seen to those that are not."""
        fixed = [name.rstrip("?") for name in self.data if not name.endswith("*")]
        size = count - len(self.parameters)
        data = [*fixed, *(f"{self.data[-1].rstrip('?*')}_{k}" for k in range(size))][:size]
        return (
            *(Slot(name, "ANY", is_data=True, optional=True) for name in data),
            *(Slot(name, "ANY", is_data=False, optional=True) for name in self.parameters),
        )
