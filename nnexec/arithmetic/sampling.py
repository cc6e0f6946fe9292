"""Which input pixels a resize reads for each output pixel, and with what weights."""

from typing import NamedTuple

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    round_away,
)
from nnexec.graph import Array
from nnexec.ops.definitions.image import Resize
from nnexec.ops.node import Node

_HALF = np.float32(0.5)
WEIGHT_UNIT = 1024  # signed bilinear weights are multiples of its reciprocal


def _ratio(node: Node[Resize], axis: int) -> tuple[int, int]:
    source, target = node.input.shape[axis], node.output.shape[axis]
    return (
        (source - 1, target - 1) if node.params.align_corners and target > 1 else (source, target)
    )


def nearest_sources(node: Node[Resize], axis: int) -> Array:
    """The input index for each output index along `axis`."""
    source, target = _ratio(node, axis)
    offset = _HALF if node.params.half_pixel_centers else np.float32(0)
    indices = np.arange(node.output.shape[axis], dtype=np.float32)
    positions = (indices + offset) * (np.float32(source) / np.float32(target))
    rounded = round_away(positions) if node.params.align_corners else np.floor(positions)
    return np.minimum(rounded.astype(np.int64), node.input.shape[axis] - 1)


class Blend(NamedTuple):
    """For each output index, two input indices and the weight of the upper one."""

    lower: Array
    upper: Array
    weight: Array  # in 1024ths for a file's int8 and int16, otherwise float32


def blends_as_uint8(node: Node[Resize]) -> bool:
    """NNAPI's int8 form is its uint8 form, 128 steps lower. A file's int8 form rounds the ratio
    of the sizes to 1024ths, so its samples drift along a long axis."""
    return node.is_nnapi and node.input.dtype == np.int8


def bilinear_blend(node: Node[Resize], axis: int) -> Blend:
    source, target = _ratio(node, axis)
    indices, last = np.arange(node.output.shape[axis]), node.input.shape[axis] - 1
    centers = node.params.half_pixel_centers
    if node.input.dtype.kind == "i" and not blends_as_uint8(node):
        step = (WEIGHT_UNIT * source + target // 2) // target
        positions = indices * step + (step // 2 - WEIGHT_UNIT // 2 if centers else 0)
        lower, upper = np.clip([positions // WEIGHT_UNIT, -(-positions // WEIGHT_UNIT)], 0, last)
        # Where both indices are the same, the weight has no effect.
        return Blend(lower, upper, (positions - lower * WEIGHT_UNIT) * (upper > lower))
    ratio, reals = np.float32(source) / np.float32(target), indices.astype(np.float32)
    reals = (reals + _HALF) * ratio - _HALF if centers else reals * ratio
    lower, upper = np.clip([np.floor(reals), np.ceil(reals)], 0, last)
    return Blend(lower.astype(np.int64), upper.astype(np.int64), reals - lower)
