"""Operations that order the values along an axis."""

import numpy as np

from nnexec.drivers.native.descriptions import flip
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.lowering.reduction import around
from nnexec.drivers.native.refusals import not_among
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import copy, in_order, plain_temporary, view
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.tensors import temporary
from nnexec.ops.types import I32
from nnexec.program.calls import Call

_RANKED = (bool, np.uint8, np.int8, np.int16, np.int32, np.int64, np.float32)
_MAX_ARG_COUNT = 2**23  # an index shares an int32 with a byte
_LEAST_KEY, _GREATEST_KEY = -(2**31), 2**31 - 1


def refusal(node: AnyNode) -> str | None:
    return not_among(node.input, *_RANKED)


def arg_refusal(node: AnyNode) -> str | None:
    is_long = node.input.dtype.itemsize == 1 and node.input.shape[node.params] >= _MAX_ARG_COUNT
    return "its axis is too long" if is_long else refusal(node)


def arg_extreme(job: Job, target: Target) -> Lowered:
    node, source = job.node, job.node.input
    kernel = target.kernels.ArgMax(
        around(source.shape, node.params, node.params + 1),
        source.dtype.itemsize,
        flip(source),
        source.dtype == np.float32,
        node.type == "ARGMIN",
        node.output.dtype.itemsize,
    )
    cycles = source.size / (6 if source.dtype.itemsize == 1 else 2) + 4 * node.output.size
    return Lowered(node.type.lower(), [Call(kernel, (node.output, source), cycles)])


def highest_first(source: Tensor) -> dict[str, int]:
    """The kernels' Ranking in which the first of equal values is the higher, and NaN the lowest."""
    return {
        "item_bytes": source.dtype.itemsize,
        "flip": flip(source),
        "reversal": 0,
        "are_floats": source.dtype == np.float32,
        "equal_zeros": True,
        "nan_key": _LEAST_KEY,
        "inversion": 2**32 - 1,
    }


def top_k(job: Job, target: Target) -> Lowered:
    node, source, (values, indices) = job.node, job.node.input, job.node.outputs
    count, ranking = source.shape[-1], highest_first(source)
    if node.is_nnapi:
        ranking |= {"nan_key": _GREATEST_KEY, "inversion": 0}
    kernel = target.kernels.TopK(
        source.size // count, count, node.params, ranking, indices.dtype.itemsize
    )
    cycles = source.size + 100 * values.size
    return Lowered("top_k", [Call(kernel, (values, source, indices), cycles)])


def sort_refusal(node: AnyNode) -> str | None:
    key, *others = node.params.keys
    return "it has several keys" if others else not_among(node.inputs[key.input], *_RANKED)


def sort(job: Job, target: Target) -> Lowered:
    """Ranks each row of the key in full, and gathers the other inputs by the indices."""
    node, (axis, (key,)) = job.node, job.node.params
    shape, count = node.input.shape, node.input.shape[axis]
    order = [*range(axis), *range(axis + 1, len(shape)), axis]
    rows, calls = node.input.size // count, []
    places = plain_temporary(I32, (rows, count))
    for k in sorted(range(len(node.inputs)), key=lambda k: k != key.input):
        moves, source = in_order(target, view(node.inputs[k]).transposed(order))
        result = temporary(source, source.shape) if moves else node.outputs[k]
        if k == key.input:
            ranking = highest_first(source) | {
                "reversal": 0 if key.descending else -1,
                "equal_zeros": key.equal_zeros,
                "nan_key": _GREATEST_KEY * key.greatest_nans,
            }
            kernel, cycles = target.kernels.TopK(rows, count, count, ranking, 4), 100
        else:
            sizes = {"slice_bytes": source.dtype.itemsize, "index_bytes": 4}
            picks = {"batch": rows, "groups": 1, "picks": count, **sizes}
            kernel, cycles = target.kernels.GatherSlices(picks, [count]), 10
        calls += [*moves, Call(kernel, (result, source, places), cycles * source.size)]
        if moves:
            calls.append(copy(target, view(node.outputs[k]).transposed(order), view(result)))
    return Lowered("sort", calls)
