"""A layer together with its tail."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnexec.drivers.native.job import SILU, Job, Tail
from nnexec.drivers.native.layers.products import call_by_role
from nnexec.drivers.native.target import Lowered, Lowering, Target


def _describe(tail: Tail, channels: int, target: Target) -> Any:
    described = target.kernels.FloatTail(channels)
    for node in (job.node for job in tail.jobs):
        if node.type == "ADD" and tail.residual:
            described.add_sum(tail.residual.shape[-1], *node.bounds(node.params))
        elif node.type in ("PRELU", "LEAKY_RELU"):
            slopes = node.inputs[1].value if node.type == "PRELU" else node.params
            described.add_slopes(np.ascontiguousarray(slopes, np.float32))
        elif node.type == SILU:
            described.add_curve(SILU, *node.bounds(node.params))
        elif node.type != "PAD":
            described.add_curve(node.type)
    return described


def lower_with_tail(lowering: Lowering, job: Job, tail: Tail, target: Target) -> Lowered:
    """Only a kernel that works in blocks takes a tail. After another, each job has its calls."""
    name, (*calls, last), _ = lowering(replace(job, tail=None), target)
    if not isinstance(last.kernel, target.kernels.BlockedKernel):
        others = (call for each in tail.jobs for call in lowering(each, target).calls)
        return Lowered(name, [*calls, last, *others])
    tensors = {
        role: each for role, each in zip(last.kernel.roles, last.operands, strict=True) if role
    }
    tensors |= {"output": job.outputs[0], "residual": tail.residual}
    last.kernel.set_tail(_describe(tail, job.node.output.shape[-1], target))
    cycles = last.cycles + job.node.output.size * 0.3
    call = call_by_role(last.kernel, cycles, **tensors)._replace(most_tasks=last.most_tasks)
    return Lowered(f"{name}_tail", [*calls, call])
