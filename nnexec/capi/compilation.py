"""ANeuralNetworksCompilation."""

import math
import os
from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

from nnexec import runtime
from nnexec.capi.codes import NANOSECOND, OEM_OPERATION, PREFERENCES, PRIORITIES
from nnexec.capi.devices import Device, by_cost, check_list, has_reference
from nnexec.capi.failing import FailingEntryPoints
from nnexec.capi.model import Declared, Model
from nnexec.errors import (
    DeadlineError,
    InputError,
    ModelError,
    NnexecError,
    StateError,
    UnsupportedError,
)
from nnexec.graph import Operand
from nnexec.runtime.arguments import describe, spell
from nnexec.runtime.nnapi.request import with_dimensions

_CACHE_LINE = 64
_MOST_FORMS = 1024


class Form(NamedTuple):
    """An input or an output, with the dimensions that a request adds."""

    what: str
    operand: Operand
    size: int  # in bytes, or 0 if it is unknown
    added: tuple[int, ...]  # empty if the model says as much


def _threads() -> int:
    threads = os.environ.get("NNEXEC_THREADS") or "1"
    if not threads.isdecimal():
        raise InputError(f"NNEXEC_THREADS must be a whole number, not {threads!r}")
    return int(threads)


class Compilation:
    def __init__(self, model: Model, devices: Sequence[Device] | None = None) -> None:
        if devices is not None:
            check_list(devices)
        self._model, self._devices = model.finished, devices
        self._fault, self._oem_operations = model.fault, model.oem_operations
        self._timeout = math.inf
        self._cache: str | None = None
        self._is_closed = False
        self._compiled: runtime.Compilation | None = None
        # PyTorch states its inputs' types again for each inference.
        self._forms: dict[tuple[str, int, Declared | None], Form] = {}

    @property
    def finished(self) -> runtime.Compilation:
        if self._compiled is None:
            cause = "it failed to finish" if self._is_closed else "it is not finished"
            raise StateError(f"the compilation cannot be used: {cause}")
        return self._compiled

    def require_open(self) -> None:
        if self._is_closed:
            raise StateError("the compilation cannot change after it is finished")

    def require_one_device(self) -> None:
        if len(self._devices or ()) != 1:
            raise InputError("deadlines and timing need a compilation for exactly one device")

    def set_preference(self, preference: int) -> None:
        self.require_open()
        PREFERENCES.name_of(preference)

    def set_priority(self, priority: int) -> None:
        self.require_open()
        PRIORITIES.name_of(priority)

    def set_caching(self, folder: str) -> None:
        """The token is not used: an entry is known by the model's content."""
        self.require_open()
        self._cache = folder or None

    def set_timeout(self, nanoseconds: int) -> None:
        self.require_open()
        self.require_one_device()
        self._timeout = nanoseconds * NANOSECOND or math.inf

    def finish(self) -> None:
        self.require_open()
        self._is_closed = True
        deadline = perf_counter() + self._timeout
        try:
            compiled = self._compile()
        except MemoryError:
            self._is_closed = False  # the caller may try again
            raise
        if perf_counter() > deadline:
            raise DeadlineError("the deadline passed while compiling")
        self._compiled = compiled

    def _compile(self) -> runtime.Compilation:
        model, devices = self._model, self._devices
        if self._oem_operations:
            raise UnsupportedError(
                f"{model.name}: operation {self._oem_operations[0]} is or calls an "
                f"{OEM_OPERATION}, which no device supports"
            )
        if self._fault:
            if devices and not has_reference(devices):
                raise ModelError(self._fault)
            return runtime.Compilation(FailingEntryPoints(model, self._fault))
        drivers = by_cost(model, devices) if devices else None
        return runtime.compile(model, threads=_threads(), drivers=drivers, cache=self._cache)

    def input_granule(self, index: int) -> int:
        """The preferred alignment, which is also the preferred padding."""
        self.form("input", index, None)
        return _CACHE_LINE

    def output_granule(self, index: int) -> int:
        self.form("output", index, None)
        return _CACHE_LINE

    def form(self, role: str, index: int, declared: Declared | None) -> Form:
        key = role, index, declared
        if (form := self._forms.get(key)) is None:
            if len(self._forms) >= _MOST_FORMS:
                self._forms.clear()
            form = self._forms[key] = self._new_form(*key)
        return form

    def _new_form(self, role: str, index: int, declared: Declared | None) -> Form:
        operands = self.finished._main.inputs if role == "input" else self.finished._main.outputs
        if not 0 <= index < len(operands):
            raise InputError(f"there is no {role} {index}: the model has {len(operands)}")
        operand = own = operands[index]
        what, dimensions = describe(role, index, own), declared[1] if declared else ()
        if declared:  # it must be valid, but only its dimensions count
            try:
                Model().declare(declared)
            except NnexecError as error:
                cause = str(error).removeprefix("model: operand 0: ")
                raise InputError(f"the type given for {what}: {cause}") from None
            operand = with_dimensions(own, dimensions, what)
            if tuple(size or 0 for size in operand.shape or ()) != dimensions:
                raise InputError(f"{what} has {spell(own.shape)}, but its type leaves some out")
        size = math.prod(operand.fixed_shape) * operand.dtype.itemsize if operand.is_fixed else 0
        return Form(what, operand, size, () if operand.shape == own.shape else dimensions)
