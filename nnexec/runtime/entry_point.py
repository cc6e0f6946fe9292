"""The ways into a compiled model: its main subgraph, and each of a file's signatures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from nnexec._kernels.call import DefaultFloats
from nnexec.drivers import registry
from nnexec.drivers.protocol import Driver, Options
from nnexec.errors import ExecutionError, InputError, ModelError, guard_memory
from nnexec.graph import Array, Dialect, EntryPoint, Model, Operand
from nnexec.ops.validation import check_support
from nnexec.runtime.arguments import arrange_inputs, check_outputs
from nnexec.runtime.nnapi.request import Output, deliver
from nnexec.runtime.running.executable import Planned, stated_shape
from nnexec.runtime.running.run import DEFAULT_LOOP_TIMEOUT, FILE_LOOP_TIMEOUT, Run, Values
from nnexec.runtime.running.scheduler import Routine, Routines
from nnexec.runtime.running.state import State, initial_value


def _entry(model: Model, signature: object) -> EntryPoint:
    """An input that the signature leaves out follows the others, under its tensor's name."""
    if not (isinstance(signature, str) and signature in model.signatures):
        known = list(model.signatures)
        raise InputError(f"signature is {signature!r}, which is not one of the model's: {known}")
    entry = model.signatures[signature]
    subgraph = model.subgraphs[entry.subgraph]
    inputs, named = dict(entry.inputs), set(entry.inputs.values())
    for index in subgraph.inputs:
        if index not in named:
            name = subgraph.operands[index].name
            inputs[name if name and name not in inputs else f"tensor {index}"] = index
    return replace(entry, inputs=inputs)


def ends(model: Model, signature: str | None) -> tuple[Sequence[Operand], Sequence[Operand]]:
    """The inputs and outputs of `run` with this signature, under the names that it gives them."""
    if signature is None:
        return model.inputs, model.outputs
    entry = _entry(model, signature)
    operands = model.subgraphs[entry.subgraph].operands
    inputs, outputs = (
        [replace(operands[index], name=name) for name, index in names.items()]
        for names in (entry.inputs, entry.outputs)
    )
    return inputs, outputs


def _as_accepted(operand: Operand) -> Operand:
    """A file's input, with None at the dimensions that may vary."""
    signature, shape = operand.shape_signature, operand.shape
    if signature is None or shape is None or len(signature) != len(shape):
        return operand
    sizes = zip(signature, shape, strict=True)
    return replace(operand, shape=tuple(None if free is None else size for free, size in sizes))


class Door:
    """`usual` is the plan for the declared shapes, if one plan covers a model without state."""

    def __init__(
        self, routine: Routine, names: Mapping[int, str], aliases: Mapping[str, int]
    ) -> None:
        """`names` replace the inputs' own, by index, and `aliases` give positions further names."""
        self.routine, self._aliases = routine, aliases
        scope = routine.scope
        self.may_omit = scope.may_omit
        usual = DEFAULT_LOOP_TIMEOUT if self.may_omit else FILE_LOOP_TIMEOUT
        seconds = scope.options.limits.loop_seconds
        self.loop_timeout = usual if seconds is None else seconds
        operands = scope.subgraph.operands
        stored = [operands[index] for index in routine.inputs]
        self.inputs = [
            replace(operand, name=names[index]) if index in names else operand
            for index, operand in zip(routine.inputs, map(_as_accepted, stored), strict=True)
        ]
        is_fixed = all(each.is_fixed for each in self.inputs)
        self.steps = routine.foresee([None] * len(stored), is_certain=is_fixed)
        self.outputs = [operands[index] for index in routine.outputs]
        self._plans = routine.whole.plans if routine.whole else {}
        self.usual = self._plans.get(tuple(each.shape for each in stored))
        self.static = self.usual if is_fixed else None
        if not self.may_omit:  # a file's own output shapes are only hints
            unknown = [replace(each, shape=None) for each in self.outputs]
            self.outputs = self.static.outputs if self.static else unknown

    def new_run(self, profiled: bool = False) -> Run:
        return Run(None, self.loop_timeout, profiled)

    def arguments(
        self, arrays: Sequence[object], named: Mapping[str, object], out: object
    ) -> tuple[list[Array | None], list[Array] | None]:
        inputs = arrange_inputs(self.inputs, arrays, named, self.may_omit, self._aliases)
        if out is None:
            return inputs, None
        planned = self.planned_for(inputs)
        known = planned.outputs if planned and planned is self.usual else self.outputs
        return inputs, check_outputs(known, out)

    def evaluate(self, arrays: Values, run: Run) -> list[Array]:
        try:
            with DefaultFloats():
                return self.routine(arrays, {}, run)
        except ModelError as error:  # the model is valid, so the fault is in what it was given
            raise ExecutionError(str(error)) from None

    def deliver(self, targets: list[Array] | None, results: list[Array]) -> list[Array]:
        if targets is not None:
            deliver(list(map(Output, targets, self.outputs)), results)
        return targets or results

    def planned_for(self, inputs: Sequence[object], state: State | None = None) -> Planned | None:
        """A plan of the whole routine that is ready for these shapes, and for this state."""
        try:
            shapes = tuple(map(stated_shape, inputs))
            whole = self.routine.whole
            if state and whole and whole.is_stateful:
                return self._plans.get((shapes, whole.forms((), state)))
            return self._plans.get(shapes)
        except (TypeError, ValueError):  # the long way says what is wrong
            return None


class Doors(dict[str | None, Door]):
    """By signature. `kept` tensors follow the outputs of every door into the main subgraph."""

    def __init__(
        self, model: Model, kept: Sequence[int], drivers: Sequence[Driver], options: Options
    ) -> None:
        self.routines = Routines(model, drivers, options)
        self._model, self._kept = model, kept
        self.recipe = model, kept, drivers if options.named else None, options
        main = model.main
        aliases: dict[str, int] = {}
        positions = {index: position for position, index in enumerate(main.inputs)}
        for entry in model.signatures.values():
            if entry.subgraph == 0:
                aliases |= {name: positions[k] for name, k in entry.inputs.items()}
        with DefaultFloats():
            routine = self.routines.entry(0, main.inputs, (*main.outputs, *kept))
            self[None] = Door(routine, {}, aliases)
        for name, entry in model.signatures.items():
            if entry.subgraph:  # the main one's weights are packed, so its doors can wait
                self.find(name)
        self._initial = State(
            {
                key: initial_value(index, scope.subgraph.operands[index], options.limits)
                for scope in self.routines.scopes.values()
                for index, key in scope.variables.items()
            }
        )
        self.is_stateful = any(scope.is_stateful for scope in self.routines.scopes.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return remake, (Doors, *self.recipe)

    def initial_state(self) -> State:
        return self._initial.copy()

    def find(self, signature: object) -> Door:
        if signature is None or (isinstance(signature, str) and signature in self):
            return self[signature]
        entry = _entry(self._model, signature)
        names = {index: name for name, index in entry.inputs.items()}
        outputs = (*entry.outputs.values(), *(() if entry.subgraph else self._kept))
        with DefaultFloats():
            routine = self.routines.entry(entry.subgraph, tuple(names), outputs)
            return self.setdefault(str(signature), Door(routine, names, {}))


@guard_memory
def remake(
    kind: type, model: Model, kept: Sequence[int], drivers: list[Driver] | None, options: Options
) -> object:
    """From a pickled `recipe`, in a process that may have other drivers and custom operators."""
    if model.dialect is Dialect.LITERT:
        check_support(model)
    return kind(model, kept, drivers or registry.choose(None), options)
