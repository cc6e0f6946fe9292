"""Who writes and reads each tensor, for the passes that replace a pattern of many float32 jobs.

A rule returns a node that computes some job's output from earlier tensors. It takes that job's
place, and covers whatever is then left with no reader. So a rule need not check who else reads the
tensors that it looks through: those stay, and the result is right either way.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np

from nnexec.drivers.native.job import Job
from nnexec.ops.node import AnyNode, Tensor

RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
LONGEST_CHAIN = 12  # that a rule follows, which keeps a pass linear in the number of jobs
_ACTIVATED = ("ADD", "SUB", "MUL", "DIV")


def is_plain(node: AnyNode, *types: str) -> bool:
    """Whether it has one of these types, and no activation."""
    return node.type in types and not (node.type in _ACTIVATED and node.params)


def number(tensor: Tensor) -> float | None:
    """The value of a constant with one element."""
    return None if tensor.value is None or tensor.size != 1 else float(tensor.value.item())


def either_way(node: AnyNode) -> tuple[tuple[Tensor, ...], ...]:
    """The two inputs of an ADD or a MUL, in both orders."""
    return node.inputs, node.inputs[::-1]


class Dataflow:
    def __init__(self, jobs: Sequence[Job], keep: Collection[Tensor]) -> None:
        self.jobs: list[Job | None] = list(jobs)
        self._keep = keep
        self._writers = {tensor: k for k, job in enumerate(jobs) for tensor in job.outputs}
        self._readers: dict[Tensor, set[int]] = defaultdict(set)
        for position, job in enumerate(jobs):
            for tensor in job.node.inputs:
                self._readers[tensor].add(position)

    def writer(self, tensor: Tensor) -> AnyNode | None:
        """None unless it takes float32 to one float32 tensor."""
        job = self.jobs[self._writers[tensor]] if tensor in self._writers else None
        return job.node if job and _is_on_float32(job) else None

    def is_private(self, tensor: Tensor) -> bool:
        """Whether just one job needs it."""
        return tensor not in self._keep and len(self._readers[tensor]) == 1

    def private_writer(self, tensor: Tensor) -> AnyNode | None:
        return self.writer(tensor) if self.is_private(tensor) else None

    def only_reader(self, tensor: Tensor) -> AnyNode | None:
        job = self.jobs[min(self._readers[tensor])] if self.is_private(tensor) else None
        return job.node if job and _is_on_float32(job) else None

    def unshaped(self, tensor: Tensor) -> Tensor:
        """The earliest tensor with the same elements in the same order."""
        for _ in range(LONGEST_CHAIN):
            if not (node := self.writer(tensor)) or node.type not in RESHAPES:
                break
            tensor = node.input
        return tensor

    def plain_writer(self, tensor: Tensor, *types: str) -> AnyNode | None:
        node = self.writer(tensor)
        return node if node and is_plain(node, *types) else None

    def made_by(self, tensor: Tensor, *types: str) -> AnyNode | None:
        """The node behind any reshapes, if it `is_plain`."""
        return self.plain_writer(self.unshaped(tensor), *types)

    def operands(self, tensor: Tensor, kind: str) -> tuple[tuple[Tensor, ...], ...]:
        """Those of the ADD or MUL that wrote it, in both orders."""
        return either_way(node) if (node := self.plain_writer(tensor, kind)) else ()

    def install(self, node: AnyNode) -> None:
        last = self._writers[node.output]
        inputs, removed, waiting = set(node.inputs), {}, [last]
        while waiting:
            position = waiting.pop()
            job, self.jobs[position] = self.jobs[position], None
            assert job
            removed[position] = job.covers
            for tensor in set(job.node.inputs):
                self._readers[tensor].remove(position)
                is_needed = self._readers[tensor] or tensor in inputs or tensor in self._keep
                if not is_needed and self.writer(tensor):
                    waiting.append(self._writers[tensor])
        for tensor in inputs:
            self._readers[tensor].add(last)
        self.jobs[last] = Job(node, tuple(each for k in sorted(removed) for each in removed[k]))


def _is_on_float32(job: Job) -> bool:
    node = job.node
    is_simple = node.inputs and len(node.outputs) == 1 and job.fused_output is None
    return bool(is_simple) and node.input.dtype == node.output.dtype == np.float32


Rule = Callable[[AnyNode, Dataflow], AnyNode | None]


def apply(
    rule: Rule, types: Collection[str], jobs: list[Job], keep: Collection[Tensor]
) -> list[Job]:
    """Offers the rule each float32 node of these types, in order."""
    offered = [k for k, job in enumerate(jobs) if job.node.type in types and _is_on_float32(job)]
    if not offered:
        return jobs
    flow = Dataflow(jobs, keep)
    for position in offered:
        if flow.jobs[position] is jobs[position] and (node := rule(jobs[position].node, flow)):
            flow.install(node)
    return [job for job in flow.jobs if job]
