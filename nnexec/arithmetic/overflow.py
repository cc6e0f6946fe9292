"""Finds a layer whose bias lets its int32 sums overflow."""

import numpy as np

from nnexec.graph import Array
from nnexec.ops.definitions.convolution import has_real_sums
from nnexec.ops.node import AnyNode

# The axis of the weights along which the output's channels lie.
_CHANNEL_AXES = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV_2D": 0}
_LIMIT = 2**31
_PIECE = 2**20  # weights that are copied at a time


def _clipped_sums(rows: Array, side: np.ufunc, center: int) -> Array:
    """Of each row's distances from `center`, counting only those on one side of it."""
    step, bound = max(_PIECE // rows.shape[1], 1), rows.dtype.type(center)
    sums = [side(rows[k : k + step], bound).sum(1, np.int64) for k in range(0, len(rows), step)]
    distances: Array = np.concatenate(sums) - center * rows.shape[1]
    return distances


def _overflowing_channels(node: AnyNode, weights: Array, bias: Array) -> Array:
    """Those that some input takes out of range, when the whole window lies on it."""
    limits, zero_point = np.iinfo(node.input.dtype), node.input.zero_point
    low, high = limits.min - zero_point, limits.max - zero_point
    rows = np.moveaxis(weights, _CHANNEL_AXES[node.type], 0).reshape(bias.size, -1)
    center = node.inputs[1].zero_point
    above, below = (_clipped_sums(rows, side, center) for side in (np.maximum, np.minimum))
    least, most = bias + above * low + below * high, bias + above * high + below * low
    return np.flatnonzero((least < -_LIMIT) | (most >= _LIMIT))


def overflow_risk(node: AnyNode) -> str | None:
    """What to warn of, if anything."""
    if node.type not in _CHANNEL_AXES or len(node.inputs) < 3 or not node.input.is_quantized:
        return None
    weights, bias = (each.value for each in node.inputs[1:3])
    has_int32_sums = not node.params.wide_sums and not has_real_sums(*node.inputs[:2])
    if weights is None or bias is None or not weights.size or not has_int32_sums:
        return None
    # A crude bound spares nearly every layer a pass over its weights.
    reach = (weights.size // bias.size) << 8 * (node.input.dtype.itemsize + weights.itemsize)
    if max(-bias.item(bias.argmin()), bias.item(bias.argmax())) + reach < _LIMIT:
        return None
    if not len(channels := _overflowing_channels(node, weights, bias.reshape(-1))):
        return None
    others = f" and {len(channels) - 1} more" if len(channels) > 1 else ""
    return (
        f"{node}, which writes {node.output}: some inputs overflow the int32 sum "
        f"of channel {channels[0]} (bias {bias.flat[channels[0]]}){others}; it then wraps"
    )
