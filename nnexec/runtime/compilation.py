"""`compile`, and the object that it returns."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from nnexec._kernels.call import Caller, Runner
from nnexec.drivers import registry
from nnexec.drivers.native import OPTIMIZATIONS, NativeDriver
from nnexec.drivers.protocol import Driver, Options, Step
from nnexec.errors import InputError, NnexecError, guard_memory, out_of_memory
from nnexec.graph import Array, Dialect, Lifetime, Model, Subgraph
from nnexec.ops.calls import check_file, check_size
from nnexec.ops.limits import Limits, given_limits
from nnexec.ops.node import Arithmetic
from nnexec.ops.validation import check_support
from nnexec.runtime.context import Context
from nnexec.runtime.entry_point import Doors, remake
from nnexec.runtime.planning.subgraph import RUNTIME
from nnexec.runtime.running.executable import Planned
from nnexec.runtime.running.run import Run, Values
from nnexec.runtime.running.state import State

MAX_THREADS = 256
ARITHMETICS = [each.value for each in Arithmetic]

_Result = TypeVar("_Result")


class Compilation(Caller):
    """A model made ready to run. Many threads may call it at once.

    If the model has variables, `run` uses a default context, one call at a time. All else about a
    compilation never changes.

    `steps` and `arena_bytes` cover what could be planned when compiling. An IF or a WHILE is a
    step whose driver is "runtime", followed by its subgraphs' steps. Operations that wait for
    shapes or parameters are such a step too, named "deferred".
    """

    _out_of_memory = staticmethod(out_of_memory)

    def __init__(
        self, model: Model, kept: Sequence[int], drivers: Sequence[Driver], options: Options
    ) -> None:
        self._doors = Doors(model, kept, drivers, options)
        self._drivers, self._subgraph = drivers, model.main
        self._limits = options.limits
        self._results = (*model.main.outputs, *kept)
        self._main = main = self._doors[None]
        self.steps = tuple(main.steps)
        self.arena_bytes = sum(plan.arena_bytes for plan in self._doors.routines.plans)
        self.isa = next((each.isa for each in drivers if isinstance(each, NativeDriver)), None)
        self._may_omit, self._inputs, self._outputs = main.may_omit, main.inputs, main.outputs
        self._default = Context(self._doors) if self._doors.is_stateful else None
        self._usual = None if self._default else main.usual
        super().__init__(self._usual.runner if self._usual else None, self._default)

    def context(self) -> Context:
        """A fresh set of the model's variables, with a `run` of its own."""
        return Context(self._doors)

    def reset(self) -> None:
        """Resets the variables that `run` uses, if the model has any."""
        if self._default:
            self._default.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model, the options and the variables. Loading it compiles again."""
        return remake, (Compilation, *self._doors.recipe), self.__getstate__()

    def __getstate__(self) -> State:
        return self._default.__getstate__() if self._default else State()

    def __setstate__(self, state: State) -> None:
        if self._default:
            self._default.__setstate__(state)

    @guard_memory
    def profile(
        self, /, *arrays: Array | None, repeats: int = 20, signature: str | None = None
    ) -> list[tuple[Step, float]]:
        """Each step that runs, in order, with its median time in seconds for a whole run."""
        door = self._doors.find(signature)
        inputs, _ = door.arguments(arrays, {}, None)
        repeats = _whole_number("repeats", repeats, 1, 2**31)
        state, samples = self._doors.initial_state(), []
        for _ in range(repeats + self._doors.is_stateful):  # a first run sets up the variables
            run = door.new_run(profiled=True)
            run.state = state
            door.evaluate(inputs, run)
            samples.append(run.seconds)
        return [
            (step, float(np.median([seconds[piece, k] for seconds in samples[-repeats:]])))
            for piece, steps in run.steps.items()
            for k, step in enumerate(steps)
            if step.driver != RUNTIME
        ]

    def _evaluate(
        self, arrays: Values, run: Run, accept: Callable[[list[Array]], _Result]
    ) -> _Result:
        if not self._default:
            return accept(self._main.evaluate(arrays, run))
        with self._default._lock:
            return self._default._evaluate(self._main, arrays, run, accept)

    def _run(
        self, arrays: Sequence[object], named: dict[str, object], out: object, signature: object
    ) -> list[Array]:
        """`run` without state, for anything but plain arrays that a whole plan is ready for."""
        door = self._doors.find(signature)
        inputs, targets = door.arguments(arrays, named, out)
        if not targets and (planned := door.planned_for(inputs)):
            return planned.runner(inputs)
        return door.deliver(targets, door.evaluate(inputs, door.new_run()))

    def _planned_for(self, inputs: Sequence[object]) -> Planned | None:
        """For an execution, whose arguments may leave their shapes to the model."""
        if self._default:
            return None
        return self._main.static or self._main.planned_for(inputs) or self._usual

    def _runner_for(self, arrays: Sequence[object], signature: object) -> Runner | None:
        planned = self._doors.find(signature).planned_for(arrays)
        return planned.runner if planned else None


def compile(
    model: Model,
    *,
    threads: int = 1,
    drivers: registry.Choice = None,
    keep: Iterable[int] = (),
    without: Iterable[str] = (),
    arithmetic: str = "litert",
    limits: Limits | None = None,
) -> Compilation:
    """Checks the model, packs its weights and plans its memory, as far as its shapes are known.

    Each operation goes to the cheapest driver that claims it or, if `drivers` lists names or Driver
    objects, to the first of those that does. `keep` lists tensors, by their indices in the file,
    that `run` returns after the outputs. `without` names optimizations to switch off; none of them
    changes a quantized result. `arithmetic` is whose quantized results to reproduce: "litert" or
    "micro". `limits` bound the model and its runs.
    """
    if not isinstance(model, Model):
        raise InputError(f"compile takes a Model from nnexec.load, not {type(model).__name__}")
    chosen = registry.choose(drivers)
    options = Options(
        _whole_number("threads", threads, 1, MAX_THREADS),
        frozenset(_known_names("without", without, OPTIMIZATIONS)),
        named=drivers is not None,
        arithmetic=Arithmetic(*_known_names("arithmetic", [arithmetic], ARITHMETICS)),
        limits=given_limits(limits),
    )
    try:
        if model.dialect is Dialect.LITERT:  # an NNAPI model was validated when it was finished
            check_support(model)
            check_file(model)
        check_size(model, options.limits)
        return Compilation(model, _kept(model.main, keep), chosen, options)
    except NnexecError as error:
        raise error._within(model.name) from None
    except MemoryError:
        raise out_of_memory()._within(model.name) from None


def _kept(main: Subgraph, keep: Iterable[int]) -> list[int]:
    listed = list(keep)
    if listed:
        valued = {index for operation in main.operations for index in operation.outputs}
        valued.update(main.inputs, (k for k, o in enumerate(main.operands) if o.value is not None))
        valued.update(k for k, o in enumerate(main.operands) if o.lifetime is Lifetime.VARIABLE)
        for index in listed:
            if not hasattr(index, "__index__") or index not in valued:
                raise InputError(f"cannot keep tensor {index!r}: no such tensor gets a value")
    return listed


def _known_names(argument: str, names: Iterable[str], known: Iterable[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if name not in known:
            raise InputError(f"{argument} has {name!r}, which is not one of {list(known)}")
    return listed


def _whole_number(argument: str, value: int, low: int, high: int) -> int:
    if not hasattr(value, "__index__") or not low <= value <= high:
        raise InputError(f"{argument} must be a whole number from {low} to {high}, not {value!r}")
    return operator.index(value)
