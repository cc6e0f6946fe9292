"""Operations that keep one value, or a few, of whole axes."""

from functools import partial
from itertools import product
from typing import NamedTuple

from nnexec.ops.definitions.movement import never_scalar, require_same_quantization, with_size
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, normalize_axis, require
from nnexec.ops.node import QUANTIZED
from nnexec.ops.types import (
    BOOL8,
    F16,
    F32,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    NUMBERS,
    REALS,
    U8,
    by_storage,
    uniform,
    with_indices,
)

_SUMMED = (*FLOATS, I32, I64, *QUANTIZED)
_ORDERED = (F32, I8, I16, I32, I64, U8)
_OF_BOOLS = {"REDUCE_SUM": "REDUCE_ANY", "REDUCE_PROD": "REDUCE_ALL"}
_REDUCED = "input: T rank 1..4, axes: ints rank 1, keep_dims: bool = False"


class Scan(NamedTuple):
    axis: int
    exclusive: bool
    reverse: bool


_reducer = partial(litert, data="input", parameters="axes keep_dims")


@_reducer("MEAN", typings=uniform(_SUMMED))
@_reducer("REDUCE_SUM", typings=uniform([*_SUMMED, BOOL8]))
@_reducer("REDUCE_PROD", typings=uniform([*_SUMMED, I8, I16, U8, BOOL8]))
@_reducer("REDUCE_MAX", "REDUCE_MIN", typings=by_storage(uniform([*_ORDERED, F16, BOOL8])))
@_reducer("REDUCE_ANY", "REDUCE_ALL", typings=uniform([BOOL8]))
@nnapi(
    "MEAN",
    inputs="input: T rank 1..4, axes: ints rank 1, keep_dims: int = 0",
    outputs="output: T like input",
    types=REALS,
    level=2,
)
@nnapi("REDUCE_SUM", "REDUCE_PROD", inputs=_REDUCED, types=FLOATS, level=3)
@nnapi(
    "REDUCE_MAX",
    "REDUCE_MIN",
    inputs=_REDUCED,
    outputs="output: T like input",
    types=REALS,
    level=3,
)
@nnapi("REDUCE_ANY", "REDUCE_ALL", inputs=_REDUCED, types=[BOOL8], level=3)
def reduce(arguments: Arguments) -> Resolved:
    """The parameter is the sorted tuple of reduced axes."""
    shape = arguments.data[0].shape
    given = arguments.integers("axes") if shape else []  # a scalar takes any axes
    axes = {normalize_axis(axis, len(shape)) for axis in given}
    if arguments.type in ("REDUCE_MAX", "REDUCE_MIN"):
        require_same_quantization(arguments, arguments.data)
    if arguments.type == "MEAN" and (arguments.is_nnapi or arguments.outputs[0].type not in FLOATS):
        require(all(shape[axis] for axis in axes), "it takes the mean of no values")
    if arguments.integer("keep_dims") > 0:
        reduced = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    else:
        reduced = tuple(size for axis, size in enumerate(shape) if axis not in axes)
    kind = _OF_BOOLS.get(arguments.type, "") if arguments.outputs[0].type is BOOL8 else ""
    return Resolved(tuple(sorted(axes)), [never_scalar(arguments, reduced)], type=kind)


@litert(
    "ARGMAX",
    "ARGMIN",
    data="input",
    parameters="axis",
    typings=by_storage(product([*_ORDERED, BOOL8], [I32, I64])),
)
@nnapi(
    "ARGMAX", "ARGMIN", inputs="input: T, axis: int", outputs="output: I32", types=NUMBERS, level=3
)
def arg_extreme(arguments: Arguments) -> Resolved:
    """The parameter is the axis."""
    shape = arguments.data[0].shape
    axis = normalize_axis(arguments.integer("axis"), len(shape))
    require(shape[axis], f"axis {axis} is empty")
    return Resolved(axis, [never_scalar(arguments, with_size(shape, axis))])


@litert(
    "CUMSUM", data="input", parameters="axis exclusive reverse", typings=uniform([F32, I32, I64])
)
def cumsum(arguments: Arguments) -> Resolved:
    shape = arguments.data[0].shape
    axis = normalize_axis(arguments.integer("axis"), len(shape))
    return Resolved(Scan(axis, arguments.flag("exclusive"), arguments.flag("reverse")), [shape])


@litert(
    "TOPK_V2",
    data="input",
    parameters="k",
    typings=with_indices(_ORDERED, [I16, I32]),
)
@nnapi(
    "TOPK_V2",
    inputs="input: T, k: int",
    outputs="values: T like input, indices: I32",
    types=NUMBERS,
    level=3,
)
def top_k(arguments: Arguments) -> Resolved:
    """The parameter is k."""
    shape = arguments.data[0].shape
    k = arguments.positive("k") if arguments.is_nnapi else arguments.integer("k")
    require(k >= 0, f"its k must not be negative, but is {k}")
    axis = normalize_axis(-1, len(shape))
    require(k <= shape[axis], f"its k, {k}, exceeds the last axis of shape {list(shape)}")
    return Resolved(k, [with_size(shape, axis, k)] * 2)
