"""Between real and stored values, with one scale, or one for each channel or block."""

from typing import NamedTuple

import numpy as np

from nnexec.graph import Array, Quantization, Shape


class Spread(NamedTuple):
    """`scales` and `zero_points` broadcast against a tensor's values once those have `shape`."""

    shape: Shape
    scales: Array
    zero_points: Array


def spread(quantization: Quantization, shape: Shape) -> Spread:
    """An axis with blocks becomes two: the blocks, and the places in one. Nothing is copied, unless
    the last block of an axis is short; then each index of that axis gets its block's numbers."""
    scales, zero_points = quantization.scales, quantization.zero_points
    tiled, sizes = list(shape), []
    if quantization.axis is not None:
        sizes = [len(scales), *[1] * (len(shape) - 1 - quantization.axis)]
    elif quantization.block is not None:
        tiled = []
        for axis, (size, extent) in enumerate(zip(shape, quantization.block, strict=True)):
            if extent == 1 or extent >= size:
                tiled.append(size)
                sizes.append(scales.shape[axis])
            elif size % extent == 0:
                tiled += [size // extent, extent]
                sizes += [size // extent, 1]
            else:
                blocks = np.arange(size) // extent
                scales = scales.take(blocks, axis)
                zero_points = None if zero_points is None else zero_points.take(blocks, axis)
                tiled.append(size)
                sizes.append(size)
    if zero_points is None:
        return Spread(tuple(tiled), scales.reshape(sizes), np.array(quantization.zero_point))
    return Spread(tuple(tiled), scales.reshape(sizes), zero_points.reshape(sizes))


def dequantize(values: Array, quantization: Quantization) -> Array:
    """In float32, which holds every difference from a zero point exactly."""
    shape, scales, zero_points = spread(quantization, values.shape)
    reals = values.astype(np.float32, order="C")
    tiles = reals.reshape(shape)
    if zero_points.any():
        tiles -= zero_points.astype(np.float32)
    tiles *= scales.astype(np.float32, copy=False)
    return reals
