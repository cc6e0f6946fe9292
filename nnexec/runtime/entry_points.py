"""All of a compiled model but the values of its variables. A compilation's contexts share it."""

from collections.abc import Mapping, Sequence
from typing import Any

from nnexec._kernels.call import Arenas, DefaultFloats, State, Threads
from nnexec.drivers import registry
from nnexec.drivers.protocol import Driver, Options
from nnexec.errors import guard_memory
from nnexec.graph import Dialect, Model
from nnexec.memory.allocation import allocate
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.validation import check_support
from nnexec.program.executable import Executable
from nnexec.runtime.carry import real_zeros, returned
from nnexec.runtime.entry_point import EntryPoint
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Preview
from nnexec.runtime.planning.variables import initial_value
from nnexec.runtime.running.schedule import Schedules
from nnexec.runtime.signatures import find_signature


class EntryPoints:
    """`kept` tensors follow the outputs of every entry point into the main subgraph.

    `executables` are those that were planned when compiling.
    """

    def __init__(
        self, model: Model, kept: Sequence[int], drivers: Sequence[Driver], options: Options
    ) -> None:
        self.model, self.kept, self.drivers, self._options = model, kept, drivers, options
        self._planner = planner = Planner(model, drivers, options)
        self._schedules = Schedules(planner)
        self._arenas = Arenas(Threads(options.threads), allocate)
        self._by_signature: dict[str, EntryPoint] = {}
        self.executables: list[Executable] = []
        self.carried = {each.name: each for each in options.carried}
        self._carried_inputs = {place for each in options.carried for place in each.inputs}
        inputs = tuple(k for k in model.main.inputs if (0, k) not in self._carried_inputs)
        outputs = returned(options.carried, 0, (("", k) for k in model.main.outputs))
        self.main_ends = inputs, (*outputs, *kept)
        aliases: dict[str, int] = {}
        positions = {index: position for position, index in enumerate(inputs)}
        for signature in model.signatures.values():
            if signature.subgraph == 0:
                named = signature.inputs.items()
                aliases |= {name: positions[k] for name, k in named if k in positions}
        with DefaultFloats():
            entered = dict.fromkeys([0, *(each.subgraph for each in model.signatures.values())])
            uses = list(map(planner.uses_state, entered))  # all, for that opens every subgraph
            self.is_stateful = any(uses)
            self._variables = self._initial_variables()
            self.main = self._open(0, *self.main_ends, {}, aliases)
        for name, signature in model.signatures.items():
            if signature.subgraph:  # the main one's weights are packed, so its signatures can wait
                self.find(name)
        planner.cache.is_compiling = False

    @property
    def recipe(self) -> tuple[Any, ...]:
        """The arguments from which `remake` makes the same again."""
        return self.model, self.kept, self.drivers if self._options.named else None, self._options

    def __reduce__(self) -> tuple[Any, ...]:
        return remake, (EntryPoints, *self.recipe)

    def find(self, name: object) -> EntryPoint:
        if name is None:
            return self.main
        if isinstance(name, str) and name in self._by_signature:
            return self._by_signature[name]
        signature = find_signature(self.model, name)
        number = signature.subgraph
        names = {
            index: key
            for key, index in signature.inputs.items()
            if (number, index) not in self._carried_inputs
        }
        own = returned(self._options.carried, number, signature.outputs.items())
        outputs = (*own, *(() if number else self.kept))
        with self._planner.lock, DefaultFloats():
            entry = self._open(number, tuple(names), outputs, names, {})
        return self._by_signature.setdefault(str(name), entry)

    def _open(
        self,
        number: int,
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
        names: Mapping[int, str],
        aliases: Mapping[str, int],
    ) -> EntryPoint:
        schedule = self._schedules.get(number, (inputs, outputs))
        carried = ((k.key, k.operand.dtype, k.operand.shape) for k in self.carried.values())
        preview = Preview(self._variables.forms.union(carried))
        entry = EntryPoint(self._planner, schedule, self._arenas, preview, names, aliases)
        if self._planner.cache.is_compiling:
            self.executables += preview.executables
        return entry

    @guard_memory
    def new_state(self) -> State:
        """That of a context before its first run."""
        if not self.carried:
            return self._variables
        zeros = {each.key: real_zeros(each.operand) for each in self.carried.values()}
        return State(self._variables.values | zeros)

    def _initial_variables(self) -> State:
        limits = self._options.limits
        tensors = {
            key: Tensor(index, subgraph.operands[index], subgraph.operands[index].fixed_shape)
            for subgraph in self._planner.subgraphs.values()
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


@guard_memory
def remake(
    kind: type, model: Model, kept: Sequence[int], drivers: list[Driver] | None, options: Options
) -> object:
    """From a pickled `recipe`, in a process that may have other drivers and custom operators."""
    if model.dialect is Dialect.LITERT:
        check_support(model)
    return kind(model, kept, drivers or registry.choose(None), options)
