"""The arguments of `compile`, before they are checked against a model."""

import operator
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from nnexec.errors import InputError
from nnexec.graph import Shape
from nnexec.graph.carried import Place
from nnexec.ops.limits import DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    from nnexec.drivers.registry import Choice

MAX_THREADS = 256

Carry = Iterable[str] | Mapping[str, str]


class Settings(NamedTuple):
    threads: int = 1
    drivers: "Choice" = None
    keep: Iterable[int] = ()
    without: Iterable[str] = ()
    arithmetic: str = "litert"
    limits: Limits = DEFAULT_LIMITS
    carry: Carry = ()
    # These are not public.
    build: str | None = None  # in place of the one that the native driver would select
    shapes: Mapping[Place, Shape] = {}  # of inputs, for the programs that are saved or exported


def listed(value: Any) -> Any:
    """As a list that can be read again and is the same in every process, if it is a collection."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, Mapping):
        return dict(value)
    return (
        list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else value
    )


def whole_number(argument: str, value: int, low: int, high: int) -> int:
    if not hasattr(value, "__index__") or not low <= value <= high:
        raise InputError(f"{argument} must be a whole number from {low} to {high}, not {value!r}")
    return operator.index(value)
