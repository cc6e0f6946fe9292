"""The ways into a compiled model: its main subgraph, and each of a file's signatures."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nnexec._kernels.call import (
    AS_BUFFERS,
    Arenas,
    DefaultFloats,
    PlanTable,
    Run,
    Selector,
    TensorBuffer,
)
from nnexec.errors import ExecutionError, InputError, ModelError
from nnexec.frozen import dataclass
from nnexec.graph import Array, DeclaredShape, Operand, Shape
from nnexec.ops.limits import Limits
from nnexec.ops.rules import Rules
from nnexec.program.runnable import Runnable
from nnexec.runtime.arguments import arrange_inputs, as_buffer, check_outputs, with_shape

if TYPE_CHECKING:
    from nnexec.program.plan import Step


@dataclass(frozen=True)
class Interface:
    """What an entry point takes and gives, as the model declares it."""

    indices: tuple[Sequence[int], Sequence[int]]  # of the inputs' and the outputs' operands
    inputs: list[Operand]  # with None at the dimensions that may vary
    outputs: list[Operand]
    stored_shapes: tuple[DeclaredShape, ...]  # of the inputs
    aliases: Mapping[str, int]  # further names for the inputs, with their positions
    is_straight: bool  # whether it is one segment with no control flow
    rules: Rules
    limits: Limits

    @property
    def is_fixed(self) -> bool:
        return all(each.is_fixed and each.has_rank for each in self.inputs)


class EntryPoint(Selector):
    """Selects the executable for a call's inputs. If they match a plan exactly, its compiled half
    does that alone. Otherwise `evaluate` checks them, and has a subclass run them.

    `inputs` and `outputs` have all that is known of the shapes before a run.
    """

    steps: Sequence["Step"]

    def __init__(self, interface: Interface, table: PlanTable, arenas: Arenas) -> None:
        self.interface, self.is_fixed = interface, interface.is_fixed
        self.inputs, self.rules, self.limits = interface.inputs, interface.rules, interface.limits
        seconds = self.limits.loop_seconds
        seconds = self.rules.loop_seconds if seconds is None else seconds
        is_narrow = any(each.bits for each in self.inputs)  # then `evaluate` must check the values
        super().__init__(PlanTable(False) if is_narrow else table, arenas, seconds)
        self.declared_plan = self.plan_for(interface.stored_shapes)

    @cached_property
    def outputs(self) -> list[Operand]:
        declared = self.interface.outputs
        if self.rules.declared_shapes_bind:
            return declared
        return (self.is_fixed and self._declared_outputs) or [with_shape(k, None) for k in declared]

    @cached_property
    def _declared_outputs(self) -> list[Operand] | None:
        """With control flow, a shape that the declared inputs usually give is no promise."""
        if not (self.declared_plan and self.interface.is_straight):
            return None
        ports = zip(self.interface.outputs, self.declared_plan.outputs, strict=True)
        return [with_shape(each, port.form.shape) for each, port in ports]

    def infer_shapes(self, inputs: Sequence[Shape], forms: frozenset[Any]) -> dict[int, Shape]:
        """Plans for these inputs, and variables of these forms. Returns the operands' shapes that
        follow without a run."""
        raise NotImplementedError

    def follow(self, buffers: Sequence[TensorBuffer | None], run: Run) -> Sequence[TensorBuffer]:
        """The outputs, for inputs that have been checked."""
        raise NotImplementedError

    def plan_for(self, shapes: tuple[object, ...]) -> Runnable | None:
        """One that is ready for these shapes, covers the whole subgraph and uses no variables."""
        plan = self.table.plans.get((shapes, None))
        return plan if isinstance(plan, Runnable) else None

    def arrange(self, arrays: Sequence[object], named: Mapping[str, object]) -> list[Array | None]:
        may_omit = self.rules.inputs_may_be_omitted
        return arrange_inputs(self.inputs, arrays, named, may_omit, self.interface.aliases)

    def listed(self, out: object) -> object:
        """`out` may be any sequence, or a lone array."""
        if isinstance(out, np.ndarray):
            return [out]
        if not isinstance(out, Sequence):
            raise InputError(
                f"out must be a list of {len(self.outputs)} arrays, one for each output"
            )
        return list(out)

    def evaluate(
        self, inputs: Sequence[Any], targets: list[object] | Callable[..., Any] | None, run: Run
    ) -> Any:
        """The arguments are those of `Caller._invoke`."""
        if targets is AS_BUFFERS:
            return self._run(inputs, run)
        arrays = self.arrange(inputs, {})
        if isinstance(targets, list):
            shapes = tuple(None if each is None else each.shape for each in arrays)
            is_declared = self.plan_for(shapes) is self.declared_plan
            checked = check_outputs(
                (is_declared and self._declared_outputs) or self.outputs, targets
            )
        given = zip(self.interface.indices[0], self.inputs, arrays, strict=True)
        results = self._run([self._buffer(*each) for each in given], run)
        if targets is None:
            return [each.copy() for each in results]
        if not isinstance(targets, list):
            return targets(results)
        from nnexec.runtime.outputs import Output, deliver

        deliver(list(map(Output, checked, self.outputs)), [each.array for each in results])
        return checked

    def _buffer(self, index: int, operand: Operand, array: Array | None) -> TensorBuffer | None:
        if array is None:
            return None
        return as_buffer(index, operand, array, self.limits, f"input {operand.name!r}")

    def _run(self, buffers: Sequence[TensorBuffer | None], run: Run) -> list[TensorBuffer]:
        try:
            with DefaultFloats():
                return list(self.follow(buffers, run))
        except ModelError as error:  # the model is valid, so the fault is in what it was given
            raise ExecutionError(str(error)) from None
