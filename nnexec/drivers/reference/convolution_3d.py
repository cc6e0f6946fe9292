"""Convolutions of volumes, as a matrix product for each tap."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from nnexec.drivers.reference.driver import implements
from nnexec.drivers.reference.windows import axis_taps
from nnexec.graph import Array, Shape
from nnexec.ops.definitions.convolution_3d import Convolution3D
from nnexec.ops.definitions.window import Axis
from nnexec.ops.node import Node

_Region = tuple[slice, ...]


def _taps(window: Iterable[Axis], shape: Shape) -> Iterator[tuple[Shape, _Region, _Region]]:
    """Each tap, with the output cells for which it falls inside the volume, and what they read."""
    for axes in product(*map(axis_taps, window, shape[1:])):
        tap, outputs, inputs = zip(*axes, strict=True)
        yield tap, (slice(None), *outputs), (slice(None), *inputs)


def _finish(node: Node[Convolution3D], sums: Array, bias: Array | None) -> Array:
    if bias is not None:
        sums += bias.reshape(-1)
    return sums.clip(*node.bounds(node.params.activation), out=sums)


@implements("CONV_3D")
def conv_3d(
    node: Node[Convolution3D], volume: Array, weights: Array, bias: Array | None = None
) -> Array:
    sums = np.zeros(node.output.shape, np.float32)
    for tap, outputs, inputs in _taps(node.params.window, volume.shape):
        sums[outputs] += np.tensordot(volume[inputs], weights[tap], 1)
    return _finish(node, sums, bias)


@implements("CONV_3D_TRANSPOSE")
def conv_3d_transpose(
    node: Node[Convolution3D], volume: Array, weights: Array, bias: Array | None = None
) -> Array:
    """The taps are those of a convolution from the output back to the volume."""
    axes = zip(node.params.window, volume.shape[1:], strict=False)
    sums = np.zeros(node.output.shape, np.float32)
    for tap, sources, targets in _taps((k._replace(outputs=size) for k, size in axes), sums.shape):
        sums[targets] += np.tensordot(volume[sources], weights[tap].T, 1)
    return _finish(node, sums, bias)
