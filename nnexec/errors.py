"""Everything that nnexec raises on purpose."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from functools import wraps
from typing import NamedTuple, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class ResultCode(IntEnum):
    """NNAPI's result codes, with the values of its C interface."""

    NO_ERROR = 0
    OUT_OF_MEMORY = 1
    INCOMPLETE = 2
    UNEXPECTED_NULL = 3
    BAD_DATA = 4
    OP_FAILED = 5
    BAD_STATE = 6
    UNMAPPABLE = 7
    OUTPUT_INSUFFICIENT_SIZE = 8
    UNAVAILABLE_DEVICE = 9
    MISSED_DEADLINE_TRANSIENT = 10
    MISSED_DEADLINE_PERSISTENT = 11
    RESOURCE_EXHAUSTED_TRANSIENT = 12
    RESOURCE_EXHAUSTED_PERSISTENT = 13
    DEAD_OBJECT = 14


class OutputShape(NamedTuple):
    """What an execution found for one output. An omitted output is always `sufficient`."""

    dimensions: tuple[int, ...]
    sufficient: bool = True


class NnexecError(Exception):
    """The base of all of nnexec's errors. `code` is what NNAPI returns in its place."""

    code = ResultCode.BAD_DATA

    def __init__(self, message: str = "", code: ResultCode | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code

    def _within(self, place: object) -> "NnexecError":
        """The same error, with `place` named before its cause."""
        self.args = (f"{place}: {self}",)
        return self


class CacheWarning(RuntimeWarning):
    """The compilation cache could not be used, so the model was compiled without it."""


class DriverWarning(RuntimeWarning):
    """A driver failed, and others did its work."""


class MetadataWarning(RuntimeWarning):
    """Some of a file's metadata is damaged or too large, and is left out."""


class OverflowWarning(RuntimeWarning):
    """Some inputs would overflow a quantized layer's int32 sums."""


class ModelError(NnexecError):
    """The model cannot be read, or breaks a rule."""


class UnsupportedError(NnexecError):
    """The model or the request may be valid, but this release or this CPU cannot run it."""


class InputError(NnexecError, ValueError):
    """An argument or an array is not what the call needs."""


class StateError(NnexecError):
    """The call is right, but the object is not in a state to take it."""

    code = ResultCode.BAD_STATE


class ExecutionError(NnexecError):
    """A run met data that it cannot compute on, such as an index out of range."""

    code = ResultCode.OP_FAILED


class DeadlineError(ExecutionError):
    """An execution or one of its loops ran out of time."""

    code = ResultCode.MISSED_DEADLINE_TRANSIENT


class OutputSizeError(ExecutionError):
    """An output does not fit its location. `shapes` has an entry for every output."""

    code = ResultCode.OUTPUT_INSUFFICIENT_SIZE

    def __init__(self, message: str = "", shapes: Sequence[OutputShape] = ()) -> None:
        super().__init__(message)
        self.shapes = tuple(shapes)


class OutOfMemoryError(ExecutionError, MemoryError):
    """The system refused memory. Callers catch it as either of its bases."""

    code = ResultCode.OUT_OF_MEMORY


def out_of_memory(cause: object = "") -> OutOfMemoryError:
    """What to raise in place of `cause`, which is usually a MemoryError."""
    if isinstance(cause, OutOfMemoryError):
        return cause
    return OutOfMemoryError(f"out of memory: {cause}".removesuffix(": "))


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Has every failure inside name `place`, such as a model, before its cause."""
    try:
        yield
    except NnexecError as error:
        raise error._within(place) from None
    except MemoryError:
        raise out_of_memory()._within(place) from None


def guard_memory(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Makes a public function raise `out_of_memory` in place of a bare MemoryError.

    What is called for each inference has a handler of its own, which saves this extra call.
    """

    @wraps(function)
    def guarded(*arguments: _Parameters.args, **named: _Parameters.kwargs) -> _Result:
        try:
            return function(*arguments, **named)
        except MemoryError as error:
            raise out_of_memory(error) from None

    return guarded
