"""BATCH_MATMUL."""

import math
from dataclasses import replace

import numpy as np

from nnexec.arithmetic.dynamic_range import is_dynamic_range
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.blocking import suits_dot_products
from nnexec.drivers.native.layers.convolution import type_refusal
from nnexec.drivers.native.layers.products import as_one_row, by_constant, by_operand
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import broadcast, transpose
from nnexec.graph import Shape
from nnexec.ops.definitions.convolution import FullyConnected
from nnexec.ops.node import Activation, AnyNode, Tensor
from nnexec.ops.tensors import constant, temporary
from nnexec.program.calls import Call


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


def _as_layer(job: Job, left: Tensor, right: Tensor) -> Job:
    params = FullyConnected(Activation.NONE, job.node.params.wide_sums)
    return replace(job, node=replace(job.node, params=params, inputs=(left, right)))


def refusal(node: AnyNode) -> str | None:
    left, right = node.inputs
    if not left.size:
        return "it sums no products"
    if is_dynamic_range(left, right) and node.params.transpose_a:
        return "its float side is transposed"
    if left.dtype != right.dtype and not _is_one_constant(right):
        return "its int8 side is not one constant matrix"
    return type_refusal(node)


def batch_matmul(job: Job, target: Target) -> Lowered:
    node, (left, right), batch = job.node, job.node.inputs, job.node.output.shape[:-2]
    calls: list[Call] = []
    left = _arranged(left, node.params.transpose_a, batch, target, calls)
    depth, is_flipped = left.shape[-1], node.params.transpose_b
    if math.prod(right.shape[:-2]) == 1:  # every row of every batch meets the same matrix
        batch = ()
    if _is_one_constant(right) and right.dtype != np.int16:
        matrix = np.asarray(right.value).reshape(right.shape[-2:])
        layer = _as_layer(job, left, constant(right, matrix if is_flipped else matrix.T))
        product = by_constant(layer, target, *as_one_row(left.size // depth, depth))
    else:
        images = math.prod(batch)
        few_rows = suits_dot_products(left.size // images // depth, depth)
        by_channel = is_flipped and few_rows and right.dtype == np.float32
        right = _arranged(right, is_flipped and not by_channel, batch, target, calls)
        product = by_operand(_as_layer(job, left, right), target, images, depth, by_channel)
    return Lowered(product.name, calls + product.calls)
