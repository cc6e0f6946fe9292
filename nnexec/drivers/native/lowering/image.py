"""Pooling and resizing."""

from typing import NamedTuple

import numpy as np

from nnexec.arithmetic.sampling import blends_as_uint8
from nnexec.drivers.native.descriptions import coding, describe_image, flip
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.refusals import not_quantized
from nnexec.drivers.native.target import Lowered, Target
from nnexec.graph import Shape
from nnexec.ops.node import AnyNode
from nnexec.program.calls import Call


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


class _ResizeSizes(NamedTuple):
    shape: Shape  # of the input, with a pixel's bytes in place of its channels
    output: Shape  # the height and the width
    align_corners: bool
    half_pixel_centers: bool


def _resize_sizes(node: AnyNode) -> _ResizeSizes:
    (*pixels, channels), params = node.input.shape, node.params
    shape = (*pixels, channels * node.input.dtype.itemsize)
    return _ResizeSizes(
        shape, node.output.shape[1:3], params.align_corners, params.half_pixel_centers
    )


def resize_nearest(job: Job, target: Target) -> Lowered:
    node = job.node
    kernel, cycles = target.kernels.ResizeNearest(_resize_sizes(node)), node.output.nbytes / 8
    return Lowered("resize_nearest", [Call(kernel, (node.output, node.input), cycles)])


def resize_bilinear(job: Job, target: Target) -> Lowered:
    node, sizes = job.node, _resize_sizes(job.node)
    if node.input.dtype == np.float32:
        kernel, cycles = target.kernels.BilinearFloats(sizes), 1.0
    elif node.input.dtype == np.int16:
        kernel, cycles = target.kernels.BilinearWords(sizes), 1.5
    else:
        in_integers = node.input.dtype == np.int8 and not blends_as_uint8(node)
        kernel, cycles = target.kernels.BilinearBytes(sizes, flip(node.input), in_integers), 0.7
    call = Call(kernel, (node.output, node.input), cycles * node.output.size)
    return Lowered("resize_bilinear", [call])
