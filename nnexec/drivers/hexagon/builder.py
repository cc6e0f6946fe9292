"""Appends DSP nodes, and tracks the edges that carry each of the model's tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nnexec.drivers.hexagon.graph import RANK, DspNode, Edge, Port, aligned
from nnexec.drivers.hexagon.ranges import Range
from nnexec.graph import Array, Shape
from nnexec.ops.definitions.window import Padding
from nnexec.ops.node import Tensor

_BOUND = Port((1,) * RANK, np.dtype(np.float32))


class Ranged(NamedTuple):
    """The three edges of a quantized tensor."""

    data: Edge
    minimum: Edge
    maximum: Edge

    @property
    def range(self) -> tuple[Edge, Edge]:
        return self.minimum, self.maximum


def port(shape: Shape, dtype: DTypeLike) -> Port:
    return Port(aligned(shape), np.dtype(dtype))


class GraphBuilder:
    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self.nodes: list[DspNode] = []
        self.operation: int | None = None  # the one being lowered
        self.computed: dict[Tensor, Ranged] = {}
        self._ranges: dict[Tensor, tuple[Edge, Edge]] = {}
        edges = self.add("INPUT", [], [port(tensor.shape, tensor.dtype) for tensor in inputs])
        self._given = dict(zip(inputs, edges, strict=True))

    def add(
        self,
        op: str,
        inputs: Sequence[Edge],
        outputs: Sequence[Port],
        padding: Padding | None = None,
        value: Array | None = None,
    ) -> list[Edge]:
        node = DspNode(
            len(self.nodes), op, tuple(inputs), tuple(outputs), padding, value, self.operation
        )
        self.nodes.append(node)
        return [Edge(node.id, output) for output in range(len(outputs))]

    def add_ranged(
        self, op: str, inputs: Sequence[Edge], output: Port, padding: Padding | None = None
    ) -> Ranged:
        """A node that emits data, and its minimum and maximum."""
        return Ranged(*self.add(op, inputs, [output, _BOUND, _BOUND], padding))

    def port_of(self, edge: Edge) -> Port:
        return self.nodes[edge.node].outputs[edge.output]

    def constant(self, value: Array) -> Edge:
        output = port(value.shape, value.dtype)
        return self.add("Const", [], [output], value=value.reshape(output.shape))[0]

    def real(self, number: float) -> Edge:
        return self.constant(np.array(number, np.float32))

    def extent(self, height: int, width: int) -> Edge:
        """Strides and windows are the shapes of constants whose contents mean nothing."""
        return self.constant(np.broadcast_to(np.uint8(0), (1, height, width, 1)))

    def declared_range(self, tensor: Tensor) -> tuple[Edge, Edge]:
        if tensor not in self._ranges:
            minimum, maximum = map(self.real, Range.declared(tensor))
            self._ranges[tensor] = minimum, maximum
        return self._ranges[tensor]

    def read(self, tensor: Tensor) -> Ranged:
        if tensor in self.computed:
            return self.computed[tensor]
        if tensor.value is not None and tensor not in self._given:
            self._given[tensor] = self.constant(tensor.value.reshape(tensor.shape))
        return Ranged(self._given[tensor], *self.declared_range(tensor))
