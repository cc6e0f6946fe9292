"""StableHLO's PAD, and its REDUCE_WINDOW, which pads in the same way."""

from collections.abc import Sequence

from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import Layout
from nnexec.drivers.native.lowering.windows import COMBINERS
from nnexec.drivers.native.lowering.wrapping import combiner, combiner_refusal
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import copy, fill, layout_of, view
from nnexec.ops.definitions.stablehlo_windows import (
    Combiner,
    Spacing,
    WindowReduction,
    spaced_shape,
)
from nnexec.ops.definitions.window import Axis
from nnexec.ops.node import Node, Tensor
from nnexec.ops.tensors import temporary
from nnexec.program.calls import Call, Repeat


def _space_out(
    target: Target, output: Tensor, source: Tensor, value: Tensor, spacing: Sequence[Spacing]
) -> list[Call]:
    kept, places = [], []
    for (before, step, size), count in zip(spacing, source.shape, strict=True):
        first, end = max(-(before // step), 0), min(-((before - size) // step), count)
        if end <= first:
            return [fill(target, output, value)]
        kept.append(slice(first, end))
        places.append(slice(before + first * step, before + end * step, min(step, size)))
    inside = copy(target, view(output).sliced(places), view(source).sliced(kept))
    return [fill(target, output, value), inside]


def pad(job: Job, target: Target) -> Lowered:
    source, value = job.node.inputs
    return Lowered("pad", _space_out(target, job.node.output, source, value, job.node.params))


def refusal(node: Node[WindowReduction]) -> str | None:
    if node.params.combiner >= Combiner.ALL and node.input.dtype != bool:
        return f"it is logical, on {node.input.operand.label}"
    return combiner_refusal(COMBINERS[node.params.combiner], node.output)


def _reduce_axis(
    target: Target, output: Tensor, source: Tensor, k: int, axis: Axis, name: str
) -> list[Call | Repeat]:
    """The first tap of every window is copied, and then each later one is combined with it."""
    slices = [slice(None)] * len(source.shape)
    slices[k] = slice(0, axis.outputs * axis.stride, min(axis.stride, source.shape[k]))
    taps, totals = view(source).sliced(slices), view(output)
    taps = taps._replace(shape=output.shape)
    calls: list[Call | Repeat] = [copy(target, output, taps)]
    if axis.taps > 1:
        layout, step = layout_of(totals, totals, taps), axis.dilation * view(source).strides[k]
        cycles = output.size * (0.3 + 4 / layout.length)
        kernel, moves = combiner(target, layout, name, output), (0, 0, step, 0)
        call = Call(kernel, (output, output, source), cycles, moves, moves)
        calls.append(Repeat(axis.taps - 1, [call]))
    return calls


def reduce(job: Job, target: Target) -> Lowered:
    """One axis at a time, as in the reference."""
    node: Node[WindowReduction] = job.node
    (source, initial), output, spacing = node.inputs, node.output, node.params.spacing
    name = COMBINERS[node.params.combiner]
    calls: list[Call | Repeat] = []
    if spacing != tuple(Spacing(0, 1, size) for size in source.shape):
        source = temporary(output, spaced_shape(spacing))
        calls += _space_out(target, source, node.input, initial, spacing)
    for k, axis in enumerate(node.params.window):
        if axis.taps > 1 or axis.outputs < source.shape[k]:
            reduced = temporary(output, (*output.shape[: k + 1], *source.shape[k + 1 :]))
            calls += _reduce_axis(target, reduced, source, k, axis, name)
            source = reduced
    size = output.dtype.itemsize
    start = combiner(target, Layout(output.size, (size, 0, size), []), name, output)
    calls.append(Call(start, (output, initial, source), output.size / 3))
    return Lowered("reduce_window", calls)
