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
        source, result = twins.get(node.input), twins.get(job.outputs[0])
        if not (source or result):
            return job
        inputs = (source or node.input, *node.inputs[1:])
        if result and job.table is not None:
            table = job.table.view(np.uint8) ^ 128
            return replace(job, node=replace(node, inputs=inputs), table=table, fused_output=result)
        outputs = (result,) if result else node.outputs
        return replace(job, node=replace(node, inputs=inputs, outputs=outputs))

    return [rewritten(job) for job in jobs]
