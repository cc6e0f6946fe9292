"""Expands a sparse tensor by walking its tree one whole level at a time."""

import numpy as np

from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.checks import check_data, check_indices, is_first
from nnexec.ops.definitions.sparse import Level
from nnexec.ops.node import Node


@implements("DENSIFY")
def densify(node: Node[tuple[Level, ...]], *arrays: Array) -> Array:
    given, offsets = node.named(arrays), np.zeros(1, np.int64)
    for size, stride, names in node.params:
        if names is None:
            offsets = np.add.outer(offsets, np.arange(size) * stride).ravel()
            continue
        segments, indices = (given[name].astype(np.int64) for name in names)
        valid = np.diff(segments, prepend=0) >= 0
        valid[[0, -1]] &= segments[[0, -1]] == (0, len(indices))
        check_data(node, names[0], segments, valid, f"segments rise from 0 to {len(indices)}")
        check_indices(node, names[1], indices, size)
        offsets = offsets.repeat(np.diff(segments)) + indices * stride
        check_data(
            node, names[1], indices, is_first(offsets), "an index may not repeat in a segment"
        )
    dense = np.full(node.output.size, node.input.zero_point, node.output.dtype)
    dense[offsets] = given["values"]
    return dense.reshape(node.output.shape)
