"""The owner of a model's state."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from nnexec._kernels.call import Stream
from nnexec.errors import guard_memory, out_of_memory
from nnexec.graph import Array
from nnexec.runtime.entry_point import Door, Doors
from nnexec.runtime.running.executable import Planned, Residence
from nnexec.runtime.running.run import Run, Values
from nnexec.runtime.running.state import State

_Result = TypeVar("_Result")


class Context(Stream):
    """A model's variables, which last from one run to the next. `Compilation.context` makes one.

    Its runs take turns, so threads may share it. A run that fails leaves the variables unchanged.
    """

    # While runs repeat one plan, the variables stay in that plan's arena, and `_state` is stale.

    _out_of_memory = staticmethod(out_of_memory)

    def __init__(self, doors: Doors) -> None:
        super().__init__()
        self._doors = doors
        self._state = doors.initial_state()
        self._residence: Residence | None = None
        self._residences: WeakKeyDictionary[Planned, Residence] = WeakKeyDictionary()

    def reset(self) -> None:
        """Returns every variable to what it was before the first run."""
        with self._lock:
            self._runner = self._residence = None
            self._state = self._doors.initial_state()

    def __reduce__(self) -> tuple[Any, ...]:
        return Context, (self._doors,), self.__getstate__()

    @guard_memory
    def __getstate__(self) -> State:
        with self._lock:
            if self._residence:
                self._residence.store(self._state)
            return self._state.copy()

    def __setstate__(self, state: State) -> None:
        with self._lock:
            self._runner = self._residence = None
            self._state = state.copy()

    def _run(
        self, arrays: Sequence[object], named: dict[str, object], out: object, signature: object
    ) -> list[Array]:
        """`run`, for all but plain arrays that fit the last run's plan. The lock is held."""
        door = self._doors.find(signature)
        inputs, targets = door.arguments(arrays, named, out)
        residence = self._residence
        if residence and signature == self._signature and not targets and residence.fits(inputs):
            return residence.runner(inputs)
        results = self._evaluate(door, inputs, door.new_run(), partial(door.deliver, targets))
        # The run has counted, so its results must not be lost. Without an arena the next is slower.
        with suppress(MemoryError):
            self._settle(door.planned_for(inputs, self._state), signature)
        return results

    def _settle(self, planned: Planned | None, signature: object) -> None:
        """Moves the variables into the plan's arena, if they can stay there."""
        if planned and planned.ledger.is_steady:
            if planned not in self._residences:
                self._residences[planned] = Residence(planned)
            residence = self._residences[planned]
            residence.load(self._state)
            self._residence, self._runner, self._signature = residence, residence.runner, signature

    def _evaluate(
        self, door: Door, arrays: Values, run: Run, accept: Callable[[list[Array]], _Result]
    ) -> _Result:
        """The run counts only if `accept` takes its results. The lock is held."""
        if self._residence:
            self._residence.store(self._state)
            self._runner = self._residence = None
        run.state = self._state.copy()
        accepted = accept(door.evaluate(arrays, run))
        self._state = run.state
        return accepted
