"""The owner of a model's state."""

from contextlib import nullcontext
from typing import Any

from nnexec._kernels.call import Caller, State, TensorBuffer
from nnexec.errors import InputError, guard_memory
from nnexec.graph import Array
from nnexec.graph.carried import Carried, is_carried
from nnexec.runtime.arguments import as_accepted, as_buffer, checked_array
from nnexec.runtime.entry_point import EntryPoint
from nnexec.runtime.entry_points import EntryPoints


class StateOwner(Caller):
    """One set of a model's variables. kernels/host/caller.pxi has `run`."""

    _main: EntryPoint

    def __init__(self, entry_points: EntryPoints) -> None:
        super().__init__(entry_points.main, entry_points.new_state(), entry_points.is_stateful)
        self._entry_points, self._entry_point = entry_points, entry_points.find

    def reset(self) -> None:
        """Returns every variable and carried tensor to what it was before the first run."""
        self.__setstate__(self._entry_points.new_state())

    @property
    def carried(self) -> tuple[str, ...]:
        """The names of the carried tensors, as inputs."""
        return tuple(self._entry_points.carried)

    @guard_memory
    def get_carried(self, name: str) -> Array:
        """A copy of a carried tensor."""
        key = self._find_carried(name).key
        with self._lock or nullcontext():
            return self._state[key].copy()

    @guard_memory
    def set_carried(self, name: str, value: Array) -> None:
        """Copies an array, which the input would accept, to a carried tensor."""
        carried = self._find_carried(name)
        operand, what = as_accepted(carried.operand), f"carried tensor {name!r}"
        array = checked_array("input", None, operand, value, what)
        buffer = as_buffer(carried.inputs[0][1], operand, array, self._main.limits, what)
        with self._lock or nullcontext():
            self._state = State(self._state.values | {carried.key: buffer})

    def _find_carried(self, name: object) -> Carried:
        if not (isinstance(name, str) and name in self._entry_points.carried):
            raise InputError(f"{name!r} is not one of the carried tensors: {list(self.carried)}")
        return self._entry_points.carried[name]

    @guard_memory
    def __getstate__(self) -> State:
        if not self._entry_points.carried:
            return self._state
        with self._lock or nullcontext():  # runs write over these, so no two owners may share one
            values = self._state.values
            copies = {k: TensorBuffer.copy_of(values[k].array) for k in values if is_carried(k)}
            return State(values | copies)

    def __setstate__(self, state: State) -> None:
        with self._lock or nullcontext():
            self._state = state


class Context(StateOwner):
    """A model's variables and carried tensors, which last from one run to the next.
    `Compilation.context` makes one.

    Its runs take turns, so threads may share it. A run that fails leaves the variables unchanged,
    but may have updated some of the carried tensors.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return Context, (self._entry_points,), self.__getstate__()
