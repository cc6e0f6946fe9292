"""Table lookups, hashing and sampling."""

from enum import IntEnum

from nnexec.ops.entry import Arguments, Resolved, nnapi, require
from nnexec.ops.limits import MAX_RANK
from nnexec.ops.sizes import measure
from nnexec.ops.types import F32, FLOATS, I32, QU8

_SIGNATURE_BITS = 32


class Projection(IntEnum):
    SPARSE_DEPRECATED = 1  # the bits of each hash function as one number
    DENSE = 2  # each bit alone
    SPARSE = 3  # one number again, with the function's index above the bits


@nnapi(
    "HASHTABLE_LOOKUP",
    inputs=f"lookups keys: I32 rank 1, values: T rank 1..{MAX_RANK}",
    outputs="output: T like values, hits: QU8",
    types=[F32, I32, QU8],
    output_quantization={QU8: (1.0, 0)},
)
def hashtable_lookup(arguments: Arguments) -> Resolved:
    lookups, (rows, *row) = arguments["lookups"].shape, arguments["values"].shape
    measure(arguments, {"keys": str(rows)})
    return Resolved(None, [(*lookups, *row), lookups])


@nnapi(
    "LSH_PROJECTION",
    inputs=f"seeds: T rank 2, input: X rank 1..{MAX_RANK}, weights?: T rank 1, projection: int",
    outputs="output: I32",
    types=[(seeds, items) for seeds in FLOATS for items in (*FLOATS, I32, QU8)],
)
def lsh_projection(arguments: Arguments) -> Resolved:
    sizes = measure(
        arguments, {"seeds": "functions bits", "weights": str(arguments["input"].shape[0])}
    )
    functions, bits, code = sizes["functions"], sizes["bits"], arguments.integer("projection")
    require(code in list(Projection), f"its projection must be 1, 2 or 3, not {code}")
    width = bits + ((functions - 1).bit_length() if code == Projection.SPARSE else 0)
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
