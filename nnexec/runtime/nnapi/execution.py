"""A compilation with its arguments, ready to compute."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import chain
from numbers import Real
from threading import TIMEOUT_MAX, Lock
from time import perf_counter
from typing import Any

import numpy as np

from nnexec.drivers.protocol import Step
from nnexec.errors import (
    DeadlineError,
    ExecutionError,
    InputError,
    OutputShape,
    OutputSizeError,
    ResultCode,
    StateError,
    out_of_memory,
)
from nnexec.graph import Array, Operand
from nnexec.runtime.arguments import describe
from nnexec.runtime.compilation import Compilation
from nnexec.runtime.nnapi.buffer import DeviceBuffer
from nnexec.runtime.nnapi.futures import when_done
from nnexec.runtime.nnapi.request import Argument, Output, deliver, locate, with_dimensions
from nnexec.runtime.running.executable import Planned
from nnexec.runtime.running.run import MAX_LOOP_TIMEOUT, Run

Shapes = tuple[OutputShape, ...]


def _seconds(name: str, value: float, most: float) -> float:
    if not isinstance(value, Real) or not value >= 0:
        raise InputError(f"{name} must be a number of seconds, 0 or more, not {value!r}")
    return float(min(value, most))


class Execution:
    """Binds an argument to each input and output. It may be computed again and again.

    An argument is a NumPy array, a Pool, a Location or a DeviceBuffer; one of those in an Argument,
    with dimensions; or None, which omits it. Its memory is read or written at each computation.
    `timeout` bounds each computation, and `loop_timeout` each WHILE, in seconds.
    """

    # PyTorch makes an execution for each inference, so what is rarely set is not set each time.
    _timeout = 0.0
    _loop_timeout: float | None = None
    _shapes: Shapes | None = None
    _duration: float | None = None
    _steps: Iterable[Sequence[Step]] = ()
    _shortcut: tuple[Planned, tuple[list[Array], list[Array]]] | None = None

    def __init__(
        self,
        compilation: Compilation,
        inputs: Sequence[object],
        outputs: Sequence[object],
        *,
        timeout: float | None = None,
        loop_timeout: float | None = None,
    ) -> None:
        if not isinstance(compilation, Compilation):
            raise InputError(f"an execution needs a Compilation, not {type(compilation).__name__}")
        if timeout is not None:
            self._timeout = _seconds("timeout", timeout, TIMEOUT_MAX / 2)
        if loop_timeout is not None:
            most = MAX_LOOP_TIMEOUT if compilation._may_omit else math.inf
            most = max(most, compilation._limits.loop_seconds or 0)
            self._loop_timeout = _seconds("loop_timeout", loop_timeout, most)
        self._compilation = compilation
        self._busy = Lock()
        planned = None if self._timeout else compilation._planned_for(inputs)
        if planned and (arrays := planned.arrays(inputs, outputs)):
            self._shortcut = planned, arrays
            return
        self._buffers: dict[tuple[str, int], tuple[DeviceBuffer, Operand]] = {}
        bound = self._bind("input", compilation._inputs, inputs)
        self._inputs = [place if isinstance(place, np.ndarray) else None for place, _ in bound]
        self._outputs = self._bind("output", compilation._outputs, outputs)
        uses = [buffer for buffer, _ in self._buffers.values()]
        for (role, position), (buffer, operand) in self._buffers.items():
            if role == "output" and uses.count(buffer) > 1:
                what = describe(role, position, operand)
                raise InputError(f"the buffer of {what} is also another argument's")

    def _bind(self, role: str, operands: Sequence[Operand], given: object) -> list[Output]:
        if not isinstance(given, list | Sequence) or len(given) != len(operands):
            raise InputError(f"{role}s must be a list of {len(operands)}, one for each {role}")
        bound = []
        for position, (operand, place) in enumerate(zip(operands, given, strict=True)):
            if isinstance(place, Argument):
                place, dimensions = place
                what = describe(role, position, operand)
                operand = with_dimensions(operand, dimensions, what)
                if place is None and len(dimensions):
                    raise InputError(f"{what} is omitted, so it cannot have dimensions")
            if isinstance(place, DeviceBuffer):
                operand = place._as(self._compilation, role, position, operand)
                self._buffers[role, position] = place, operand
                place = None
            elif place is not None or (role == "input" and not self._compilation._may_omit):
                place = locate(role, position, operand, place)
            bound.append(Output(place, operand))
        return bound

    def compute(self) -> Shapes:
        """Runs the model, and returns the outputs' shapes."""
        if self._busy.locked():
            raise StateError("the execution is still computing")
        with self._busy:  # Ctrl-C could fall between `acquire` and a `try`, and leave it held
            self._shapes = self._duration = None
            return self._compute(perf_counter() + self._timeout if self._timeout else None)

    def start(self, after: Iterable[Future[Any]] = ()) -> Future[Shapes]:
        """Computes on another thread once all the futures in `after` have succeeded."""
        awaited = list(after) if isinstance(after, Iterable) else [after]
        if not all(isinstance(each, Future) for each in awaited):
            raise InputError("after must be a list of concurrent.futures.Future")
        self._claim()
        deadline = perf_counter() + self._timeout if self._timeout else None
        future: Future[Shapes] = Future()
        future.add_done_callback(lambda _: self._busy.release() if future.cancelled() else None)
        try:
            when_done(awaited, deadline, partial(self._fulfil, future, awaited, deadline))
        except MemoryError as error:
            future.cancel()  # which frees the execution
            raise out_of_memory(error) from None
        return future

    @property
    def output_shapes(self) -> Shapes:
        """From the last computation, if it succeeded or raised OutputSizeError."""
        if self._shapes is None:
            raise StateError("output shapes are known only after a computation has found them")
        return self._shapes

    @property
    def duration(self) -> float:
        """The seconds that the last computation took, less any wait for other futures."""
        if self._duration is None:
            raise StateError("a duration is known only after a computation has succeeded")
        return self._duration

    @property
    def steps(self) -> tuple[Step, ...]:
        """Those that the last computation ran, in any subgraph. A loop's are listed once."""
        if self._shapes is None:
            raise StateError("the steps that ran are known only after a computation")
        return tuple(self._shortcut[0].plan.steps if self._shortcut else chain(*self._steps))

    def _claim(self) -> None:
        if not self._busy.acquire(False):
            raise StateError("the execution is still computing")
        self._shapes = self._duration = None

    def _fulfil(
        self, future: Future[Shapes], awaited: Sequence[Future[Any]], deadline: float | None
    ) -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            try:
                shapes = self._compute(deadline, awaited)
            finally:
                self._busy.release()  # first, since whoever waits may compute again at once
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(shapes)

    def _compute(self, deadline: float | None, awaited: Sequence[Future[Any]] = ()) -> Shapes:
        start = perf_counter()
        try:
            if self._shortcut:
                if awaited:
                    _check_ready(awaited, deadline)
                planned, arrays = self._shortcut
                planned.runner(*arrays)
                shapes = planned.shapes
            else:
                shapes = self._compute_request(deadline, awaited)
        except MemoryError as error:
            raise out_of_memory(error) from None
        self._shapes, self._duration = shapes, perf_counter() - start
        return shapes

    def _compute_request(self, deadline: float | None, awaited: Sequence[Future[Any]]) -> Shapes:
        arrays = list(self._inputs)
        written: Sequence[Array | None] = [None] * len(self._outputs)
        try:
            _check_ready(awaited, deadline)
            for (role, k), (buffer, operand) in self._buffers.items():
                if role == "input":
                    arrays[k] = buffer._read(operand, f"the buffer of {describe(role, k, operand)}")
            usual = self._compilation._main.loop_timeout
            run = Run(deadline, usual if self._loop_timeout is None else self._loop_timeout)
            self._steps = run.steps.values()
            shapes, written = self._compilation._evaluate(
                list(map(_canonical, arrays)),
                run,
                lambda results: (deliver(self._outputs, results), results),
            )
            return shapes
        except OutputSizeError as error:
            self._shapes = error.shapes
            raise
        finally:
            for (role, k), (buffer, _) in self._buffers.items():
                if role == "output":
                    buffer._store(written[k])


def _canonical(array: Array | None) -> Array | None:
    """In a pool, any byte but 0 is true."""
    if array is not None and array.dtype.kind == "b":
        return np.asarray(array.view(np.uint8) != 0)
    return array


def _check_ready(awaited: Sequence[Future[Any]], deadline: float | None) -> None:
    for future in awaited:
        if future.done() and (future.cancelled() or future.exception()):
            cause = None if future.cancelled() else future.exception()
            raise ExecutionError("a future that it waited for failed or was cancelled") from cause
    late = deadline is not None and perf_counter() > deadline
    if late or not all(future.done() for future in awaited):
        code = ResultCode.MISSED_DEADLINE_PERSISTENT
        raise DeadlineError("the deadline passed before the execution began", code)
