"""BATCH_MATMUL."""

import math
from dataclasses import replace

import numpy as np

from nnexec.arithmetic.dynamic_range import is_dynamic_range
from nnexec.drivers.native.descriptions import coding
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.convolution import as_one_row, conv_2d, multiply, type_refusal
from nnexec.drivers.native.layers.epilogue import output_stage
from nnexec.drivers.native.target import Call, Lowered, Target
from nnexec.drivers.native.tensors import constant, temporary
from nnexec.drivers.native.views import broadcast, transpose
from nnexec.graph import Shape
from nnexec.ops.definitions.convolution import Convolution
from nnexec.ops.definitions.window import Window
from nnexec.ops.node import Activation, AnyNode, Tensor


def _arranged(
    matrix: Tensor, flipped: bool, batch: Shape, target: Target, calls: list[Call]
) -> Tensor:
    """Transposed if need be, then broadcast to the batch."""
    if flipped:
        rank = len(matrix.shape)
        source, matrix = matrix, temporary(matrix, (*matrix.shape[:-2], *matrix.shape[:-3:-1]))
        calls.append(transpose(target, matrix, source, (*range(rank - 2), rank - 1, rank - 2)))
    if math.prod(matrix.shape[:-2]) < math.prod(batch):
        source, matrix = matrix, temporary(matrix, (*batch, *matrix.shape[-2:]))
        calls.append(broadcast(target, matrix, source))
    return matrix


def _is_one_constant(right: Tensor) -> bool:
    return right.value is not None and math.prod(right.shape[:-2]) == 1


def _as_layer(node: AnyNode, window: Window) -> Convolution:
    return Convolution(window, Activation.NONE, groups=1, wide_sums=node.params.wide_sums)


def refusal(node: AnyNode) -> str | None:
    left, right = node.inputs
    if not left.size:
        return "it sums no products"
    if is_dynamic_range(left, right) and node.params.transpose_a:
        return "its float side is transposed"
    if left.dtype != right.dtype and not _is_one_constant(right):
        return "its int8 side is not one constant matrix"
    return type_refusal(node)


def _by_constant(job: Job, left: Tensor, target: Target) -> Lowered:
    node, right = job.node, job.node.inputs[1]
    assert right.value is not None
    matrix = right.value.reshape(right.shape[-2:])
    weights = np.ascontiguousarray(matrix if node.params.transpose_b else matrix.T)[:, None, None]
    shape, window = as_one_row(left.size // left.shape[-1], left.shape[-1])
    image = Tensor(left.index, left.operand, shape)
    layer = replace(
        node,
        params=_as_layer(node, window),
        inputs=(image, constant(right, weights)),
        outputs=(temporary(node.output, (*shape[:3], len(weights))),),
    )
    rewritten = replace(job, node=layer, variant=node.params.transpose_b)
    name, (call,) = conv_2d(rewritten, target)
    return Lowered(name, [call._replace(operands=(job.outputs[0], left))])


def batch_matmul(job: Job, target: Target) -> Lowered:
    node, (left, right), batch = job.node, job.node.inputs, job.node.output.shape[:-2]
    calls: list[Call] = []
    left = _arranged(left, node.params.transpose_a, batch, target, calls)
    if math.prod(right.shape[:-2]) == 1:  # every row of every batch meets the same matrix
        batch = ()
    if _is_one_constant(right) and right.dtype != np.int16:
        name, product = _by_constant(job, left, target)
        return Lowered(name, calls + product)
    right = _arranged(right, node.params.transpose_b, batch, target, calls)
    count, (depth, channels) = math.prod(batch), right.shape[-2:]
    shape, window = as_one_row(left.size // count // depth, depth, count)
    layer = replace(node, params=_as_layer(node, window), inputs=(left, right))
    job, operands = replace(job, node=layer), (job.outputs[0], left, right)
    output = output_stage(target, job, np.zeros(channels, np.int32))
    if right.dtype == np.int16:
        kernel = target.kernels.WideMatmul(count, shape[2], depth, output)
        return Lowered("wide_matmul", [*calls, Call(kernel, operands, node.macs / 4)])
    weights = target.kernels.LiveWeights(depth, channels, coding(right), coding(left)["zero_point"])
    name, (call,) = multiply(job, target, shape, window, weights, output)
    return Lowered(f"batch_{name}", [*calls, call._replace(operands=operands)])
