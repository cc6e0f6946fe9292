"""Operations that pick elements by position."""

from typing import NamedTuple

from nnexec.ops.definitions.movement import (
    LIKE_INPUT,
    check_same_rank,
    never_scalar,
    read_axis,
    with_size,
)
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, normalize_axis, require
from nnexec.ops.signature import Declaration
from nnexec.ops.types import COPIED, ELEMENTS, I16, I32, I64, NUMBERS, REALS, by_storage

INDEXED = by_storage((kind, index, kind) for kind in ELEMENTS for index in (I16, I32, I64))
_MASKS = ("begin_mask", "end_mask", "shrink_axis_mask", "ellipsis_mask", "new_axis_mask")


class Gather(NamedTuple):
    """The first `batch_axes` axes of the input and of the indices go together."""

    axis: int
    batch_axes: int


def _for_each_axis(arguments: Arguments, name: str) -> list[int]:
    rank, count = len(arguments.data[0].shape), arguments[name].size
    require(count == rank, f"its {name} must have a value for each of {rank} axes, not {count}")
    return arguments.integers(name)


@litert("SLICE", data="input", parameters="begin size", typings=COPIED)
@nnapi(
    "SLICE", inputs="input: T, begin size: ints rank 1", outputs=LIKE_INPUT, types=NUMBERS, level=3
)
def slice_(arguments: Arguments) -> Resolved:
    """The parameter is a slice of each axis, as it is for STRIDED_SLICE."""
    shape = arguments.data[0].shape
    begins, sizes = _for_each_axis(arguments, "begin"), _for_each_axis(arguments, "size")
    slices = []
    for whole, begin, size in zip(shape, begins, sizes, strict=True):
        end = whole if size == -1 else begin + size
        require(
            0 <= begin <= end <= whole,
            f"a slice of size {sizes} from {begins} does not lie in shape {list(shape)}",
        )
        slices.append(slice(begin, end))
    return Resolved(tuple(slices), [tuple(each.stop - each.start for each in slices)])


def _file_slices(arguments: Arguments) -> Resolved:
    """As in NumPy, an index, an ellipsis or a new axis may stand in any place."""
    begins, ends, strides = map(arguments.integers, ("begin", "end", "strides"))
    require(len(begins) == len(ends) == len(strides), "its begin, end and strides differ in length")
    no_begin, no_end, shrink, ellipsis, new = (
        {k for k in range(min(len(begins), 32)) if mask >> k & 1}
        for mask in map(arguments.integer, _MASKS)
    )
    whole, offset = arguments.data[0].shape, arguments.flag("offset")
    spare = len(whole) - len(begins) + len(ellipsis | new)
    require(len(ellipsis) <= 1, "it has more than one ellipsis")
    require(spare >= 0, f"it slices more axes than shape {list(whole)} has")
    slices: list[slice] = []
    shape: list[int] = []
    for k, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        axis = len(slices)
        if k in ellipsis:
            shape += whole[axis : axis + spare]
            slices += [slice(None)] * spare
        elif k in new:
            shape.append(1)
        else:
            require(stride, f"its strides must not be 0, but are {strides}")
            positions = range(whole[axis])
            start = positions[None if k in no_begin else begin :: stride].start
            if k in shrink:
                require(
                    start in positions, f"index {begin} is outside axis {axis} of {list(whole)}"
                )
                slices.append(slice(start, start + 1))
                continue
            stop = None if k in no_end else end + start * offset
            if offset and stop is not None and stop < 0:  # a length never counts from the end
                stop = None if stride < 0 else 0
            slices.append(slice(None if k in no_begin else begin, stop, stride))
            shape.append(len(positions[slices[-1]]))
    rest = whole[len(slices) :]
    return Resolved((*slices, *[slice(None)] * len(rest)), [(*shape, *rest)])


@litert(
    "STRIDED_SLICE",
    data="input",
    parameters=f"begin end strides {' '.join(_MASKS)} offset",
    typings=COPIED,
)
@nnapi(
    "STRIDED_SLICE",
    inputs="""input: T rank 1..4, begin end strides: ints rank 1,
        begin_mask end_mask shrink_axis_mask: int = 0""",
    outputs=LIKE_INPUT,
    types=REALS,
    level=2,
)
def strided_slice(arguments: Arguments) -> Resolved:
    """Ends count and are clamped as they are in Python."""
    if not arguments.is_nnapi:
        return _file_slices(arguments)
    begins, ends, strides = (_for_each_axis(arguments, n) for n in ("begin", "end", "strides"))
    no_begin, no_end, shrink = map(arguments.integer, _MASKS[:3])
    require(all(strides), f"its strides must not be 0, but are {strides}")
    slices, shape = [], []
    for axis, whole in enumerate(arguments.data[0].shape):
        bit, stride = 1 << axis, strides[axis]
        begin, end = None if no_begin & bit else begins[axis], None if no_end & bit else ends[axis]
        slices.append(slice(begin, end, stride))
        size = len(range(whole)[begin:end:stride])
        if shrink & bit:
            require(
                size == 1 and stride > 0,
                f"to shrink, axis {axis} needs a size of 1 and a positive stride, "
                f"not {size} and {stride}",
            )
        else:
            shape.append(size)
    return Resolved(tuple(slices), [never_scalar(arguments, tuple(shape))])


def _check_reverse(declaration: Declaration) -> None:
    require(declaration["axis"].admits((1,)), f"{declaration.describe('axis')} needs shape [1]")
    check_same_rank(declaration)


@litert("REVERSE", data="input", parameters="axis", typings=COPIED)
@nnapi(
    "REVERSE",
    inputs="input: T rank 1..8, axis: ints rank 1",
    outputs=LIKE_INPUT,
    types=NUMBERS,
    level=7,
    check=_check_reverse,
)
def reverse(arguments: Arguments) -> Resolved:
    """The parameter is the sorted tuple of axes."""
    shape = arguments.data[0].shape
    if arguments.is_nnapi:
        return Resolved((read_axis(arguments, len(shape)),), [shape])
    axes = sorted(normalize_axis(axis, len(shape)) for axis in arguments.integers("axis"))
    require(len(set(axes)) == len(axes), f"its axes, {axes}, repeat")
    return Resolved(tuple(axes), [shape])


@litert("REVERSE_SEQUENCE", data="input lengths", parameters="batch_axis axis", typings=INDEXED)
def reverse_sequence(arguments: Arguments) -> Resolved:
    """The parameter is the batch's axis and the sequence's."""
    shape, lengths = (tensor.shape for tensor in arguments.data)
    batch, axis = (normalize_axis(arguments.integer(n), len(shape)) for n in ("batch_axis", "axis"))
    require(batch != axis, f"its batch and its sequence both lie along axis {axis}")
    require(lengths == (shape[batch],), f"its lengths need shape [{shape[batch]}]")
    return Resolved((batch, axis), [shape])


@litert("TILE", data="input", parameters="multiples", typings=COPIED)
@nnapi(
    "TILE", inputs="input: T, multiples: ints rank 1", outputs=LIKE_INPUT, types=NUMBERS, level=3
)
def tile(arguments: Arguments) -> Resolved:
    """The parameter is the number of copies along each axis."""
    counts = _for_each_axis(arguments, "multiples")
    require(min(counts, default=0) >= 0, f"its multiples must not be negative, but are {counts}")
    pairs = zip(arguments.data[0].shape, counts, strict=True)
    return Resolved(tuple(counts), [tuple(size * count for size, count in pairs)])


@litert("GATHER", data="input indices", parameters="axis batch_axes", typings=INDEXED)
@nnapi(
    "GATHER", inputs="input: T, axis: int, indices: I32", outputs=LIKE_INPUT, types=NUMBERS, level=3
)
def gather(arguments: Arguments) -> Resolved:
    source, indices = (tensor.shape for tensor in arguments.data)
    axis = normalize_axis(arguments.integer("axis"), len(source))
    shared = arguments.integer("batch_axes") if "batch_axes" in arguments else 0
    shared += len(indices) * (shared < 0)
    require(
        0 <= shared <= axis and source[:shared] == indices[:shared],
        f"shapes {list(source)} and {list(indices)} do not share {shared} axes before axis {axis}",
    )
    return Resolved(Gather(axis, shared), [with_size(source, axis, *indices[shared:])])


@litert("GATHER_ND", data="input indices", typings=INDEXED)
def gather_nd(arguments: Arguments) -> Resolved:
    source, indices = arguments.data
    require(
        indices.shape and 0 < indices.shape[-1] <= len(source.shape),
        f"indices of shape {list(indices.shape)} cannot address shape {list(source.shape)}",
    )
    return Resolved(None, [indices.shape[:-1] + source.shape[indices.shape[-1] :]])
