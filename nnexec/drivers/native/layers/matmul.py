"""BATCH_MATMUL."""

import math
from dataclasses import replace
from itertools import dropwhile

import numpy as np

from nnexec.arithmetic.dynamic_range import is_dynamic_range
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.blocking import suits_dot_products
from nnexec.drivers.native.layers.convolution import type_refusal
from nnexec.drivers.native.layers.products import as_one_row, by_constant, by_operand
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import broadcast, transpose
from nnexec.graph import Array, Shape
from nnexec.ops.definitions.convolution import FullyConnected
from nnexec.ops.node import Activation, AnyNode, Tensor
from nnexec.ops.tensors import constant, temporary
from nnexec.program.calls import Call

_MOST_MATRICES = 256  # in a stack of constants; each is a call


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


def _is_constant_stack(node: AnyNode) -> bool:
    """Whether the left side's matrices meet a few constant ones in turn."""
    (left, right), batch = node.inputs, node.output.shape[:-2]
    stack = tuple(dropwhile(lambda size: size == 1, right.shape[:-2]))
    is_whole = math.prod(left.shape[:-2]) == math.prod(batch) <= _MOST_MATRICES
    return right.value is not None and is_whole and batch[len(batch) - len(stack) :] == stack


def _as_layer(job: Job, left: Tensor, right: Tensor) -> Job:
    params = FullyConnected(Activation.NONE, job.node.params.wide_sums)
    return replace(job, node=replace(job.node, params=params, inputs=(left, right)))


def _by_matrix(job: Job, target: Target, left: Tensor, matrix: Array) -> Lowered:
    weights = constant(job.node.inputs[1], matrix if job.node.params.transpose_b else matrix.T)
    layer, depth = _as_layer(job, left, weights), left.shape[-1]
    return by_constant(layer, target, *as_one_row(left.size // depth, depth))


def _by_stack(job: Job, target: Target, left: Tensor, matrices: Array) -> Lowered:
    """A call for each of the left side's matrices, on its share of every operand."""
    node, images = job.node, math.prod(left.shape[:-2])
    share = replace(node, outputs=(temporary(node.output, node.output.shape[-2:]),))
    one = replace(job, node=replace(share, macs=node.macs // images), fused_output=job.outputs[0])
    rows, calls = temporary(left, left.shape[-2:]), []
    for image in range(images):
        name, (call,), _ = _by_matrix(one, target, rows, matrices[image % len(matrices)])
        operands = tuple(left if each is rows else each for each in call.operands)
        offsets = tuple(each.nbytes // images * image if each else 0 for each in operands)
        calls.append(call._replace(operands=operands, offsets=offsets))
    return Lowered(f"stacked_{name}", calls)


def refusal(node: AnyNode) -> str | None:
    left, right = node.inputs
    if not left.size:
        return "it sums no products"
    if is_dynamic_range(left, right) and node.params.transpose_a:
        return "its float side is transposed"
    if left.dtype != right.dtype and not (_is_one_constant(right) or _is_constant_stack(node)):
        return "its int8 side is no constant, or is a stack that does not match the other's"
    return type_refusal(node)


def batch_matmul(job: Job, target: Target) -> Lowered:
    node, (left, right), batch = job.node, job.node.inputs, job.node.output.shape[:-2]
    calls: list[Call] = []
    left = _arranged(left, node.params.transpose_a, batch, target, calls)
    depth, is_flipped = left.shape[-1], node.params.transpose_b
    if math.prod(right.shape[:-2]) == 1:  # every row of every batch meets the same matrix
        batch = ()
    if _is_one_constant(right) and right.dtype != np.int16:
        product = _by_matrix(job, target, left, np.asarray(right.value).reshape(right.shape[-2:]))
    elif left.dtype != right.dtype or job.row_codings:
        product = _by_stack(
            job, target, left, np.asarray(right.value).reshape((-1, *right.shape[-2:]))
        )
    else:
        images = math.prod(batch)
        few_rows = suits_dot_products(left.size // images // depth, depth)
        by_channel = is_flipped and few_rows and right.dtype == np.float32
        right = _arranged(right, is_flipped and not by_channel, batch, target, calls)
        product = by_operand(_as_layer(job, left, right), target, images, depth, by_channel)
    return Lowered(product.name, calls + product.calls)
