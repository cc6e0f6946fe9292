"""What all the pieces of one subgraph share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from threading import Lock

from nnexec.arithmetic.overflow import warn_of_overflow
from nnexec.drivers.protocol import Driver, Options, Step
from nnexec.graph import Dialect, Lifetime, Model, OperandType
from nnexec.ops.definitions.control import CALL_ONCE
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.node import AnyNode, Node
from nnexec.ops.resolution import Resolver, constant_tensors
from nnexec.runtime.planning.folding import Derivation, Folder
from nnexec.runtime.planning.partition import Partitioner

RUNTIME = "runtime"  # in place of a driver's name
_INT16_TABLE_BYTES = 2**17


class Scope:
    """In a file, `subgraph` has the folded constants, and `resolvers` lacks their operations."""

    def __init__(
        self, model: Model, number: int, drivers: Sequence[Driver], options: Options, folder: Folder
    ) -> None:
        self.model = model
        self.number = number
        self.may_omit = model.dialect is Dialect.NNAPI
        subgraph = model.subgraphs[number]
        operands = list(subgraph.operands)
        self.constants = constant_tensors(operands)
        self.resolvers = [
            Resolver(
                operands, position, operation, model.dialect, options.arithmetic, options.limits
            )
            for position, operation in enumerate(subgraph.operations)
        ]
        if not self.may_omit:
            self.resolvers = folder.fold(self.resolvers, operands, self.constants)
        self.subgraph = replace(subgraph, operands=tuple(operands))
        self.fixed = {k for k, each in enumerate(operands) if each.lifetime is Lifetime.NO_VALUE}
        self.fixed.update(self.constants)
        self.derivation = Derivation(self.resolvers, self.fixed)
        self.variables = {
            k: (number, k) for k, each in enumerate(operands) if each.lifetime is Lifetime.VARIABLE
        }
        self.is_stateful = bool(self.variables) or any(
            each.type in (READ, ASSIGN, CALL_ONCE) for each in subgraph.operations
        )
        self.drivers = drivers
        self.options = options
        self.planning = Lock()  # so that weights are packed once, and drivers need no lock
        self.partitioner = Partitioner(model, number, drivers, options)
        self._examined: set[int] = set()

    def examine(self, nodes: Sequence[AnyNode]) -> None:
        """Warns of each operation once, however many plans hold it."""
        place = self.model.name + (f": subgraph {self.number}" if self.number else "")
        for node in nodes:
            if node.index not in self._examined:
                warn_of_overflow(node, place)
        self._examined.update(node.index for node in nodes)

    def repeated_bytes(self) -> int:
        """Roughly what drivers may hold beyond the model's size, since each operation packs the
        constants that it reads, and a function of int16 is a table."""
        reads = [each.operation.inputs for each in self.resolvers]
        uses = Counter(chain.from_iterable(reads))
        constants = ((self.constants.get(k), n) for k, n in uses.items() if n > 1)
        copies = sum(
            (n - 1) * each.value.nbytes for each, n in constants if each and each.value is not None
        )
        operands, int16 = self.subgraph.operands, OperandType.TENSOR_QUANT16_SYMM
        tables = sum(
            operands[each[0]].type is int16
            for each in reads
            if len(each) in (1, 2) and self.fixed.issuperset(each[1:])
        )
        return copies + tables * _INT16_TABLE_BYTES

    def step(self, name: str, positions: Sequence[int], driver: str = RUNTIME) -> Step:
        """Stands for operations that no plan holds."""
        nodes = tuple(Node(k, self.subgraph.operations[k].type, None, (), ()) for k in positions)
        return Step(name, driver, nodes, (), (), subgraph=self.number)
