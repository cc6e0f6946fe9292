"""TRANSPOSE_CONV_2D, as an ordinary convolution for each phase of its strides.

Output o takes only the taps t with t = o + before (mod stride), so no product is spent on a gap.
"""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.convolution import conv_2d
from nnexec.drivers.native.layers.convolution import refusal as convolution_refusal
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.layers.weights import with_one_depth
from nnexec.drivers.native.layout import strides_of
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import View, copy, view
from nnexec.ops.definitions.window import Axis, Window
from nnexec.ops.node import AnyNode
from nnexec.ops.tensors import constant, temporary
from nnexec.program.calls import Call

_MAX_PHASES = 1024
_FEW_CHANNELS = 4


class Phase(NamedTuple):
    first: int  # of its outputs
    taps: slice
    axis: Axis


def phases(axis: Axis, size: int) -> list[Phase]:
    found = []
    for first in range(min(axis.stride, axis.outputs)):
        last_input, first_tap = divmod(first + axis.before, axis.stride)
        taps = range(first_tap, axis.taps, axis.stride)[::-1]
        # A phase that no tap reaches reads padding alone, and so gives the bias.
        before = len(taps) - 1 - last_input if taps else -size
        outputs = len(range(first, axis.outputs, axis.stride))
        chosen = slice(taps[0], None, -axis.stride) if taps else slice(1)
        found.append(Phase(first, chosen, Axis(len(taps) or 1, 1, 1, before, outputs)))
    return found


def refusal(node: AnyNode) -> str | None:
    rows, columns = (min(axis.stride, axis.outputs) for axis in node.params.window)
    return "its strides are too wide" if rows * columns > _MAX_PHASES else convolution_refusal(node)


def _suits_one_product(node: AnyNode) -> bool:
    """Whether its windows tile the output, and a phase would have too few channels to be fast."""
    axes = zip(node.params.window, node.input.shape[1:3], strict=True)
    tiles = all(axis == (axis.stride, axis.stride, 1, 0, size * axis.stride) for axis, size in axes)
    return tiles and node.input.dtype == np.float32 and node.output.shape[3] <= _FEW_CHANNELS


def _one_product(job: Job, target: Target) -> Lowered:
    """Each tap is a channel of a 1x1 convolution."""
    node, whole, (image, weights, *bias) = job.node, job.outputs[0], job.node.inputs
    (batch, height, width, depth), (channels, rows, columns, _) = image.shape, weights.shape
    values = np.asarray(weights.value)
    inputs = [image, with_one_depth(weights, values.reshape(-1, 1, 1, depth))]
    for each in bias:
        repeat = partial(np.repeat, np.asarray(each.value), rows * columns)
        repeated = shared(target, ("repeated", rows * columns), [each.value], repeat)
        inputs.append(constant(each, repeated))
    sums = temporary(whole, (batch, height, width, channels * rows * columns))
    params = replace(node.params, window=Window(Axis(1, 1, 1, 0, height), Axis(1, 1, 1, 0, width)))
    layer = replace(node, type="CONV_2D", params=params, inputs=tuple(inputs), outputs=(sums,))
    taps = view(sums, (batch, height, width, channels, rows, columns))
    taps = taps.transposed((0, 1, 4, 2, 5, 3))
    calls = conv_2d(replace(job, node=layer, fused_output=sums), target).calls
    return Lowered("transposed_gemm", [*calls, copy(target, view(whole, taps.shape), taps)])


def transpose_conv_2d(job: Job, target: Target) -> Lowered:
    node, whole = job.node, job.outputs[0]
    if _suits_one_product(node):
        return _one_product(job, target)
    image, weights, *bias = node.inputs
    assert weights.value is not None
    batch, _, _, channels = node.output.shape
    steps = strides_of(node.output.shape, whole.dtype.itemsize)
    row_stride, column_stride = (axis.stride for axis in node.params.window)
    spread = steps[0], steps[1] * row_stride, steps[2] * column_stride, steps[3]
    calls: list[Call] = []
    for rows, columns in product(*map(phases, node.params.window, image.shape[1:3])):
        taps = with_one_depth(weights, weights.value[:, rows.taps, columns.taps])
        shape = (batch, rows.axis.outputs, columns.axis.outputs, channels)
        sums, part = temporary(node.output, shape), temporary(whole, shape)
        phase = replace(
            node,
            type="CONV_2D",
            params=replace(node.params, window=Window(rows.axis, columns.axis)),
            inputs=(image, taps, *bias),
            outputs=(sums,),
            macs=part.size * taps.size // channels,
        )
        calls += conv_2d(replace(job, node=phase, fused_output=part), target).calls
        start = rows.first * steps[1] + columns.first * steps[2]
        calls.append(copy(target, View(whole, shape, spread, start), view(part)))
    return Lowered("transposed_gemm", calls)
