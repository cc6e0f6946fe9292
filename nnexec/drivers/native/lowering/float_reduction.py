"""Pools, reductions and normalizations of float32 tensors."""

import math

from nnexec.arithmetic.reduction import SMALLEST_NORM, extreme_ends
from nnexec.drivers.native.descriptions import describe_image
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.lowering.image import window_cells
from nnexec.drivers.native.lowering.reduction import along_axis, with_adjacent_axes
from nnexec.drivers.native.refusals import empty_input, not_float32
from nnexec.drivers.native.target import Lowered, Target
from nnexec.ops.node import AnyNode
from nnexec.program.calls import Call


def refusal(node: AnyNode) -> str | None:
    if node.type.endswith("SOFTMAX") and not 0 < node.params.beta < math.inf:
        return "its beta is not positive"
    if node.type == "LOCAL_RESPONSE_NORMALIZATION" and not math.isfinite(node.params.beta):
        return "its beta is not finite"
    return not_float32(node) or empty_input(node)


def pool(job: Job, target: Target) -> Lowered:
    node, average = job.node, job.node.type == "AVERAGE_POOL_2D"
    image = describe_image(node.input, node.input.shape, node.params.window)
    bounds = node.bounds(node.params.activation)
    kernel = target.kernels.FloatPooling(image, average, *bounds, node.is_accurate)
    cycles = node.output.size * (window_cells(node) + 2) / 8
    name = "average_pool" if average else "max_pool"
    return Lowered(name, [Call(kernel, (node.output, node.input), cycles)])


def reduce(job: Job, target: Target) -> Lowered:
    node = job.node
    calls, source, shape = with_adjacent_axes(target, node)
    if node.type in ("MEAN", "REDUCE_SUM"):
        kernel = target.kernels.FloatReduce(shape, shape["count"] if node.type == "MEAN" else 1)
    else:
        least, start = node.type == "REDUCE_MIN", extreme_ends(node)[0]
        kernel = target.kernels.FloatReduce(shape, 0, least, start, node.keeps_nan)
    calls.append(Call(kernel, (node.output, source), source.size / 8 + 8 * shape["outer"]))
    return Lowered(node.type.lower(), calls)


def normalize(job: Job, target: Target) -> Lowered:
    node, params, shape, kernels = job.node, job.node.params, job.node.input.shape, target.kernels
    axis = params if node.type == "L2_NORMALIZATION" else params.axis
    rows, count = node.input.size // shape[axis], shape[axis]
    cycles = node.input.size + 80 * rows
    if node.type == "L2_NORMALIZATION":
        kernel = kernels.FloatL2Normalization(rows, count, SMALLEST_NORM)
    elif node.type == "LOCAL_RESPONSE_NORMALIZATION":
        kernel = kernels.LocalResponse(rows, count, *params[:4])
        cycles *= 6 + min(params.radius, count) // 2
    else:
        kernel = kernels.FloatSoftmax(rows, count, params.beta, node.type == "LOG_SOFTMAX")
    order = (0, 2, 1) if math.prod(shape[axis + 1 :]) > 1 else None
    return Lowered(node.type.lower(), along_axis(target, node, axis, kernel, order, cycles))
