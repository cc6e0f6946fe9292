"""CONV_3D and its transpose, as convolutions of planes.

The input planes that one output plane reads are laid side by side, as further channels. That copies
the input once for each tap of the depth, which is little beside the products.
"""

import math
from dataclasses import replace

from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers import convolution, transposed
from nnexec.drivers.native.layers.weights import with_one_depth
from nnexec.drivers.native.target import Lowered, Lowering, Target
from nnexec.drivers.native.views import copy, fill, view
from nnexec.graph import Array
from nnexec.ops.definitions.convolution import Convolution
from nnexec.ops.definitions.window import Axis, Window
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.tensors import temporary
from nnexec.program.calls import Call

_MAX_TAPS = 64  # of the depth; each is a call
_MAX_PHASES = 512
_MAX_PLANES_BYTES = 2**30


def refusal(node: AnyNode) -> str | None:
    (volume, *constants), depth = node.inputs, node.params.window[0]
    if not volume.size or any(each.value is None for each in constants):
        return "its input is empty, or its weights or bias are no constants"
    planes = volume.nbytes // volume.shape[1] * depth.outputs * depth.taps
    if depth.taps > _MAX_TAPS or planes > _MAX_PLANES_BYTES:
        return "it reads too many planes"
    if node.type == "CONV_3D_TRANSPOSE":
        if any(axis.dilation > 1 for axis in node.params.window):
            return "it is dilated"
        if math.prod(min(axis.stride, axis.outputs) for axis in node.params.window) > _MAX_PHASES:
            return "its strides are too wide"
    return None if convolution.is_finite(constants[0]) else "its weights are not finite"


def _planes(target: Target, volume: Tensor, depth: Axis) -> tuple[Tensor, list[Call]]:
    batch, size, height, width, channels = volume.shape
    planes = temporary(volume, (batch * depth.outputs, height, width, depth.taps * channels))
    by_tap = view(planes, (batch, depth.outputs, height * width, depth.taps, channels))
    source = view(volume, (batch, size, height * width, 1, channels))
    calls, every, is_padded = [], slice(None), False
    for tap in range(depth.taps):
        start = tap * depth.dilation - depth.before
        first = max(-(start // depth.stride), 0)
        end = min((size - 1 - start) // depth.stride + 1, depth.outputs)
        is_padded |= (first, end) != (0, depth.outputs)
        if first < end:
            read = slice(start + first * depth.stride, start + end * depth.stride, depth.stride)
            written = by_tap.sliced([every, slice(first, end), every, slice(tap, tap + 1), every])
            calls.append(copy(target, written, source.sliced([every, read, every, every, every])))
    return planes, [fill(target, planes), *calls] if is_padded else calls


def _by_planes(
    lower: Lowering, job: Job, target: Target, depth: Axis, weights: Array, output: Tensor
) -> Lowered:
    """`weights` has the axes output, height, width, depth and input."""
    node, (volume, given, *bias) = job.node, job.node.inputs
    planes, calls = _planes(target, volume, depth)
    layer = replace(
        node,
        type="CONV_2D",
        params=Convolution(Window(*node.params.window[1:]), node.params.activation, 1),
        inputs=(planes, with_one_depth(given, weights), *bias),
        outputs=(temporary(output, (planes.shape[0], *output.shape[2:])),),
    )
    product = lower(replace(job, node=layer, fused_output=output), target)
    return Lowered(f"3d_{product.name}", calls + product.calls)


def conv_3d(job: Job, target: Target) -> Lowered:
    node, weights = job.node, job.node.inputs[1].value
    assert weights is not None
    arranged = weights.transpose(4, 1, 2, 0, 3)
    return _by_planes(
        convolution.conv_2d, job, target, node.params.window[0], arranged, node.output
    )


def conv_3d_transpose(job: Job, target: Target) -> Lowered:
    node, weights, depth = job.node, job.node.inputs[1].value, job.node.params.window[0]
    assert weights is not None
    calls, shape = [], node.output.shape
    for phase in transposed.phases(depth, node.input.shape[1]):
        part = temporary(node.output, (shape[0], phase.axis.outputs, *shape[2:]))
        taps = weights[phase.taps].transpose(3, 1, 2, 0, 4)
        calls += _by_planes(transposed.transpose_conv_2d, job, target, phase.axis, taps, part).calls
        places = [slice(None), slice(phase.first, None, depth.stride), *[slice(None)] * 3]
        calls.append(copy(target, view(node.output).sliced(places), view(part)))
    return Lowered("3d_transposed_gemm", calls)
