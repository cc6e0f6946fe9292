"""Gathers and scatters of windows whose starts come from data."""

import math
from collections.abc import Sequence

import numpy as np

from nnexec.drivers.native.job import Job
from nnexec.drivers.native.lowering.movement import copy_unless_in_place
from nnexec.drivers.native.lowering.wrapping import combiner, combiner_refusal
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import View, copy, fill, in_order, layout_of, view
from nnexec.graph import Shape
from nnexec.ops.definitions.stablehlo_windows import Combiner, Slices
from nnexec.ops.node import Node, Tensor
from nnexec.ops.tensors import constant, temporary
from nnexec.program.calls import Call

COMBINERS = {
    Combiner.ADD: "ADD",
    Combiner.MULTIPLY: "MUL",
    Combiner.MINIMUM: "MINIMUM",
    Combiner.MAXIMUM: "MAXIMUM",
    Combiner.ALL: "MINIMUM",  # this and the next only on bools
    Combiner.ANY: "MAXIMUM",
}
_CYCLES_PER_WINDOW = 20


def _first_window(whole: Tensor, sizes: Shape) -> View:
    return view(whole)._replace(shape=sizes)


def _axes(window: View, start_axes: Sequence[int]) -> list[tuple[int, int]]:
    """The last start at which the window fits along each, and the stride."""
    return [(window.tensor.shape[k] - window.shape[k], window.strides[k]) for k in start_axes]


def _scatter(
    target: Target,
    window: View,
    start_axes: Sequence[int],
    operands: tuple[Tensor, Tensor],
    name: str | None,
    drops_strays: bool,
) -> Call:
    """`operands` are the updates, a window after another, and their starts. Without the `name` of a
    combiner, an update replaces what is there."""
    (updates, starts), update = operands, view(operands[0], window.shape)
    if name:
        inner = combiner(target, layout_of(window, window, update), name, window.tensor)
    else:
        inner = target.kernels.Copy(layout_of(window, update))
    count, axes = updates.size // math.prod(window.shape), _axes(window, start_axes)
    kernel = target.kernels.ScatterWindows(inner, axes, count, starts.dtype.itemsize, drops_strays)
    return Call(kernel, (window.tensor, *operands), _CYCLES_PER_WINDOW * count + updates.size / 2)


def scatter_nd(job: Job, target: Target) -> Lowered:
    (indices, updates), output = job.node.inputs, job.node.output
    calls = [fill(target, output, constant(output, np.zeros((), output.dtype)))]
    if updates.size:
        depth = indices.shape[-1]
        window = _first_window(output, (1,) * depth + output.shape[depth:])
        calls.append(_scatter(target, window, range(depth), (updates, indices), "ADD", False))
    return Lowered("scatter", calls)


def _window_sizes(node: Node[Slices], windows: Tensor) -> Shape:
    """Along each axis of the input."""
    spans = dict(zip(node.params.spanned_axes, node.params.window_axes, strict=True))
    return tuple(windows.shape[spans[k]] if k in spans else 1 for k in range(len(node.input.shape)))


def _with_last(tensor: Tensor, axes: Sequence[int]) -> View:
    return view(tensor).transposed(sorted(range(len(tensor.shape)), key=lambda k: k in axes))


def _starts(target: Target, node: Node[Slices]) -> tuple[list[Call], Tensor]:
    indices = node.inputs[1]
    if not indices.size:
        return [], indices
    return in_order(target, _with_last(indices, [node.params.index_axis]))


def gather(job: Job, target: Target) -> Lowered:
    node, output = job.node, job.node.output
    calls, starts = _starts(target, node)
    window = _first_window(node.input, _window_sizes(node, output))
    places, count = (
        _with_last(output, node.params.window_axes),
        output.size // math.prod(window.shape),
    )
    result = output if places.is_dense else temporary(output, places.shape)
    inner = target.kernels.Copy(layout_of(view(result, window.shape), window))
    axes = _axes(window, node.params.start_axes)
    kernel = target.kernels.GatherWindows(inner, axes, count, starts.dtype.itemsize)
    cycles = _CYCLES_PER_WINDOW * count + output.nbytes / 16
    calls.append(Call(kernel, (result, node.input, starts), cycles))
    if result is not output:
        calls.append(copy(target, places, view(result)))
    return Lowered("gather", calls)


def scatter_refusal(node: Node[Slices]) -> str | None:
    """The kernel takes or drops whole windows."""
    axes = enumerate(zip(_window_sizes(node, node.inputs[2]), node.input.shape, strict=True))
    if any(size > (1 if k in node.params.start_axes else most) for k, (size, most) in axes):
        return "a window may lie partly outside its input"
    name = COMBINERS.get(node.params.combiner)
    return combiner_refusal(name, node.output) if name else None


def scatter(job: Job, target: Target) -> Lowered:
    node, (source, _, updates), params = job.node, job.node.inputs, job.node.params
    calls = [copy_unless_in_place(target, node.output, source)]
    if updates.size:
        window = _first_window(node.output, _window_sizes(node, updates))
        moves, updates = in_order(target, _with_last(updates, params.window_axes))
        more, starts = _starts(target, node)
        name = COMBINERS.get(params.combiner)
        write = _scatter(target, window, params.start_axes, (updates, starts), name, True)
        calls += [*moves, *more, write]
    return Lowered("scatter", calls, in_place=True)
