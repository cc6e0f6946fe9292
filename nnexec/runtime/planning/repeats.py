"""Estimates, before any is made, the copies of constants that a device's driver would hold."""

from collections import Counter
from itertools import chain

from nnexec.runtime.planning.subgraph import FoldedSubgraph


def repeated_bytes(subgraph: FoldedSubgraph) -> int:
    """Such a driver may copy a constant for each operation that reads it. The native and the
    reference driver do not, and the native one counts for itself what it does hold."""
    if not subgraph.partitioner.has_devices:
        return 0
    uses = Counter(chain.from_iterable(each.operation.inputs for each in subgraph.resolvers))
    constants = ((subgraph.constants.get(k), n) for k, n in uses.items() if n > 1)
    return sum(
        (n - 1) * each.value.nbytes for each, n in constants if each and each.value is not None
    )
