"""Makes a subgraph's carried inputs and outputs the reads and assignments of variables."""

from collections.abc import Iterable

import numpy as np

from nnexec.graph import Lifetime, Operand, OperandType, Operation
from nnexec.graph.carried import Carried
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.runtime.planning.composites import Expansion, Placed


def add_accesses(expansion: Expansion, carried: Iterable[Carried]) -> None:
    """Each lies beside the operation that needs it, and so in the same program. It has that
    operation's position. A variable is always read before it is assigned."""
    reads: dict[int, Operation] = {}
    assignments: dict[int, list[tuple[Operation, list[int]]]] = {}
    for each in carried:
        inputs, outputs = (
            [index for number, index in places if number == expansion.number]
            for places in (each.inputs, each.outputs)
        )
        handle, key = len(expansion.operands), np.array(each.key, np.int64)
        expansion.operands.append(
            Operand(OperandType.RESOURCE, (), Lifetime.CONSTANT_COPY, each.name, value=key)
        )
        reads |= {index: Operation(READ, (handle,), (index,)) for index in inputs}
        for index in outputs:
            assignment = Operation(ASSIGN, (index, handle), ())
            assignments.setdefault(index, []).append((assignment, inputs))

    operations: list[Placed] = []

    def read(indices: Iterable[int], position: int) -> None:
        operations.extend(Placed(position, reads.pop(k), None) for k in indices if k in reads)

    def assign(indices: Iterable[int], position: int) -> None:
        for assignment, inputs in (each for k in indices for each in assignments.pop(k, ())):
            read([*inputs, *assignment.inputs], position)
            operations.append(Placed(position, assignment, None))

    position = 0
    for placed in expansion.operations:
        position = placed.position
        read(placed.operation.inputs, position)
        operations.append(placed)
        assign(placed.operation.outputs, position)
    assign(list(assignments), position)
    read(list(reads), position)
    expansion.operations = operations
