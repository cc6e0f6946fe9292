"""Consecutive operations that become one program, planned for the shapes and values at hand."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from nnexec._kernels.call import AS_BUFFERS, PlanTable, Run, TensorBuffer, WrongGuess
from nnexec.errors import ModelError, NnexecError
from nnexec.graph import Array, Lifetime, Shape
from nnexec.ops.definitions.control import CALL_ONCE, CALLS
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import Resolver, Tensors
from nnexec.program.executable import Executable
from nnexec.program.plan import Step
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.subgraph import FoldedSubgraph
from nnexec.runtime.planning.variables import Forms, calls_made

Buffers = Sequence[TensorBuffer | None]  # None for an operand that is omitted
Shapes = tuple[Shape | None, ...]

_DYNAMIC = "dynamic"  # in place of a plan, where control flow has no fixed shapes
_DYNAMIC_BYTES = 500


@dataclass
class Preview:
    """What planning ahead of a run has found so far."""

    forms: Forms  # of the variables
    executables: list[Executable] = field(default_factory=list)
    visited: set[object] = field(default_factory=set)  # the called subgraphs that are done


class Segment:
    """`parameters` are the operands among `reads` whose values the shape rules need.

    One that has control flow gives None wherever that cannot be planned, for any reason. The caller
    then runs the operations apart, and meets any error only if a run really reaches it.
    """

    def __init__(
        self,
        planner: Planner,
        subgraph: FoldedSubgraph,
        resolvers: Sequence[Resolver],
        reads: Sequence[int],
        writes: Sequence[int],
        parameters: Collection[int] = (),
        is_entry: bool = False,
    ) -> None:
        self.reads, self.writes = reads, writes
        self._planner, self._subgraph, self._resolvers = planner, subgraph, resolvers
        self._is_entry, self._site = is_entry, object()
        self._parameters = [k for k, index in enumerate(reads) if index in parameters]
        used = {index for each in resolvers for index in each.operation.inputs}.union(writes)
        self._constants = {k: subgraph.constants[k] for k in used & subgraph.constants.keys()}
        kinds = {each.operation.type for each in resolvers}
        self.has_calls = not kinds.isdisjoint(CALLS)
        self._has_resources = not kinds.isdisjoint((READ, ASSIGN, CALL_ONCE))
        calls = (each for each in resolvers if each.operation.type in CALLS)
        self.is_stateful = (
            self._has_resources
            or not used.isdisjoint(subgraph.variables)
            or any(planner.uses_state(k) for each in calls for k in subgraph.callees(each))
        )
        self.table = PlanTable(self.is_stateful)
        self._plans: dict[Hashable, Executable | str] = self.table.plans

    def __call__(self, buffers: Buffers, run: Run) -> list[TensorBuffer] | None:
        if not self._parameters:
            results = self.table.attempt(buffers, AS_BUFFERS, run)
            if results is not None:
                return results
        shapes = tuple([None if each is None else each.shape for each in buffers])
        key: tuple[Hashable, ...] = shapes, run.state.forms if self.is_stateful else None
        values = {}
        if self._parameters:
            values = {k: each.array for k in self._parameters if (each := buffers[k]) is not None}
            key += tuple([array.tobytes() for array in values.values()])
        plan = self._plans.get(key) or self._plan(key, shapes, values, run.state.forms)
        if isinstance(plan, str):
            return None
        try:
            return plan.execute(buffers, AS_BUFFERS, run)
        except WrongGuess:
            return None

    def infer_shapes(self, shapes: dict[int, Shape], preview: Preview) -> list[Step] | None:
        """Plans ahead, if the shapes of `reads` are known, and adds those of `writes`."""
        if self._parameters or not all(index in shapes for index in self.reads):
            if self._subgraph.rules.declared_shapes_bind and not self.has_calls:
                self._check_claims(shapes)
            return None
        given = tuple(shapes[index] for index in self.reads)
        try:
            plan = self._warm_plan(given, preview)
        except ModelError:
            if self._may_omit() or self._has_resources:
                return None  # a run may yet find the rule kept
            raise
        if plan:
            preview.executables.append(plan)
            shapes.update(zip(self.writes, (k.form.shape for k in plan.outputs), strict=False))
        return list(plan.steps) if plan else None

    def program(self, shapes: Shapes, forms: Forms) -> Executable:
        """The plan for these, or the error that keeps it from being one. It has no `parameters`."""
        plan = self._plan((shapes, forms if self.is_stateful else None), shapes, {}, forms)
        with self._planner.lock:
            return self._make_plan(shapes, {}, forms) if isinstance(plan, str) else plan

    def deferred(self) -> list[Step]:
        return [self._subgraph.step("deferred", [each.position for each in self._resolvers])]

    def _warm_plan(self, shapes: Shapes, preview: Preview) -> Executable | None:
        """The plan that follows any with a CALL_ONCE in it."""
        while True:
            before = preview.forms
            plan = self._plan((shapes, before if self.is_stateful else None), shapes, {}, before)
            if isinstance(plan, str):
                return None
            preview.forms = before if plan.forms_after is None else plan.forms_after
            if calls_made(preview.forms) == calls_made(before):
                return plan

    def _may_omit(self) -> bool:
        """Whether a request could leave out an optional input."""
        operands = self._subgraph.operands
        return self._subgraph.rules.inputs_may_be_omitted and any(
            slot.optional and operands[index].lifetime is Lifetime.SUBGRAPH_INPUT
            for each in self._resolvers
            for slot, index in zip(each.slots, each.operation.inputs, strict=True)
        )

    def _tensors(self, shapes: Sequence[Shape | None]) -> Tensors:
        tensors = self._constants.copy()
        for index, shape in zip(self.reads, shapes, strict=True):
            if shape is not None:
                tensors[index] = Tensor(index, self._subgraph.operands[index], shape)
                check_tensor(tensors[index], self._planner.options.limits)
        return tensors

    def _check_claims(self, shapes: dict[int, Shape]) -> None:
        """Asks the drivers about those operations whose own inputs are known."""
        if self._parameters:
            return
        tensors = self._tensors([shapes.get(index) for index in self.reads])
        unknown = set(self.reads).difference(tensors)
        for resolver in self._resolvers:
            if unknown.isdisjoint(resolver.operation.inputs):
                try:
                    self._subgraph.partitioner.claimants(resolver.resolve(tensors))
                    continue
                except ModelError:
                    pass  # a request may yet omit the input that is at fault
            for index in resolver.operation.outputs:
                if index in shapes:
                    tensors[index] = Tensor(index, self._subgraph.operands[index], shapes[index])
                else:
                    unknown.add(index)
        shapes.update({index: tensors[index].shape for index in self.writes if index in tensors})

    def _plan(
        self, key: Hashable, shapes: Shapes, values: Mapping[int, Array], forms: Forms
    ) -> Executable | str:
        planner = self._planner
        with planner.lock:
            if key in self._plans:
                return self._plans[key]
            try:
                plan = self._make_plan(shapes, values, forms)
            except NnexecError as error:
                if isinstance(error, MemoryError) or not self.has_calls:
                    raise
                planner.cache.add(self._plans, key, _DYNAMIC, _DYNAMIC_BYTES, self._is_entry)
                return _DYNAMIC
            plan.site = self._site
            if not planner.cache.is_compiling:
                plan.drop_layout()
            planner.cache.add(self._plans, key, plan, plan.nbytes, self._is_entry)
            return plan

    def _make_plan(self, shapes: Shapes, values: Mapping[int, Array], forms: Forms) -> Executable:
        tensors = self._tensors(shapes)
        parameters = {tensors[self.reads[k]]: value.copy() for k, value in values.items()}
        ends, used_forms = (self.reads, self.writes), forms if self.is_stateful else None
        return self._planner.plan(
            self._subgraph, self._resolvers, tensors, ends, parameters, used_forms
        )
