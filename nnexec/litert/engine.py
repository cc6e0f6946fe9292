"""The compilations behind an interpreter. They take inputs of any shape, as LiteRT's graphs do."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from threading import RLock
from typing import Any, NamedTuple

from nnexec.errors import InputError, NnexecError, OutOfMemoryError, out_of_memory
from nnexec.graph import Array, EntryPoint, Lifetime, Model, OperandType, Shape, Subgraph
from nnexec.runtime import Compilation, compile
from nnexec.runtime.planning.segment import Stretch
from nnexec.runtime.running.state import State
from nnexec.tflite.reader import read_model


class InterpreterError(NnexecError, RuntimeError):
    """Raised where LiteRT raises a RuntimeError."""


class InterpreterMemoryError(OutOfMemoryError, InterpreterError):
    """LiteRT reports a failure to allocate or to invoke as a RuntimeError."""


class LoadMemoryError(OutOfMemoryError, InputError):
    """LiteRT reports every failure to load as a ValueError."""


def _failure(error: NnexecError | MemoryError, prefix: str = "") -> InterpreterError:
    if isinstance(error, MemoryError):
        return InterpreterMemoryError(f"{prefix}{out_of_memory(error)}")
    return InterpreterError(f"{prefix}{error}", error.code)


class _Program(NamedTuple):
    compiled: Compilation
    results: dict[int, tuple[int, ...]]  # by subgraph, the tensors that a run returns


def _loosened(subgraph: Subgraph) -> Subgraph:
    operands = list(subgraph.operands)
    for index in subgraph.inputs:
        operands[index] = replace(operands[index], shape=None, shape_signature=None)
    return replace(subgraph, operands=tuple(operands))


def _written(subgraph: Subgraph) -> list[int]:
    indices = (index for operation in subgraph.operations for index in operation.outputs)
    return [index for index in indices if subgraph.operands[index].type.is_tensor]


def _signature(subgraph: int) -> str | None:
    return str(subgraph) if subgraph else None


class Engine:
    """Runs the main subgraph, and those that signatures name. It compiles when it first must."""

    def __init__(self, model: Model, content: bytes, threads: int, preserve: bool) -> None:
        self.model, self.content, self._threads, self._preserve = model, content, threads, preserve
        self._wanted = {0: list(model.main.outputs)}
        for entry in model.signatures.values():
            self._wanted.setdefault(entry.subgraph, list(model.subgraphs[entry.subgraph].outputs))
            self._wanted[entry.subgraph] += entry.outputs.values()
        for number, wanted in self._wanted.items() if preserve else ():
            wanted += _written(model.subgraphs[number])
        self._program: _Program | None = None
        self._compiling = RLock()
        self._is_watching = False
        self._revealing: dict[int, _Program] = {}

    def __getstate__(self) -> tuple[Any, ...]:
        state = self.state() if self._program else None
        return self.model.name, self.content, self._threads, self._preserve, state

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        name, content, threads, preserve, state = pickled
        Engine.__init__(self, read_model(name, content), content, threads, preserve)
        if state and (state.values or state.called):
            self.restore(state)

    @property
    def entries(self) -> list[int]:
        return list(self._wanted)

    @property
    def is_stateful(self) -> bool:
        return bool(self._stateful)

    def returned(self, number: int) -> tuple[int, ...]:
        """The tensors that `run` returns."""
        return (self._program or self._compiled()).results[number]

    def run(self, number: int, arrays: Sequence[Array]) -> dict[int, Array]:
        return self._run(self._program or self._compiled(), number, arrays)

    def shapes(self, number: int, inputs: Sequence[Shape], inner: bool) -> dict[int, Shape]:
        """Plans for these inputs. It gives the shapes that follow from them without a run: those of
        the results, and if `inner` those of the other tensors."""
        routine = self._compiled().compiled._doors.find(_signature(number)).routine
        shapes = dict(zip(routine.inputs, inputs, strict=True))
        stretches = (piece for piece in routine.pieces if isinstance(piece, Stretch))
        try:
            steps = [step for stretch in stretches for step in stretch.foresee(shapes)]
        except (NnexecError, MemoryError) as error:
            raise _failure(error, f"{self.model.name}: ") from None
        tensors = (each for step in steps if inner for node in step.nodes for each in node.outputs)
        return {each.index: each.shape for each in tensors if each.index is not None} | shapes

    def state(self) -> State:
        return self._compiled().compiled.__getstate__()

    def restore(self, state: State) -> None:
        self._compiled().compiled.__setstate__(state)

    def reset(self, subgraph: int | None = None) -> None:
        """All variables, or only one subgraph's variable tensors."""
        if self._program and subgraph is None:
            self._program.compiled.reset()
        elif self._program:
            state, first = self.state(), self._program.compiled._doors.initial_state().values
            state.values |= {
                k: first[k] for k in first if isinstance(k, tuple) and k[0] == subgraph
            }
            self.restore(state)

    def reveal(self, number: int, index: int, arrays: Sequence[Array]) -> dict[int, Array]:
        """Runs again, for a tensor that `run` does not return. It is absent if it depends on state.

        A program that reads one inner tensor, such as an embedding, does so after every run, so the
        first joins what `run` returns. One that reads a second probably reads them all.
        """
        if not self._stateful and not self._is_watching:
            self._is_watching = True
            self._wanted[number].append(index)
            self._program = self._compile(self.model, self._wanted)
            return self.run(number, arrays)
        if number not in self._revealing:
            main = self._without_state(self.model.subgraphs[number])
            model = replace(self.model, subgraphs=(main, *self.model.subgraphs[1:]))
            self._revealing[number] = self._compile(model, {0: main.outputs})
        return self._run(self._revealing[number], 0, arrays)

    def _run(self, program: _Program, number: int, arrays: Sequence[Array]) -> dict[int, Array]:
        try:
            results = program.compiled.run(*arrays, signature=_signature(number))
        except (NnexecError, MemoryError) as error:
            raise _failure(error, f"{self.model.name}: ") from None
        return dict(zip(program.results[number], results, strict=False))

    def _compiled(self) -> _Program:
        with self._compiling:  # two threads must not each make variables of their own
            self._program = self._program or self._compile(self.model, self._wanted)
            return self._program

    def _compile(self, model: Model, wanted: dict[int, Any]) -> _Program:
        results = {number: tuple(dict.fromkeys(each)) for number, each in wanted.items()}
        subgraphs, signatures = list(model.subgraphs), {}
        for number, outputs in results.items():
            subgraphs[number] = _loosened(subgraphs[number])
            ends = ({str(k): k for k in each} for each in (subgraphs[number].inputs, outputs))
            signatures[str(number)] = EntryPoint(number, *ends)
        subgraphs[0] = replace(subgraphs[0], outputs=results[0])
        try:
            loose = replace(model, subgraphs=tuple(subgraphs), signatures=signatures)
            return _Program(compile(loose, threads=self._threads), results)
        except NnexecError as error:
            raise _failure(error) from None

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
        for operation in subgraph.operations:
            if tainted.isdisjoint(operation.inputs + operation.outputs):
                operations.append(operation)
            else:
                tainted.update(operation.outputs)
        pure = replace(subgraph, operations=tuple(operations))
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
