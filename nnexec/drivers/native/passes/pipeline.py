"""All the passes, in the order in which they run."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from nnexec.drivers.native.job import FAST_ELU, TABLE, Job
from nnexec.drivers.native.passes import dataflow, fusion
from nnexec.drivers.native.passes.attention import fuse_attention
from nnexec.drivers.native.passes.channels_last import keep_channels_last
from nnexec.drivers.native.passes.normalization import fuse_normalization
from nnexec.drivers.native.passes.products import fuse_gate, fuse_multiply_add
from nnexec.drivers.native.passes.rotary import fuse_rotary
from nnexec.drivers.native.passes.shared_inputs import share_quantized_inputs
from nnexec.drivers.native.passes.striding import cancel_transposes
from nnexec.drivers.native.passes.tables import table_source, tabulate
from nnexec.drivers.native.passes.tails import attach_tails
from nnexec.drivers.native.passes.unsigned import keep_unsigned
from nnexec.drivers.native.refusals import Refusal
from nnexec.drivers.native.target import Target
from nnexec.ops.limits import check_held_bytes
from nnexec.ops.node import AnyNode, Tensor


class Scope(NamedTuple):
    """What a pass may know besides the jobs."""

    keep: Collection[Tensor]  # others read these, so they must be written as they are
    target: Target
    refusal: Refusal  # the driver's, for the nodes that a pass makes


Rewrite = Callable[[list[Job], Scope], list[Job]]


class Pass(NamedTuple):
    switch: str | None  # its name in `compile(without=[...])`, or None if it must run
    rewrite: Rewrite


def _as_jobs(nodes: Sequence[AnyNode]) -> list[Job]:
    return [Job(node, (node,)) for node in nodes]


def _channels_last(jobs: list[Job], scope: Scope) -> list[Job]:
    """It rewrites nodes, so it must run before any pass that merges them."""
    nodes = [job.node for job in jobs]
    moved = keep_channels_last(nodes, scope.keep, scope.refusal)
    return jobs if moved is nodes else _as_jobs(moved)


def _drop_empty(jobs: list[Job], scope: Scope) -> list[Job]:
    return [job for job in jobs if any(tensor.size for tensor in job.outputs)]


def _make_tables(jobs: list[Job], scope: Scope) -> list[Job]:
    """Tables of int16 are large, so the limit is checked before any is filled."""
    sources = {job: source for job in jobs if (source := table_source(job.node))}
    large = (job for job, source in sources.items() if source.dtype.itemsize == 2)
    size = sum(2**16 * job.node.output.dtype.itemsize for job in large)
    check_held_bytes(size, scope.target.options.limits)
    return [
        Job(tabulate(job.node, sources[job], {}), job.covers) if job in sources else job
        for job in jobs
    ]


def _needs_last_bits(jobs: list[Job]) -> bool:
    """Where floats are quantized, a last bit could change a step."""
    quantizing = (job for job in jobs if any(tensor.is_quantized for tensor in job.outputs))
    return any(tensor.dtype.kind == "f" for job in quantizing for tensor in job.node.inputs)


def _fast_elu(jobs: list[Job], scope: Scope) -> list[Job]:
    elus = {job for job in jobs if job.node.type == "ELU" and 0 < job.node.params < math.inf}
    if not elus or _needs_last_bits(jobs):
        return jobs
    return [Job(replace(k.node, type=FAST_ELU), k.covers) if k in elus else k for k in jobs]


def _fusing(rule: fusion.Rule, needed: str) -> Rewrite:
    """The rule can fire only in a model that has a job of the `needed` type."""

    def rewrite(jobs: list[Job], scope: Scope) -> list[Job]:
        may_fire = any(job.node.type == needed for job in jobs)
        return fusion.apply(rule, jobs, scope.keep) if may_fire else jobs

    return rewrite


def _replacing(rule: dataflow.Rule, *types: str) -> Rewrite:
    return lambda jobs, scope: dataflow.apply(rule, types, jobs, scope.keep)


def _attention(jobs: list[Job], scope: Scope) -> list[Job]:
    fused = dataflow.apply(fuse_attention, ["SOFTMAX"], jobs, scope.keep)
    return jobs if len(fused) < len(jobs) and _needs_last_bits(jobs) else fused


def _unsigned_activations(jobs: list[Job], scope: Scope) -> list[Job]:
    """Only builds that multiply unsigned activations gain by it."""
    return jobs if scope.target.kernels.staged_center else keep_unsigned(jobs, scope.keep)


PASSES = (
    Pass("channels_last", _channels_last),
    Pass(None, _drop_empty),
    Pass(None, _make_tables),
    Pass(None, _fast_elu),
    Pass("merged_transposes", _fusing(fusion.merge_transposes, "TRANSPOSE")),
    Pass("table_chains", _fusing(fusion.chain_tables, TABLE)),
    Pass("merged_silu", _fusing(fusion.merge_silu, "LOGISTIC")),
    Pass("absorbed_padding", _fusing(fusion.absorb_padding, "PAD")),
    Pass("output_tables", _fusing(fusion.finish_with_table, TABLE)),
    Pass("unsigned_activations", _unsigned_activations),
    # The passes above take what a job reads from the nodes that it covers. These may read more.
    Pass("merged_transposes", _replacing(cancel_transposes, "TRANSPOSE")),
    Pass("attention", _attention),
    Pass("rotary_embedding", _replacing(fuse_rotary, "ADD", "CONCATENATION")),
    Pass("normalization", _replacing(fuse_normalization, "ADD", "MUL")),
    Pass("gated_activations", _replacing(fuse_gate, "MUL")),
    Pass("multiply_add", _replacing(fuse_multiply_add, "ADD")),
    Pass("shared_quantization", lambda jobs, scope: share_quantized_inputs(jobs)),
    Pass("layer_tails", lambda jobs, scope: attach_tails(jobs, scope.keep)),
)
SWITCHES = tuple(dict.fromkeys(each.switch for each in PASSES if each.switch))


def run_passes(nodes: Sequence[AnyNode], scope: Scope) -> list[Job]:
    jobs = _as_jobs(nodes)
    for switch, rewrite in PASSES:
        if switch not in scope.target.options.without:
            jobs = rewrite(jobs, scope)
    return jobs
