"""Dynamic range layers that read the same input quantize it once."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from nnexec.arithmetic.dynamic_range import is_dynamic_range
from nnexec.drivers.native.job import Job, QuantizedInput
from nnexec.drivers.native.layers.dynamic_range import on_quantized_input, quantized_input
from nnexec.drivers.native.layers.runtime_weights import needs_repacking


def share_quantized_inputs(jobs: list[Job]) -> list[Job]:
    """The first of them writes the quantized rows, and the others read those."""
    made: dict[Hashable, QuantizedInput] = {}
    result = []
    for job in jobs:
        node = job.node
        is_layer = node.type == "FULLY_CONNECTED" and is_dynamic_range(*node.inputs[:2])
        reals = *node.inputs[:1], *node.inputs[2:], *node.outputs
        if not is_layer or needs_repacking(job) or any(each.dtype != np.float32 for each in reals):
            result.append(job)
            continue
        key = node.input, node.inputs[1].shape[-1], node.params.asymmetric, node.params.rounds_last
        if key in made:
            result.append(on_quantized_input(job, made[key]))
        else:
            made[key] = quantized_input(node)
            result.append(replace(job, quantizes_to=made[key]))
    return result
