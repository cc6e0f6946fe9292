"""Sizes past which a model is refused before any memory is claimed for it."""

import math
from numbers import Integral, Real
from typing import TYPE_CHECKING

from nnexec.errors import InputError, UnsupportedError
from nnexec.frozen import dataclass

if TYPE_CHECKING:
    from nnexec.ops.node import Tensor

# No argument raises these.
MAX_RANK = 32  # many of NumPy's functions take no more
MAX_NESTING = 100  # each level takes several of Python's 1,000 frames
MAX_ROI_SAMPLES = 1024  # along one axis of an output pixel
_CEILINGS = {"rank": MAX_RANK, "subgraph_depth": MAX_NESTING}
_MAX_SIZE = 2**48


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What `load` and `compile` accept, and what a compilation's runs may take.

    docs/limits.md describes each. A `loop_seconds` of None leaves it to the kind of model.
    """

    tensor_bytes: int = 2**31 - 1
    arena_bytes: int = 2**33
    operands: int = 2**19
    operations: int = 2**18
    rank: int = 16
    subgraph_depth: int = 32
    loop_seconds: float | None = None
    cached_plans: int = 64
    packed_file_bytes: int = 2**26

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = _CEILINGS.get(name, _MAX_SIZE)
            if name == "loop_seconds":
                if value is not None and not (isinstance(value, Real) and float(value) >= 0):
                    raise InputError(f"{name} must be None, or 0 or more, not {value!r}")
            elif not (isinstance(value, Integral) and 1 <= int(value) <= most):
                raise InputError(f"{name} must be a whole number from 1 to {most}, not {value!r}")

    def _check(self, name: str, amount: int, fact: str) -> None:
        """`fact` has a place for the amount."""
        if amount > (most := getattr(self, name)):
            raise UnsupportedError(f"{fact.format(amount)}; the limit is {most} (Limits.{name})")


DEFAULT_LIMITS = object.__new__(Limits)  # the class has the values, so no method is generated


def given_limits(limits: object) -> Limits:
    if not isinstance(limits, Limits | None):
        raise InputError(f"limits must be a Limits, not {type(limits).__name__}")
    return limits or DEFAULT_LIMITS


def check_counts(operands: int, operations: int, limits: Limits) -> None:
    limits._check("operands", operands, "it has {} operands")
    limits._check("operations", operations, "it has {} operations")


def check_held_bytes(amount: int, limits: Limits) -> None:
    """What drivers hold for a model's operations, besides the arena and the packed weights."""
    fact = "its operations' own copies of constants and tables take at least {} bytes"
    limits._check("arena_bytes", amount, fact)


def check_tensor(tensor: "Tensor", limits: Limits = DEFAULT_LIMITS) -> None:
    # An empty axis must not hide huge ones.
    size = math.prod(filter(None, tensor.shape)) * tensor.dtype.itemsize
    if len(tensor.shape) > limits.rank:
        raise UnsupportedError(
            f"{tensor} has rank {len(tensor.shape)}; the limit is {limits.rank} (Limits.rank)"
        )
    if size > limits.tensor_bytes:
        raise UnsupportedError(
            f"{tensor} has shape {list(tensor.shape)}; "
            f"the limit is {limits.tensor_bytes} bytes (Limits.tensor_bytes)"
        )
