"""Passes that merge a job with those that feed it. None of them changes an output's bit.

A rule looks at one job and returns a job that also covers some of its producers, or None.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from nnexec.drivers.native.job import CONVOLUTIONS, PRODUCTS, SILU, TABLE, Job
from nnexec.drivers.native.passes.tables import tabulate, variables
from nnexec.drivers.native.table_entries import is_byte
from nnexec.ops.definitions.window import Window
from nnexec.ops.node import AnyNode, Tensor

_MAX_COVERED = 64  # each merger copies the list, so a long chain would take quadratic time

# The job that writes a tensor, if nothing but the job at hand needs that tensor.
Feeder = Callable[[Tensor], Job | None]
Rule = Callable[[Job, Feeder], Job | None]


def chain_tables(job: Job, feeder: Feeder) -> Job | None:
    """Elementwise operations that all stem from one tensor, such as SiLU, are one table."""
    node = job.node
    inputs = {node.input} if node.type == TABLE else variables(node) or set()
    fed = {each: by for each in inputs if (by := feeder(each)) and by.node.type == TABLE}
    sources = {fed[each].node.input if each in fed else each for each in inputs}
    if not fed or len(sources) != 1:
        return None
    if node.type == TABLE:
        first = fed[node.input].node
        indices = first.params.view(f"u{first.params.itemsize}")
        table = replace(node, inputs=first.inputs, params=node.params[indices])
    else:
        table = tabulate(node, sources.pop(), {each: by.node.params for each, by in fed.items()})
    return Job(table, (*(each for by in fed.values() for each in by.covers), *job.covers))


def finish_with_table(job: Job, feeder: Feeder) -> Job | None:
    """A convolution looks its bytes up before it stores them."""
    node = job.node
    if node.type != TABLE or not (is_byte(node.input) and is_byte(node.output)):
        return None
    by = feeder(node.input)
    if not by or by.node.type not in PRODUCTS or by.table is not None:
        return None
    return Job(by.node, by.covers + job.covers, node.params, node.output)


def absorb_padding(job: Job, feeder: Feeder) -> Job | None:
    """A convolution pads with zeros by itself."""
    node = job.node
    by = feeder(node.input) if node.type in CONVOLUTIONS else None
    if not by or by.node.type != "PAD" or len(by.node.inputs) > 1:
        return None
    source, (batch, *margins, channels) = by.node.input, by.node.params
    same = (source.scale, source.zero_point) == (node.input.scale, node.input.zero_point)
    if not same or any(batch + channels):
        return None
    axes = zip(node.params.window, margins, strict=True)
    window = Window(*(axis._replace(before=axis.before + before) for axis, (before, _) in axes))
    node = replace(
        node, inputs=(source, *node.inputs[1:]), params=replace(node.params, window=window)
    )
    return replace(job, node=node, covers=by.covers + job.covers)


def merge_transposes(job: Job, feeder: Feeder) -> Job | None:
    """Between two NCHW layers they cancel, which leaves a view."""
    node = job.node
    by = feeder(node.input) if node.type == "TRANSPOSE" else None
    if not by or by.node.type != "TRANSPOSE":
        return None
    order = tuple(by.node.params[axis] for axis in node.params)
    return Job(replace(node, inputs=by.node.inputs, params=order), by.covers + job.covers)


def merge_silu(job: Job, feeder: Feeder) -> Job | None:
    """A float32 tensor times its own LOGISTIC takes one pass over memory."""
    node = job.node
    if node.type != "MUL" or node.input.dtype != "float32":
        return None
    for gate, source in node.inputs, node.inputs[::-1]:
        if (by := feeder(gate)) and by.node.type == "LOGISTIC" and by.node.input is source:
            return Job(replace(node, type=SILU, inputs=(source,)), by.covers + job.covers)
    return None


def apply(rule: Rule, jobs: Sequence[Job], keep: Collection[Tensor]) -> list[Job]:
    """Applies the rule to each job for as long as it fires. A merged job takes the last's place."""
    readers: dict[Tensor, set[AnyNode]] = defaultdict(set)
    for job in jobs:
        for node in job.covers:
            for tensor in node.inputs:
                readers[tensor].add(node)
    writers: dict[Tensor, Job] = {}
    result: dict[Job, None] = {}

    def feeder(tensor: Tensor) -> Job | None:
        private = tensor not in keep and readers[tensor].issubset(job.covers)
        by = writers.get(tensor) if private else None
        return by if by and len(by.covers) < _MAX_COVERED else None

    for job in jobs:
        while merged := rule(job, feeder):
            for tensor in set(job.node.inputs):
                if (by := writers.get(tensor)) and by.covers[-1] in merged.covers:
                    del result[by]
            job = merged
        result[job] = None
        writers.update(dict.fromkeys(job.outputs, job))
    return list(result)
