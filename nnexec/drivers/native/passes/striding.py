"""Follows a tensor through the operations that only move or scale it, and makes them strides."""

import math
from collections.abc import Iterator
from dataclasses import replace

from nnexec.drivers.native.job import SILU
from nnexec.drivers.native.nested_views import NestedView, whole
from nnexec.drivers.native.passes.dataflow import (
    LONGEST_CHAIN,
    RESHAPES,
    Dataflow,
    either_way,
    is_plain,
    number,
)
from nnexec.ops.node import AnyNode, Tensor

SLICES = ("SLICE", "STRIDED_SLICE")
_REPEATS = ("BROADCAST_TO", "TILE", "CONCATENATION")
_REORDERS = (*RESHAPES, "TRANSPOSE")
_CURVES = ("GELU", "LOGISTIC", "TANH", "RELU", "RELU6", "HARD_SWISH", SILU)
_MOST_SCALE = 2.0**20  # so that a product of several stays far from the ends of float32


def scaling(node: AnyNode) -> tuple[Tensor, float] | None:
    """The tensor that it multiplies by a number, and that number."""
    if not is_plain(node, "MUL", "DIV"):
        return None
    for source, other in either_way(node) if node.type == "MUL" else [node.inputs]:
        if (factor := number(other)) and 1 / _MOST_SCALE < abs(factor) < _MOST_SCALE:
            return source, factor if node.type == "MUL" else 1 / factor
    return None


def _only_moves(node: AnyNode) -> bool:
    if node.type == "CONCATENATION":
        return len(set(node.inputs)) == 1
    return node.type in (*_REORDERS, *SLICES, *_REPEATS)


def _moved(view: NestedView, node: AnyNode) -> NestedView | None:
    """From a view of the node's input, one of its output."""
    if node.type == "TRANSPOSE":
        return view.transposed(node.params)
    if node.type in _REPEATS:
        return view.tiled(node.output.shape)
    result = view.sliced(node.params) if node.type in SLICES else view
    return result and result.reshaped(node.output.shape)


def _through(source: Tensor, nodes: list[AnyNode]) -> NestedView | None:
    view: NestedView | None = whole(source)
    for node in nodes:
        view = view and _moved(view, node)
    return view


def scaled_sources(
    flow: Dataflow, tensor: Tensor, may_scale: bool = True
) -> Iterator[tuple[NestedView, float]]:
    """Views that are the tensor once they are multiplied by a number. The first is of the earliest
    source, and the last of the tensor itself."""
    sources, nodes, factors = [tensor], list[AnyNode](), list[float]()
    while len(nodes) < LONGEST_CHAIN and (node := flow.writer(sources[0])):
        if _only_moves(node):
            source, factor = node.input, 1.0
        elif may_scale and (scaled := scaling(node)):
            source, factor = scaled
        else:
            break
        sources, nodes, factors = [source, *sources], [node, *nodes], [factor, *factors]
    for k, source in enumerate(sources):
        if view := _through(source, nodes[k:]):
            yield view, math.prod(factors[k:])


def sources(flow: Dataflow, tensor: Tensor) -> Iterator[NestedView]:
    return (view for view, _ in scaled_sources(flow, tensor, may_scale=False))


def destinations(flow: Dataflow, tensor: Tensor) -> Iterator[NestedView]:
    """Views to write the tensor to, if only reshapes and transposes read it. The first is of the
    latest result, and the last of the tensor itself."""
    results, nodes = [tensor], list[AnyNode]()
    while len(nodes) < LONGEST_CHAIN and (node := flow.only_reader(results[-1])):
        if node.type not in _REORDERS:
            break
        results.append(node.output)
        nodes.append(node)
    for k in reversed(range(len(results))):
        view: NestedView | None = whole(results[k])
        for node in reversed(nodes[:k]):
            if node.type == "TRANSPOSE":
                view = view and view.transposed(map(node.params.index, range(len(node.params))))
            else:
                view = view and view.reshaped(node.input.shape)
        if view:
            yield view


def cancel_transposes(node: AnyNode, flow: Dataflow) -> AnyNode | None:
    """A TRANSPOSE may undo an earlier one, across reshapes and one activation."""
    nodes, curve = [node], None
    while len(nodes) < LONGEST_CHAIN and (earlier := flow.private_writer(nodes[0].input)):
        if earlier.type in _CURVES and not curve:
            curve = earlier
        elif earlier.type not in _REORDERS:
            break
        nodes.insert(0, earlier)
        view = _through(earlier.input, nodes) if earlier.type == "TRANSPOSE" else None
        if view and view.is_dense:
            like = curve or replace(node, type="RESHAPE", params=None)
            return replace(like, inputs=earlier.inputs, outputs=node.outputs)
    return None
