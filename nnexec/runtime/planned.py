"""Entry points that plan: for the declared shapes when compiling, and for others as they come."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from nnexec._kernels.call import Arenas, DefaultFloats, PlanTable, Run, State, TensorBuffer
from nnexec.drivers import registry
from nnexec.drivers.native import NativeDriver
from nnexec.drivers.protocol import Driver, Options
from nnexec.drivers.reference import ReferenceDriver
from nnexec.errors import guard_memory, naming
from nnexec.graph import Dialect, Model, Shape
from nnexec.memory.allocation import allocate
from nnexec.memory.subbyte import is_packed, unpacked
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.validation import check_support
from nnexec.program.executable import Executable
from nnexec.runtime.arguments import as_accepted
from nnexec.runtime.carry import returned
from nnexec.runtime.entry_point import EntryPoint, Interface
from nnexec.runtime.entry_points import EntryPoints
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Buffers, Preview
from nnexec.runtime.planning.variables import Forms, initial_value
from nnexec.runtime.recipe import Recipe, make_recipe
from nnexec.runtime.running.schedule import Schedule, Schedules
from nnexec.runtime.settings import Settings
from nnexec.runtime.signatures import find_signature, input_aliases


class PlannedEntryPoint(EntryPoint):
    def __init__(
        self,
        planner: Planner,
        schedule: Schedule,
        arenas: Arenas,
        preview: Preview,
        names: Mapping[int, str],
        aliases: Mapping[str, int],
    ) -> None:
        """`names` replace the inputs' own, by index, and `aliases` give positions further names."""
        self.schedule, operands, whole = schedule, schedule.subgraph.operands, schedule.whole
        stored = [operands[index] for index in schedule.inputs]
        inputs = [
            replace(operand, name=names[index]) if index in names else operand
            for index, operand in zip(schedule.inputs, map(as_accepted, stored), strict=True)
        ]
        interface = Interface(
            (schedule.inputs, schedule.outputs),
            inputs,
            [operands[index] for index in schedule.outputs],
            tuple(each.shape for each in stored),
            aliases,
            bool(whole and not whole.has_calls),
            planner.rules,
            planner.options.limits,
        )
        self.steps, _ = schedule.infer_shapes([None] * len(stored), preview, interface.is_fixed)
        super().__init__(interface, whole.table if whole else PlanTable(False), arenas)

    def infer_shapes(self, inputs: Sequence[Shape], forms: Forms) -> dict[int, Shape]:
        with DefaultFloats():
            steps, shapes = self.schedule.infer_shapes(inputs, Preview(forms), is_certain=True)
        own = [each for each in steps if each.subgraph == self.schedule.subgraph.number]
        tensors = (each for step in own for node in step.nodes for each in node.outputs)
        return {each.index: each.shape for each in tensors if each.index is not None} | shapes

    def follow(self, buffers: Buffers, run: Run) -> Sequence[TensorBuffer]:
        return self.schedule(buffers, run)


class PlannedEntryPoints(EntryPoints):
    """The `kept` tensors follow the outputs of every entry point into the main subgraph.

    `executables` are those that were planned when compiling.
    """

    main: PlannedEntryPoint

    def __init__(self, recipe: Recipe) -> None:
        if _shows_packed_weights(recipe):
            recipe = recipe._replace(model=unpacked(recipe.model))
        self.recipe = model, kept, drivers, options = recipe
        super().__init__(options.threads, options.carried, allocate)
        self.planner = planner = Planner(model, kept, drivers, options)
        self._schedules = Schedules(planner)
        self._by_signature: dict[str, PlannedEntryPoint] = {}
        self.executables: list[Executable] = []
        self._carried_inputs = {place for each in options.carried for place in each.inputs}
        inputs = tuple(k for k in model.main.inputs if (0, k) not in self._carried_inputs)
        outputs = returned(options.carried, 0, (("", k) for k in model.main.outputs))
        positions = {index: position for position, index in enumerate(inputs)}
        aliases = {name: positions[k] for name, k in input_aliases(model) if k in positions}
        with DefaultFloats():
            entered = dict.fromkeys([0, *(each.subgraph for each in model.signatures.values())])
            uses = list(map(planner.uses_state, entered))  # all, for that opens every subgraph
            self.is_stateful = any(uses)
            self.variables = self._initial_variables()
            self.main = self._open(0, inputs, (*(k for _, k in outputs), *kept), {}, aliases)
        for name, signature in model.signatures.items():
            if signature.subgraph:  # the main one's weights are packed, so its signatures can wait
                self.find(name)
        planner.cache.is_compiling = False
        self.arena_bytes = max((each.arena_bytes for each in self.executables), default=0)
        self.isa = next((each.isa for each in drivers if isinstance(each, NativeDriver)), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled(self.recipe)

    def find(self, name: object) -> PlannedEntryPoint:
        if name is None:
            return self.main
        if isinstance(name, str) and name in self._by_signature:
            return self._by_signature[name]
        signature = find_signature(self.recipe.model, name)
        number = signature.subgraph
        names = {
            index: key
            for key, index in signature.inputs.items()
            if (number, index) not in self._carried_inputs
        }
        own = returned(self.recipe.options.carried, number, signature.outputs.items())
        outputs = (*(index for _, index in own), *(() if number else self.recipe.kept))
        with self.planner.lock, DefaultFloats():
            entry = self._open(number, tuple(names), outputs, names, {})
        return self._by_signature.setdefault(str(name), entry)

    def _open(
        self,
        number: int,
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
        names: Mapping[int, str],
        aliases: Mapping[str, int],
    ) -> PlannedEntryPoint:
        schedule = self._schedules.get(number, (inputs, outputs))
        preview = Preview(self.first_forms)
        entry = PlannedEntryPoint(self.planner, schedule, self.arenas, preview, names, aliases)
        if self.planner.cache.is_compiling:
            self.executables += preview.executables
        return entry

    def _initial_variables(self) -> State:
        limits = self.recipe.options.limits
        tensors = {
            key: Tensor(index, subgraph.operands[index], subgraph.operands[index].fixed_shape)
            for subgraph in self.planner.subgraphs.values()
            for index, key in subgraph.variables.items()
        }
        carried = [
            Tensor(each.inputs[0][1], each.operand, each.operand.fixed_shape)
            for each in self.carried.values()
        ]
        for tensor in (*tensors.values(), *carried):
            check_tensor(tensor, limits)
        total = sum(tensor.nbytes for tensor in (*tensors.values(), *carried))
        limits._check("arena_bytes", total, "its variables take {} bytes")
        return State({key: initial_value(tensor.operand) for key, tensor in tensors.items()})


def _shows_packed_weights(recipe: Recipe) -> bool:
    """Only our own drivers can read them."""
    model, kept, drivers, _ = recipe
    shown = [model.main.operands[index] for index in kept]
    for entry in model.signatures.values():
        shown += map(model.subgraphs[entry.subgraph].operands.__getitem__, entry.outputs.values())
    return any(is_packed(each.value) for each in shown) or not all(
        isinstance(each, NativeDriver | ReferenceDriver) for each in drivers
    )


def plan_entry_points(model: Model, settings: Settings) -> PlannedEntryPoints:
    recipe = make_recipe(model, settings)
    with naming(model.name):
        return PlannedEntryPoints(recipe)


def pickled(recipe: Recipe) -> tuple[Any, ...]:
    """A pickle holds the model and the options. Loading it compiles again."""
    model, kept, drivers, options = recipe
    return _remake, (model, kept, drivers if options.named else None, options)


@guard_memory
def _remake(
    model: Model, kept: Sequence[int], drivers: list[Driver] | None, options: Options
) -> EntryPoints:
    """From a pickle, in a process that may have other drivers and custom operators."""
    if model.dialect is Dialect.LITERT:
        check_support(model)
    return PlannedEntryPoints(Recipe(model, kept, drivers or registry.choose(None), options))
