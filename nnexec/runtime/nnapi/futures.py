"""Starts work once other futures are done. No thread waits for them, so none can deadlock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import Lock, Timer
from time import perf_counter
from typing import Any

from nnexec.errors import out_of_memory


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="nnexec")


# A forked child has none of its parent's threads.
os.register_at_fork(after_in_child=_executor.cache_clear)


def when_done(
    futures: Sequence[Future[Any]], deadline: float | None, work: Callable[[], None]
) -> None:
    """Calls `work` once on a worker, when the futures are all done or the deadline has passed."""
    unclaimed, pending, guard = Lock(), {future for future in futures if not future.done()}, Lock()
    unstarted = Lock()

    def submit() -> None:
        if not unclaimed.acquire(blocking=False):
            return
        if timer:
            timer.cancel()
        try:
            _executor().submit(work_once)
        except RuntimeError:  # the interpreter is shutting down, or has no memory for a thread
            work_once()

    def work_once() -> None:
        """An executor that fails to start a thread still keeps the work for its next one."""
        if unstarted.acquire(blocking=False):
            work()

    def count(future: Future[Any]) -> None:
        with guard:
            pending.remove(future)
            if pending:
                return
        submit()

    timer = Timer(deadline - perf_counter(), submit) if pending and deadline is not None else None
    if timer:
        timer.daemon = True
        try:
            timer.start()
        except RuntimeError as error:  # there is no room for its stack
            raise out_of_memory(error) from None
    if not pending:
        submit()
    for future in list(pending):
        future.add_done_callback(count)
