"""The compilations behind an interpreter. They take inputs of any shape, as LiteRT's graphs do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from threading import RLock
from typing import Any

from nnexec._kernels.call import AS_BUFFERS, Run, State, TensorBuffer
from nnexec.errors import NnexecError
from nnexec.graph import Array, Lifetime, Model, OperandType, Shape, SignatureDef, Subgraph
from nnexec.graph.model import Source
from nnexec.litert.errors import InterpreterError, as_runtime_error, unresolved_operator
from nnexec.ops.reachability import reachable
from nnexec.runtime.compilation import Compilation, cache_of_environment, compile_with
from nnexec.runtime.entry_point import EntryPoint
from nnexec.runtime.settings import Settings
from nnexec.tflite.reader import read_model

Positions = dict[int, int]  # of tensors in a list, by their indices


# For each subgraph: what runs it, its entry point, and the tensors that a run returns.
Routes = dict[int, tuple[Compilation, EntryPoint, Positions]]


def _by_index(positions: Positions, results: list[TensorBuffer]) -> dict[int, Array]:
    return {index: results[position].array for index, position in positions.items()}


def _loosened(subgraph: Subgraph) -> Subgraph:
    operands = list(subgraph.operands)
    for index in subgraph.inputs:
        operands[index] = replace(operands[index], shape=None, shape_signature=None)
    return replace(subgraph, operands=tuple(operands))


def _written(subgraph: Subgraph) -> list[int]:
    indices = (index for _, operation in subgraph.running() for index in operation.outputs)
    return [index for index in indices if subgraph.operands[index].type.is_tensor]


class Engine:
    """Runs the main subgraph, and those that signatures name. It compiles when it first must."""

    def __init__(
        self, model: Model, source: Source, threads: int, preserve: bool, arithmetic: str
    ) -> None:
        self.model, self._source, self.content = model, source, bytes(source.content)
        self._threads, self._preserve, self._arithmetic = threads, preserve, arithmetic
        self._wanted = {0: list(model.main.outputs)}
        for entry in model.signatures.values():
            self._wanted.setdefault(entry.subgraph, list(model.subgraphs[entry.subgraph].outputs))
            self._wanted[entry.subgraph] += entry.outputs.values()
        for number, wanted in self._wanted.items() if preserve else ():
            wanted += _written(self.reached.subgraphs[number])
        self.routes: Routes = {}  # empty until it has compiled
        self._compiling = RLock()
        self._is_watching = False
        self._revealing: dict[int, Routes] = {}

    def __getstate__(self) -> tuple[Any, ...]:
        state = self.state() if self.routes else None
        return self.model.name, self.content, self._threads, self._preserve, self._arithmetic, state

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        name, content, *options, state = pickled
        source = Source(content)
        Engine.__init__(self, read_model(name, source), source, *options)
        if state and state.values:
            self.restore(state)

    @property
    def entries(self) -> list[int]:
        return list(self._wanted)

    @cached_property
    def reached(self) -> Model:
        return reachable(self.model)

    @property
    def is_stateful(self) -> bool:
        return bool(self._stateful)

    def compiled(self) -> Compilation:
        with self._compiling:  # two threads must not each make variables of their own
            self.routes = self.routes or self._compile(self.model, self._wanted, may_cache=True)
            return self.routes[0][0]

    def run(
        self,
        number: int,
        inputs: Sequence[TensorBuffer],
        routes: Routes | None = None,
        donated: set[int] | None = None,
    ) -> tuple[Positions, list[TensorBuffer]]:
        """It may write over the inputs at the `donated` positions."""
        self.compiled()  # an unpickled engine may not have yet
        compilation, entry, positions = (routes or self.routes)[number]
        run = None
        if donated:
            run = Run(None, entry.loop_seconds)
            run.donated = donated
        try:
            return positions, compilation._invoke(entry, inputs, AS_BUFFERS, run)
        except NnexecError as error:
            raise self.failure(error) from None

    def failure(self, error: NnexecError | MemoryError) -> InterpreterError:
        return as_runtime_error(error, f"{self.model.name}: ")

    def shapes(self, number: int, inputs: Sequence[Shape]) -> dict[int, Shape]:
        """Plans for these inputs, and gives the shapes that follow from them without a run."""
        forms = self.state().forms
        try:
            return self.routes[number][1].infer_shapes(inputs, forms)
        except (NnexecError, MemoryError) as error:
            raise self.failure(error) from None

    def state(self) -> State:
        return self.compiled().__getstate__()

    def restore(self, state: State) -> None:
        self.compiled().__setstate__(state)

    def assign(self, values: Mapping[Any, TensorBuffer]) -> None:
        """Gives some variables new values."""
        self.restore(State({**self.state().values, **values}))

    def reset(self, subgraph: int | None = None) -> None:
        """All variables, or only one subgraph's variable tensors."""
        if self.routes and subgraph is None:
            self.compiled().reset()
        elif self.routes:
            first = self.compiled().context().__getstate__().values
            self.assign({k: first[k] for k in first if isinstance(k, tuple) and k[0] == subgraph})

    def reveal(self, number: int, index: int, inputs: Sequence[TensorBuffer]) -> dict[int, Array]:
        """Runs again, for a tensor that `run` does not return. It is absent if it depends on state.

        A program that reads one inner tensor, such as an embedding, does so after every run, so the
        first joins what `run` returns. One that reads a second probably reads them all.
        """
        if self._stateful or self._is_watching:
            return self.reveal_all(number, inputs)
        self._is_watching = True
        self._wanted[number].append(index)
        self.routes = self._compile(self.model, self._wanted)
        return _by_index(*self.run(number, inputs))

    def reveal_all(self, number: int, inputs: Sequence[TensorBuffer]) -> dict[int, Array]:
        """Runs any subgraph apart, for all that it computes without variables."""
        if number not in self._revealing:
            main = self._without_state(self.reached.subgraphs[number])
            model = replace(self.model, subgraphs=(main, *self.model.subgraphs[1:]))
            # A model may have hundreds of decompositions, and each would start threads of its own.
            threads = None if number in self._wanted else 1
            self._revealing[number] = self._compile(model, {0: main.outputs}, threads=threads)
        return _by_index(*self.run(0, inputs, self._revealing[number]))

    def _compile(
        self,
        model: Model,
        wanted: dict[int, Any],
        may_cache: bool = False,
        threads: int | None = None,
    ) -> Routes:
        results = {number: tuple(dict.fromkeys(each)) for number, each in wanted.items()}
        subgraphs, signatures = list(model.subgraphs), {}
        for number, outputs in results.items():
            subgraphs[number] = _loosened(subgraphs[number])
            ends = ({str(k): k for k in each} for each in (subgraphs[number].inputs, outputs))
            signatures[str(number)] = SignatureDef(number, *ends)
        subgraphs[0] = replace(subgraphs[0], outputs=results[0])
        loose = replace(model, subgraphs=tuple(subgraphs), signatures=signatures)
        cache = cache_of_environment() if may_cache else None
        if cache:
            loose._made_from(self._source._replace(variant=f"any shapes, giving {results}"))
        stored = {
            (number, index): model.subgraphs[number].operands[index].fixed_shape
            for number in results
            for index in model.subgraphs[number].inputs
        }
        settings = Settings(threads or self._threads, arithmetic=self._arithmetic, shapes=stored)
        try:
            compilation = compile_with(loose, settings, cache)
        except NnexecError as error:
            raise as_runtime_error(error, unresolved_operator(loose, error)) from None
        return {
            number: (
                compilation,
                compilation._entry_point(str(number) if number else None),
                {index: position for position, index in enumerate(outputs)},
            )
            for number, outputs in results.items()
        }

    @cached_property
    def _stateful(self) -> set[int]:
        """The subgraphs that have variables, or call one that has."""
        found: set[int] = set()
        graphs = self.model.subgraphs
        while more := {k for k, g in enumerate(graphs) if k not in found and _state_of(g, found)}:
            found |= more
        return found

    def _without_state(self, subgraph: Subgraph) -> Subgraph:
        """The operations that no variable bears on, with all that they write as outputs."""
        tainted, operations = _state_of(subgraph, self._stateful), []
        for _, operation in subgraph.running():
            if tainted.isdisjoint(operation.inputs + operation.outputs):
                operations.append(operation)
            else:
                tainted.update(operation.outputs)
        pure = replace(subgraph, operations=tuple(operations), skipped=frozenset())
        return replace(pure, outputs=tuple(_written(pure)))


def _state_of(subgraph: Subgraph, stateful: set[int]) -> set[int]:
    """The operands that are variables, or that refer to one of the `stateful` subgraphs."""
    return {
        index
        for index, each in enumerate(subgraph.operands)
        if each.lifetime is Lifetime.VARIABLE
        or each.type is OperandType.RESOURCE
        or each.subgraph in stateful
    }
