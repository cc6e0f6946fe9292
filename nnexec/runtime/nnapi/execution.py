"""A compilation with its arguments, ready to compute."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from numbers import Real
from threading import TIMEOUT_MAX, Lock
from time import perf_counter
from typing import Any, cast

import numpy as np

from nnexec._kernels.call import Run, TensorBuffer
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
from nnexec.program.plan import Step
from nnexec.program.runnable import Runnable
from nnexec.runtime.arguments import describe
from nnexec.runtime.compilation import Compilation
from nnexec.runtime.entry_point import EntryPoint
from nnexec.runtime.nnapi.buffer import DeviceBuffer
from nnexec.runtime.nnapi.futures import Once, when_done
from nnexec.runtime.nnapi.request import (
    Argument,
    locate,
    stated_shapes,
    unwrapped,
    with_dimensions,
)
from nnexec.runtime.outputs import Output, deliver
from nnexec.runtime.running.record import steps_taken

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
    _shapes: Shapes | None = None
    _duration: float | None = None
    _record: dict[object, Any]
    _match: tuple[Runnable, list[Array], list[Array]] | None = None  # if arguments are plain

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
        entry = self._entry = compilation._main
        self._loop_timeout = entry.loop_seconds
        if loop_timeout is not None:
            most = max(entry.rules.most_loop_seconds, entry.limits.loop_seconds or 0)
            self._loop_timeout = _seconds("loop_timeout", loop_timeout, most)
        self._compilation = compilation
        self._busy = Lock()
        if match := _plain_match(entry, inputs, outputs):
            self._match = match
            return
        self._buffers: dict[tuple[str, int], tuple[DeviceBuffer, Operand]] = {}
        bound = self._bind("input", entry.inputs, inputs)
        self._inputs = [place if isinstance(place, np.ndarray) else None for place, _ in bound]
        self._outputs = self._bind("output", entry.outputs, outputs)
        uses = [buffer for buffer, _ in self._buffers.values()]
        for (role, position), (buffer, operand) in self._buffers.items():
            if role == "output" and uses.count(buffer) > 1:
                what = describe(role, position, operand)
                raise InputError(f"the buffer of {what} is also another argument's")

    def _bind(self, role: str, operands: Sequence[Operand], given: object) -> list[Output]:
        if not isinstance(given, list | Sequence) or len(given) != len(operands):
            raise InputError(f"{role}s must be a list of {len(operands)}, one for each {role}")
        bound, may_omit = [], self._entry.rules.inputs_may_be_omitted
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
            elif place is not None or (role == "input" and not may_omit):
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
        work = Once(partial(self._fulfil, future, awaited, deadline))

        def withdraw(done: Future[Shapes]) -> None:
            """Cancelled work ends at once, so that no alarm keeps the execution alive."""
            if done.cancelled():
                self._busy.release()
                work()

        future.add_done_callback(withdraw)
        try:
            when_done(awaited, deadline, work)
        except BaseException as error:
            future.cancel()  # which frees the execution
            if isinstance(error, MemoryError):
                raise out_of_memory(error) from None
            raise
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
        if self._match and not self._match[0].has_branches:
            return tuple(self._match[0].steps)
        return tuple(step for step, _ in steps_taken(self._record).values())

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
            if self._match:
                if awaited or deadline:
                    _check_ready(awaited, deadline)
                plan, inputs, outputs = self._match
                run = self._new_run(deadline) if deadline or plan.has_branches else None
                self._compilation._invoke(self._entry, inputs, outputs, run)
                shapes = plan.output_shapes
            else:
                shapes = self._compute_request(self._new_run(deadline), awaited)
        except MemoryError as error:
            raise out_of_memory(error) from None
        self._shapes, self._duration = shapes, perf_counter() - start
        return shapes

    def _new_run(self, deadline: float | None) -> Run:
        self._record = {}
        return Run(deadline, self._loop_timeout, self._record)

    def _compute_request(self, run: Run, awaited: Sequence[Future[Any]]) -> Shapes:
        arrays = list(self._inputs)
        written: Sequence[Array | None] = [None] * len(self._outputs)

        def accept(results: Sequence[TensorBuffer]) -> tuple[Shapes, list[Array]]:
            values = [each.array for each in results]
            return deliver(self._outputs, values), values

        try:
            _check_ready(awaited, run.deadline)
            for (role, k), (buffer, operand) in self._buffers.items():
                if role == "input":
                    arrays[k] = buffer._read(operand, f"the buffer of {describe(role, k, operand)}")
            inputs = list(map(_canonical, arrays))
            shapes, written = self._compilation._invoke(self._entry, inputs, accept, run)
            return cast(Shapes, shapes)
        except OutputSizeError as error:
            self._shapes = error.shapes
            raise
        finally:
            for (role, k), (buffer, _) in self._buffers.items():
                if role == "output":
                    buffer._store(written[k])


def _plain_match(
    entry: EntryPoint, inputs: Sequence[object], outputs: Sequence[object]
) -> tuple[Runnable, list[Array], list[Array]] | None:
    """The plan whose ports the arguments match exactly, and arrays over them."""
    if type(inputs) is not list or type(outputs) is not list:
        return None
    plan = entry.declared_plan
    if not entry.is_fixed:
        try:
            plan = entry.plan_for(stated_shapes(inputs)) or plan
        except TypeError:  # the general path says what is wrong
            return None
    if not plan or plan.is_guess:
        return None
    sources, targets = unwrapped(plan.inputs, inputs), unwrapped(plan.outputs, outputs)
    return (plan, sources, targets) if plan.matches(sources, targets) else None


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
