"""Operations on windows whose starts come from data."""

import math

import numpy as np

from nnexec.drivers.native.descriptions import stored
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import Layout
from nnexec.drivers.native.lowering.wrapping import combiner, combiner_refusal
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import fill, view
from nnexec.ops.node import AnyNode
from nnexec.ops.tensors import constant
from nnexec.program.calls import Call

_CYCLES_PER_WINDOW = 20


def scatter_nd_refusal(node: AnyNode) -> str | None:
    return None if node.output.dtype in (bool, np.uint8) else combiner_refusal(node.output)


def scatter_nd(job: Job, target: Target) -> Lowered:
    (indices, updates), output = job.node.inputs, job.node.output
    depth = indices.shape[-1]
    calls = [fill(target, output, constant(output, np.zeros((), output.dtype)))]
    if windows := indices.size // depth:
        layout = Layout(math.prod(output.shape[depth:]), (output.dtype.itemsize,) * 3, [])
        if output.dtype == bool:
            add = target.kernels.IntegerBinary(layout, "MAXIMUM", *[stored(output)] * 3)
        else:
            add = combiner(target, layout, "ADD", output)
        axes = [(output.shape[k] - 1, view(output).strides[k]) for k in range(depth)]
        kernel = target.kernels.ScatterWindows(add, axes, windows, indices.dtype.itemsize, False)
        cycles = _CYCLES_PER_WINDOW * windows + updates.size / 2
        calls.append(Call(kernel, (output, updates, indices), cycles))
    return Lowered("scatter", calls)
