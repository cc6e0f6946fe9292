"""A float32 layer's weights, packed as the float16 or the integers that the file has for them."""

from typing import Any

import numpy as np

from nnexec.drivers.native.layers.blocking import comes_from_memory, divide_up
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.layers.weights import pieces
from nnexec.drivers.native.target import Target
from nnexec.graph import Array
from nnexec.memory.allocation import allocate
from nnexec.ops.node import Tensor

_STEP = 16  # the kernel's NARROW_STEP
_FEWEST_HALVES = 2**18  # that are faster than float32 even from the last cache


def _block(stored: Tensor) -> tuple[int, ...] | None:
    """The channels and the terms that share a scale, or None if the kernel cannot apply them."""
    by, (channels, depth) = stored.operand.quantization, stored.shape
    if stored.dtype == np.float16:
        return channels, depth
    if not by or stored.dtype != np.int8 or by.zero_point or by.zero_points is not None or by.axis:
        return None
    rows, terms = by.block or (channels if by.is_whole else 1, depth)
    return (rows, terms) if terms >= depth or (terms >= _STEP and terms.bit_count() == 1) else None


def _bits(stored: Tensor) -> int:
    """int2 takes four, since widening those is already slower than reading them."""
    return 4 if stored.operand.bits else int(8 * stored.dtype.itemsize)


def is_faster_narrow(target: Target, weights: Tensor) -> bool:
    """Where floats would stay in the cache, widening integers costs more than it saves."""
    stored = weights.stored
    if not (stored and stored.shape == weights.shape and _block(stored)):
        return False
    if stored.dtype == np.float16 and stored.size >= _FEWEST_HALVES:
        return True
    return comes_from_memory(target, weights, growth=32 // _bits(stored))


def _lanes(values: Array, bits: int) -> Array:
    """Each row's values, side by side in uint32, or as they are if they are float16."""
    if bits == 16:
        return values
    fields = values.view(np.uint8) & (1 << bits) - 1
    places = (fields[:, place :: 8 // bits] << bits * place for place in range(8 // bits))
    merged: Array = np.bitwise_or.reduce(list(places))
    return merged.view(np.uint32)


def _pack(target: Target, stored: Tensor) -> Any:
    (channels, depth), panel, by = stored.shape, target.panel, stored.operand.quantization
    bits = _bits(stored)
    panels, padding, first = divide_up(channels, panel), -depth % _STEP, 0
    packed = allocate(panels * panel * (depth + padding) * bits // 8)
    lanes = packed.view(np.float16 if bits == 16 else np.uint32).reshape(panels, -1, panel)
    for piece in pieces(stored):
        rows, first = np.arange(first, first + len(piece)), first + len(piece)
        lanes[rows // panel, :, rows % panel] = _lanes(np.pad(piece, ((0, 0), (0, padding))), bits)

    block_rows, block_terms = _block(stored) or ()
    grid = np.ones((1, 1)) if bits == 16 or not by else by.scales
    grid = grid.reshape(divide_up(channels, block_rows), -1)
    owners = np.minimum(np.arange(panels * panel), channels - 1) // block_rows
    scales = allocate(4 * len(owners) * grid.shape[1]).view(np.float32).reshape(panels, -1, panel)
    scales[...] = grid[owners].reshape(panels, panel, -1).swapaxes(1, 2)
    return target.kernels.NarrowFloatWeights(channels, depth, bits, packed, block_terms, scales)


def pack_narrow(target: Target, weights: Tensor) -> Any:
    stored = weights.stored
    assert stored
    by = stored.operand.quantization
    form = "narrow floats", stored.shape, stored.dtype, stored.operand.bits, _block(stored)
    return shared(
        target, form, (stored.value, by.scales if by else None), lambda: _pack(target, stored)
    )
