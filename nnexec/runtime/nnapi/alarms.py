"""Calls functions at their deadlines, all from one thread."""

import os
import sys
from collections.abc import Callable
from heapq import heapify, heappop, heappush
from itertools import count
from threading import TIMEOUT_MAX, Condition, Thread
from time import perf_counter

from nnexec.errors import out_of_memory


class Alarms:
    """The thread starts with the first alarm, and does not keep the process from exiting."""

    def __init__(self) -> None:
        self._keys = count()
        self.reset()

    def reset(self) -> None:
        """For a forked child, which has no thread and may have inherited a held lock."""
        self._changed = Condition()
        self._functions: dict[int, Callable[[], None]] = {}
        self._deadlines: list[tuple[float, int]] = []  # a heap, with some cancelled keys in it
        self._thread: Thread | None = None

    def set(self, deadline: float, function: Callable[[], None]) -> int:
        """Returns a key for `cancel`. The deadline is a time of `perf_counter`."""
        with self._changed:
            if not (self._thread and self._thread.is_alive()):
                self._thread = Thread(target=self._serve, name="nnexec-alarms", daemon=True)
                try:
                    self._thread.start()
                except RuntimeError as error:  # there is no room for its stack
                    raise out_of_memory(error) from None
            key = next(self._keys)
            heappush(self._deadlines, (deadline, key))
            if self._deadlines[0][1] == key:
                self._changed.notify()
            self._functions[key] = function
        return key

    def cancel(self, key: int | None) -> None:
        """Lets go of the alarm's function, if it has not been called."""
        if key is None:
            return
        with self._changed:
            self._functions.pop(key, None)
            if len(self._deadlines) > 2 * len(self._functions):
                self._deadlines = [each for each in self._deadlines if each[1] in self._functions]
                heapify(self._deadlines)

    def _wait_for_next(self) -> Callable[[], None]:
        with self._changed:
            while True:
                left = self._deadlines[0][0] - perf_counter() if self._deadlines else TIMEOUT_MAX
                if left >= 0:
                    self._changed.wait(min(left, TIMEOUT_MAX / 2))
                elif function := self._functions.pop(heappop(self._deadlines)[1], None):
                    return function

    def _serve(self) -> None:
        while True:
            try:
                self._wait_for_next()()
            except Exception:  # the other alarms must still ring
                sys.excepthook(*sys.exc_info())


ALARMS = Alarms()
os.register_at_fork(after_in_child=ALARMS.reset)
