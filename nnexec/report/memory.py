"""A picture of each arena: when each operand lives, against where it lies."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from os.path import basename

from nnexec.errors import UnsupportedError
from nnexec.graph import Model
from nnexec.memory.placement import peak_live_bytes
from nnexec.ops.limits import Limits
from nnexec.program.layout import Layout
from nnexec.program.plan import Step
from nnexec.report.dot import GREY, PALETTE, attributes, digraph
from nnexec.runtime.planned import plan_entry_points
from nnexec.runtime.settings import Settings

# In points.
_HEIGHT, _GAP, _LEAST_WIDTH, _LEAST_STEP, _LINE = 360, 110, 560, 14, 11
_INCH = 72
_TICKS = 4


def _text(name: str, label: str | list[str], x: float, y: float, size: int = 9) -> str:
    return f"{name} {attributes(label=label, pos=f'{x:.1f},{y:.1f}', shape='plain', fontsize=size)}"


def _box(name: str, x: float, y: float, width: float, height: float, /, **look: object) -> str:
    centre = f"{x + width / 2:.2f},{y + height / 2:.2f}"
    extent = {"width": f"{width / _INCH:.4f}", "height": f"{height / _INCH:.4f}"}
    return f"{name} {attributes(pos=centre, fixedsize='shape', style='filled', **extent, **look)}"


def _subgraph(layout: Layout) -> int:
    return next((item.subgraph for item in layout.items if isinstance(item, Step)), 0)


def _chart(layout: Layout, name: str, base: float) -> Iterator[str]:
    """Inputs arrive before the first step, and outputs stay until after the last."""
    times = [time for time, item in enumerate(layout.items) if isinstance(item, Step)]
    steps = [item for item in layout.items if isinstance(item, Step)]
    blocks, tensors = layout.blocks, layout.first_tensors()
    columns = len(steps) + 2
    step = max(_LEAST_STEP, _LEAST_WIDTH / columns)
    width, scale = columns * step, _HEIGHT / layout.size
    yield _box(name, 0, base, width, _HEIGHT, label="", fillcolor="#fafafa", color=GREY)
    for k, ((size, *ends), tensor) in enumerate(zip(blocks, tensors, strict=True)):
        # A move between two steps counts with the first.
        first, last = (bisect_right(times, t) - (t < len(layout.items)) for t in ends)
        is_labelled = size * scale >= _LINE and tensor.index is not None
        colour = PALETTE[2 if first < 0 else 1 if last == len(steps) else 0]
        corner = (first + 1) * step, base + layout.offsets[k] * scale
        extent = (last - first + 1) * step, size * scale
        look = {"label": tensor.index if is_labelled else "", "fontsize": 8, "penwidth": 0.5}
        yield _box(f"{name}_block{k}", *corner, *extent, fillcolor=colour, **look)
    for k in range(_TICKS + 1):
        offset = layout.size * k // _TICKS
        yield _text(f"{name}_offset{k}", f"{offset:,}", -32, base + offset * scale)
    for k in range(0, len(steps), 1 if step > 2 * _LEAST_STEP else 2):
        label = ",".join(map(str, steps[k].operations[:1]))
        yield _text(f"{name}_step{k}", label, (k + 1.5) * step, base - 10, size=8)
    title = f"subgraph {_subgraph(layout)}: {layout.size:,} bytes"
    peak = f"at most {peak_live_bytes(blocks):,} are live at once"
    yield _text(f"{name}_title", [title, peak], width / 2, base + _HEIGHT + 22, size=12)
    yield _text(f"{name}_bytes", "offset", -32, base + _HEIGHT + 16)
    key = ["steps, by their first operation", "green: input, orange: output, blue: temporary"]
    yield _text(f"{name}_key", key, width / 2, base - 34)


def arena_picture(model: Model, drivers: Sequence[str] | None, limits: Limits) -> str:
    """A chart for each plan that can be made before a run."""
    executables = plan_entry_points(model, Settings(drivers=drivers, limits=limits)).executables
    plans = [each.layout for each in dict.fromkeys(executables) if each.layout and each.arena_bytes]
    if not plans:
        raise UnsupportedError(f"{model.name}: none of its memory is planned before it runs")
    plans.sort(key=_subgraph)
    charts = (_chart(plan, f"plan{k}", -k * (_HEIGHT + _GAP)) for k, plan in enumerate(plans))
    statements = [each for chart in charts for each in chart]
    return digraph(statements, layout="nop", label=basename(model.name), labelloc="t")
