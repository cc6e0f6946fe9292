"""Hands values from one piece of a subgraph to the next.

They are buffers, which nothing writes to, so what a piece does not change is never copied. A loop
whose shapes grow comes through here twice in each iteration, so every lookup is prepared.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Protocol

from nnexec._kernels.call import Run, TensorBuffer
from nnexec.errors import ExecutionError
from nnexec.program.constants import Constants
from nnexec.runtime.planning.segment import Buffers
from nnexec.runtime.planning.subgraph import FoldedSubgraph


class Piece(Protocol):
    """A function from the operands that it `reads` to those that it `writes`. None declines."""

    @property
    def reads(self) -> Sequence[int]: ...

    @property
    def writes(self) -> Sequence[int]: ...

    def __call__(self, buffers: Buffers, run: Run) -> Sequence[TensorBuffer] | None: ...


def _picker(slots: Sequence[int]) -> Callable[[list[Any]], Any]:
    """Gives a sequence, even of one item or none."""
    if len(slots) > 1:
        return itemgetter(*slots)
    return itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


class Route:
    """A run's values lie in one list: the constants and variables, the inputs, then each piece's
    results in turn."""

    def __init__(
        self,
        subgraph: FoldedSubgraph,
        constants: Constants,
        inputs: Sequence[int],
        pieces: Sequence[Piece],
        outputs: Sequence[int],
    ) -> None:
        used = {index for piece in pieces for index in piece.reads}.union(outputs)
        variables = [k for k in subgraph.variables if k in used]
        given = [*variables, *sorted(used & subgraph.fixed)]
        values = (subgraph.operands[index].value for index in given)
        self._start = [None if k is None else constants.buffer(k, True) for k in values]
        self._variables = [subgraph.variables[index] for index in variables]
        slots = {index: slot for slot, index in enumerate([*given, *inputs])}
        self._pieces, count = [], len(given) + len(inputs)
        for piece in pieces:
            self._pieces.append((piece.__call__, _picker([slots[k] for k in piece.reads])))
            slots.update({index: count + k for k, index in enumerate(piece.writes)})
            count += len(piece.writes)
        self._outputs, self._pick_outputs = outputs, _picker([slots[k] for k in outputs])

    def follow(self, buffers: Buffers, run: Run) -> Sequence[TensorBuffer] | None:
        """The outputs, or None if a piece declines."""
        values = [*self._start, *buffers]
        for piece, pick in self._pieces:
            if self._variables:
                self._read_variables(values, run)
            if (results := piece(pick(values), run)) is None:
                return None
            values += results
        if self._variables:
            self._read_variables(values, run)
        outputs: Sequence[TensorBuffer] = self._pick_outputs(values)
        if None in outputs:
            raise ExecutionError(f"operand {self._outputs[outputs.index(None)]} is omitted")
        return outputs

    def _read_variables(self, values: list[TensorBuffer | None], run: Run) -> None:
        values[: len(self._variables)] = map(run.state.__getitem__, self._variables)
