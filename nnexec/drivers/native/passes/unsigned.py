"""Keeps int8 tensors unsigned between two layers, so that the second reads its input in place."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from nnexec.drivers.native.job import PLAIN_LAYERS, Job
from nnexec.graph import Quantization
from nnexec.ops.node import Tensor
from nnexec.ops.types import QS8, QU8


def _twin(tensor: Tensor) -> Tensor:
    """The same real values, stored 128 higher."""
    quantization = Quantization(np.array([tensor.scale], np.float32), tensor.zero_point + 128)
    return Tensor(
        tensor.index, replace(tensor.operand, type=QU8, quantization=quantization), tensor.shape
    )


def keep_unsigned(jobs: Sequence[Job], keep: Collection[Tensor]) -> list[Job]:
    layers = [job for job in jobs if job.node.type in PLAIN_LAYERS]
    private = {job.outputs[0] for job in layers if job.outputs[0].operand.type is QS8}
    private.difference_update(keep)
    for job in jobs:
        private.difference_update(job.node.inputs[job.node.type in PLAIN_LAYERS :])
    twins = {tensor: _twin(tensor) for tensor in private}

    def rewritten(job: Job) -> Job:
        node = job.node
        if node.type not in PLAIN_LAYERS:
            return job
        node = replace(node, inputs=(twins.get(node.input, node.input), *node.inputs[1:]))
        if (twin := twins.get(job.outputs[0])) is None:
            return replace(job, node=node)
        if job.table is None:
            return replace(job, node=replace(node, outputs=(twin,)))
        return replace(job, node=node, table=job.table.view(np.uint8) ^ 128, fused_output=twin)

    return [rewritten(job) for job in jobs]
