"""A plan: the steps for one set of shapes, and the copies and jumps between them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Tensor
from nnexec.program.calls import AnyCall, HostCall

RUNTIME = "runtime"  # in place of a driver's name


@dataclass(eq=False, slots=True)
class Step:
    """One unit of a plan. `name`, `driver`, `subgraph`, `operations` and `macs` are public."""

    name: str
    driver: str
    nodes: tuple[AnyNode, ...] = field(repr=False)
    reads: tuple[Tensor, ...] = field(repr=False)
    writes: tuple[Tensor, ...] = field(repr=False)
    calls: Sequence[AnyCall] = field(default=(), repr=False)
    is_view: bool = field(default=False, repr=False)  # its first output is its first input's memory
    in_place: bool = field(default=False, repr=False)  # or may be, if that input is not read again
    held_bytes: int = field(default=0, repr=False)  # that the driver counts against the limit
    details: Any = field(default=None, repr=False)  # the driver's own
    # The runtime sets these.
    subgraph: int = field(default=0, repr=False)
    place: str = field(default="", repr=False)  # the calls that lead to it, to begin a message
    checks_guess: bool = field(default=False, repr=False)  # its fault only disproves the plan

    @property
    def operations(self) -> tuple[int, ...]:
        """The indices of the subgraph's operations that this step computes."""
        return tuple(dict.fromkeys(node.index for node in self.nodes))

    @property
    def macs(self) -> int:
        return sum(node.macs for node in self.nodes)

    @property
    def needs_python(self) -> bool:
        return any(isinstance(call, HostCall) for call in self.calls)


class View(NamedTuple):
    """`target` is another name for the memory of `source`."""

    source: Tensor
    target: Tensor


class Move(NamedTuple):
    """A copy, which is left out if the two can share their memory. Unlike a step, it may write a
    tensor that has been written before. `step` is the IF or WHILE that it serves."""

    step: Step | None
    source: Tensor
    target: Tensor


class Label:
    """Where a jump lands."""


class Jump(NamedTuple):
    """With a condition, it jumps only if that is false."""

    step: Step
    label: Label
    condition: Tensor | None = None


class LoopClock(NamedTuple):
    """Starts or checks the time limit of a WHILE that lies within `depth` others."""

    step: Step
    depth: int
    starts: bool


Item = Step | View | Move | Label | Jump | LoopClock


class Variables(NamedTuple):
    """How a plan uses the model's state. The forms are those of `State`."""

    loaded: Mapping[Hashable, Tensor]
    stored: Mapping[Hashable, Tensor]
    forms_before: frozenset[Any]
    forms_after: frozenset[Any]


class Plan(NamedTuple):
    items: Sequence[Item]
    inputs: Sequence[Tensor | None] = ()  # None for one that is omitted
    outputs: Sequence[Tensor] = ()
    known: Mapping[Tensor, Array] = {}  # values that hold for this plan, though no driver sees them
    variables: Variables | None = None
