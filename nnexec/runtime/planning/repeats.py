"""Estimates, before any is made, what drivers would hold beyond the size of the model itself."""

from collections import Counter
from itertools import chain

from nnexec.graph import OperandType
from nnexec.runtime.planning.subgraph import FoldedSubgraph

_INT16_TABLE_BYTES = 2**17


def repeated_bytes(subgraph: FoldedSubgraph) -> int:
    """Each operation packs the constants that it reads, and a function of int16 is a table."""
    reads = [each.operation.inputs for each in subgraph.resolvers]
    uses = Counter(chain.from_iterable(reads))
    constants = ((subgraph.constants.get(k), n) for k, n in uses.items() if n > 1)
    copies = sum(
        (n - 1) * each.value.nbytes for each, n in constants if each and each.value is not None
    )
    tables = sum(
        subgraph.operands[each[0]].type is OperandType.TENSOR_QUANT16_SYMM
        for each in reads
        if len(each) in (1, 2) and subgraph.fixed.issuperset(each[1:])
    )
    return copies + tables * _INT16_TABLE_BYTES
