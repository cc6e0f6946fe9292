"""FULLY_CONNECTED with shuffled weights, and with inputs of four bits."""

import numpy as np

from nnexec.arithmetic.dynamic_range import weight_scales
from nnexec.arithmetic.fixedpoint import activate, store
from nnexec.arithmetic.requantization import requantize
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.definitions.convolution import FullyConnected
from nnexec.ops.definitions.dense_forms import BLOCK, MICROSCALED, SHUFFLED, TILE, Microscaled
from nnexec.ops.node import Node


@implements(SHUFFLED)
def shuffled(node: Node[FullyConnected], rows: Array, weights: Array, bias: Array) -> list[Array]:
    """The weights' bytes are stored less their zero point."""
    (units, depth), signed = weights.shape, rows ^ 128
    tiles = weights.view(np.int8).reshape(units // TILE[0], -1, *TILE)
    matrix = tiles.swapaxes(1, 2).reshape(units, depth).astype(np.float64)
    sums = (signed.view(np.int8).reshape(-1, depth) @ matrix.T).astype(np.int64) + bias.reshape(-1)
    stored = store(requantize(node, sums), node.output, node.params.activation)
    return [stored.reshape(node.output.shape), signed]


@implements(MICROSCALED)
def microscaled(
    node: Node[Microscaled], rows: Array, weights: Array, bias: Array | None = None
) -> Array:
    blocks = rows.reshape(-1, BLOCK)
    ratios = abs(blocks).max(1, keepdims=True, initial=0) / np.float32(node.params.reach)
    scales = np.exp2(np.ceil(np.log2(ratios.astype(np.float64))).clip(-127))
    inputs = (np.rint(blocks / scales).clip(-8, 7) * scales).reshape(-1, weights.shape[1])
    sums = inputs @ (weights.T + node.params.is_centered / 2) * weight_scales(node.inputs[1])
    if bias is not None:
        sums += bias.reshape(-1)
    reals = sums.astype(np.float32).reshape(node.output.shape)
    return activate(reals, node, node.params.activation)
