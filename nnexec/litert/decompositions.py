"""The tensors inside composites, which a quantizer's calibration reads.

A run has no such tensors, since composites are inlined and fused. So a decomposition is run again,
apart, on the values that its composite was given.
"""

from collections.abc import Sequence
from typing import Any

from nnexec._kernels.call import TensorBuffer
from nnexec.graph import Array, Operation
from nnexec.litert.engine import Engine
from nnexec.litert.tensors import Tensors
from nnexec.ops.definitions.control import COMPOSITE, calls_in

Caller = tuple[int, Operation]  # a subgraph, and a composite of it


class Decompositions:
    """As in LiteRT, one that several composites share has the values of the last to run."""

    def __init__(self, engine: Engine, subgraphs: Sequence[Tensors]) -> None:
        self._engine, self._subgraphs = engine, subgraphs
        self.last_entry = 0  # the subgraph that the program ran last
        self._callers: dict[int, dict[int, Caller]] = {}  # under each entry point
        self._values: dict[int, dict[int, Array]] = {}
        self._run: object = None  # the inputs that the values follow from

    def __reduce__(self) -> tuple[Any, ...]:
        return Decompositions, (self._engine, self._subgraphs), {"last_entry": self.last_entry}

    def get(self, number: int, index: int) -> Array:
        """A tensor of any subgraph. The caller must not write to it."""
        tensors = self._subgraphs[number]
        if number not in self._engine.entries and tensors.operands[index].value is None:
            for entry in self.last_entry, *self._engine.entries:
                has_run = self._subgraphs[entry]._last_inputs is not None
                if has_run and number in self._callers_under(entry):
                    value = self._evaluate(entry, number).get(index)
                    return tensors.get(index) if value is None else value
        return tensors.get(index)

    def _callers_under(self, entry: int) -> dict[int, Caller]:
        if entry not in self._callers:
            found: dict[int, Caller] = {}

            def search(number: int) -> None:
                for operation, callee in reversed(
                    [*calls_in(self._engine.model.subgraphs[number])]
                ):
                    if operation.type == COMPOSITE and callee not in found:
                        found[callee] = number, operation
                        search(callee)

            search(entry)
            self._callers[entry] = found
        return self._callers[entry]

    def _evaluate(self, entry: int, number: int) -> dict[int, Array]:
        if self._run is not (run := self._subgraphs[entry]._last_inputs):
            self._run, self._values = run, {}
        if number not in self._values:
            caller, operation = self._callers[entry][number]
            inputs = self._subgraphs[number].inputs
            arrays = [self._passed(entry, caller, k) for k in operation.inputs[: len(inputs)]]
            computed = self._engine.reveal_all(number, list(map(TensorBuffer.copy_of, arrays)))
            self._values[number] = computed | dict(zip(inputs, arrays, strict=True))
        return self._values[number]

    def _passed(self, entry: int, caller: int, index: int) -> Array:
        if caller == entry:
            return self._subgraphs[entry].as_run(index)
        value = self._evaluate(entry, caller).get(index)
        return self._subgraphs[caller].get(index) if value is None else value
