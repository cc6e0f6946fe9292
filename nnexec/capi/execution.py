"""ANeuralNetworksExecution: NNAPI's rules for arguments and states, around the runtime's own."""

import math
from collections.abc import Sequence
from threading import TIMEOUT_MAX, Lock
from time import perf_counter
from typing import NamedTuple

import numpy as np

from nnexec import runtime
from nnexec.capi.codes import DURATIONS, NANOSECOND
from nnexec.capi.compilation import Compilation, Form
from nnexec.capi.events import Burst, Event
from nnexec.capi.memory import Memory
from nnexec.capi.model import Declared
from nnexec.errors import (
    ExecutionError,
    InputError,
    OutputShape,
    OutputSizeError,
    StateError,
    UnsupportedError,
)
from nnexec.memory.pool import Location, Pool
from nnexec.runtime import Argument, DeviceBuffer
from nnexec.runtime.arguments import spell
from nnexec.runtime.nnapi.futures import when_done

_UNSET = object()


class Insufficient(NamedTuple):
    """An answer that comes with the code OUTPUT_INSUFFICIENT_SIZE."""

    answer: object


def _seconds(nanoseconds: int) -> float | None:
    return min(nanoseconds * NANOSECOND, TIMEOUT_MAX / 2) or None


class Execution:
    # PyTorch makes an execution for each inference, so what is rarely set is not set each time.
    _is_padded = _is_reusable = _is_timed = _has_started = _has_unknown_output = False
    _count = 0  # of the arguments that are set
    _timeout: float | None = None
    _loop_timeout: float | None = None
    _bound: runtime.Execution | None = None
    # What the last computation found.
    _shapes: Sequence[OutputShape] | None = None
    _duration: float | None = None

    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._compiled = compiled = compilation.finished
        self._inputs = [_UNSET] * len(compiled._main.inputs)
        self._outputs = [_UNSET] * len(compiled._main.outputs)
        self._spent = Lock()  # held while it computes, and then for good unless it is reusable

    def set_input(self, index: int, declared: Declared | None, buffer: memoryview | None) -> None:
        self._set(self._inputs, "input", index, declared, buffer)

    def set_output(self, index: int, declared: Declared | None, buffer: memoryview | None) -> None:
        self._set(self._outputs, "output", index, declared, buffer)

    def set_input_from_memory(
        self, index: int, declared: Declared | None, memory: Memory, offset: int, length: int
    ) -> None:
        self._set(self._inputs, "input", index, declared, self._part(memory, offset, length))

    def set_output_from_memory(
        self, index: int, declared: Declared | None, memory: Memory, offset: int, length: int
    ) -> None:
        self._set(self._outputs, "output", index, declared, self._part(memory, offset, length))

    def enable_padding(self, enable: bool) -> None:
        self._require_open()
        if self._count:
            raise StateError("padding must be chosen before any input or output is set")
        self._is_padded = enable

    def set_reusable(self, reusable: bool) -> None:
        self._require_open()
        self._is_reusable = reusable

    def set_timed(self, timed: bool) -> None:
        self._compilation.require_one_device()
        self._require_open()
        self._is_timed = timed

    def set_timeout(self, nanoseconds: int) -> None:
        self._compilation.require_one_device()
        self._require_open()
        self._timeout = _seconds(nanoseconds)

    def set_loop_timeout(self, nanoseconds: int) -> None:
        self._require_open()
        self._loop_timeout = nanoseconds * NANOSECOND

    def compute(self) -> None:
        self._run(self._begin(), self._timeout and perf_counter() + self._timeout)

    def compute_in(self, burst: Burst) -> None:
        if burst.compiled is not self._compiled:
            raise InputError("the burst and the execution belong to different compilations")
        if not burst.busy.acquire(False):
            raise StateError("the burst is serving another computation")
        try:
            self.compute()
        finally:
            burst.busy.release()

    def start(self) -> Event:
        return self._launch(self._begin())

    def start_after(self, events: Sequence[Event], nanoseconds: int) -> Event:
        allowance = _seconds(nanoseconds)
        return self._launch(self._begin(True, allowance), events, allowance)

    def output_rank(self, index: int) -> int | Insufficient:
        dimensions, is_sufficient = self._shape(index)
        return len(dimensions) if is_sufficient else Insufficient(len(dimensions))

    def output_dimensions(self, index: int) -> tuple[int, ...] | Insufficient:
        dimensions, is_sufficient = self._shape(index)
        if not dimensions:
            raise InputError(f"output {index} is a scalar, so it has no dimensions")
        return dimensions if is_sufficient else Insufficient(dimensions)

    def duration(self, code: int) -> int:
        DURATIONS.name_of(code)
        if self._duration is None:
            raise StateError("a duration is known only after a timed computation has succeeded")
        return round(self._duration / NANOSECOND)

    def _require_open(self) -> None:
        if self._has_started:
            raise StateError("the execution cannot change once it has been started")

    def _part(self, memory: Memory, offset: int, length: int) -> memoryview | DeviceBuffer:
        self._require_open()
        if isinstance(memory, Pool):
            return Location(memory, offset, length).bytes.data
        if offset or length:
            raise InputError("memory from a description takes an offset and a length of 0")
        return memory

    def _set(
        self,
        arguments: list[object],
        role: str,
        index: int,
        declared: Declared | None,
        given: memoryview | DeviceBuffer | None,
    ) -> None:
        self._require_open()
        form = self._compilation.form(role, index, declared)
        if given is not None and not form.size and role == "input":
            shape = spell(form.operand.shape)
            raise InputError(f"{form.what} has {shape}, so its type must give every dimension")
        if arguments[index] is not _UNSET:
            raise StateError(f"{form.what} is already set")
        place: object = given
        if isinstance(given, memoryview):
            place = self._place(role, form, given)
        elif given is not None:
            given._as(self._compiled, role, index, form.operand)
        if given is not None:
            place = Argument(place, form.added) if form.added else place
            if not form.size:
                self._has_unknown_output = True
        arguments[index] = place
        self._count += 1

    def _place(self, role: str, form: Form, buffer: memoryview) -> object:
        what, operand, size, _ = form
        length = len(buffer)
        if not length:
            raise InputError(f"{what} is given no bytes")
        if size and length != size and (length < size or not self._is_padded):
            hint = "" if length < size else ", and padding is not enabled"
            raise InputError(f"{what} has {size} bytes, but is given {length}{hint}")
        if role == "output" and buffer.readonly:
            raise InputError(f"{what} lies in read-only memory")
        if size and operand.dtype.kind != "b":  # only in a location is any byte but 0 true
            return np.ndarray(operand.shape, operand.dtype, buffer)  # type: ignore[arg-type]
        return Location(Pool(buffer), 0, size or length)

    def _begin(self, waits: bool = False, allowance: float | None = None) -> runtime.Execution:
        """Claims the execution. As in NNAPI, a start that is refused uses it up too."""
        if not self._spent.acquire(False):
            cause = "is still computing" if self._is_reusable else "is not reusable"
            raise StateError(f"the execution has been started, and {cause}")
        self._has_started = True
        self._shapes = self._duration = None
        try:
            if allowance:
                self._compilation.require_one_device()
            if waits and self._has_unknown_output:
                raise InputError("an execution with dependencies needs every output's dimensions")
            if self._bound is None or allowance:
                self._bound = self._bind(self._timeout or allowance)
            return self._bound
        except BaseException:
            self._end()
            raise

    def _bind(self, timeout: float | None) -> runtime.Execution:
        """Only one that is made with a timeout looks at the clock between steps."""
        if self._count < len(self._inputs) + len(self._outputs):
            for role, arguments in ("input", self._inputs), ("output", self._outputs):
                for index, argument in enumerate(arguments):
                    if argument is _UNSET:
                        raise InputError(f"{role} {index} is not set")
        return runtime.Execution(
            self._compiled,
            self._inputs,
            self._outputs,
            timeout=timeout,
            loop_timeout=self._loop_timeout,
        )

    def _run(
        self, bound: runtime.Execution, deadline: float | None, events: Sequence[Event] = ()
    ) -> None:
        try:
            self._shapes = bound._compute(deadline, events)
            if self._is_timed:
                self._duration = bound.duration
        except OutputSizeError as error:
            self._shapes = error.shapes
            raise
        except (InputError, UnsupportedError) as error:  # it is too late for BAD_DATA
            raise ExecutionError(str(error)) from None
        finally:
            self._end()

    def _end(self) -> None:
        if self._is_reusable:
            self._spent.release()

    def _launch(
        self, bound: runtime.Execution, events: Sequence[Event] = (), allowance: float | None = None
    ) -> Event:
        done, deadline = Event(), self._timeout and perf_counter() + self._timeout

        def work() -> None:
            limit = min(deadline or math.inf, perf_counter() + allowance) if allowance else deadline
            try:
                self._run(bound, limit, events)
            except BaseException as error:
                done.set_exception(error)
            else:
                done.set_result(None)

        try:
            when_done(events, deadline, work)
        except MemoryError:
            self._end()
            raise
        return done

    def _shape(self, index: int) -> OutputShape:
        if self._shapes is None:
            raise StateError("output shapes are known only after a computation has found them")
        if not 0 <= index < len(self._shapes):
            raise InputError(f"there is no output {index}: the model has {len(self._shapes)}")
        return self._shapes[index]
