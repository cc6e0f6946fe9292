"""MediaPipe's pooling with indices, and its unpooling."""

import numpy as np

from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.checks import check_indices
from nnexec.ops.definitions.window import Axis, Window
from nnexec.ops.node import Node


def _places(axis: Axis, size: int) -> Array:
    """What each output reads at each tap."""
    places: Array = np.arange(axis.outputs * axis.taps).reshape(-1, axis.taps) - axis.before
    return places.clip(0, size - 1)


@implements("ARGMAX_POOL_2D")
def pool(node: Node[Window], image: Array) -> list[Array]:
    """The first of equal maxima wins."""
    rows, columns = map(_places, node.params, image.shape[1:3])
    windows = image[:, rows[:, None, None, :], columns[:, :, None]]
    windows = windows.reshape(*node.output.shape[:3], -1 if windows.size else 1, image.shape[3])
    indices = windows.argmax(axis=3).astype(np.int32)
    maxima = np.take_along_axis(windows, indices[:, :, :, None], axis=3)
    return [maxima.reshape(indices.shape), indices.view(node.outputs[1].dtype)]


@implements("UNPOOL_2D")
def unpool(node: Node[tuple[int, int]], values: Array, indices: Array) -> Array:
    (height, width), indices = node.params, indices.view(np.int32)
    check_indices(node, "indices", indices, height * width)
    batch, row, column, channel = np.ix_(*map(np.arange, values.shape))
    result = np.zeros(node.output.shape, np.float32)
    result[batch, row * height + indices % height, column * width + indices // height, channel] = (
        values
    )
    return result
