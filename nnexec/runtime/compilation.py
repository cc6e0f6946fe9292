"""`compile`, and the object that it returns."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnexec._kernels.call import Run
from nnexec.drivers import registry
from nnexec.drivers.native import OPTIMIZATIONS, NativeDriver
from nnexec.drivers.protocol import Driver, Options
from nnexec.drivers.reference import ReferenceDriver
from nnexec.errors import InputError, NnexecError, guard_memory, out_of_memory
from nnexec.graph import Array, Dialect, Lifetime, Model, Subgraph
from nnexec.memory.subbyte import is_packed, unpacked
from nnexec.ops.calls import check_file, check_size
from nnexec.ops.limits import Limits, given_limits
from nnexec.ops.node import Arithmetic
from nnexec.ops.reachability import reachable
from nnexec.ops.validation import check_support
from nnexec.program.plan import Step
from nnexec.runtime.carry import Carry, find_carried
from nnexec.runtime.context import Context, StateOwner
from nnexec.runtime.entry_points import EntryPoints, remake
from nnexec.runtime.planning.folding import constant_bytes
from nnexec.runtime.planning.subgraph import RUNTIME
from nnexec.runtime.running.record import steps_taken

MAX_THREADS = 256
ARITHMETICS = [each.value for each in Arithmetic]


class Compilation(StateOwner):
    """A model made ready to run. Many threads may call it at once.

    If the model has variables, `run` uses a set of the compilation's own, one call at a time. All
    else about a compilation never changes.

    `steps` and `arena_bytes` cover what could be planned when compiling. An IF or a WHILE is a
    step whose driver is "runtime", followed by its subgraphs' steps. Operations that wait for
    shapes or parameters are such a step too, named "deferred".
    """

    def __init__(
        self, model: Model, kept: Sequence[int], drivers: Sequence[Driver], options: Options
    ) -> None:
        if _shows_packed_weights(model, kept, drivers):
            model = unpacked(model)
        entry_points = EntryPoints(model, kept, drivers, options)
        super().__init__(entry_points)
        self.steps = tuple(entry_points.main.steps)
        self.arena_bytes = max((each.arena_bytes for each in entry_points.executables), default=0)
        self.isa = next((each.isa for each in drivers if isinstance(each, NativeDriver)), None)

    def context(self) -> Context:
        """A fresh set of the model's variables, with a `run` of its own."""
        return Context(self._entry_points)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model, the options and the variables. Loading it compiles again."""
        return remake, (Compilation, *self._entry_points.recipe), self.__getstate__()

    @guard_memory
    def profile(
        self, /, *arrays: Array | None, repeats: int = 20, signature: str | None = None
    ) -> list[tuple[Step, float]]:
        """Each step that runs, in order, with its median time in seconds for a whole run."""
        entry, context, samples = self._entry_point(signature), self.context(), []
        inputs = entry.arrange(arrays, {})
        repeats = _whole_number("repeats", repeats, 1, 2**31)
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
    drivers: registry.Choice = None,
    keep: Iterable[int] = (),
    without: Iterable[str] = (),
    arithmetic: str = "litert",
    limits: Limits | None = None,
    carry: Carry = (),
) -> Compilation:
    """Checks the model, packs its weights and plans its memory, as far as its shapes are known.

    Each operation goes to the cheapest driver that claims it or, if `drivers` lists names or Driver
    objects, to the first of those that does. `keep` lists tensors, by their indices in the file,
    that `run` returns after the outputs. `without` names optimizations to switch off; none of them
    changes a quantized result. `arithmetic` is "litert" or "micro", to reproduce those reference
    kernels, or "accurate". `limits` bound the model and its runs. `carry` names tensors that are
    both an input and an output, or maps input names to output names; each context then keeps those.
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
        constant_bytes=constant_bytes(model),
    )
    try:
        kept = _kept(model.main, keep)
        model = reachable(model, kept)
        if model.dialect is Dialect.LITERT:  # an NNAPI model was validated when it was finished
            check_support(model)
            check_file(model)
        check_size(model, options.limits)
        options = replace(options, carried=find_carried(model, carry))
        return Compilation(model, kept, chosen, options)
    except NnexecError as error:
        raise error._within(model.name) from None
    except MemoryError:
        raise out_of_memory()._within(model.name) from None


def _shows_packed_weights(model: Model, kept: Sequence[int], drivers: Sequence[Driver]) -> bool:
    """Only our own drivers can read them."""
    returned = [model.main.operands[index] for index in kept]
    for entry in model.signatures.values():
        returned += map(
            model.subgraphs[entry.subgraph].operands.__getitem__, entry.outputs.values()
        )
    return any(is_packed(each.value) for each in returned) or not all(
        isinstance(each, NativeDriver | ReferenceDriver) for each in drivers
    )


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
