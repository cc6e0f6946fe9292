"""A graph of DSP nodes. Every edge has four dimensions: batch, height, width and depth."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nnexec.graph import Array, Shape
from nnexec.ops.definitions.window import Axis, Padding, Window

RANK = 4


class Edge(NamedTuple):
    node: int
    output: int


class Port(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape) if max(self.shape) > 1 else ''}"


@dataclass(frozen=True, eq=False)
class DspNode:
    id: int
    op: str
    inputs: tuple[Edge, ...]
    outputs: tuple[Port, ...]
    padding: Padding | None = None
    value: Array | None = field(default=None, repr=False)  # a Const's
    operation: int | None = None  # the index of the operation that it helps to compute

    def __str__(self) -> str:
        if self.value is not None:
            number = f" {self.value.item():g}" if self.value.size == 1 else ""
            return f"{self.id}: Const {self.outputs[0]}{number}"
        arguments = [f"{node}.{output}" if output else str(node) for node, output in self.inputs]
        arguments += [self.padding.name] if self.padding else []
        call = f"{self.id}: {self.op}({', '.join(arguments)})"
        return f"{call} -> {' '.join(map(str, self.outputs))}" if self.outputs else call


@dataclass(frozen=True, eq=False)
class Graph:
    """The nodes, in the order of their ids, in which they run: INPUT first and OUTPUT last."""

    nodes: tuple[DspNode, ...]

    def __str__(self) -> str:
        return "\n".join(map(str, self.nodes))


def aligned(shape: Shape) -> Shape:
    return (1,) * (RANK - len(shape)) + shape


def slide(image: Shape, taps: Shape, strides: Shape, padding: Padding) -> Window:
    """The only windows that the DSP has. `taps` and `strides` are a height and a width."""

    def axis(size: int, taps: int, stride: int) -> Axis:
        if padding is Padding.VALID:
            return Axis(taps, stride, 1, 0, (size - taps) // stride + 1)
        outputs = -(-size // stride)
        return Axis(taps, stride, 1, max((outputs - 1) * stride + taps - size, 0) // 2, outputs)

    return Window(*map(axis, image[1:3], taps, strides))


def padding_of(image: Shape, window: Window) -> Padding | None:
    """The scheme that gives `window`, if either does."""
    taps, strides, *_ = zip(*window, strict=True)
    schemes = Padding.VALID, Padding.SAME
    return next((each for each in schemes if slide(image, taps, strides, each) == window), None)
