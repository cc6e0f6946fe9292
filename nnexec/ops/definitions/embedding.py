"""Rows of a table, by their indices."""

from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require, require_rank
from nnexec.ops.limits import MAX_RANK
from nnexec.ops.node import QUANT8
from nnexec.ops.types import (
    F16,
    FIXED_SIZE,
    FLOATS,
    GROUPED,
    I32,
    PER_CHANNEL,
    QS8,
    QU8,
    by_storage,
)


@litert(
    "EMBEDDING_LOOKUP",
    data="lookups values",
    typings=[
        *by_storage((I32, kind, kind) for kind in FIXED_SIZE),
        *((I32, kind, real) for kind in (QU8, QS8, PER_CHANNEL, *GROUPED) for real in FLOATS),
    ],
)
@nnapi(
    "EMBEDDING_LOOKUP",
    inputs=f"lookups: I32 rank 1, values: T rank 2..{MAX_RANK}",
    outputs="output: T like values",
    types=[*FLOATS, I32, *QUANT8],
    levels={I32: 3, QU8: 3, F16: 4},
)
def embedding_lookup(arguments: Arguments) -> Resolved:
    lookups, values = arguments.data
    require_rank(lookups, 1)
    require(len(values.shape) > 1, f"its values, {values}, needs rank 2 or more")
    if (quantization := values.operand.quantization) and arguments.outputs[0].type in FLOATS:
        require(not quantization.axis, f"its values, {values}, needs one scale or one for each row")
    return Resolved(None, [(*lookups.shape, *values.shape[1:])])
