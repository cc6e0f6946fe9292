"""Small files whose tensors have variables for types, and the forms that give those a value."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tests.coverage.kinds import coding, kind
from tests.support.writer import Graph, Operator, write_graphs


@dataclass(frozen=True, eq=False)
class Slot:
    """A tensor. `T(2, 3)` has drawn values, `T.of([1, 0])` given ones, and `T.out` is a result."""

    variable: str
    usual: str = "float32"
    is_constant: bool = False
    span: tuple = (-7.5, 8.3)  # what it covers when it is quantized
    drawn: tuple = (-3, 3)
    axis: int = 0  # of its channels
    shape: tuple = ()
    values: np.ndarray | None = None
    is_variable: bool = False
    sparsity: tuple | None = None  # the dense shape, and the writer's `sparsity`
    product_of: tuple = ()  # the tensors whose scales give a bias its own
    counts: bool = False  # its stored values are indices or sizes, whatever its scale

    def __call__(self, *shape, **changes):
        return replace(self, shape=shape, **changes)

    def of(self, values, **changes):
        return replace(self, shape=np.shape(values), values=np.array(values, float), **changes)

    def within(self, low, high):
        return replace(self, span=(low, high))

    @property
    def out(self):
        return replace(self)


class Template:
    """Its first graph has the operator. Each seed, such as "T=qint8 B=qint32", names the kinds of
    a form that runs. The first is the plainest, and shows what the operator means."""

    def __init__(self, name, graphs, seeds, all_pairs):
        self.name, self.graphs, self.all_pairs = name, graphs, all_pairs
        tensors = [each for graph in graphs for each in graph.tensors]
        self.slots = [each for each in dict.fromkeys(tensors) if isinstance(each, Slot)]
        self.variables = list(dict.fromkeys(each.variable for each in self.slots))
        named = [dict(pair.split("=") for pair in seed.split()) for seed in seeds]
        self.seeds = [tuple(kind(by.get(k.variable, k.usual)) for k in self.slots) for by in named]
        written = {k for graph in graphs for each in graph.operators for k in each.outputs}
        rng = np.random.default_rng(0)
        self.values = {
            each: _drawn(each, rng) if each.values is None else each.values
            for each in self.slots
            if not (each in written or each.is_variable)
        }
        self.shapes = {each: each.shape for each in self.slots}
        self.files = {}


def _drawn(slot, rng):
    """Eighths, which every float type but float8 holds."""
    return np.round(8 * rng.uniform(*slot.drawn, slot.shape)) / 8


class Form:
    """A template with a kind for each slot."""

    def __init__(self, template, kinds, values=None):
        self.template, self.kinds = template, kinds
        self.kind_of = dict(zip(template.slots, kinds, strict=True))
        self.codings = {}
        for slot in sorted(template.slots, key=lambda each: bool(each.product_of)):
            scales = None
            if slot.product_of:
                source, weights = (self.codings[each].scales.ravel() for each in slot.product_of)
                scales = source[0] * weights
            shape = template.shapes[slot]
            self.codings[slot] = coding(self.kind_of[slot], shape, slot.span, slot.axis, scales)
        self.stored = {
            slot: self.coding_of_values(slot).stored(reals)
            for slot, reals in (values or template.values).items()
        }

    def __repr__(self):
        (main, *_), kinds = self.template.graphs, self.kind_of
        operator = next(each for each in main.operators if each.name == self.template.name)
        ends = [
            [kinds[k] for k in side if k in kinds] for side in (operator.inputs, operator.outputs)
        ]
        rest = [kinds[k] for k in kinds if k not in operator.inputs + operator.outputs]
        return f"{operator.name} of {ends[0]} to {ends[1]}" + f" with {rest}" * bool(rest)

    @property
    def is_mixed(self):
        """Whether tensors that should have one type have several."""
        types = {(slot.variable, own.type) for slot, own in self.kind_of.items()}
        return len(types) > len(self.template.variables)

    def coding_of_values(self, slot):
        own = self.codings[slot]
        return coding(own.kind._replace(scaling=""), (), ()) if slot.counts else own

    def _is_constant(self, slot):
        """LiteRT's Interpreter cannot be given int2."""
        is_given = slot in self.stored and slot in self.template.graphs[0].tensors
        return slot in self.stored and (
            slot.is_constant or (is_given and self.kind_of[slot].type == "int2")
        )

    @cached_property
    def inputs(self):
        main = self.template.graphs[0]
        return [self.stored[each] for each in main.inputs if not self._is_constant(each)]

    @cached_property
    def content(self):
        """Writing takes longer than running, and many forms differ only in their inputs."""
        constants = (tuple(v.flat) for k, v in self.stored.items() if self._is_constant(k))
        key, files = (self.kinds, *constants), self.template.files
        if key not in files:
            files[key] = self._written()
        return files[key]

    def _written(self):
        tensors = {
            slot: self.codings[slot].tensor(
                slot.sparsity[0] if slot.sparsity else self.template.shapes[slot],
                self.stored[slot] if self._is_constant(slot) else None,
                is_variable=slot.is_variable,
                sparsity=slot.sparsity and slot.sparsity[1],
            )
            for slot in self.template.slots
        }

        def filled(slots):
            return [tensors.get(each, each) for each in slots]

        def operator(given):
            result = copy.copy(given)
            for side in "inputs", "outputs", "intermediates":
                setattr(result, side, filled(getattr(given, side)))
            return result

        def graph(given):
            inputs = filled(each for each in given.inputs if not self._is_constant(each))
            operators = map(operator, given.operators)
            return Graph(*operators, inputs=inputs, outputs=filled(given.outputs))

        return write_graphs(*map(graph, self.template.graphs))

    @property
    def results(self):
        return self.template.graphs[0].outputs


@dataclass
class Body:
    """A subgraph of slots."""

    operators: list
    inputs: list
    outputs: list

    @property
    def tensors(self):
        ends = (each.inputs + each.outputs + each.intermediates for each in self.operators)
        return [*(each for listed in ends for each in listed), *self.inputs, *self.outputs]


def body(*operators, inputs=None, outputs=None):
    """By default it takes the slots that need values, and gives its last operator's results."""
    read = dict.fromkeys(each for operator in operators for each in operator.inputs)
    written = [each for operator in operators for each in operator.outputs]
    free = [k for k in read if isinstance(k, Slot) and k not in written and not k.is_variable]
    return Body(
        list(operators),
        free if inputs is None else inputs,
        operators[-1].outputs if outputs is None else outputs,
    )


TEMPLATES = []


def template(name, *graphs, seeds=("",), all_pairs=False):
    """With `all_pairs`, its two variables take every pair of kinds."""
    TEMPLATES.append(Template(name, graphs, seeds, all_pairs))


def sample(names, inputs, outputs, *callees, seeds=("",), all_pairs=False, **options):
    """A template of one operator, for each of `names`."""
    for name in names.split():
        main = body(Operator(name, inputs, outputs, **options))
        template(name, main, *callees, seeds=seeds, all_pairs=all_pairs)
