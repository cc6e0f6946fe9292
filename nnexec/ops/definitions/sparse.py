"""DENSIFY. A sparse tensor is a tree with one level for each axis and each axis of a block."""

import math
from typing import NamedTuple

from nnexec.errors import ModelError, UnsupportedError
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require
from nnexec.ops.limits import MAX_RANK
from nnexec.ops.node import QUANT8
from nnexec.ops.resolution import format_shape
from nnexec.ops.signature import Declaration
from nnexec.ops.sizes import measure
from nnexec.ops.types import (
    BOOL8,
    COPIED_NUMBERS,
    EXPERIMENTAL,
    FLOATS,
    I32,
    QS16,
    QSYM8,
    QU16,
)


class Level(NamedTuple):
    size: int
    stride: int  # in elements of the output
    metadata: tuple[str, str] | None  # the names of its segments and indices, if it is sparse


def _check_count(declaration: Declaration) -> None:
    count, shape = len(declaration.group("metadata")), declaration["traversal_order"].shape
    if count % 2 or not declaration["traversal_order"].admits((count // 2,)):
        raise ModelError(
            f"{declaration.describe('traversal_order')} has shape {format_shape(shape)}, "
            f"but there are {count} metadata inputs, two for each of its elements"
        )


def _axes(arguments: Arguments) -> list[int]:
    """The output's axis for each level."""
    order = arguments.integers("traversal_order")
    blocks = arguments.integers("block_map") if "block_map" in arguments else []
    rank = len(order) - len(blocks)
    if blocks != sorted(set(blocks) & set(range(rank))):
        raise ModelError(
            f"its block_map, {arguments['block_map']}, must ascend through axes "
            f"of a tensor of rank {max(rank, 0)}, but is {blocks}"
        )
    if rank > MAX_RANK:
        raise UnsupportedError(f"its output has rank {rank}; the limit is {MAX_RANK}")
    require(
        sorted(order[:rank]) + sorted(order[rank:]) == list(range(len(order))),
        f"its traversal_order, {arguments['traversal_order']}, must permute "
        f"the {rank} axes and then the {len(blocks)} axes of a block, but is {order}",
    )
    return order[:rank] + [blocks[axis - rank] for axis in order[rank:]]


@litert("DENSIFY", data="values", typings=COPIED_NUMBERS)
@nnapi(
    "DENSIFY",
    inputs="values: T rank 1, traversal_order block_map? formats dimensions: ints rank 1, "
    "metadata*?: I32 rank 1",
    outputs="output: T like values",
    types=[*FLOATS, I32, BOOL8, *QUANT8, QSYM8, QS16, QU16],
    level=EXPERIMENTAL,
    check=_check_count,
)
def densify(arguments: Arguments) -> Resolved:
    if not arguments.is_nnapi:  # a file's sparse constants were expanded when it was read
        return Resolved(None, [arguments["values"].shape], type="RESHAPE")
    measure(arguments, dict.fromkeys(["traversal_order", "formats", "dimensions"], "levels"))
    axes = _axes(arguments)
    formats, sizes = arguments.integers("formats"), arguments.integers("dimensions")
    require(set(formats) <= {0, 1}, f"its formats must be 0 (dense) or 1 (sparse), not {formats}")
    require(min(sizes) > 0, f"its dimensions must be positive, not {sizes}")

    def extent(axis: int, start: int = 0) -> int:
        return math.prod(sizes[k] for k in range(start, len(axes)) if axes[k] == axis)

    shape = tuple(map(extent, range(max(axes) + 1)))
    levels, nodes = [], 1
    for k, (axis, size, is_sparse) in enumerate(zip(axes, sizes, formats, strict=True)):
        names = f"metadata_{2 * k}", f"metadata_{2 * k + 1}"
        stride = math.prod(shape[axis + 1 :]) * extent(axis, k + 1)
        levels.append(Level(size, stride, names if is_sparse else None))
        if is_sparse:
            _, indices = (arguments[name] for name in names)
            measure(arguments, {names[0]: str(nodes + 1)})
        nodes = indices.size if is_sparse else nodes * size
    measure(arguments, {"values": str(nodes)})
    return Resolved(tuple(levels), [shape])
