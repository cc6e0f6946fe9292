"""Convolutions and matrix products. Integer sums run in float64, which holds them exactly."""

import math
from collections.abc import Callable
from functools import wraps

import numpy as np

from nnexec.arithmetic import dynamic_range
from nnexec.arithmetic.fixedpoint import round_away, store
from nnexec.arithmetic.requantization import requantize
from nnexec.drivers.reference.driver import Function, implements
from nnexec.drivers.reference.embedding import real_rows
from nnexec.drivers.reference.windows import Tap, taps
from nnexec.graph import Array
from nnexec.memory.subbyte import elements
from nnexec.ops.definitions.convolution import Convolution, FullyConnected, has_real_sums
from nnexec.ops.definitions.matmul import BatchMatmul
from nnexec.ops.definitions.window import Window
from nnexec.ops.node import Activation, AnyNode, Node, Tensor

_DEPTH_AT_ONCE = 256  # taps are gathered until a matrix product is this deep
_GATHERED_AT_ONCE = 2**20  # values, or one tap's if those are more
_SUMS_AT_ONCE = 2**15  # requantizing holds about eight int64 arrays of this size


def _real(values: Array, tensor: Tensor) -> Array:
    if tensor.operand.quantization and values.itemsize <= 2:
        return values.astype(np.float64) - tensor.zero_point
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _requantized(node: AnyNode, sums: Array, bias: Array | None, activation: Activation) -> Array:
    rows = sums.reshape(math.prod(sums.shape[:-1]), sums.shape[-1])
    stored = np.empty(rows.shape, node.output.dtype)
    count = _SUMS_AT_ONCE // max(rows.shape[1], 1) + 1
    for start in range(0, len(rows), count):
        part = rows[start : start + count].astype(np.int64)
        if bias is not None:
            part += bias.reshape(-1)
        stored[start : start + count] = store(requantize(node, part), node.output, activation)
    return stored.reshape(sums.shape)


def _finish(node: AnyNode, sums: Array, bias: Array | None) -> Array:
    """It may overwrite `sums`."""
    if node.output.dtype.kind != "f":
        return _requantized(node, sums, bias, node.params.activation)
    if bias is not None:
        sums += bias.reshape(-1)
    return sums.clip(*node.bounds(node.params.activation), out=sums)


def _convolution(accumulate: Callable[[Node[Convolution], Array, Array], Array]) -> Function:
    """The operation in all its types, from a function that sums products of real numbers."""

    @wraps(accumulate)
    def convolve(
        node: Node[Convolution], image: Array, weights: Array, bias: Array | None = None
    ) -> Array:
        if not dynamic_range.is_dynamic_range(*node.inputs[:2]):
            sums = accumulate(node, _real(image, node.input), _real(weights, node.inputs[1]))
            return _finish(node, sums, bias)
        steps, scales = dynamic_range.quantize_input(image, (1, 2, 3), node.params.asymmetric)
        weights = elements(node.inputs[1].operand, weights)
        weights = dynamic_range.centered_weights(weights, node.inputs[1])
        sums = accumulate(node, steps, weights).astype(np.float32)
        channels = dynamic_range.weight_scales(node.inputs[1])
        # In the reference's order: the next layer's rounding magnifies the last bit.
        apart = node.params.asymmetric and node.type != "DEPTHWISE_CONV_2D"
        sums = sums * channels * scales if apart else sums * (channels * scales)
        return _finish(node, sums, bias)

    return convolve


def _gather(node: Node[Convolution], image: Array, chosen: list[Tap]) -> Array:
    """A matrix for each group, whose rows hold what an output pixel reads at these taps."""
    groups, pixels = node.params.groups, node.output.shape[:3]
    depth = image.shape[3] // groups
    image = image.reshape(*image.shape[:3], groups, 1, depth)
    patches = image[chosen[0].inputs]
    if len(chosen) > 1 or patches.shape[:3] != pixels:
        patches = np.zeros((*pixels, groups, len(chosen), depth), image.dtype)
        for k, tap in enumerate(chosen):
            patches[tap.outputs][..., k : k + 1, :] = image[tap.inputs]
    return patches.reshape(-1, groups, len(chosen) * depth).swapaxes(0, 1)


@implements("CONV_2D")
@_convolution
def conv_2d(node: Node[Convolution], image: Array, weights: Array) -> Array:
    every, depth = list(taps(node.params.window, image.shape)), weights.shape[3]
    per_tap = math.prod(node.output.shape[:3]) * image.shape[3]
    count = min(-(-_DEPTH_AT_ONCE // depth), _GATHERED_AT_ONCE // max(per_tap, 1) or 1)
    sums = None
    for start in range(0, len(every), count):
        chosen = every[start : start + count]
        rows, columns = [tap.row for tap in chosen], [tap.column for tap in chosen]
        matrices = weights if weights.shape[1:3] == (1, 1) else weights[:, rows, columns]
        matrices = matrices.reshape(node.params.groups, -1, len(chosen) * depth).swapaxes(1, 2)
        if sums is None:
            sums = _gather(node, image, chosen) @ matrices
        else:
            sums += _gather(node, image, chosen) @ matrices
    if sums is None:  # every tap misses the image
        return np.zeros(node.output.shape, image.dtype)
    joined: Array = sums.swapaxes(0, 1).reshape(node.output.shape)
    return joined


@implements("DEPTHWISE_CONV_2D")
@_convolution
def depthwise_conv_2d(node: Node[Convolution], image: Array, weights: Array) -> Array:
    if (multiplier := weights.shape[3] // node.params.groups) > 1:
        image = np.repeat(image, multiplier, axis=3)
    sums = np.zeros(node.output.shape, image.dtype)
    for tap in taps(node.params.window, image.shape):
        sums[tap.outputs] += image[tap.inputs] * weights[0, tap.row, tap.column]
    return sums


@implements("TRANSPOSE_CONV_2D")
@_convolution
def transpose_conv_2d(node: Node[Convolution], image: Array, weights: Array) -> Array:
    """The taps are those of a convolution from the output back to the image."""
    rows, columns = node.params.window
    back = Window(rows._replace(outputs=image.shape[1]), columns._replace(outputs=image.shape[2]))
    sums = np.zeros(node.output.shape, image.dtype)
    for tap in taps(back, sums.shape):
        sums[tap.inputs] += np.tensordot(image[tap.outputs], weights[:, tap.row, tap.column].T, 1)
    return sums


def _multiply(node: AnyNode, a: Array, b: Array) -> Array:
    left, right = node.inputs[:2]
    if dynamic_range.is_dynamic_range(left, right):
        steps, scales = dynamic_range.centered_weights(b, right), dynamic_range.weight_scales(right)
        return dynamic_range.multiply_rows(_real(a, left), steps, scales, node.params.asymmetric)
    products: Array = _real(a, left) @ _real(b, right)
    return products


def _by_groups(
    node: Node[FullyConnected], rows: Array, weights: Array, bias: Array | None
) -> Array:
    """With a scale for each block, or a zero point for each channel, the sums are real numbers."""
    source, table, output = *node.inputs[:2], node.output
    if source.is_quantized:
        steps, scales = _real(rows, source), np.array(source.scale)
    else:
        how = node.params.asymmetric, node.params.rounds_last
        steps, scales = dynamic_range.quantize_input(_real(rows, source), -1, *how)
    sums = np.empty((len(rows), len(weights)))
    for channels in np.array_split(np.arange(len(weights)), table.size // _GATHERED_AT_ONCE + 1):
        sums[:, channels] = steps @ real_rows(table, weights, channels).T * scales
    if not source.is_quantized:
        return _finish(node, sums.astype(np.float32), bias)
    if bias is not None:
        quantization = node.inputs[2].operand.quantization
        assert quantization
        sums += bias.reshape(-1) * quantization.scales.astype(np.float64)
    return store(round_away(np.nan_to_num(sums / output.scale)), output, node.params.activation)


@implements("FULLY_CONNECTED")
def fully_connected(
    node: Node[FullyConnected], rows: Array, weights: Array, bias: Array | None = None
) -> Array:
    operand, rows = node.inputs[1].operand, rows.reshape(-1, node.inputs[1].shape[1])
    if has_real_sums(*node.inputs[:2]):
        return _by_groups(node, rows, weights, bias).reshape(node.output.shape)
    sums = _multiply(node, rows, elements(operand, weights).T)
    return _finish(node, sums, bias).reshape(node.output.shape)


@implements("BATCH_MATMUL")
def batch_matmul(node: Node[BatchMatmul], a: Array, b: Array) -> Array:
    """An int32 output holds the sums of the stored values' products, which wrap."""
    a = a.swapaxes(-1, -2) if node.params.transpose_a else a
    b = b.swapaxes(-1, -2) if node.params.transpose_b else b
    if node.output.dtype == np.int32:
        raw: Array = a.astype(np.int32) @ b.astype(np.int32)
        return raw
    sums = _multiply(node, a, b)
    if node.output.dtype.kind == "f":
        return sums
    return _requantized(node, sums, None, Activation.NONE)
