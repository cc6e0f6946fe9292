"""Operations on strings. Those are Python's objects, so no program may hold them.

Each such operation is a piece of its own, between the segments that run a model's numbers.
"""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from time import perf_counter, perf_counter_ns

import numpy as np

import nnexec.drivers.reference.randomness
import nnexec.drivers.reference.skip_gram  # noqa: F401
from nnexec._kernels.call import Run, State, TensorBuffer
from nnexec.drivers.reference import ReferenceDriver
from nnexec.errors import ExecutionError, InputError, NnexecError
from nnexec.graph import Array, Shape
from nnexec.ops.entry import CUSTOM_ENTRIES
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import Resolver, Tensors
from nnexec.program.executable import deadline_error
from nnexec.program.plan import Step
from nnexec.runtime.arguments import as_strings
from nnexec.runtime.planning.folding import compute
from nnexec.runtime.planning.partition import UnclaimedError
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Buffers, Preview
from nnexec.runtime.planning.subgraph import FoldedSubgraph
from nnexec.runtime.planning.variables import resource_key


class StringOperation:
    """Calls the operation's reference function, with no plan."""

    def __init__(self, planner: Planner, subgraph: FoldedSubgraph, resolver: Resolver) -> None:
        inputs, self.writes = dict.fromkeys(resolver.operation.inputs), resolver.operation.outputs
        self.reads: Sequence[int] = [k for k in inputs if k not in subgraph.fixed]
        self._constants = {k: subgraph.constants[k] for k in inputs if k in subgraph.constants}
        self._planner, self._operands, self._resolver = planner, subgraph.operands, resolver
        name = f"numpy_{resolver.operation.type.lower()}"
        self.steps = [subgraph.step_for(resolver, name, ReferenceDriver.name)]

    def infer_shapes(self, shapes: dict[int, Shape], preview: Preview) -> list[Step]:
        """A fault that may lie in these shapes waits for a run, which may bring others."""
        if all(driver.name != ReferenceDriver.name for driver in self._planner.drivers):
            cause = "only the reference driver has strings and hash tables"
            raise UnclaimedError(f"not supported: {self._resolver}: {cause}")
        if not self._resolver.entry.data_dependent and shapes.keys() >= set(self.reads):
            with suppress(NnexecError) if self.reads else nullcontext():
                tensors = self._tensors([shapes[index] for index in self.reads])
                self._resolver.resolve(tensors)
                shapes.update({index: tensors[index].shape for index in self.writes})
        return self.steps

    def __call__(self, buffers: Buffers, run: Run) -> list[TensorBuffer]:
        if run.deadline is not None and perf_counter() > run.deadline:
            raise deadline_error()
        start = perf_counter_ns()
        arrays = [each.array for each in buffers if each is not None]  # a file omits no input
        tensors = self._tensors([each.shape for each in arrays])
        for index, array in zip(self.reads, arrays, strict=True):
            tensors[index].value = array
        results = list(map(TensorBuffer.copy_of, self._results(tensors, run)))
        if run.record is not None:
            _, times = run.record.setdefault(self, (self, [0]))
            times[0] += perf_counter_ns() - start
        return results

    def _tensors(self, shapes: Sequence[Shape]) -> Tensors:
        tensors = self._constants.copy()
        for index, shape in zip(self.reads, shapes, strict=True):
            tensors[index] = Tensor(index, self._operands[index], shape)
            check_tensor(tensors[index], self._planner.options.limits)
        return tensors

    def _results(self, tensors: Tensors, run: Run) -> Sequence[Array]:
        resolver = self._resolver
        nodes = resolver.resolve(tensors)
        values = compute(resolver, nodes, lambda tensor: np.asarray(tensor.value))
        results = [values[each] for each in nodes[-1].outputs]
        if resolver.entry.data_dependent:
            resolver.settle(tensors, results)
        if resolver.operation.type not in CUSTOM_ENTRIES:
            return results
        try:
            return [as_strings(k, "its result") if k.dtype.hasobject else k for k in results]
        except InputError as error:
            raise ExecutionError(f"{resolver}: {error}") from None


class StringVariable(StringOperation):
    """Reads or assigns a resource variable that holds strings."""

    def _results(self, tensors: Tensors, run: Run) -> Sequence[Array]:
        *given, handle = (tensors[index] for index in self._resolver.operation.inputs)
        key = resource_key(handle.value)
        if given:
            value = TensorBuffer.copy_of(np.asarray(given[0].value))
            run.state = State(run.state.values | {key: value})
            return []
        fault = "has not been assigned a value"
        if key in run.state:
            if (held := run.state[key].array).dtype.hasobject:
                return [held]
            fault = f"holds {held.dtype}, not strings"
        raise ExecutionError(f"{self._resolver}: its variable, {handle}, {fault}")
