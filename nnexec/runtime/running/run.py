"""What one run carries through a model: its time limits, its spare arrays and its record."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from time import perf_counter
from typing import Protocol

from nnexec._kernels.call import Context
from nnexec.drivers.protocol import Step
from nnexec.errors import DeadlineError
from nnexec.graph import Array, Shape
from nnexec.runtime.planning.plan import Plan
from nnexec.runtime.running.state import State

DEFAULT_LOOP_TIMEOUT = 2.0
MAX_LOOP_TIMEOUT = 15.0
FILE_LOOP_TIMEOUT = 60.0

Values = Sequence[Array | None]  # None for one that is omitted


class Piece(Protocol):
    """Part of a subgraph, as a function from the operands that it `reads` to those it `writes`."""

    @property
    def reads(self) -> Sequence[int]: ...

    @property
    def writes(self) -> Sequence[int]: ...

    def foresee(self, shapes: dict[int, Shape]) -> list[Step]:
        """Plans what it can from the shapes known when compiling, and adds those that follow."""

    def __call__(self, arrays: Values, spares: Values | None, run: "Run") -> list[Array]:
        """Its results, which share no memory with `arrays`. It fills those `spares` that fit."""


# Each piece's last results, which are its spares when a loop comes round to it again.
Frame = dict[Piece, list[Array]]


class Run:
    state = State()  # a model with variables is given its own

    def __init__(
        self,
        deadline: float | None = None,
        loop_timeout: float = DEFAULT_LOOP_TIMEOUT,
        profiled: bool = False,
    ) -> None:
        self.deadline = deadline  # by perf_counter
        self.loop_timeout = loop_timeout
        self.is_stepwise = profiled or deadline is not None
        self.frames: dict[Hashable, Frame] = defaultdict(dict)  # by the place of the call
        self.steps: dict[Piece, Sequence[Step]] = {}  # the last that each piece ran
        self.seconds: dict[tuple[Piece, int], float] = defaultdict(float)  # when stepwise

    def check_deadline(self) -> None:
        if self.deadline is not None and perf_counter() > self.deadline:
            raise DeadlineError("the deadline passed during the execution")

    def perform(self, piece: Piece, position: int, step: Callable[[], None]) -> None:
        self.check_deadline()
        start = perf_counter()
        step()
        self.seconds[piece, position] += perf_counter() - start

    def step_through(self, piece: Piece, plan: Plan, context: Context) -> None:
        context.steps = context.steps or [
            prepared.bind([step], context.arena)
            for prepared, steps in plan.stages
            for step in steps
        ]
        for position, step in enumerate(context.steps):
            self.perform(piece, position, step)
