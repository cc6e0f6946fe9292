"""Plans ahead every program that a model's runs can need, so that they need no planner."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from nnexec._kernels.call import DefaultFloats
from nnexec.errors import InputError, NnexecError, UnsupportedError
from nnexec.graph import Shape
from nnexec.graph.carried import Place
from nnexec.ops.definitions.control import CALLS
from nnexec.ops.entry import CUSTOM_ENTRIES
from nnexec.program.executable import Executable
from nnexec.program.plan import Step
from nnexec.runtime.arguments import describe, spell
from nnexec.runtime.planned import PlannedEntryPoint, PlannedEntryPoints
from nnexec.runtime.planning.control_flow import DynamicError
from nnexec.runtime.planning.variables import Forms

MAX_STATES = 32
_MOST_NAMED = 20
_IN_PYTHON = "runs in Python"
_VARIES = "has a shape or a parameter that depends on data"


class Programs(NamedTuple):
    """A *state* is the forms of the variables, which change when one first gets a value. Each entry
    point has a plan for each state, or None where it would read a variable that has none."""

    entries: dict[str | None, PlannedEntryPoint]  # by signature; None is the main subgraph
    shapes: dict[str | None, tuple[Shape, ...]]  # of their inputs
    plans: dict[Forms, dict[str | None, Executable | None]]  # from the first state on

    @property
    def executables(self) -> list[Executable]:
        found = (plan for plans in self.plans.values() for plan in plans.values())
        return list(dict.fromkeys(filter(None, found)))


def plan_programs(entry_points: PlannedEntryPoints, shapes: Mapping[Place, Shape]) -> Programs:
    """An input that `shapes` leaves out has its stored shape. If any operation needs Python, an
    UnsupportedError names it."""
    names = [None, *entry_points.recipe.model.signatures]
    entries = {name: entry_points.find(name) for name in names}
    programs = Programs(entries, {k: _shapes(each, shapes) for k, each in entries.items()}, {})
    obstacles = [each for entry in entries.values() for each in _obstacles(entry)]
    failures: dict[str | None, NnexecError] = {}
    states = [entry_points.first_forms]
    for forms in states:
        plans = programs.plans[forms] = dict.fromkeys(entries)
        for name, entry in entries.items():
            if not (whole := entry.schedule.whole):
                continue
            try:
                with DefaultFloats():
                    plan = plans[name] = whole.program(programs.shapes[name], forms)
            except DynamicError as error:
                place = _place(entry.schedule.subgraph.number)
                obstacles.append(f"{place}{error} {_VARIES}, or uses strings")
            except NnexecError as error:
                if isinstance(error, MemoryError | UnsupportedError):
                    raise
                failures.setdefault(name, error)
            else:
                obstacles += _in_python(plan.steps)
                if plan.forms_after is not None and plan.forms_after not in states:
                    states.append(plan.forms_after)
        if len(states) > MAX_STATES:
            obstacles.append(f"its variables take more than {MAX_STATES} sets of shapes")
            break
    if obstacles := list(dict.fromkeys(obstacles)):
        rest = [f"and {len(obstacles) - _MOST_NAMED} more"] if obstacles[_MOST_NAMED:] else []
        raise UnsupportedError("; ".join(obstacles[:_MOST_NAMED] + rest))
    for name, failure in failures.items():
        if not any(plans[name] for plans in programs.plans.values()):
            raise failure
    return programs


def _shapes(entry: PlannedEntryPoint, given: Mapping[Place, Shape]) -> tuple[Shape, ...]:
    subgraph, shapes = entry.schedule.subgraph, []
    for position, index in enumerate(entry.schedule.inputs):
        operand, place = subgraph.operands[index], (subgraph.number, index)
        if place in given:
            shapes.append(given[place])
        elif operand.is_fixed:
            shapes.append(operand.fixed_shape)
        else:
            what = describe("input", position, operand)
            raise InputError(f"{what} has {spell(operand.shape)}, so its shape must be given")
    return tuple(shapes)


def _place(subgraph: int) -> str:
    return f"subgraph {subgraph}: " if subgraph else ""


def _obstacles(entry: PlannedEntryPoint) -> list[str]:
    """Those that keep the entry point from being one segment, and what else is known by now."""
    schedule, subgraph = entry.schedule, entry.schedule.subgraph
    place, found = _place(subgraph.number), []
    for resolver in subgraph.resolvers:
        if resolver.operation.type in CUSTOM_ENTRIES:
            found.append(f"{place}{resolver} {_IN_PYTHON}")
        elif resolver in subgraph.on_strings:
            found.append(f"{place}{resolver} uses strings or a hash table")
        elif resolver.operation.type not in CALLS and subgraph.is_cut(resolver):
            found.append(f"{place}{resolver} {_VARIES}")
    if schedule.whole:
        return found
    if not found and subgraph.has_strings([*schedule.inputs, *schedule.outputs]):
        found.append(f"{place}an input or an output holds strings")
    calls = (each for each in subgraph.resolvers if each.operation.type in CALLS)
    found = found or [
        f"{place}{each} calls too many operations to be one program" for each in calls
    ]
    return found + _in_python(entry.steps)


def _in_python(steps: Iterable[Step]) -> list[str]:
    return [
        f"{step.place or _place(step.subgraph)}{node} {_IN_PYTHON}"
        for step in steps
        if step.needs_python
        for node in step.nodes
    ]
