"""Finds rotary embedding, in the two ways that it is written. x and y are a row's halves.

concatenate(x * cos - y * sin, y * cos + x * sin)
row * cos + concatenate(-y, x) * sin
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from nnexec.drivers.native.fused import Rotary
from nnexec.drivers.native.job import ROTARY
from nnexec.drivers.native.nested_views import common_loops, whole
from nnexec.drivers.native.passes.dataflow import Dataflow, either_way, is_plain, number
from nnexec.drivers.native.passes.striding import SLICES, destinations, sources
from nnexec.ops.node import AnyNode, Tensor


class _Match(NamedTuple):
    rows: Tensor
    cosines: Tensor
    sines: Tensor
    clamps_negation: bool = False


def _halved(flow: Dataflow, x: Tensor, y: Tensor) -> Tensor | None:
    """The tensor whose rows' halves these are."""
    first, second = (flow.plain_writer(each, *SLICES) for each in (x, y))
    if not (first and second and first.input is second.input and x.shape and x.shape == y.shape):
        return None
    rows, half = first.input, x.shape[-1]
    if rows.shape != (*x.shape[:-1], 2 * half):
        return None
    leading = list(map(range, x.shape[:-1]))
    for node, start in (first, 0), (second, half):
        taken = [range(size)[each] for size, each in zip(rows.shape, node.params, strict=True)]
        if taken != [*leading, range(start, start + half)]:
            return None
    return rows


def _joins_halves(node: AnyNode | None) -> bool:
    return bool(node and len(node.inputs) == 2 and node.params == len(node.output.shape) - 1)


def _by_halves(node: AnyNode, flow: Dataflow) -> Iterator[_Match]:
    if not (_joins_halves(node) and (difference := flow.plain_writer(node.input, "SUB"))):
        return
    terms = flow.operands(node.inputs[1], "ADD")
    for (x, cos), (y, sin) in product(*(flow.operands(k, "MUL") for k in difference.inputs)):
        is_rotation = any(
            (y, cos) in flow.operands(first, "MUL") and (x, sin) in flow.operands(second, "MUL")
            for first, second in terms
        )
        if is_rotation and (rows := _halved(flow, x, y)) and cos.shape[-1:] == x.shape[-1:]:
            yield _Match(rows, cos, sin)


def _negated(flow: Dataflow, tensor: Tensor) -> Iterator[tuple[Tensor, bool]]:
    """What it is the negative of, and whether that was clamped."""
    if node := flow.plain_writer(tensor, "NEG"):
        yield node.input, False
    for source, factor in flow.operands(tensor, "MUL"):
        if number(factor) == -1 and source.shape == tensor.shape:
            yield source, True


def _by_whole_rows(node: AnyNode, flow: Dataflow) -> Iterator[_Match]:
    for straight, crossed in either_way(node) if is_plain(node, "ADD") else ():
        for turned, sin in flow.operands(crossed, "MUL"):
            joining = flow.plain_writer(turned, "CONCATENATION")
            if not (joining and _joins_halves(joining)):
                continue
            for y, clamps in _negated(flow, joining.input):
                rows = _halved(flow, joining.inputs[1], y)
                for source, cos in flow.operands(straight, "MUL"):
                    if source is rows and cos.shape[-1:] == source.shape[-1:]:
                        yield _Match(source, cos, sin, clamps)


def fuse_rotary(node: AnyNode, flow: Dataflow) -> AnyNode | None:
    matches = _by_whole_rows(node, flow) if node.type == "ADD" else _by_halves(node, flow)
    if not (match := next(matches, None)) or match.rows.shape != node.output.shape:
        return None
    rows, cosines, sines, clamps_negation = match
    if cosines.shape[-1:] != sines.shape[-1:]:
        return None
    angles = [whole(each).tiled((*rows.shape[:-1], each.shape[-1])) for each in (cosines, sines)]
    for output, source in product(destinations(flow, node.output), sources(flow, rows)):
        views = [output, source, *angles]
        if not (output.has_dense_rows and source.has_dense_rows):
            continue
        if (loops := common_loops([each.rows for each in views])) is not None:
            half, starts = rows.shape[-1] // 2, tuple(each.start for each in views)
            params = Rotary(half, cosines.shape[-1] == half, clamps_negation, loops, starts)
            inputs, outputs = (source.tensor, cosines, sines), (output.tensor,)
            return replace(node, type=ROTARY, params=params, inputs=inputs, outputs=outputs)
    return None
