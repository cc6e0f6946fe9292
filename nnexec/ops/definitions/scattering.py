"""Operations that write elements to given positions."""

from nnexec.ops.definitions.generation import check_output
from nnexec.ops.definitions.movement import read_shape
from nnexec.ops.entry import Arguments, Resolved, litert, require, require_rank
from nnexec.ops.types import (
    COPIED_NUMBERS,
    F16,
    F32,
    FIXED_SIZE,
    I32,
    I64,
    PLAIN,
    by_storage,
    uniform,
)

SEGMENTED = tuple(f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN"))
_BY_SEGMENT = [(kind, I32, kind) for kind in (F32, I32)]
_INDICES = (I32, I64)


def _dense_shape(arguments: Arguments) -> tuple[int, ...]:
    sizes = read_shape(arguments)
    require(min(sizes, default=-1) >= 0, f"{sizes} is not the shape of a tensor")
    return tuple(sizes)


@litert(
    "SCATTER_ND",
    data="indices updates",
    parameters="shape",
    typings=by_storage((index, kind, kind) for index in _INDICES for kind in (*PLAIN, F16)),
)
def scatter_nd(arguments: Arguments) -> Resolved:
    (indices, updates), shape = (each.shape for each in arguments.data), _dense_shape(arguments)
    require(
        indices
        and 0 < indices[-1] <= len(shape)
        and updates == indices[:-1] + shape[indices[-1] :],
        f"indices of shape {list(indices)} cannot put shape {list(updates)} into {list(shape)}",
    )
    return Resolved(None, [shape])


@litert(
    "SPARSE_TO_DENSE",
    data="indices values default",
    parameters="shape",
    typings=by_storage((index, kind, kind, kind) for index in _INDICES for kind in FIXED_SIZE),
)
def sparse_to_dense(arguments: Arguments) -> Resolved:
    (indices, values, default), shape = arguments.data, _dense_shape(arguments)
    count, depth = (*indices.shape, 1, 1)[:2]
    require(
        len(indices.shape) <= 2 and depth == len(shape) and values.shape in ((), (count,)),
        f"indices of shape {list(indices.shape)} cannot put shape {list(values.shape)} "
        f"into {list(shape)}",
    )
    require(default.size == 1, "its default must be one number")
    return Resolved(None, [shape])


@litert(
    "DYNAMIC_UPDATE_SLICE",
    data="input update start",
    typings=by_storage((kind, kind, index, kind) for index in _INDICES for kind in FIXED_SIZE),
)
def dynamic_update_slice(arguments: Arguments) -> Resolved:
    shape, update, start = (each.shape for each in arguments.data)
    require(start == (len(shape),), f"its start needs shape [{len(shape)}], not {list(start)}")
    require(
        len(update) == len(shape) and all(map(int.__le__, update, shape)),
        f"an update of shape {list(update)} does not fit in shape {list(shape)}",
    )
    return Resolved(None, [shape])


def _segment_shape(arguments: Arguments, count: int) -> tuple[int, ...]:
    shape, segments = (each.shape for each in arguments.data)
    require(
        shape[: len(segments)] == segments,
        f"the shape of its segments, {list(segments)}, does not begin shape {list(shape)}",
    )
    require(count >= 0, f"its number of segments must not be negative, but is {count}")
    return (count, *shape[len(segments) :])


@litert(*SEGMENTED, data="input segments", parameters="count", typings=_BY_SEGMENT)
def unsorted_segments(arguments: Arguments) -> Resolved:
    """The parameter is the output's shape, as it is for SEGMENT_SUM."""
    shape = _segment_shape(arguments, arguments.integer("count"))
    return Resolved(shape, [shape])


@litert("SEGMENT_SUM", data="input segments", typings=_BY_SEGMENT, data_dependent=True)
def segment_sum(arguments: Arguments) -> Resolved:
    require_rank(arguments["segments"], 1)
    shape = _segment_shape(arguments, int(arguments.array("segments").max(initial=-1)) + 1)
    check_output(arguments, shape)
    return Resolved(shape, None)


@litert("MATRIX_DIAG", data="diagonal", typings=COPIED_NUMBERS)
def matrix_diag(arguments: Arguments) -> Resolved:
    shape = arguments.data[0].shape
    require(shape, "its diagonal is a scalar")
    return Resolved(None, [(*shape, shape[-1])])


@litert("MATRIX_SET_DIAG", data="input diagonal", typings=by_storage(uniform(FIXED_SIZE, 2)))
def matrix_set_diag(arguments: Arguments) -> Resolved:
    shape, diagonal = (each.shape for each in arguments.data)
    require(
        len(shape) >= 2 and diagonal == (*shape[:-2], min(shape[-2:])),
        f"shape {list(diagonal)} is not that of the diagonals of shape {list(shape)}",
    )
    return Resolved(None, [shape])
