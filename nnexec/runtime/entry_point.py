"""The ways into a compiled model: its main subgraph, and each of a file's signatures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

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
from nnexec.graph import Array, Operand, Shape
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.program.executable import Executable
from nnexec.program.plan import Step
from nnexec.runtime.arguments import arrange_inputs, as_accepted, as_held, check_outputs
from nnexec.runtime.outputs import Output, deliver
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Preview
from nnexec.runtime.running.schedule import Schedule


class EntryPoint(Selector):
    """Selects the executable for a call's inputs. If they match a plan exactly, its compiled half
    does that alone. Otherwise `evaluate` checks them, and plans or schedules what they need.

    `inputs` and `outputs` have all that is known of the shapes before a run.
    """

    def __init__(
        self,
        planner: Planner,
        schedule: Schedule,
        arenas: Arenas,
        preview: Preview,
        names: Mapping[int, str],
        aliases: Mapping[str, int],
    ) -> None:
        """`names` replace the inputs' own, by index, and `aliases` give positions further names."""
        self._schedule, self._aliases = schedule, aliases
        self.rules, self.limits, whole = planner.rules, planner.options.limits, schedule.whole
        seconds = self.limits.loop_seconds
        seconds = self.rules.loop_seconds if seconds is None else seconds
        operands = schedule.subgraph.operands
        stored = [operands[index] for index in schedule.inputs]
        is_narrow = any(each.bits for each in stored)  # then `evaluate` must check the values
        super().__init__(
            whole.table if whole and not is_narrow else PlanTable(False), arenas, seconds
        )

        self.inputs = [
            replace(operand, name=names[index]) if index in names else operand
            for index, operand in zip(schedule.inputs, map(as_accepted, stored), strict=True)
        ]
        self.is_fixed = is_fixed = all(each.is_fixed and each.has_rank for each in self.inputs)
        self.steps, _ = schedule.infer_shapes([None] * len(stored), preview, is_fixed)
        self.outputs = [operands[index] for index in schedule.outputs]
        self.declared_plan = self.plan_for(tuple(each.shape for each in stored))
        # With control flow, a shape that these inputs usually give is no promise.
        is_straight = whole and not whole.has_calls
        self._declared_outputs = None
        if self.declared_plan and is_straight:
            ports = zip(self.outputs, self.declared_plan.outputs, strict=True)
            self._declared_outputs = [replace(each, shape=port.form.shape) for each, port in ports]
        if not self.rules.declared_shapes_bind:
            unknown = [replace(each, shape=None) for each in self.outputs]
            self.outputs = (is_fixed and self._declared_outputs) or unknown

    def plan_for(self, shapes: tuple[object, ...]) -> Executable | None:
        """One that is ready for these shapes, covers the whole subgraph and uses no variables."""
        plan = self.table.plans.get((shapes, None))
        return plan if isinstance(plan, Executable) else None

    def infer_shapes(self, inputs: Sequence[Shape], preview: Preview) -> dict[int, Shape]:
        """Plans for these inputs. Returns the operands' shapes that follow without a run."""
        with DefaultFloats():
            steps, shapes = self._schedule.infer_shapes(inputs, preview, is_certain=True)
        own: list[Step] = [
            each for each in steps if each.subgraph == self._schedule.subgraph.number
        ]
        tensors = (each for step in own for node in step.nodes for each in node.outputs)
        return {each.index: each.shape for each in tensors if each.index is not None} | shapes

    def arrange(self, arrays: Sequence[object], named: Mapping[str, object]) -> list[Array | None]:
        may_omit = self.rules.inputs_may_be_omitted
        return arrange_inputs(self.inputs, arrays, named, may_omit, self._aliases)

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
        results = self._run(
            list(map(self._buffer, self._schedule.inputs, self.inputs, arrays)), run
        )
        if targets is None:
            return [each.copy() for each in results]
        if not isinstance(targets, list):
            return targets(results)
        deliver(list(map(Output, checked, self.outputs)), [each.array for each in results])
        return checked

    def _buffer(self, index: int, operand: Operand, array: Array | None) -> TensorBuffer | None:
        if array is None:
            return None
        check_tensor(Tensor(index, operand, array.shape), self.limits)  # before it is copied
        return TensorBuffer.copy_of(
            as_held(operand, array, f"input {operand.name!r}"), operand.dtype
        )

    def _run(self, buffers: Sequence[TensorBuffer | None], run: Run) -> list[TensorBuffer]:
        try:
            with DefaultFloats():
                return list(self._schedule(buffers, run))
        except ModelError as error:  # the model is valid, so the fault is in what it was given
            raise ExecutionError(str(error)) from None
