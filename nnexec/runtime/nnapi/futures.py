"""Starts work once other futures are done. No worker waits for them, so none can deadlock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any

from nnexec.runtime.nnapi.alarms import ALARMS


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="nnexec")


# A forked child has none of its parent's threads.
os.register_at_fork(after_in_child=_executor.cache_clear)


class Once:
    """Calls a function the first time that it is called, on any thread, and then lets it go."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function: Callable[[], None] | None = function
        self._unclaimed = Lock()

    def claim(self) -> Callable[[], None] | None:
        if not self._unclaimed.acquire(blocking=False):
            return None
        function, self._function = self._function, None
        return function

    def __call__(self) -> None:
        if function := self.claim():
            function()


def _submit(work: Callable[[], None]) -> None:
    once = Once(work)  # an executor that fails to start a thread keeps the work for its next one
    try:
        _executor().submit(once)
    except (RuntimeError, MemoryError):  # the interpreter is shutting down, or has no room
        once()


def when_done(
    futures: Sequence[Future[Any]], deadline: float | None, work: Callable[[], None]
) -> None:
    """Calls `work` once on a worker, when the futures are all done or the deadline has passed.

    If it runs out of memory, it raises MemoryError and never calls `work`.
    """
    pending = {future for future in futures if not future.done()}
    if not pending:
        _submit(work)
        return
    alarm = None

    def proceed() -> None:
        ALARMS.cancel(alarm)
        pending.clear()
        _submit(work)

    # A future keeps its callbacks for good, so they reach the work only through this.
    once = Once(proceed)

    def count(future: Future[Any]) -> None:
        pending.discard(future)
        if not pending:
            once()

    try:
        awaited = list(pending)
        alarm = None if deadline is None else ALARMS.set(deadline, once)
        for future in awaited:
            future.add_done_callback(count)
    except BaseException as error:
        ALARMS.cancel(alarm)
        # Work that has begun reports for itself, so only an interruption is worth raising then.
        if once.claim() or not isinstance(error, Exception):
            raise
