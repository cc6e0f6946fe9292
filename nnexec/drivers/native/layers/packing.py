"""Weights in the forms that the kernels read. A constant is packed once for each form."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from nnexec.arithmetic.dynamic_range import weight_scales
from nnexec.drivers.native.descriptions import read_coding
from nnexec.drivers.native.layers.blocking import FEWEST_STREAMED, divide_up, keeps_transforms
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.layers.weights import constant_parts, pieces, stays_narrow
from nnexec.drivers.native.target import Target
from nnexec.graph import Array, Shape
from nnexec.memory.allocation import allocate
from nnexec.ops.node import AnyNode, Tensor

_MAX_GAIN = 1e60  # of float weights whose transforms surely stay finite
_FEWEST_NARROWED = 2**24  # weights; fewer may stay in the last cache, where widening only costs
_DEPTHWISE_PIECE = 2**16  # weights that are rearranged at a time


class Packed(NamedTuple):
    weights: Any
    totals: Array  # each channel's sum of weights, less their zero point
    input_center: int = 0  # what the kernel takes from each activation before it multiplies


def _once(
    target: Target, weights: Tensor, form: Hashable, pack: Callable[[], Any], *scales: Array
) -> Any:
    # Packed bytes do not tell what they hold.
    reading = weights.zero_point, weights.operand.bits, weights.dtype, weights.shape
    return shared(target, (form, reading), (*constant_parts(weights), *scales), pack)


def _pack_panels(
    target: Target, weights: Tensor, segments: int, groups: int, form: str, allowance: float = 0
) -> Packed | None:
    """None if the weights do not fit this form."""
    channels = weights.shape[0]
    shape = channels, segments, weights.size // channels // segments
    totals, source = np.zeros(channels, np.int32), pieces(weights)
    panels = target.kernels.PackedWeights(
        source, shape, read_coding(weights), groups, totals, form, allowance
    )
    return Packed(panels, totals, panels.input_center) if panels.fits else None


def _block_scales(target: Target, weights: Tensor, block: Shape) -> Array:
    """In the layout that SubbyteWeights states."""
    (channels, depth), grid, first = weights.shape, weight_scales(weights), 0
    table = np.zeros((channels + -channels % target.panel, grid.shape[1] + 1), np.float32)
    starts = np.arange(0, depth, block[1])
    for piece in pieces(weights):
        sums = (
            np.add.reduceat(piece, starts, 1, np.int32)
            - np.diff([*starts, depth]) * weights.zero_point
        )
        rows = table[first : first + len(piece)]
        rows[:, :-1] = grid[np.arange(first, first + len(piece)) // block[0]]
        rows[:, -1] = (sums * rows[:, :-1]).sum(1)
        first += len(piece)
    return np.ascontiguousarray(table.reshape(-1, target.panel, table.shape[1]).swapaxes(1, 2))


def _pack_subbyte(target: Target, weights: Tensor, segments: int, groups: int) -> Packed:
    channels, operand = weights.shape[0], weights.operand
    block = operand.quantization and operand.quantization.block

    def pack() -> Packed:
        shape = channels, segments, weights.size // channels // segments
        totals = np.zeros(channels, np.int32)
        panels = target.kernels.SubbyteWeights(
            pieces(weights), shape, read_coding(weights), groups, totals, operand.bits
        )
        if block:
            panels.set_blocks(block[1], _block_scales(target, weights, block))
        return Packed(panels, totals, panels.input_center)

    form = "subbyte", segments, groups, block
    packed: Packed = _once(target, weights, form, pack, *[weight_scales(weights)] * bool(block))
    return packed


def may_stream(node: AnyNode) -> bool:
    """Whether it is a large float or dynamic range layer that StreamedProduct can read."""
    weights = node.inputs[1]
    is_plain = weights.dtype in (np.float32, np.int8) and not weights.zero_point
    is_matrix = len(weights.shape) == 2 and weights.size >= FEWEST_STREAMED
    return is_matrix and is_plain and node.output.dtype == np.float32


def _multiplies_words(target: Target) -> bool:
    """Whether its product of bytes can saturate, so that some layers are better off as words."""
    return target.kernels.group == 2 and not target.kernels.staged_center


def _flips_allowed(weights: Tensor, segments: int) -> float:
    """The share of lane groups. One of bytes takes three instructions, or four if it is flipped,
    and two of words take a little more than four. A tile of bytes costs more to start."""
    length = weights.size // weights.shape[0] // segments
    words, lane_groups = segments * divide_up(length, 2), segments * divide_up(length, 4)
    return max((2.14 * words - 2) / lane_groups - 3, 0.2)


def pack_matrix(target: Target, node: AnyNode, segments: int, groups: int) -> Packed:
    weights = node.inputs[1]
    if stays_narrow(weights):
        return _pack_subbyte(target, weights, segments, groups)
    # Words that would stream from memory are better read as bytes, and widened a panel at a time.
    is_large = weights.size >= _FEWEST_NARROWED and weights.shape[0] >= 8 * target.panel
    words = "narrowed" if is_large else "words"
    form = {1: "bytes", 2: words, 4: "floats"}[node.input.dtype.itemsize]
    if form == "bytes" and _multiplies_words(target) and may_stream(node):
        form = "narrowed"  # so that one copy serves any number of rows

    def pack() -> Packed | None:
        # Bytes may take as many extra lane groups as make them no slower than the other form.
        if _multiplies_words(target) and not is_large:
            other, allowance = words, _flips_allowed(weights, segments)
        elif target.kernels.group == 2:
            other, allowance = words, 0.33
        else:
            other, allowance = "offset", 0.04 + 8 * weights.shape[0] / weights.size
        arguments = target, weights, segments, groups
        return _pack_panels(*arguments, form, allowance) or _pack_panels(*arguments, other)

    packed: Packed = _once(target, weights, (form, segments, groups), pack)
    return packed


def pack_thin(target: Target, node: AnyNode, segments: int) -> Packed:
    weights = node.inputs[1]

    def pack() -> Packed:
        shape = weights.shape[0], segments, weights.size // weights.shape[0] // segments
        return Packed(target.kernels.FoldedWeights(pieces(weights), shape), np.zeros(0, np.int32))

    packed: Packed = _once(target, weights, ("thin", segments), pack)
    return packed


def pack_vector(target: Target, node: AnyNode) -> Packed:
    """For an input of one row, or of a few if the layer `may_stream`."""
    weights = node.inputs[1]
    is_same = may_stream(node) and (target.kernels.group == 4 or _multiplies_words(target))
    if is_same or weights.dtype.kind == "f":
        return pack_matrix(target, node, 1, 1)
    packed: Packed = _once(
        target, weights, "vector", lambda: _pack_panels(target, weights, 1, 1, "offset")
    )
    return packed


def _gains(weights: Tensor) -> Array:
    gains = np.zeros(weights.shape[3])
    for piece in pieces(weights):
        np.maximum(gains, np.einsum("oijc,oijc->oc", piece, piece, dtype=float).max(0), out=gains)
    return gains


def pack_winograd(target: Target, node: AnyNode, side: int) -> Packed | None:
    """None if the weights are too large for this tile."""
    weights, kernels = node.inputs[1], target.kernels
    on_floats = weights.dtype.kind == "f"

    def pack() -> Packed | None:
        if on_floats and (gains := _gains(weights)).max() > _MAX_GAIN:
            return None
        taps = _pack_panels(target, weights, 9, 1, "floats" if on_floats else "narrowed")
        assert taps
        arguments = taps.weights, side, keeps_transforms(weights, side)
        if on_floats:
            panels = kernels.FloatWinogradWeights(*arguments, gains.tolist())
        else:
            panels = kernels.IntegerWinogradWeights(*arguments, taps.totals)
        return Packed(panels, taps.totals) if panels.fits else None

    packed: Packed | None = _once(target, weights, ("winograd", side), pack)
    return packed


def _passes(weights: Array, dtype: np.dtype[Any], count: int) -> list[Array]:
    """So many arrays within the range of `dtype` that add up to `weights`."""
    limits, passes = np.iinfo(dtype), []
    for _ in range(count - 1):
        passes.append(weights.clip(limits.min, limits.max))
        weights = weights - passes[-1]
    return [*passes, weights]


def _count_passes(values: Array, zero_point: int, dtype: np.dtype[Any]) -> int:
    if dtype != np.int8:
        return 1
    above, below = int(values.max()) - zero_point, zero_point - int(values.min())
    return max(divide_up(above, 127), divide_up(below, 128), 1)


def _pack_strips(target: Target, weights: Tensor, dtype: np.dtype[Any], phases: int) -> Packed:
    """The layout is the one that DepthwiseWeights states. `dtype` fills a tap's share of a lane."""
    ((values,),), (_, height, width, channels) = constant_parts(weights), weights.shape
    panel, group = target.panel, 4 // dtype.itemsize
    count = _count_passes(values, weights.zero_point, dtype)
    strips, panels = divide_up(height, group), divide_up(channels, panel)
    shape = panels, phases, count, strips, width, panel, group
    packed = allocate(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
    totals = np.zeros(channels, np.int32)
    step = divide_up(_DEPTHWISE_PIECE, height * width * panel) * panel
    for first in range(0, channels, step):
        piece, part = values[..., first : first + step], packed[first // panel :][: step // panel]
        piece = piece.astype(np.int16) - np.int16(weights.zero_point)
        totals[first : first + step] = piece.sum((0, 1))
        # A word that has a lane to itself must leave the other half of it 0.
        passes = [piece.view(np.uint16)] if group == 1 else _passes(piece, dtype, count)
        padded = np.zeros((phases, count, strips * group, width, len(part) * panel), dtype)
        for phase in range(phases):
            padded[phase, :, phase : phase + height, :, : piece.shape[2]] = passes
        padded = padded.reshape(phases, count, strips, group, width, -1, panel)
        part[...] = padded.transpose(5, 0, 1, 2, 4, 6, 3)
    if channels - (panels - 1) * panel <= panel // 2:
        dense = packed[-1, ..., : panel // 2, :].reshape(phases, -1).copy()
        packed[-1].reshape(phases, -1)[:, : dense.shape[1]] = dense
    center = target.kernels.staged_center if dtype == np.int8 else 0
    return Packed(target.kernels.DepthwiseWeights(packed, channels), totals, center)


def _pack_sheets(target: Target, weights: Tensor) -> Packed:
    ((values,),), (_, height, width, channels) = constant_parts(weights), weights.shape
    taps = (np.ascontiguousarray(tap) for row in values for tap in row)
    sheets = target.kernels.FloatDepthwiseWeights(taps, height * width, channels)
    return Packed(sheets, np.zeros(0, np.int32))


def pack_depthwise(target: Target, node: AnyNode) -> Packed:
    weights, rows = node.inputs[1], node.params.window.rows
    if weights.dtype.kind == "f":
        sheets: Packed = _once(target, weights, "depthwise", lambda: _pack_sheets(target, weights))
        return sheets
    group = target.kernels.group if node.input.dtype.itemsize == 1 else 1
    dtype = np.dtype(f"i{4 // group}")
    phases = 2 if rows.stride == 1 and rows.taps % group else 1
    form = "depthwise", dtype, phases
    packed: Packed = _once(
        target, weights, form, lambda: _pack_strips(target, weights, dtype, phases)
    )
    return packed
