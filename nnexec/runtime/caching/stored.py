"""Entry points that are mapped from an entry of the cache. They plan only what it does not have.

An entry is an image's constants, a pickled `Contents`, and then the length of the constants.
"""

import pickle
import warnings
from _thread import RLock
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nnexec._kernels.call import (
    AS_BUFFERS,
    Arenas,
    DefaultFloats,
    PlanTable,
    Port,
    Run,
    State,
    TensorBuffer,
    address,
)
from nnexec.drivers.native import isa
from nnexec.errors import OverflowWarning, naming
from nnexec.frozen import dataclass
from nnexec.graph import Array, Model, Operand, Shape
from nnexec.graph.carried import Carried
from nnexec.memory.mapping import allocate_promptly
from nnexec.program.records import Records
from nnexec.program.runnable import Runnable
from nnexec.runtime.entry_point import EntryPoint, Interface
from nnexec.runtime.entry_points import EntryPoints
from nnexec.runtime.settings import Settings

if TYPE_CHECKING:
    from nnexec.program.calls import Call
    from nnexec.program.plan import Step
    from nnexec.runtime.recipe import Recipe

LENGTH_BYTES = 8
Forms = frozenset[Any]


@dataclass(frozen=True)
class SavedProgram:
    offset: int  # of its Program, in the records
    ports: tuple[
        list[Port | None], list[Port], list[Hashable], list[Hashable], Forms | None, Forms | None
    ]
    is_guess: bool


@dataclass(frozen=True)
class SavedEntryPoint:
    interface: Interface
    is_stateful: bool
    plans: dict[Any, int]  # as in its PlanTable, but with the programs' numbers


@dataclass(frozen=True)
class Details:
    """What no run needs until it fails or is profiled. Steps have lost their kernels and values."""

    steps: list[Sequence["Step"]]  # of each program
    explained: list[Mapping[int, "Call"]]
    entry_steps: dict[str | None, Sequence["Step"]]


@dataclass(frozen=True)
class Contents:
    records: Records
    programs: list[SavedProgram]
    entries: dict[str | None, SavedEntryPoint]
    ends: tuple[tuple[Operand, ...], tuple[Operand, ...]]  # the model's inputs and outputs
    variables: State
    carried: tuple[Carried, ...]
    is_stateful: bool
    arena_bytes: int
    overflows: list[str]
    # These two are pickles in turn, which are read only if they are wanted.
    details: bytes
    inferred: bytes  # what `infer_shapes` gave, by the entry point's name and the arguments


class _Image:
    """Keeps alive all that the programs point into."""

    def __init__(self, entry: memoryview, contents: Contents, build: str) -> None:
        self._constants, self._contents = np.frombuffer(entry, np.uint8), contents
        functions = [at for at, _ in isa.load(build).functions()]
        self.records: Array = contents.records.relocate(address(self._constants), functions)

    @cached_property
    def details(self) -> Details:
        details: Details = pickle.loads(self._contents.details)
        return details

    @cached_property
    def inferred(self) -> dict[Hashable, dict[int, Shape]]:
        inferred: dict[Hashable, dict[int, Shape]] = pickle.loads(self._contents.inferred)
        return inferred


class _MappedProgram(Runnable):
    def __init__(self, image: _Image, number: int, saved: SavedProgram, threads: int) -> None:
        self._image, self._number, self.is_guess, self.site = image, number, saved.is_guess, number
        self._adopt_program(address(image.records) + saved.offset, threads)
        self._set_ports(*saved.ports)
        self._carry_in_place()

    @property
    def steps(self) -> Sequence["Step"]:  # type: ignore[override]
        return self._image.details.steps[self._number]

    @property
    def explained(self) -> Mapping[int, "Call"]:  # type: ignore[override]
        return self._image.details.explained[self._number]


class _Planner:
    """Compiles the model after all, when a run has other shapes or a loop's guess is wrong."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._settings, self._lock = model, settings, RLock()
        self._planned: EntryPoints | None = None

    @cached_property
    def recipe(self) -> "Recipe":
        with DefaultFloats():
            from nnexec.runtime.recipe import make_recipe

            return make_recipe(self._model, self._settings)

    def find(self, name: str | None) -> EntryPoint:
        with self._lock, DefaultFloats():
            if not self._planned:
                from nnexec.runtime.planned import PlannedEntryPoints

                recipe = self.recipe
                with naming(self._model.name):
                    self._planned = PlannedEntryPoints(recipe)
            return self._planned.find(name)


class StoredEntryPoint(EntryPoint):
    def __init__(
        self,
        name: str | None,
        interface: Interface,
        table: PlanTable,
        arenas: Arenas,
        image: _Image,
        planner: _Planner,
    ) -> None:
        super().__init__(interface, table, arenas)
        self._name, self._image, self._planner = name, image, planner
        self._tables = table, self.table  # a run may be using one when it is replaced

    @property
    def steps(self) -> Sequence["Step"]:  # type: ignore[override]
        return self._image.details.entry_steps[self._name]

    def infer_shapes(self, inputs: Sequence[Shape], forms: Forms) -> dict[int, Shape]:
        known = self._image.inferred.get((self._name, tuple(inputs), forms))
        return self._planned().infer_shapes(inputs, forms) if known is None else known

    def follow(self, buffers: Sequence[TensorBuffer | None], run: Run) -> Sequence[TensorBuffer]:
        results = self._tables[0].attempt(buffers, AS_BUFFERS, run)
        return self._planned().follow(buffers, run) if results is None else results

    def _planned(self) -> EntryPoint:
        """From now on its plans serve the calls, as they would have with no cache."""
        planned = self._planner.find(self._name)
        self.table, self.declared_plan = planned.table, planned.declared_plan
        return planned


class StoredEntryPoints(EntryPoints):
    def __init__(self, entry: memoryview, model: Model, settings: Settings) -> None:
        start = int.from_bytes(entry[-LENGTH_BYTES:], "little")
        contents: Contents = pickle.loads(entry[start:-LENGTH_BYTES])
        super().__init__(settings.threads, contents.carried, allocate_promptly)
        self.variables, self.is_stateful = contents.variables, contents.is_stateful
        self.isa, self.arena_bytes = settings.build, contents.arena_bytes
        self._model, self._planner = model, _Planner(model, settings)
        assert settings.build
        image = _Image(entry, contents, settings.build)
        programs = [
            _MappedProgram(image, number, saved, settings.threads)
            for number, saved in enumerate(contents.programs)
        ]
        self._entries: dict[object, EntryPoint] = {}
        for name, saved in contents.entries.items():
            table = PlanTable(saved.is_stateful)
            table.plans.update({key: programs[number] for key, number in saved.plans.items()})
            self._entries[name] = StoredEntryPoint(
                name, saved.interface, table, self.arenas, image, self._planner
            )
        self.main = self._entries[None]
        model._learn_ends(*contents.ends)
        for risk in contents.overflows:
            warnings.warn(f"{model.name}: {risk}", OverflowWarning, stacklevel=1)

    @property
    def recipe(self) -> "Recipe":  # type: ignore[override]
        return self._planner.recipe

    def __reduce__(self) -> tuple[Any, ...]:
        with DefaultFloats():
            from nnexec.runtime.planned import pickled

        return pickled(self.recipe)

    def find(self, name: object) -> EntryPoint:
        if not (name is None or (isinstance(name, str) and name in self._entries)):
            from nnexec.runtime.signatures import find_signature

            find_signature(self._model, name)  # which says what is wrong
        return self._entries[name]
