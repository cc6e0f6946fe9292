"""The product of two stacks of matrices."""

import math
from dataclasses import dataclass
from itertools import zip_longest

from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require
from nnexec.ops.types import F32, FLOATS, I32, PER_CHANNEL, QS8, QS16, uniform


@dataclass(frozen=True)
class BatchMatmul:
    transpose_a: bool
    transpose_b: bool
    wide_sums: bool = False  # int16 products add up in 64 bits
    asymmetric: bool = False  # a float `a` that meets an integer `b` gets a zero point


@litert(
    "BATCH_MATMUL",
    data="a b",
    parameters="transpose_a transpose_b asymmetric",
    typings=[
        *uniform([*FLOATS, QS16], 2),
        *((kind, weights, kind) for kind in (F32, QS8, QS16) for weights in (QS8, PER_CHANNEL)),
        (QS8, QS8, I32),
    ],
)
@nnapi(
    "BATCH_MATMUL",
    inputs="a b: T rank 2..4, transpose_a transpose_b: bool = False",
    types=[*FLOATS, QS8, I32],
    level=6,
)
def batch_matmul(arguments: Arguments) -> Resolved:
    """NNAPI broadcasts only `b` along the batch axes; a file may broadcast both."""
    params = BatchMatmul(
        arguments.flag("transpose_a"),
        arguments.flag("transpose_b"),
        arguments["a"].operand.type is QS16,
        arguments.asymmetric(),
    )
    a, b = (tensor.shape for tensor in arguments.data)
    require(min(len(a), len(b)) >= 2, f"shapes {list(a)} and {list(b)} need rank 2 or more")
    rows, depth = a[:-3:-1] if params.transpose_a else a[-2:]
    b_depth, columns = b[:-3:-1] if params.transpose_b else b[-2:]
    pairs = list(zip_longest(a[-3::-1], b[-3::-1], fillvalue=1))[::-1]
    batch = tuple(theirs if ours == 1 else ours for ours, theirs in pairs)
    require(
        all(1 in pair or pair[0] == pair[1] for pair in pairs)
        and (not arguments.is_nnapi or (len(a) == len(b) and batch == a[:-2])),
        f"shapes {list(a)} and {list(b)} differ in their batch axes",
    )
    require(depth == b_depth > 0, f"rows of {depth} do not multiply columns of {b_depth}")
    quantization, needed = arguments["b"].operand.quantization, len(b) - 1 - params.transpose_b
    axis = quantization.axis if quantization else None
    require(axis in (None, needed), f"{arguments['b']} has scales along axis {axis}, not {needed}")
    shape = (*batch, rows, columns)
    return Resolved(params, [shape], math.prod(shape) * depth)
