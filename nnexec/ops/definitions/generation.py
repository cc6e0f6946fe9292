"""Operations that make a tensor from a few numbers, or whose shape only the data can tell."""

import math
from itertools import product

import numpy as np

from nnexec.graph import Shape
from nnexec.ops.definitions.elementwise import broadcast_shape
from nnexec.ops.entry import Arguments, Resolved, litert, normalize_axis, require, require_rank
from nnexec.ops.types import (
    BF16,
    F16,
    F32,
    FIXED_SIZE,
    I32,
    I64,
    PLAIN,
    by_storage,
    uniform,
    with_indices,
)


def check_output(arguments: Arguments, shape: Shape) -> None:
    """A data-dependent operation runs before its output is checked, so its rule checks first."""
    size = math.prod(shape) * arguments.outputs[0].dtype.itemsize
    arguments.limits._check("tensor_bytes", size, "its output has {} bytes")


@litert("RANGE", data="start limit delta", typings=uniform([F32, I32, I64], 3), data_dependent=True)
def range_(arguments: Arguments) -> Resolved:
    """The parameter is the number of values."""
    require(all(each.size == 1 for each in arguments.data), "its inputs must be single numbers")
    start, limit, delta = (arguments.array(name).flat[0] for name in ("start", "limit", "delta"))
    reaches = (delta > 0 and start <= limit) or (delta < 0 and start >= limit)
    with np.errstate(all="ignore"):
        steps = (limit - start) / delta
    require(reaches and np.isfinite(steps), f"steps of {delta} do not lead from {start} to {limit}")
    is_float = arguments.outputs[0].type is F32
    count = math.ceil(steps) if is_float else -((int(start) - int(limit)) // int(delta))
    check_output(arguments, (count,))
    return Resolved(count, None)


@litert(
    "ONE_HOT",
    data="indices on off",
    parameters="depth axis",
    typings=by_storage((index, kind, kind, kind) for index in (I32, I64) for kind in FIXED_SIZE),
)
def one_hot(arguments: Arguments) -> Resolved:
    """The parameter is the new axis."""
    (indices, on, off), depth = arguments.data, arguments.integer("depth")
    require(on.size == off.size == 1, "its on and off values must be single numbers")
    require(depth >= 0, f"its depth must not be negative, but is {depth}")
    axis = normalize_axis(arguments.integer("axis"), len(indices.shape) + 1)
    return Resolved(axis, [(*indices.shape[:axis], depth, *indices.shape[axis:])])


@litert("BROADCAST_ARGS", data="a b", typings=uniform([I32, I64], 2), data_dependent=True)
def broadcast_args(arguments: Arguments) -> Resolved:
    """The parameter is the answer."""
    shape = broadcast_shape(*(tuple(arguments.integers(name)) for name in "ab"))
    return Resolved(np.array(shape, np.int64), None)


@litert("WHERE", data="condition", typings=by_storage(product(PLAIN, [I64])), data_dependent=True)
def where(arguments: Arguments) -> Resolved:
    condition = arguments.array("condition")
    check_output(arguments, (int(np.count_nonzero(condition)), condition.ndim))
    return Resolved(None, None)


@litert(
    "UNIQUE",
    data="input",
    typings=with_indices([*PLAIN, F16, BF16], [I32, I64]),
    data_dependent=True,
)
def unique(arguments: Arguments) -> Resolved:
    require_rank(arguments.data[0], 1)
    require(len(arguments.outputs) == 2, f"it has {len(arguments.outputs)} outputs, not 2")
    return Resolved(None, None)
