"""What all the plans of a compilation share, and the making of one."""

from collections.abc import Mapping, Sequence
from functools import cache
from threading import RLock

import nnexec.tflite.custom_operators  # noqa: F401, for a model that came in a pickle
from nnexec.drivers.protocol import Driver, Options, Prepared
from nnexec.graph import Array, Model
from nnexec.ops.calls import check_nesting, expanded_size
from nnexec.ops.limits import Limits, check_held_bytes
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import Resolver, Tensors
from nnexec.ops.rules import RULES
from nnexec.program.constants import Constants
from nnexec.program.executable import Executable
from nnexec.program.plan import Item, Jump, Move, Plan, View
from nnexec.runtime.planning.cache import PlanCache
from nnexec.runtime.planning.carrying import add_accesses
from nnexec.runtime.planning.composites import Expansion
from nnexec.runtime.planning.folding import Folder
from nnexec.runtime.planning.partition import Partitioner
from nnexec.runtime.planning.repeats import repeated_bytes
from nnexec.runtime.planning.subgraph import FoldedSubgraph
from nnexec.runtime.planning.tracing import Nodes, Trace, Tracer
from nnexec.runtime.planning.variables import Forms, describe_use, tensors_for
from nnexec.tflite.control_operators import read_composite

# A subgraph is written out at each call, which could double a program at each level of nesting.
_MOST_GROWTH, _SMALL_PROGRAM = 16, 4096


def _can_inline(model: Model, most_operations: int) -> bool:
    sizes: dict[int, int] = {}
    for number in check_nesting(model):
        graph = model.subgraphs[number]
        callees = (graph.operands[k].subgraph for each in graph.operations for k in each.inputs)
        sizes[number] = len(graph.operations) + sum(sizes[k] for k in callees if k is not None)
    own = sum(len(graph.operations) for graph in model.subgraphs) + expanded_size(model).operations
    return max(sizes.values()) <= min(_MOST_GROWTH * own + _SMALL_PROGRAM, most_operations)


class Planner:
    """`lock` is held while planning, so that weights are packed once and drivers need no lock."""

    def __init__(
        self, model: Model, kept: Sequence[int], drivers: Sequence[Driver], options: Options
    ) -> None:
        self.model, self._kept, self.drivers, self.options = model, kept, drivers, options
        self.rules = RULES[model.dialect]
        self.lock, self.cache, self.constants = RLock(), PlanCache(options.limits), Constants()
        self.subgraphs: dict[int, FoldedSubgraph] = {}
        self.can_inline = len(model.subgraphs) == 1 or _can_inline(model, options.limits.operations)
        self._folder = Folder(options)
        self._read_composite = cache(read_composite)
        self._prepared: dict[Driver, Prepared] = {}
        self._uses_state: dict[int, bool] = {}
        self._repeated_bytes = 0
        self._held_bytes = 0  # by the plans that are kept for good

    def subgraph(self, number: int) -> FoldedSubgraph:
        if number not in self.subgraphs:
            model, options = self.model, self.options
            partitioner = Partitioner(model, number, self.drivers, options, self._prepared)
            expansion = Expansion(model, number, self._read_composite)
            if options.carried:
                add_accesses(expansion, options.carried)
            subgraph = FoldedSubgraph(
                model, expansion, options, self._folder, partitioner, self._kept
            )
            self._repeated_bytes += repeated_bytes(subgraph)
            check_held_bytes(self._repeated_bytes, options.limits)
            self.subgraphs[number] = subgraph
        return self.subgraphs[number]

    def uses_state(self, number: int) -> bool:
        """Whether the subgraph, or any that it calls, has variables."""
        if number not in self._uses_state:
            subgraph = self.subgraph(number)
            callees = [k for each in subgraph.resolvers for k in subgraph.callees(each)]
            # Every callee is opened, since the initial state is made from the open subgraphs.
            self._uses_state[number] = any([subgraph.has_state, *map(self.uses_state, callees)])
        return self._uses_state[number]

    def plan(
        self,
        subgraph: FoldedSubgraph,
        resolvers: Sequence[Resolver],
        tensors: Tensors,
        ends: tuple[Sequence[int], Sequence[int]],
        parameters: Mapping[Tensor, Array],
        forms: Forms | None,
    ) -> Executable:
        """`tensors` has the constants and the inputs, and `parameters` the values of those inputs
        that a shape depends on. `ends` lists the operands that come in and those that go out."""
        inputs = [tensors.get(index) for index in ends[0]]
        variables = tensors_for(forms) if forms else {}
        trace = Trace(self.subgraph, dict(parameters), variables.copy())
        tracer = Tracer(trace, subgraph, tensors)
        for resolver in resolvers:
            tracer.add(resolver)
        outputs = list(map(tracer.result, ends[1]))
        needed = {*outputs, *(v for k, v in trace.variables.items() if v is not variables.get(k))}
        held = self._held_bytes if self.cache.is_compiling else 0
        items = _specialize(trace, needed, held, self.options.limits)
        use = None if forms is None else describe_use(forms, variables, trace.variables, needed)
        known = {tensor: value for tensor, value in trace.known.items() if tensor not in parameters}
        plan, options = Plan(items, inputs, outputs, known, use), self.options
        executable = Executable(plan, self.constants.buffer, options.threads, options.limits)
        if self.cache.is_compiling:
            self._held_bytes += executable.held_bytes
        return executable


def _specialize(trace: Trace, needed: set[Tensor], held: int, limits: Limits) -> list[Item]:
    """Has the drivers turn nodes into steps. It goes backwards, so that they know which tensors
    are read later, and leaves all that are read in `needed`. What the steps hold adds to `held`."""
    items: list[Item] = []
    for item in reversed(trace.items):
        if not isinstance(item, Nodes):
            items.append(item)
            if isinstance(item, View | Move):
                needed.add(item.source)
            elif isinstance(item, Jump) and item.condition:
                needed.add(item.condition)
            continue
        nodes, read = [], set[Tensor]()
        for node in reversed(item.nodes):
            if node not in trace.spare or node.output in needed or node.output in read:
                nodes.append(node)
                read.update(node.inputs)
        nodes.reverse()
        item.subgraph.examine(nodes)
        for step in reversed(item.subgraph.partitioner.steps(nodes, needed) if nodes else []):
            step.subgraph, step.place = item.subgraph.number, item.place
            step.checks_guess = not trace.guards.isdisjoint(step.nodes)
            items.append(step)
            held += step.held_bytes
        check_held_bytes(held, limits)
    return items[::-1]
