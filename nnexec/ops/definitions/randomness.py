"""A file's random operators.

The reader gives each a variable tensor of its own, which holds how far its generator has got. So
they are never folded, and a context keeps their place as it keeps any other state.
"""

from nnexec.graph import Operation
from nnexec.ops.definitions.movement import read_shape
from nnexec.ops.entry import Arguments, Resolved, litert, require, require_rank
from nnexec.ops.types import F32, I32, I64, U64

_GENERATOR = "generator_state"
_FILLS = "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"
RANDOM = (*_FILLS, "MULTINOMIAL")


def generator_of(operation: Operation) -> int:
    return operation.inputs[-3]  # before the two parameters


@litert(*_FILLS, data=_GENERATOR, parameters="shape seeds", typings=[(U64, F32)])
def random_fill(arguments: Arguments) -> Resolved:
    require_rank(arguments["shape"], 1)
    shape = read_shape(arguments)
    require(min(shape, default=0) >= 0, f"its shape, {shape}, has a negative size")
    return Resolved(arguments.integers("seeds"), [tuple(shape)])


@litert(
    "MULTINOMIAL",
    data=f"logits {_GENERATOR}",
    parameters="samples seeds",
    typings=[(F32, U64, I32), (F32, U64, I64)],
)
def multinomial(arguments: Arguments) -> Resolved:
    logits, samples = arguments["logits"], arguments.integer("samples")
    require_rank(logits, 2)
    require(logits.shape[1], f"its logits, {logits}, have no classes")
    require(samples >= 0, f"its samples must be 0 or more, not {samples}")
    return Resolved(arguments.integers("seeds"), [(logits.shape[0], samples)])
