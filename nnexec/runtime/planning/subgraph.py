"""What is known of a subgraph before any shapes are: its constants, variables and operations."""

import warnings
from collections.abc import Hashable, Iterable, Sequence

from nnexec.arithmetic.overflow import overflow_risk
from nnexec.drivers.protocol import Options
from nnexec.errors import OverflowWarning
from nnexec.graph import Lifetime, Model, OperandType
from nnexec.ops.definitions.control import CALL_ONCE
from nnexec.ops.definitions.randomness import RANDOM, generator_of
from nnexec.ops.definitions.text import TABLE_OPERATIONS
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.node import AnyNode, Node
from nnexec.ops.resolution import Resolver, constant_tensors
from nnexec.ops.rules import RULES
from nnexec.program.plan import RUNTIME, Step
from nnexec.runtime.planning.composites import Expansion
from nnexec.runtime.planning.folding import Derivation, Folder, parameters_of
from nnexec.runtime.planning.gathering import gather_around
from nnexec.runtime.planning.partition import Partitioner

_STATEFUL = (READ, ASSIGN, CALL_ONCE, *TABLE_OPERATIONS)


def _wanted(model: Model, number: int, kept: Sequence[int]) -> set[int] | None:
    """The operands that are read from outside. Signatures with subgraphs of their own share what
    they fold, so there it is None, for all."""
    if any(each.subgraph for each in model.signatures.values()):
        return None
    named = (index for each in model.signatures.values() for index in each.outputs.values())
    return {*model.subgraphs[number].outputs, *(() if number else (*named, *kept))}


class FoldedSubgraph:
    """`operands` has the folded constants, and `resolvers` lacks the operations that gave them.

    Both have the contents of the subgraph's composites too.
    """

    def __init__(
        self,
        model: Model,
        expansion: Expansion,
        options: Options,
        folder: Folder,
        partitioner: Partitioner,
        kept: Sequence[int],
    ) -> None:
        self.number = number = expansion.number
        self.rules, self.partitioner = RULES[model.dialect], partitioner
        graph = model.subgraphs[number]
        self.inputs, self.outputs, self._operations = graph.inputs, graph.outputs, graph.operations
        self.operands = operands = expansion.operands
        self.constants = constant_tensors(operands)
        self.resolvers = [
            Resolver(operands, k, each, model.dialect, options.arithmetic, options.limits, origin)
            for k, each, origin in expansion.operations
        ]
        if self.rules.folds_constants:
            wanted = _wanted(model, number, kept)
            self.resolvers = folder.fold(self.resolvers, operands, self.constants, wanted)
        # What is the same in every run: the constants, and the operands that are always omitted.
        self.fixed = {k for k, each in enumerate(operands) if each.lifetime is Lifetime.NO_VALUE}
        self.fixed.update(self.constants)
        self._strings = {k for k, o in enumerate(operands) if o.type is OperandType.TENSOR_STRING}
        # No program can hold these operations.
        self.on_strings = {
            each
            for each in self.resolvers
            if each.operation.type in TABLE_OPERATIONS
            or self.has_strings(each.operation.inputs + each.operation.outputs)
        }
        on_numbers = [each for each in self.resolvers if each not in self.on_strings]
        self.derivation = Derivation(on_numbers, self.fixed)
        self.variables = expansion.variables()
        self.generators = [
            self.variables[generator_of(each.operation)]
            for each in self.resolvers
            if each.operation.type in RANDOM
        ]
        self.has_state = bool(self.variables) or any(
            each.operation.type in _STATEFUL for each in self.resolvers
        )
        if partitioner.has_devices and not self.has_state:
            self.resolvers = gather_around(self.resolvers, list(map(self.is_cut, self.resolvers)))
        self._model_name, self._place = model.name, f"subgraph {number}: " if number else ""
        self.overflows: list[str] = []  # what it has warned of
        self._examined: set[Hashable] = set()

    def has_strings(self, indices: Iterable[int]) -> bool:
        return not self._strings.isdisjoint(indices)

    def is_cut(self, resolver: Resolver) -> bool:
        """Whether the operation has strings, or results whose shapes only values may decide."""
        if resolver in self.on_strings:
            return True
        if resolver in self.derivation.operations:
            return False
        if resolver.entry.data_dependent and resolver.operation.type not in (READ, ASSIGN):
            return True
        varying = (k for k in parameters_of(resolver) if k not in self.fixed)
        return not self.derivation.derived.issuperset(varying)

    def callees(self, resolver: Resolver) -> list[int]:
        references = (self.operands[index].subgraph for index in resolver.operation.inputs)
        return [number for number in references if number is not None]

    def arguments(self, resolver: Resolver) -> list[int]:
        """The inputs of an operation that calls subgraphs, without the references to them."""
        return [k for k in resolver.operation.inputs if self.operands[k].subgraph is None]

    def examine(self, nodes: Sequence[AnyNode]) -> None:
        """Warns of each operation once, however many plans hold it."""
        for node in nodes:
            if (node.index, node.origin) not in self._examined and (risk := overflow_risk(node)):
                self.overflows.append(self._place + risk)
                message = f"{self._model_name}: {self.overflows[-1]}"
                warnings.warn(message, OverflowWarning, stacklevel=1)
        self._examined.update((node.index, node.origin) for node in nodes)

    def step_for(self, resolver: Resolver, name: str = "", driver: str = RUNTIME) -> Step:
        """Stands for one operation that no driver has specialized, such as an IF."""
        kind = resolver.operation.type
        node = resolver.node(kind, None, (), ())
        return Step(name or kind.lower(), driver, (node,), (), (), subgraph=self.number)

    def step(self, name: str, positions: Sequence[int], driver: str = RUNTIME) -> Step:
        """Stands for several, by their positions in the file."""
        nodes = tuple(Node(k, self._operations[k].type, None, (), ()) for k in positions)
        return Step(name, driver, nodes, (), (), subgraph=self.number)
