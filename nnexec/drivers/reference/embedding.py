"""Rows of a table, by their indices."""

import numpy as np

from nnexec.arithmetic.dynamic_range import centered_weights, is_dynamic_range, weight_scales
from nnexec.drivers.reference.checks import check_indices
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.node import AnyNode


@implements("EMBEDDING_LOOKUP")
def embedding_lookup(node: AnyNode, lookups: Array, values: Array) -> Array:
    check_indices(node, "lookups", lookups, len(values))
    rows = values.take(lookups, axis=0)
    if not is_dynamic_range(node.output, node.inputs[1]):
        return rows
    scales = np.broadcast_to(weight_scales(node.inputs[1]), len(values))[lookups]
    reals: Array = (centered_weights(rows, node.inputs[1], np.float32).T * scales).T
    return reals
