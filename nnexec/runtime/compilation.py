"""`compile`, and the object that it returns. With a warm cache, neither imports the planner."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nnexec._kernels.call import DefaultFloats, Run
from nnexec.errors import InputError, guard_memory, naming
from nnexec.graph import Array, Model
from nnexec.ops.limits import Limits, given_limits
from nnexec.runtime.context import Context, StateOwner
from nnexec.runtime.entry_points import EntryPoints
from nnexec.runtime.settings import MAX_THREADS, Carry, Settings, listed, whole_number

if TYPE_CHECKING:
    from nnexec.drivers.registry import Choice
    from nnexec.program.plan import Step


class Compilation(StateOwner):
    """A model made ready to run. Many threads may call it at once.

    If the model has variables, `run` uses a set of the compilation's own, one call at a time. All
    else about a compilation never changes.

    `steps` and `arena_bytes` cover what could be planned when compiling. An IF or a WHILE is a
    step whose driver is "runtime", followed by its subgraphs' steps. Operations that wait for
    shapes or parameters are such a step too, named "deferred".
    """

    def __init__(self, entry_points: EntryPoints) -> None:
        super().__init__(entry_points)
        self.arena_bytes, self.isa = entry_points.arena_bytes, entry_points.isa

    @cached_property
    def steps(self) -> tuple["Step", ...]:
        return tuple(self._main.steps)

    def context(self) -> Context:
        """A fresh set of the model's variables, with a `run` of its own."""
        return Context(self._entry_points)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model, the options and the variables. Loading it compiles again."""
        return Compilation, (self._entry_points,), self.__getstate__()

    @guard_memory
    def profile(
        self, /, *arrays: Array | None, repeats: int = 20, signature: str | None = None
    ) -> list[tuple["Step", float]]:
        """Each step that runs, in order, with its median time in seconds for a whole run."""
        from nnexec.program.plan import RUNTIME
        from nnexec.runtime.running.record import steps_taken

        entry, context, samples = self._entry_point(signature), self.context(), []
        inputs = entry.arrange(arrays, {})
        repeats = whole_number("repeats", repeats, 1, 2**31)
        for _ in range(repeats + self._entry_points.is_stateful):  # a first run sets up variables
            record: dict[object, Any] = {}
            context._invoke(entry, inputs, None, Run(None, entry.loop_seconds, record, True))
            samples.append(steps_taken(record))
        return [
            (step, float(np.median([each.get(key, (step, 0))[1] for each in samples[-repeats:]])))
            for key, (step, _) in samples[-1].items()
            if step.driver != RUNTIME
        ]


def compile(
    model: Model,
    *,
    threads: int = 1,
    drivers: "Choice" = None,
    keep: Iterable[int] = (),
    without: Iterable[str] = (),
    arithmetic: str = "litert",
    limits: Limits | None = None,
    carry: Carry = (),
    cache: str | os.PathLike[str] | None = None,
) -> Compilation:
    """Checks the model, packs its weights and plans its memory, as far as its shapes are known.

    Each operation goes to the cheapest driver that claims it or, if `drivers` lists names or Driver
    objects, to the first of those that does. `keep` lists tensors, by their indices in the file,
    that `run` returns after the outputs. `without` names optimizations to switch off; none of them
    changes a quantized result. `arithmetic` is "litert" or "micro", to reproduce those reference
    kernels, or "accurate". `limits` bound the model and its runs. `carry` names tensors that are
    both an input and an output, or maps input names to output names; each context then keeps those.
    `cache` is a folder, in which the result is saved and from which it is mapped the next time.
    """
    if not isinstance(model, Model):
        raise InputError(f"compile takes a Model from nnexec.load, not {type(model).__name__}")
    settings = Settings(
        whole_number("threads", threads, 1, MAX_THREADS),
        listed(drivers),
        listed(keep),
        listed(without),
        arithmetic,
        given_limits(limits),
        listed(carry),
    )
    return compile_with(model, settings, cache)


@guard_memory
def compile_with(model: Model, settings: Settings, cache: object) -> Compilation:
    with DefaultFloats():  # modules compute constants as they are imported
        if cache is None:
            from nnexec.runtime.planned import plan_entry_points

            entry_points: EntryPoints = plan_entry_points(model, settings)
        else:
            from nnexec.runtime.caching.lookup import cached_entry_points

            entry_points = cached_entry_points(model, settings, cache)
    with naming(model.name):
        return Compilation(entry_points)


def cache_of_environment() -> str | None:
    """For callers that have no argument to name one with."""
    return os.environ.get("NNEXEC_CACHE") or None
