"""Pictures of a model's operations, coloured by driver or by slice."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from os.path import basename

from nnexec.graph import Lifetime, Model
from nnexec.ops.definitions.control import CASE
from nnexec.ops.limits import Limits
from nnexec.ops.reachability import reachable
from nnexec.program.plan import RUNTIME
from nnexec.report.dot import GREY, PALETTE, attributes, block, digraph
from nnexec.report.summary import Place, composite_of, macs_by_place, places_in, summarize
from nnexec.report.text import count, format_macs, format_shape
from nnexec.slicing import Slice
from nnexec.slicing.survey import survey

_STAYS, _GOES = PALETTE[:2]
_MOST_RESULTS = 3  # shown for one operation
_CALLS = {"IF": ("then", "else"), "WHILE": ("condition", "body")}

Look = tuple[str, str]  # a colour, and the word that it stands for


class _Drawing:
    """One model. Its nodes' names start with `prefix`, so that two can share a picture."""

    def __init__(
        self, model: Model, looks: Mapping[Place, Look], prefix: str = "m", cut: Slice | None = None
    ) -> None:
        self._model, self._looks, self._prefix, self._cut = reachable(model), looks, prefix, cut
        self._outlines = survey(model).outlines

    def statements(self) -> Iterator[str]:
        yield from self._subgraph(0)
        for number, subgraph in list(enumerate(self._model.subgraphs))[1:]:
            if not subgraph.operands:
                continue
            label = f"subgraph {number} {subgraph.name}".strip()
            settings = attributes(label=label, style="rounded,dashed", color="#888888", fontsize=11)
            name = f"subgraph cluster_{self._prefix}{number}"
            yield from block(name, [f"graph {settings}", *self._subgraph(number)])
        for number in range(len(self._model.subgraphs)):
            yield from self._calls(number)

    def _node(self, number: int, kind: str, index: int) -> str:
        return f"{self._prefix}{number}_{kind}{index}"

    def _spell(self, number: int, index: int) -> str:
        outline = self._outlines[number]
        return f"{format_shape(outline.shape(index))} {outline.subgraph.operands[index].label}"

    def _end(self, number: int, role: str, position: int, index: int) -> str:
        """A slice's ends and operations have their numbers in the original."""
        shown = getattr(self._cut, f"{role}s")[position] if self._cut and not number else index
        name = self._model.subgraphs[number].operands[index].name
        label = [f"{role}, operand {shown}", *filter(None, [name]), self._spell(number, index)]
        return f"{self._node(number, role, position)} {attributes(label=label, style='rounded')}"

    def _operation(self, number: int, position: int) -> str:
        operation = self._model.subgraphs[number].operations[position]
        colour, word = self._looks[number, position]
        shown = self._cut.operations[position] if self._cut and not number else position
        results = [self._spell(number, index) for index in operation.outputs]
        if len(results) > _MOST_RESULTS:
            results[_MOST_RESULTS - 1 :] = [f"and {len(results) - _MOST_RESULTS + 1} more"]
        macs = self._outlines[number].macs(position)
        note = ", ".join(filter(None, [word, format_macs(macs) if macs else ""]))
        composite = composite_of(self._model.subgraphs[number], operation)
        label = [
            f"{shown} {operation.type}",
            *([composite.name] if composite else []),
            *results,
            *filter(None, [note]),
        ]
        settings = attributes(label=label, style="filled", fillcolor=colour)
        return f"{self._node(number, 'op', position)} {settings}"

    def _subgraph(self, number: int) -> Iterator[str]:
        subgraph, sources = self._model.subgraphs[number], {}
        for position, index in enumerate(subgraph.inputs):
            sources[index] = self._node(number, "input", position)
            yield self._end(number, "input", position, index)
        for index, operand in enumerate(subgraph.operands):
            if operand.lifetime is Lifetime.VARIABLE:
                sources[index] = self._node(number, "variable", index)
                label = [f"variable, operand {index}", self._spell(number, index)]
                yield f"{sources[index]} {attributes(label=label, shape='cylinder')}"
        for position, operation in enumerate(subgraph.operations):
            node = self._node(number, "op", position)
            yield self._operation(number, position)
            for source in dict.fromkeys(filter(None, map(sources.get, operation.inputs))):
                yield f"{source} -> {node}"
            sources.update(dict.fromkeys(operation.outputs, node))
        for position, index in enumerate(subgraph.outputs):
            yield self._end(number, "output", position, index)
            if index in sources:
                yield f"{sources[index]} -> {self._node(number, 'output', position)}"

    def _calls(self, number: int) -> Iterator[str]:
        subgraph = self._model.subgraphs[number]
        for position, operation in enumerate(subgraph.operations):
            references = (subgraph.operands[index].subgraph for index in operation.inputs)
            callees = [each for each in references if each is not None]
            roles = (
                map(str, range(len(callees)))
                if operation.type == CASE
                else cycle(_CALLS.get(operation.type, ("calls",)))
            )
            for callee, role in zip(callees, roles, strict=False):
                inner = self._model.subgraphs[callee]
                if inner.inputs or inner.operations:
                    head = self._node(callee, "input" if inner.inputs else "op", 0)
                    cluster = f"cluster_{self._prefix}{callee}"
                    settings = attributes(label=f" {role}", style="dashed", lhead=cluster, minlen=2)
                    yield f"{self._node(number, 'op', position)} -> {head} {settings}"


def _shares(model: Model, looks: Mapping[Place, Look]) -> list[str]:
    """A line for each word."""
    groups: dict[str, list[int]] = {}
    for place, macs in macs_by_place(model).items():
        groups.setdefault(looks[place][1], []).append(macs)
    return [
        f"{word}: {count(len(macs), 'operation')}, {format_macs(sum(macs))}"
        for word, macs in groups.items()
    ]


def _picture(title: Sequence[str], statements: Sequence[str]) -> str:
    return digraph(statements, label=list(title), labelloc="t", compound="true", ranksep=0.25)


def _slice_looks(model: Model, cut: Slice) -> dict[Place, Look]:
    staying = places_in(cut, model)
    return {
        (number, k): (_STAYS, "stays") if (number, k) in staying else (_GOES, "goes")
        for number, subgraph in enumerate(model.subgraphs)
        for k in range(len(subgraph.operations))
    }


def by_driver(model: Model, drivers: Sequence[str] | None, limits: Limits) -> str:
    summary = summarize(model, drivers, limits)
    colours = dict(zip(["native", "reference", "hexagon"], PALETTE, strict=False))
    spare = cycle(PALETTE[len(colours) :])
    colours[RUNTIME] = GREY
    looks, idle = {}, "no driver" if summary.unsupported else "no step"
    for each in summary.operations:
        if each.driver and each.driver not in colours:
            colours[each.driver] = next(spare)
        look = (colours[each.driver], each.driver) if each.driver else ("white", idle)
        looks[each.subgraph, each.index] = look
    title = [basename(model.name), *_shares(model, looks)]
    return _picture(title, list(_Drawing(model, looks).statements()))


def by_slice(model: Model, cut: Slice) -> str:
    looks = _slice_looks(model, cut)
    title = [basename(model.name), f"at level {cut.level}", *_shares(model, looks)]
    return _picture(title, list(_Drawing(model, looks).statements()))


def side_by_side(model: Model, cut: Slice) -> str:
    looks = _slice_looks(model, cut)
    left = list(_Drawing(model, looks).statements())
    right = [f"none {attributes(label='There is no slice.', shape='plaintext')}"]
    if cut.model:
        plain = dict.fromkeys(macs_by_place(cut.model), (_STAYS, ""))
        right = list(_Drawing(cut.model, plain, "s", cut).statements())
    halves = []
    for name, label, half in (
        ("model", "the model", left),
        ("slice", f"its slice at level {cut.level}", right),
    ):
        settings = attributes(label=label, color="#888888", margin=16)
        halves += block(f"subgraph cluster_{name}", [f"graph {settings}", *half])
    return _picture([basename(model.name), *_shares(model, looks)], halves)
