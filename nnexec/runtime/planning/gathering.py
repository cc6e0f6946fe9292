"""Brings together the nodes that go to one driver, as far as their dependencies allow."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise

from nnexec.drivers.adapter import uses_variables
from nnexec.drivers.protocol import Driver
from nnexec.memory.placement import Block, peak_live_bytes
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.resolution import Resolver
from nnexec.runtime.planning.ordering import order_tasks

# Taking many branches side by side keeps all their tensors live. Fewer steps are worth this much.
MAX_EXTRA_BYTES = 2**28


def _needs(nodes: Sequence[AnyNode]) -> Iterator[set[int]]:
    """For each node, the earlier ones that must run before it."""
    writers: dict[Tensor, int] = {}
    last_use = None
    for k, node in enumerate(nodes):
        needs = {writers[tensor] for tensor in node.inputs if tensor in writers}
        if uses_variables(node):
            needs.update(() if last_use is None else [last_use])
            last_use = k
        writers.update(dict.fromkeys(node.outputs, k))
        yield needs


def _peak_bytes(nodes: Iterable[AnyNode]) -> int:
    blocks: dict[Tensor, Block] = {}
    for time, node in enumerate(nodes):
        blocks.update({each: Block(each.nbytes, time, time) for each in node.outputs})
        for tensor in filter(blocks.__contains__, node.inputs):
            blocks[tensor] = blocks[tensor]._replace(last=time)
    return peak_live_bytes(blocks.values())


def gather(
    nodes: Sequence[AnyNode], owners: Sequence[Driver]
) -> list[tuple[Driver, Sequence[AnyNode]]]:
    """Each share with its driver, in the order that they run in."""
    if len(set(owners)) == 1:
        return [(owners[0], nodes)]
    shares = order_tasks(owners, list(_needs(nodes)))
    if sum(tensor.nbytes for node in nodes for tensor in node.outputs) > MAX_EXTRA_BYTES:
        reordered = (nodes[k] for k in chain(*shares))
        if _peak_bytes(reordered) > _peak_bytes(nodes) + MAX_EXTRA_BYTES:
            shares = [list(run) for _, run in groupby(range(len(nodes)), owners.__getitem__)]
    return [(owners[share[0]], [nodes[k] for k in share]) for share in shares]


def gather_around(resolvers: Sequence[Resolver], is_cut: Sequence[bool]) -> list[Resolver]:
    """Moves operations past those that cut a subgraph, such as IF, if that saves a segment.

    The cuts keep their order, since their subgraphs may have effects.
    """
    writers = {index: k for k, each in enumerate(resolvers) for index in each.operation.outputs}
    needs = [{writers[i] for i in each.operation.inputs if i in writers} for each in resolvers]
    for earlier, later in pairwise(k for k, flag in enumerate(is_cut) if flag):
        needs[later].add(earlier)
    shares = order_tasks(is_cut, needs)
    segments = sum(not is_cut[share[0]] for share in shares)
    if segments < sum(not flag for flag, _ in groupby(is_cut)):
        return [resolvers[k] for k in chain(*shares)]
    return list(resolvers)
