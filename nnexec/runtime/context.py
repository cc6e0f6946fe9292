"""The owner of a model's state."""

from contextlib import nullcontext
from typing import Any

from nnexec._kernels.call import Caller, State
from nnexec.runtime.entry_point import EntryPoint
from nnexec.runtime.entry_points import EntryPoints


class StateOwner(Caller):
    """One set of a model's variables. kernels/host/caller.pxi has `run`."""

    _main: EntryPoint

    def __init__(self, entry_points: EntryPoints) -> None:
        super().__init__(entry_points.main, entry_points.initial_state, entry_points.is_stateful)
        self._entry_points, self._entry_point = entry_points, entry_points.find

    def reset(self) -> None:
        """Returns every variable to what it was before the first run."""
        self.__setstate__(self._entry_points.initial_state)

    def __getstate__(self) -> State:
        return self._state

    def __setstate__(self, state: State) -> None:
        with self._lock or nullcontext():
            self._state = state


class Context(StateOwner):
    """A model's variables, which last from one run to the next. `Compilation.context` makes one.

    Its runs take turns, so threads may share it. A run that fails leaves the variables unchanged.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return Context, (self._entry_points,), self._state
