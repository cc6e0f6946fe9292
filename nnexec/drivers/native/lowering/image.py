"""Pooling and resizing."""

import numpy as np

from nnexec.arithmetic.sampling import bilinear_blend, blends_as_uint8, nearest_sources
from nnexec.drivers.native.descriptions import coding, describe_image, flip
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.refusals import not_quantized
from nnexec.drivers.native.target import Call, Lowered, Target
from nnexec.graph import Array, Shape
from nnexec.ops.node import AnyNode


def window_cells(node: AnyNode) -> int:
    rows, columns = node.params.window
    return int(min(rows.taps, node.input.shape[1]) * min(columns.taps, node.input.shape[2]))


def pool_refusal(node: AnyNode) -> str | None:
    sum_fits = window_cells(node) << 8 * node.input.dtype.itemsize < 2**31
    return not_quantized(node) if sum_fits else "its window is too large"


def pool(job: Job, target: Target) -> Lowered:
    node, average = job.node, job.node.type == "AVERAGE_POOL_2D"
    image = describe_image(node.input, node.input.shape, node.params.window)
    kernel = target.kernels.Pooling(image, coding(node.output, node.params.activation), average)
    cycles = node.output.size * window_cells(node) / (8 if average else 24)
    name = "average_pool" if average else "max_pool"
    return Lowered(name, [Call(kernel, (node.output, node.input), cycles)])


def _samples(node: AnyNode, axis: int) -> Array:
    if node.type == "RESIZE_NEAREST_NEIGHBOR":
        return nearest_sources(node, axis).astype(np.int32).repeat(3).reshape(-1, 3)
    lower, upper, weight = bilinear_blend(node, axis)
    bits = weight.view(np.int32) if weight.dtype == np.float32 else weight
    return np.stack([lower, upper, bits], axis=1).astype(np.int32)


def resize_arguments(node: AnyNode) -> tuple[Shape, Array, Array]:
    *pixels, channels = node.input.shape
    return (*pixels, channels * node.input.dtype.itemsize), _samples(node, 1), _samples(node, 2)


def resize(job: Job, target: Target) -> Lowered:
    node = job.node
    arguments = resize_arguments(node)
    if node.type == "RESIZE_BILINEAR" and node.input.dtype == np.int16:
        kernel = target.kernels.ResizeWords(*arguments)
        name, cycles = "resize_bilinear", node.output.size * 1.5
    elif node.type == "RESIZE_BILINEAR":
        in_integers = node.input.dtype == np.int8 and not blends_as_uint8(node)
        kernel = target.kernels.ResizeBilinear(*arguments, flip(node.input), in_integers)
        name, cycles = "resize_bilinear", node.output.size * 0.7
    else:
        kernel = target.kernels.ResizeNearest(*arguments)
        name, cycles = "resize_nearest", node.output.nbytes / 8
    return Lowered(name, [Call(kernel, (node.output, node.input), cycles)])
