"""The hexagon driver. Each run of operations that it is given becomes one graph."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from nnexec.drivers.hexagon.executor import load
from nnexec.drivers.hexagon.graph import Graph
from nnexec.drivers.hexagon.lowering import lower
from nnexec.drivers.hexagon.machine import Machine, Work
from nnexec.drivers.hexagon.support import faults
from nnexec.drivers.native import OPTIMIZATIONS, NativeDriver
from nnexec.drivers.protocol import Options, Prepared
from nnexec.graph import OperandType
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.types import QU8
from nnexec.program.plan import Step

_QUANT8_COST = 0.7  # what the real driver declares


class HexagonDriver:
    name = "hexagon"
    feature_level: int | None = 1

    def __init__(self) -> None:
        self._kernels = NativeDriver()

    def cost(self, operand_type: OperandType) -> float:
        return _QUANT8_COST if operand_type is QU8 else 1.0

    def refusal(self, node: AnyNode) -> str | None:
        return next(faults(node, self._kernels), None)

    def prepare(self, options: Options) -> "PreparedHexagon":
        unfused = replace(options, without=frozenset(OPTIMIZATIONS))
        return PreparedHexagon(self._kernels.prepare(unfused))


class PreparedHexagon:
    def __init__(self, kernels: Prepared) -> None:
        self._kernels = kernels

    def specialize(self, nodes: Sequence[AnyNode], keep: Collection[Tensor]) -> list[Step]:
        """A step for each operation, so that the arena can reuse the memory of its sums."""
        graph, inputs, outputs = lower(nodes, keep)
        machine = Machine(self._kernels)
        covered = defaultdict(list)
        for node in nodes:
            covered[node.index].append(node)
        return [
            _step(covered[operation], graph, machine, work)
            for operation, work in load(graph, inputs, outputs, machine).items()
        ]


def _step(nodes: list[AnyNode], graph: Graph, machine: Machine, work: list[Work]) -> Step:
    writes = dict.fromkeys(machine.storage(tensor) for each in work for tensor in each.writes)
    reads = dict.fromkeys(machine.storage(tensor) for each in work for tensor in each.reads)
    return Step(
        name=f"hexagon_{nodes[0].type.lower()}",
        driver=HexagonDriver.name,
        nodes=tuple(nodes),
        reads=tuple(tensor for tensor in reads if tensor not in writes),
        writes=tuple(writes),
        calls=[call for each in work for call in machine.calls(each)],
        details=graph,
    )


def node_graphs(steps: Iterable[Step]) -> list[Graph]:
    """The graphs of DSP nodes that a compilation's `steps` run."""
    return list(dict.fromkeys(step.details for step in steps if isinstance(step.details, Graph)))
