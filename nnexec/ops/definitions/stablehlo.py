"""StableHLO's elementwise operations, its sort and its random bits.

As in LiteRT, StableHLO operations work on stored values, and take no notice of scales.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from nnexec.ops.entry import Arguments, Resolved, litert, normalize_axis, require
from nnexec.ops.node import Activation, Tensor
from nnexec.ops.types import (
    BOOL8,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    by_storage,
    uniform,
)

_INTEGERS = (I8, I16, I32, I64, U8, U16, U32, U64)
ORDERED = (*_INTEGERS, BOOL8, F16, F32, F64)
_WORDS = (I32, I64, U32, U64)
# The operations that give the same bits. On floats, ADD and MUL do not: they clamp infinities.
_EQUIVALENTS = {
    "STABLEHLO_ADD": ("ADD", (I32, I64)),
    "STABLEHLO_MULTIPLY": ("MUL", (I32, I64)),
    "STABLEHLO_AND": ("LOGICAL_AND", (BOOL8,)),
}


class SortKey(NamedTuple):
    """Floats are in IEEE's total order, but for what the last two fields say."""

    input: int
    descending: bool = False
    equal_zeros: bool = False  # otherwise -0 is less than 0
    greatest_nans: bool = False  # all are equal, and otherwise one with a sign is the least


class Sort(NamedTuple):
    axis: int
    keys: tuple[SortKey, ...]  # each settles the ties of those before it


class Generator(IntEnum):
    DEFAULT = 0  # which is Philox
    PHILOX = 1
    THREEFRY = 2


def _require_one_shape(tensors: Sequence[Tensor]) -> None:
    for each in tensors[1:]:
        require(
            each.shape == tensors[0].shape,
            f"{each} has shape {list(each.shape)}, but {tensors[0]} has {list(tensors[0].shape)}",
        )


@litert(
    *(f"STABLEHLO_{name}" for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")),
    data="a b",
    typings=by_storage(uniform(ORDERED, 2)),
)
@litert("STABLEHLO_AND", data="a b", typings=by_storage(uniform([*_INTEGERS, BOOL8], 2)))
@litert("STABLEHLO_SHIFT_LEFT", data="a b", typings=by_storage(uniform(_INTEGERS, 2)))
def binary(arguments: Arguments) -> Resolved:
    a, b = arguments.data
    _require_one_shape(arguments.data)
    if arguments.type in ("STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"):
        # Given a NaN, the builtins take their second input, and these their first.
        builtin = arguments.type.removeprefix("STABLEHLO_")
        return Resolved(Activation.NONE, [a.shape], type=builtin, inputs=(b, a))
    builtin, kinds = _EQUIVALENTS.get(arguments.type, ("", ()))
    if a.operand.type in kinds:
        return Resolved(Activation.NONE, [a.shape], type=builtin)
    return Resolved(None, [a.shape])


@litert(
    "STABLEHLO_SORT",
    data="input*",
    parameters="axis keys",
    typings=by_storage(product(ORDERED, repeat=2)),
)
def sort(arguments: Arguments) -> Resolved:
    """Every input is put in the order of the keys. It is always stable."""
    data, size = arguments.data, len(SortKey._fields)
    _require_one_shape(data)
    require(
        [each.dtype for each in data] == [each.dtype for each in arguments.outputs],
        "it needs an output of each input's type",
    )
    numbers = arguments.integers("keys")
    keys = tuple(
        SortKey(numbers[k], *map(bool, numbers[k + 1 : k + size]))
        for k in range(0, len(numbers), size)
    )
    last = max(key.input for key in keys)
    require(last < len(data), f"its comparator reads input {last}, of {len(data)}")
    axis = normalize_axis(arguments.integer("axis"), len(data[0].shape))
    return Resolved(Sort(axis, keys), [each.shape for each in data])


@litert(
    "STABLEHLO_RNG_BIT_GENERATOR",
    data="seed",
    parameters="algorithm",
    typings=[(U64, *dict.fromkeys([U64, kind])) for kind in _WORDS],
)
def rng_bit_generator(arguments: Arguments) -> Resolved:
    """The outputs are the next seed, and bits in whatever shape the file declares.

    A seed is a key and a counter. Philox may have the counter's upper half after them.
    """
    seed, code = arguments["seed"], arguments.integer("algorithm")
    require(code in list(Generator), f"its algorithm must be 0, 1 or 2, not {code}")
    sizes = (2,) if code == Generator.THREEFRY else (2, 3)
    require(
        len(seed.shape) == 1 and seed.size in sizes,
        f"its seed, {seed}, has shape {list(seed.shape)}, "
        f"but needs {' or '.join(f'[{size}]' for size in sizes)}",
    )
    return Resolved(Generator(code), [seed.shape, arguments.outputs[-1].fixed_shape])
