"""Turns a compilation into an entry of the cache, which stored.py describes and reads."""

import io
import pickle
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from nnexec.drivers.native import NativeDriver, isa
from nnexec.errors import NnexecError
from nnexec.graph import Model, Operand
from nnexec.graph.composite import Composite
from nnexec.ops.entry import CUSTOM_ENTRIES
from nnexec.ops.node import Node, Tensor
from nnexec.program.calls import Call
from nnexec.program.image import Image
from nnexec.program.plan import RUNTIME, Step
from nnexec.runtime.caching.stored import (
    LENGTH_BYTES,
    Contents,
    Details,
    SavedEntryPoint,
    SavedProgram,
)
from nnexec.runtime.planned import PlannedEntryPoints
from nnexec.runtime.programs import Programs, plan_programs
from nnexec.runtime.settings import Settings


class _Pickler(pickle.Pickler):
    @classmethod
    def dumps(cls, value: object) -> bytes:
        cls(file := io.BytesIO(), 5).dump(value)
        return file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.dtype):  # NumPy would load a copy, and ports compare by identity
            return np.dtype, (value.type,)
        return NotImplemented


class _DescribingPickler(_Pickler):
    """Keeps of each step what its users and its messages need."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return Tensor, (value.index, value.operand, value.shape)
        if isinstance(value, Operand):
            return Operand, (value.type, value.shape, value.lifetime, value.name)
        if isinstance(value, Call):
            return Call, tuple(value._replace(kernel=None))
        for kind, left_out in _LEFT_OUT.items():
            if isinstance(value, kind):
                names = (field.name for field in fields(kind))
                return kind, tuple(left_out.get(name, getattr(value, name)) for name in names)
        return super().reducer_override(value)


_LEFT_OUT: dict[Any, dict[str, Any]] = {
    Step: {"calls": (), "details": None},
    Node: {"params": None},
    Composite: {"attributes": None},
}


def entry_of(
    planned: PlannedEntryPoints, settings: Settings
) -> Iterator[bytes | memoryview] | None:
    """The entry's pieces, or None if the model needs Python to run."""
    if _has_custom_operators(planned.recipe.model):
        return None
    try:
        programs = plan_programs(planned, settings.shapes)
        inferred = {
            (name, shapes, forms): programs.entries[name].infer_shapes(shapes, forms)
            for forms, plans in programs.plans.items()
            for name, shapes in programs.shapes.items()
            if plans[name]
        }
    except MemoryError:
        raise
    except NnexecError:
        return None
    drivers = {step.driver for each in programs.executables for step in each.steps}
    is_native = drivers <= {NativeDriver.name, RUNTIME}
    return _pieces(planned, programs, _Pickler.dumps(inferred)) if is_native else None


def _has_custom_operators(model: Model) -> bool:
    """Even one that is folded away gives what this process's function does."""
    return any(k.type in CUSTOM_ENTRIES for graph in model.subgraphs for k in graph.operations)


def _pieces(
    planned: PlannedEntryPoints, programs: Programs, inferred: bytes
) -> Iterator[bytes | memoryview]:
    executables, model = programs.executables, planned.recipe.model
    assert planned.isa
    image = Image(executables, [at for at, _ in isa.load(planned.isa).functions()])
    yield from image.constants()
    saved = [
        SavedProgram(
            offset,
            (
                each.inputs,
                each.outputs,
                each.loaded,
                each.stored,
                each.forms_before,
                each.forms_after,
            ),
            each.is_guess,
        )
        for each, offset in zip(executables, image.programs, strict=True)
    ]
    entries = {}
    for name, entry in programs.entries.items():
        plans = {
            (programs.shapes[name], plan.forms_before): executables.index(plan)
            for by_name in programs.plans.values()
            if (plan := by_name[name])
        }
        is_stateful = any(forms is not None for _, forms in plans)
        entries[name] = SavedEntryPoint(entry.interface, is_stateful, plans)
    details = Details(
        [each.steps for each in executables],
        [each.explained for each in executables],
        {name: entry.steps for name, entry in programs.entries.items()},
    )
    contents = Contents(
        image.records,
        saved,
        entries,
        (model.inputs, model.outputs),
        planned.variables,
        planned.recipe.options.carried,
        planned.is_stateful,
        planned.arena_bytes,
        [risk for subgraph in planned.planner.subgraphs.values() for risk in subgraph.overflows],
        _DescribingPickler.dumps(details),
        inferred,
    )
    yield _Pickler.dumps(contents)
    yield image.constant_bytes.to_bytes(LENGTH_BYTES, "little")
