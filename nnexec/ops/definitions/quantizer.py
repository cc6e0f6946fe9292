"""The custom operators that quantizers insert: a rotation before rounding, and a check after it."""

from typing import NamedTuple

from nnexec.ops.entry import Arguments, Resolved, require


class Rotation(NamedTuple):
    """Each run of this many values is multiplied by Sylvester's Hadamard matrix, normalized."""

    hadamard_size: int


class Verification(NamedTuple):
    tolerance: float  # in steps of the input's scale
    log_if_failed: bool  # a greater difference is then an error, unless the tolerance is under 0.1


def hadamard_rotation(arguments: Arguments, params: Rotation) -> Resolved:
    source, (size,) = arguments["input"], params
    require(size > 0 and size.bit_count() == 1, f"its hadamard_size, {size}, is no power of two")
    require(
        source.shape and source.shape[-1] % size == 0,
        f"its input, {source}, has shape {list(source.shape)}, "
        f"whose rows do not divide into runs of {size}",
    )
    return Resolved(params, [source.shape], type="HADAMARD_ROTATION")


def numeric_verify(arguments: Arguments, params: Verification) -> Resolved:
    """The output is the dequantized input less the reference."""
    source, reference = arguments.data
    require(
        source.size == reference.size,
        f"its reference, {reference}, has {reference.size} values, but needs {source.size}",
    )
    return Resolved(params, [source.shape], type="NUMERIC_VERIFY")
