"""A library's one C file: runtime.h, tables that describe the model to it, and the functions."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from nnexec._kernels.call import Port
from nnexec.exporting.errors import ERRORS
from nnexec.exporting.functions import RunFunction
from nnexec.exporting.header import literal, prototype
from nnexec.exporting.objects import PUBLISHED_PREFIX
from nnexec.graph import Operand
from nnexec.program.executable import Executable
from nnexec.runtime.arguments import narrow_range
from nnexec.runtime.planned import PlannedEntryPoints
from nnexec.runtime.programs import Programs

_FUNCTIONS = """
static const Build builds[] = {{{builds}}};

int {name}_create(int threads, {name}_context **context) {{
    Context *made = NULL;
    int code = context ? new_instance(builds, {count}, threads, &made) : NullPointer;
    if (context) *context = ({name}_context *)made;
    return code;
}}

void {name}_reset({name}_context *context) {{ start_again((Context *)context); }}

void {name}_free({name}_context *context) {{ delete_instance((Context *)context); }}

const char *{name}_error(int code) {{
    static const char *const meanings[] = {{{meanings}}};
    return code >= 0 && code < {codes} ? meanings[code] : "unknown error code";
}}
"""


class Build(NamedTuple):
    """One build's tables as C, and the initializer of its `Build`."""

    name: str
    tables: str
    initializer: str

    @staticmethod
    def of(
        name: str, entry_points: PlannedEntryPoints, programs: Programs, offsets: Sequence[int]
    ) -> "Build":
        """`offsets` are those of the programs in the records."""
        states, executables = list(programs.plans), programs.executables
        keys = sorted({key for forms in states for key, _, _ in forms}, key=repr)
        numbers = {key: number for number, key in enumerate(keys)}
        inputs = {
            plan: programs.entries[key].inputs
            for by_key in programs.plans.values()
            for key, plan in by_key.items()
            if plan
        }
        tables = [
            f'__asm__(".include \\"{name}.s\\"");',
            f'extern const char {name}Records[] __attribute__((visibility("hidden")));',
        ]
        for k, (plan, offset) in enumerate(zip(executables, offsets, strict=True)):
            tables.append(_array("Port", f"{name}Ports{k}", _ports(plan, inputs[plan], numbers)))
            fields = {
                "program": f"{name}Records + {offset}",
                "scratch_offset": plan.scratch_offset,
                "scratch_bytes": plan.scratch_bytes,
                "spaces": plan.space_count,
                "ports": f"{name}Ports{k}",
                "inputs": len(plan.inputs),
                "outputs": len(plan.outputs),
                "next_state": -1 if plan.forms_after is None else states.index(plan.forms_after),
            }
            tables.append(f"static const Plan {name}Plan{k} = {_struct(fields)};")
        plans = [
            f"&{name}Plan{executables.index(plan)}" if plan else "NULL"
            for by_key in programs.plans.values()
            for plan in by_key.values()
        ]
        tables.append(_array("Plan *const", f"{name}Plans", plans))
        tables.append(
            _array("Variable", f"{name}Variables", _variables(keys, entry_points, programs))
        )
        seconds = float(entry_points.main.loop_seconds)
        fields = {
            "name": literal(name),
            "plans": f"{name}Plans",
            "states": len(states),
            "entries": len(programs.entries),
            "variables": f"{name}Variables",
            "variable_count": len(keys),
            "loop_seconds": "__builtin_inf()" if math.isinf(seconds) else repr(seconds),
        }
        return Build(name, "\n".join(tables), _struct(fields))


def source(
    name: str, prefix: str, header: str, functions: Sequence[RunFunction], builds: Sequence[Build]
) -> str:
    codes = ", ".join(error.title().replace("_", "") for error in ERRORS)
    runtime = files("nnexec.exporting").joinpath("runtime.h").read_text()
    runs = (
        f"{prototype(name, each)} {{ return run_entry((Context *)context, {k}, inputs, outputs); }}"
        for k, each in enumerate(functions)
    )
    others = _FUNCTIONS.format(
        name=name,
        builds=", ".join(each.initializer for each in builds),
        count=len(builds),
        meanings=", ".join(map(literal, ERRORS.values())),
        codes=len(ERRORS),
    )
    parts = [f"enum {{ {codes} }};", runtime.replace(PUBLISHED_PREFIX, prefix)]
    visible = ["#pragma GCC visibility push(default)", header, "#pragma GCC visibility pop"]
    return "\n".join([*parts, *(each.tables for each in builds), *visible, others, *runs, ""])


def _struct(fields: dict[str, object]) -> str:
    return f"{{{', '.join(f'.{name} = {value}' for name, value in fields.items())}}}"


def _array(kind: str, name: str, items: Iterable[str]) -> str:
    """C has no empty arrays."""
    return f"static const {kind} {name}[] = {{\n    " + (",\n    ".join(items) or "{0}") + "};"


def _ports(
    plan: Executable, operands: Sequence[Operand], numbers: dict[Hashable, int]
) -> Iterator[str]:
    """kernels/host/executable.pxi decides the same for each run from Python."""

    def spell(port: Port, variable: int, **rest: object) -> str:
        place = {"space": port.space, "offset": port.offset, "bytes": port.form.nbytes}
        return _struct(place | {"variable": variable} | rest)

    for port, end in zip(plan.inputs, [*operands, *plan.loaded], strict=True):
        assert port  # only a request can omit an input
        if isinstance(end, Operand):
            is_direct = not (port.is_written or port.needs_padding)
            low, high = narrow_range(end) if end.bits else (0, 0)
            yield spell(port, -1, alignment=is_direct * end.dtype.itemsize, low=low, high=high)
        else:
            yield spell(port, numbers[end], alignment=int(not port.is_written))
    count = len(plan.outputs) - len(plan.stored)
    yield from (spell(port, -1) for port in plan.outputs[:count])
    for k, (port, key) in enumerate(zip(plan.outputs[count:], plan.stored, strict=True)):
        yield spell(port, numbers[key], is_in_place=int(k in (plan.in_place or ())))


def _variables(
    keys: Sequence[Hashable], entry_points: PlannedEntryPoints, programs: Programs
) -> Iterator[str]:
    sizes = dict.fromkeys(keys, 0)
    for key, dtype, shape in (form for forms in programs.plans for form in forms):
        sizes[key] = max(sizes[key], math.prod(shape) * dtype.itemsize)
    replaced = {
        key
        for plan in programs.executables
        for k, key in enumerate(plan.stored)
        if k not in (plan.in_place or ())
    }
    first = entry_points.new_state()
    for key in keys:
        fields: dict[str, object] = {"bytes": sizes[key], "has_spare": int(key in replaced)}
        if key in first and (value := np.frombuffer(first[key].array.tobytes(), np.uint8)).size:
            fields |= {"first_bytes": value.size, "fill": int(value[0])}
            if (value != value[0]).any():
                fields["first"] = '"{}"'.format("".join(f"\\{k:o}" for k in value.tolist()))
        yield _struct(fields)
