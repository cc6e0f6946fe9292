"""Table lookups, hashing and sampling."""

from enum import IntEnum

from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require, require_rank
from nnexec.ops.limits import MAX_RANK
from nnexec.ops.sizes import measure
from nnexec.ops.types import (
    ELEMENTS,
    F32,
    FIXED_SIZE,
    FLOATS,
    I32,
    QU8,
    U8,
    by_storage,
    with_indices,
)

_SIGNATURE_BITS = 32


class Projection(IntEnum):
    SPARSE_DEPRECATED = 1  # the bits of each hash function as one number
    DENSE = 2  # each bit alone
    SPARSE = 3  # one number again, with the function's index above the bits


_IN_FILES = {1: Projection.SPARSE, 2: Projection.DENSE}


class Aggregation(IntEnum):
    SUM = 0
    MEAN = 1  # the sum, over that of the weights
    SQRTN = 2  # the sum, over the root of that of the weights' squares


@litert(
    "HASHTABLE_LOOKUP",
    data="lookups keys values",
    typings=[(I32, I32, *typing) for typing in with_indices(ELEMENTS, [U8])],
)
@nnapi(
    "HASHTABLE_LOOKUP",
    inputs=f"lookups keys: I32 rank 1, values: T rank 1..{MAX_RANK}",
    outputs="output: T like values, hits: QU8",
    types=[F32, I32, QU8],
    output_quantization={QU8: (1.0, 0)},
)
def hashtable_lookup(arguments: Arguments) -> Resolved:
    require_rank(arguments["lookups"], 1)
    require(arguments["values"].shape, f"its values, {arguments['values']}, is a scalar")
    lookups, (rows, *row) = arguments["lookups"].shape, arguments["values"].shape
    measure(arguments, {"keys": str(rows)})
    return Resolved(None, [(*lookups, *row), lookups])


@litert(
    "EMBEDDING_LOOKUP_SPARSE",
    data="lookups indices weights values",
    parameters="shape combiner",
    typings=[(I32, I32, F32, F32, F32)],
)
def embedding_lookup_sparse(arguments: Arguments) -> Resolved:
    """The lookups lie at `indices` in a sparse tensor of `shape`, whose last axis is combined."""
    shapes = {"lookups": "lookups", "indices": "lookups rank", "weights": "lookups"}
    rank, values = measure(arguments, shapes, ["lookups"])["rank"], arguments["values"]
    shape, code = arguments.integers("shape"), arguments.integer("combiner")
    require(len(values.shape) > 1, f"its values, {values}, needs rank 2 or more")
    require(
        len(shape) == rank and min(shape[:-1], default=0) >= 0,
        f"its shape must be {rank} sizes, not {shape!s:.80}",
    )
    require(code in list(Aggregation), f"its combiner must be 0, 1 or 2, not {code}")
    return Resolved(Aggregation(code), [(*shape[:-1], *values.shape[1:])])


@litert(
    "LSH_PROJECTION",
    data="seeds input weights?",
    parameters="type",
    typings=by_storage((F32, kind, *rest, I32) for kind in FIXED_SIZE for rest in ((), (F32,))),
)
@nnapi(
    "LSH_PROJECTION",
    inputs=f"seeds: T rank 2, input: X rank 1..{MAX_RANK}, weights?: T rank 1, projection: int",
    outputs="output: I32",
    types=[(seeds, items) for seeds in FLOATS for items in (*FLOATS, I32, QU8)],
)
def lsh_projection(arguments: Arguments) -> Resolved:
    """In a file, a function's index may carry its signature past int32, and it then wraps."""
    items = arguments["input"]
    require(items.shape, f"its input, {items}, is a scalar")
    require(
        not items.operand.bits, f"its input, {items}, is {items.operand.label}, not whole bytes"
    )
    sizes = measure(arguments, {"seeds": "functions bits", "weights": str(items.shape[0])})
    functions, bits = sizes["functions"], sizes["bits"]
    code = arguments.integer("projection" if arguments.is_nnapi else "type")
    if not arguments.is_nnapi:
        require(code in _IN_FILES, f"its type must be 1 (sparse) or 2 (dense), not {code}")
        code = _IN_FILES[code]
    require(code in list(Projection), f"its projection must be 1, 2 or 3, not {code}")
    has_index = code == Projection.SPARSE and arguments.is_nnapi
    width = bits + (functions - 1).bit_length() * has_index
    require(
        width <= _SIGNATURE_BITS,
        f"its seeds, {arguments['seeds']}, make signatures of {width} bits, over {_SIGNATURE_BITS}",
    )
    count = functions * bits if code == Projection.DENSE else functions
    return Resolved(Projection(code), [(count,)])


@nnapi(
    "RANDOM_MULTINOMIAL",
    inputs="logits: T rank 2, samples: int, seeds: I32 rank 1",
    outputs="output: I32",
    types=FLOATS,
    level=3,
)
def random_multinomial(arguments: Arguments) -> Resolved:
    sizes = measure(arguments, {"logits": "batch classes", "seeds": "2"})
    return Resolved(None, [(sizes["batch"], arguments.positive("samples"))])
