"""Operations that move elements, as strided copies."""

import math
import operator
from collections.abc import Iterator

import numpy as np

from nnexec.arithmetic.conversion import requantize_part
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import flat
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import View, broadcast, copy, copy_cycles, fill, layout_of, view
from nnexec.graph import Lifetime, Shape
from nnexec.ops.definitions.blocks import as_image
from nnexec.ops.definitions.padding import Margins, padded_shape
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.tensors import temporary
from nnexec.program.calls import Call

_BYTES = np.arange(256, dtype=np.uint8)
_DEPTH_ORDER = (0, 1, 3, 2, 4, 5)


def _moved(job: Job, target: Target, name: str, source: View) -> Lowered:
    return Lowered(name, [copy(target, job.node.output, source)])


def permute(job: Job, target: Target) -> Lowered:
    node = job.node
    moved = [axis for axis in node.params if node.input.shape[axis] > 1]
    if moved == sorted(moved):
        return reshape(job, target)
    return _moved(job, target, "transpose", view(node.input).transposed(node.params))


def reshape(job: Job, target: Target) -> Lowered:
    return Lowered("view", []) if job.node.input.value is None else whole_copy(job, target)


def access_variable(job: Job, target: Target) -> Lowered:
    """An operation updates the variable tensor that it is given, so that must be a copy."""
    is_updated = job.node.output.operand.lifetime is Lifetime.VARIABLE
    return whole_copy(job, target) if is_updated else reshape(job, target)


def whole_copy(job: Job, target: Target) -> Lowered:
    return _moved(job, target, "copy", view(job.node.input, (job.node.input.size,)))


def strided_slice(job: Job, target: Target) -> Lowered:
    return _moved(job, target, "slice", view(job.node.input).sliced(job.node.params))


def reverse(job: Job, target: Target) -> Lowered:
    source, axes = view(job.node.input), job.node.params
    slices = [slice(None, None, -1 if k in axes else 1) for k in range(len(source.shape))]
    return _moved(job, target, "reverse", source.sliced(slices))


def broadcast_to(job: Job, target: Target) -> Lowered:
    return Lowered("broadcast", [broadcast(target, job.node.output, job.node.input)])


def fill_output(job: Job, target: Target) -> Lowered:
    return Lowered("fill", [fill(target, job.node.output, job.node.input)])


def tile(job: Job, target: Target) -> Lowered:
    source = job.node.input
    spaced = sum(((1, size) for size in source.shape), ())
    tiled = sum(zip(job.node.params, source.shape, strict=True), ())
    return _moved(job, target, "tile", view(source, spaced).broadcast(tiled))


def _slabs(whole: Tensor, parts: tuple[Tensor, ...], axis: int) -> Iterator[tuple[Tensor, View]]:
    """Each part, with the columns that it takes of the whole seen as a matrix."""
    rows = math.prod(whole.shape[:axis])
    matrix, end = view(whole, (rows, whole.size // rows)), 0
    for part in parts:
        start, end = end, end + part.size // rows
        if part.size:
            yield part, matrix.sliced([slice(None), slice(start, end)])


def join(job: Job, target: Target) -> Lowered:
    node, calls = job.node, []
    for part, slab in _slabs(node.output, node.inputs, node.params):
        source, table = view(part, slab.shape), _BYTES
        if node.type != "PACK" and part.is_quant8:
            with np.errstate(all="ignore"):  # a ratio of scales may overflow, as it may in C
                table = requantize_part(_BYTES.view(part.dtype), part, node.output).view(np.uint8)
        if np.array_equal(table, _BYTES):
            calls.append(copy(target, slab, source))
        else:
            kernel = target.kernels.LookUp(layout_of(slab, source), table)
            calls.append(Call(kernel, (node.output, part), part.size / 3, (slab.start, 0)))
    return Lowered("join", calls)


def split(job: Job, target: Target) -> Lowered:
    slabs = _slabs(job.node.input, job.node.outputs, job.node.params)
    return Lowered("split", [copy(target, *each) for each in slabs])


def _surround(
    target: Target, output: Tensor, source: View, margins: Margins, *value: Tensor
) -> list[Call]:
    calls = [fill(target, output, *value)]
    if source.tensor.size:
        calls.append(copy(target, view(output).inside(margins), source))
    return calls


def pad(job: Job, target: Target) -> Lowered:
    node, (source, *value) = job.node, job.node.inputs
    return Lowered("pad", _surround(target, node.output, view(source), node.params, *value))


def mirror_pad(job: Job, target: Target) -> Lowered:
    """Each axis mirrors what the later axes have already padded."""
    (margins, repeats_edge), whole = job.node.params, view(job.node.output)
    calls = [copy(target, whole.inside(margins), view(job.node.input))]
    for axis, (before, after) in reversed(list(enumerate(margins))):
        others = [k for k in range(len(margins)) if k != axis]
        done = whole.inside([each if k < axis else (0, 0) for k, each in enumerate(margins)])
        rest = [slice(None)] * len(others)
        for count, direction in (before, 1), (after, -1):
            if count:
                lines = done.transposed([axis, *others]).sliced(
                    [slice(None, None, direction), *rest]
                )
                last = 2 * count - repeats_edge
                margin = lines.sliced([slice(count), *rest])
                mirror = lines.sliced([slice(last, last - count, -1), *rest])
                back = np.argsort([axis, *others]).tolist()
                calls.append(copy(target, margin.transposed(back), mirror.transposed(back)))
    return Lowered("mirror_pad", calls)


def channel_shuffle(job: Job, target: Target) -> Lowered:
    source, (groups, axis) = job.node.input, job.node.params
    outer, inner = math.prod(source.shape[:axis]), math.prod(source.shape[axis + 1 :])
    grouped = view(source, (outer, groups, source.shape[axis] // groups, inner))
    return _moved(job, target, "shuffle", grouped.transposed((0, 2, 1, 3)))


def depth_to_space(job: Job, target: Target) -> Lowered:
    node, (height, width, _) = job.node, job.node.params
    blocks = view(node.input, (*node.input.shape[:3], height, width, node.output.shape[-1]))
    return _moved(job, target, "to_space", blocks.transposed(_DEPTH_ORDER))


def batch_to_space(job: Job, target: Target) -> Lowered:
    node, (height, width, crops) = job.node, job.node.params
    batch, (_, rows, columns, depth) = node.output.shape[0], as_image(node.input.shape)
    blocks = view(node.input, (height, width, batch, rows, columns, depth))
    blocks = blocks.transposed((2, 3, 0, 4, 1, 5))
    if node.output.size == node.input.size:
        return _moved(job, target, "to_space", blocks)
    image = temporary(node.input, (batch, rows * height, columns * width, depth))
    calls = [copy(target, image, blocks), copy(target, node.output, view(image).inside(crops))]
    return Lowered("to_space", calls)


def from_space(job: Job, target: Target) -> Lowered:
    node, (height, width, margins) = job.node, job.node.params
    source, shape, calls = node.input, as_image(node.input.shape), []
    batch, rows, columns, depth = padded = padded_shape(shape, margins)
    if node.output.size > source.size:
        source = temporary(node.output, padded)
        calls = _surround(target, source, view(node.input, shape), margins)
    blocks = view(source, (batch, rows // height, height, columns // width, width, depth))
    order = _DEPTH_ORDER if node.type == "SPACE_TO_DEPTH" else (2, 4, 0, 1, 3, 5)
    return Lowered("from_space", [*calls, copy(target, node.output, blocks.transposed(order))])


def _gathered(node: AnyNode) -> tuple[int, int, Shape]:
    """The batch, the groups that share each batch's indices, and the axes that they index."""
    shape = node.input.shape
    if node.type == "GATHER_ND":
        return 1, 1, shape[: node.inputs[1].shape[-1]]
    axis, shared = node.params
    return math.prod(shape[:shared]), math.prod(shape[shared:axis]), shape[axis : axis + 1]


def gather(job: Job, target: Target) -> Lowered:
    (source, indices), output = job.node.inputs, job.node.output
    batch, groups, sizes = _gathered(job.node)
    slices = groups * indices.size // len(sizes)
    shape = {
        "batch": batch,
        "groups": groups,
        "picks": slices // (batch * groups),
        "slice_bytes": output.nbytes // slices,
        "index_bytes": indices.dtype.itemsize,
    }
    kernel = target.kernels.GatherSlices(shape, sizes)
    return Lowered("gather", [Call(kernel, (output, source, indices), 20 * slices)])


def copy_unless_in_place(target: Target, output: Tensor, source: Tensor) -> Call:
    keep = target.kernels.Copy(flat(output, source), may_be_in_place=True)
    return Call(keep, (output, source), output.nbytes / 16)


def dynamic_update_slice(job: Job, target: Target) -> Lowered:
    (source, update, starts), output = job.node.inputs, job.node.output
    calls = [copy_unless_in_place(target, output, source)]
    if update.size:
        whole = view(output)
        layout = layout_of(whole._replace(shape=update.shape), view(update))
        last_starts = map(operator.sub, output.shape, update.shape)
        axes = list(zip(last_starts, whole.strides, strict=True))
        kernel = target.kernels.UpdateSlice(layout, axes, starts.dtype.itemsize)
        calls.append(Call(kernel, (output, update, starts), copy_cycles(layout)))
    return Lowered("update_slice", calls, in_place=True)
