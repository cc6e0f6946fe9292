"""Consecutive operations that drivers run, planned for the shapes and parameters at hand."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nnexec.drivers.protocol import Step
from nnexec.errors import ModelError
from nnexec.graph import Array, Lifetime, Shape
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import Resolver, Tensors
from nnexec.runtime.planning.plan import make_plan
from nnexec.runtime.planning.subgraph import Scope
from nnexec.runtime.planning.tracing import Trace
from nnexec.runtime.running.executable import Planned
from nnexec.runtime.running.run import Run, Values
from nnexec.runtime.running.state import Forms, Key, Ledger, State, resource_key

# Each stretch drops its oldest plans to stay within this and its limits, but keeps its newest.
MAX_CACHED_BYTES = 2**26
# A converted RNN's loop needs a plan for each time step, in the same order on every run. So one
# that may be in a file's loop keeps more, and keeps its oldest, which are wanted again first.
LOOP_PLANS_FACTOR = 16


class Stretch:
    """`parameters` are the operands among `reads` whose values the shape rules need."""

    def __init__(
        self,
        scope: Scope,
        resolvers: Sequence[Resolver],
        reads: Sequence[int],
        writes: Sequence[int],
        parameters: Collection[int] = (),
        is_called: bool = False,
    ) -> None:
        self.reads, self.writes = reads, writes
        self.plans: dict[Hashable, Planned] = {}
        self._scope, self._resolvers = scope, resolvers
        self._may_loop = is_called and not scope.may_omit
        self._cached_bytes = 0
        self._parameters = [k for k, index in enumerate(reads) if index in parameters]
        used = {index for each in resolvers for index in each.operation.inputs}.union(writes)
        self._constants = {index: scope.constants[index] for index in used & scope.constants.keys()}
        self._accesses = [each for each in resolvers if each.operation.type in (READ, ASSIGN)]
        self._variables = [scope.variables[k] for k in sorted(used & scope.variables.keys())]
        self.is_stateful = bool(self._accesses or self._variables)

    def foresee(self, shapes: dict[int, Shape]) -> list[Step]:
        if not self._parameters and all(index in shapes for index in self.reads):
            given = tuple(shapes[index] for index in self.reads)
            forms = self._likely_forms()
            try:
                plan = self._plan(
                    (given, forms) if self.is_stateful else given, given, {}, forms
                ).plan
            except ModelError:
                if not (self._may_omit() or self._accesses):
                    raise
            else:
                shapes.update(zip(self.writes, (each.shape for each in plan.outputs), strict=False))
                return plan.steps
        elif not self._parameters and self._scope.may_omit:
            self._check_claims(shapes)
        return self.deferred()

    def deferred(self) -> list[Step]:
        return [self._scope.step("deferred", [each.position for each in self._resolvers])]

    def __call__(self, arrays: Values, spares: Values | None, run: Run) -> list[Array]:
        key: Hashable
        key = shapes = tuple([None if array is None else array.shape for array in arrays])
        values = {k: array for k in self._parameters if (array := arrays[k]) is not None}
        if self._parameters:
            key = (shapes, *[(each.dtype.byteorder, each.tobytes()) for each in values.values()])
        forms: Forms = ()
        if self.is_stateful:
            forms = self.forms(arrays, run.state)
            key = key, forms
        planned = self.plans.get(key) or self._plan(key, shapes, values, forms)
        run.steps[self] = planned.plan.steps
        compute = partial(run.step_through, self, planned.plan) if run.is_stepwise else None
        if not self.is_stateful:
            return planned.runner(arrays, spares, compute)
        state, ledger = run.state.values, planned.ledger
        results = planned.runner([*arrays, *(state[k] for k in ledger.loaded)], None, compute)
        state.update(zip(ledger.stored, results[len(self.writes) :], strict=True))
        return results[: len(self.writes)]

    def forms(self, arrays: Values, state: State) -> Forms:
        """Those of its variables that have a value."""
        given = dict(zip(self.reads, arrays, strict=False))
        return state.forms(self._keys(given))

    def _keys(self, given: Mapping[int, Array | None]) -> Iterable[Key]:
        handles = (each.operation.inputs[-1] for each in self._accesses)
        values = (self._constants[k].value if k in self._constants else given[k] for k in handles)
        return dict.fromkeys([*self._variables, *map(resource_key, values)])

    def _likely_forms(self) -> Forms:
        """A resource variable usually has the shape that the file stores for what reads it."""
        scope = self._scope
        indices: dict[Key, int] = {key: key[1] for key in self._variables}
        for each in self._accesses:
            for index in each.operation.outputs:
                indices[resource_key(scope.constants[each.operation.inputs[-1]].value)] = index
        operands = (
            (k, scope.subgraph.operands[indices[k]]) for k in self._keys({}) if k in indices
        )
        return tuple((key, (each.dtype, each.fixed_shape)) for key, each in operands)

    def _may_omit(self) -> bool:
        """Whether a request could leave out an optional input, and so mend a broken shape rule."""
        operands = self._scope.subgraph.operands
        return self._scope.may_omit and any(
            slot.optional and operands[index].lifetime is Lifetime.SUBGRAPH_INPUT
            for each in self._resolvers
            for slot, index in zip(each.slots, each.operation.inputs, strict=True)
        )

    def _tensors(self, shapes: Sequence[Shape | None]) -> Tensors:
        tensors = self._constants.copy()
        for index, shape in zip(self.reads, shapes, strict=True):
            if shape is not None:
                tensors[index] = Tensor(index, self._scope.subgraph.operands[index], shape)
                check_tensor(tensors[index], self._scope.options.limits)
        return tensors

    def _check_claims(self, shapes: dict[int, Shape]) -> None:
        """Asks the drivers about those operations whose own inputs are known."""
        tensors = self._tensors([shapes.get(index) for index in self.reads])
        unknown = set(self.reads).difference(tensors)
        operands = self._scope.subgraph.operands
        for resolver in self._resolvers:
            if unknown.isdisjoint(resolver.operation.inputs):
                try:
                    self._scope.partitioner.claimants(resolver.resolve(tensors))
                    continue
                except ModelError:
                    pass  # a request may yet omit the input that is at fault
            for index in resolver.operation.outputs:
                if index in shapes:
                    tensors[index] = Tensor(index, operands[index], shapes[index])
                else:
                    unknown.add(index)
        shapes.update({index: tensors[index].shape for index in self.writes if index in tensors})

    def _plan(
        self, key: Hashable, shapes: Sequence[Shape | None], values: dict[int, Array], forms: Forms
    ) -> Planned:
        with self._scope.planning:
            if key not in self.plans:
                planned = self._make_plan(shapes, values, Ledger(dict(forms)))
                self._cached_bytes += planned.plan.arena_bytes
                most = self._scope.options.limits.cached_plans
                most *= LOOP_PLANS_FACTOR if self._may_loop else 1
                while self.plans and (
                    len(self.plans) >= most or self._cached_bytes > MAX_CACHED_BYTES
                ):
                    dropped = next(reversed(self.plans) if self._may_loop else iter(self.plans))
                    self._cached_bytes -= self.plans.pop(dropped).plan.arena_bytes
                self.plans[key] = planned
            return self.plans[key]

    def _make_plan(
        self, shapes: Sequence[Shape | None], values: dict[int, Array], ledger: Ledger
    ) -> Planned:
        scope, tensors = self._scope, self._tensors(shapes)
        inputs = [tensors.get(index) for index in self.reads]
        given = {tensors[self.reads[k]]: value for k, value in values.items()}
        known = {tensor: np.array(value, tensor.dtype) for tensor, value in given.items()}
        trace = Trace(scope, tensors, known, ledger)
        for resolver in self._resolvers:
            trace.add(resolver)
        outputs = list(map(trace.result, self.writes))
        nodes = trace.nodes + ledger.commit()
        inputs += ledger.loaded.values()
        outputs += ledger.stored.values()
        presets = {tensor: value for tensor, value in trace.known.items() if tensor not in given}
        if presets:
            used = {tensor for node in nodes for tensor in node.inputs}.union(outputs)
            presets = {tensor: value for tensor, value in presets.items() if tensor in used}
        # What must outlast a run is placed as both an input and an output.
        lasting = [*outputs, *presets, *ledger.loaded.values()]
        scope.examine(nodes)
        stages = scope.partitioner.stages(nodes, outputs)
        plan = make_plan(stages, [*inputs, *presets], lasting, scope.options)
        for step in plan.steps:
            step.subgraph = scope.number
        return Planned(replace(plan, inputs=inputs, outputs=outputs), presets, ledger)
