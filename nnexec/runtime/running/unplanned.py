"""One operation as a piece of its own, which calls its reference function with no plan."""

from collections.abc import Sequence
from time import perf_counter, perf_counter_ns

import numpy as np

from nnexec._kernels.call import Run, TensorBuffer
from nnexec.drivers.reference import ReferenceDriver
from nnexec.graph import Array, Shape
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import Resolver, Tensors
from nnexec.program.runnable import deadline_error
from nnexec.runtime.planning.folding import compute
from nnexec.runtime.planning.partition import UnclaimedError
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Buffers
from nnexec.runtime.planning.subgraph import FoldedSubgraph


class Unplanned:
    def __init__(self, planner: Planner, subgraph: FoldedSubgraph, resolver: Resolver) -> None:
        inputs, self.writes = dict.fromkeys(resolver.operation.inputs), resolver.operation.outputs
        self.reads: Sequence[int] = [k for k in inputs if k not in subgraph.fixed]
        self._constants = {k: subgraph.constants[k] for k in inputs if k in subgraph.constants}
        self._planner, self._operands, self._resolver = planner, subgraph.operands, resolver
        name = f"numpy_{resolver.operation.type.lower()}"
        self.steps = [subgraph.step_for(resolver, name, ReferenceDriver.name)]

    def __call__(self, buffers: Buffers, run: Run) -> list[TensorBuffer]:
        if run.deadline is not None and perf_counter() > run.deadline:
            raise deadline_error()
        if run.record is None:
            return self._evaluate(buffers, run)
        start = perf_counter_ns()
        results = self._evaluate(buffers, run)
        _, times = run.record.setdefault(self, (self, [0]))
        times[0] += perf_counter_ns() - start
        return results

    def _require_driver(self, cause: str) -> None:
        if all(driver.name != self.steps[0].driver for driver in self._planner.drivers):
            raise UnclaimedError(f"not supported: {self._resolver}: {cause}")

    def _evaluate(self, buffers: Buffers, run: Run) -> list[TensorBuffer]:
        pairs = zip(self.reads, buffers, strict=True)
        arrays = {index: buffer.array for index, buffer in pairs if buffer is not None}
        tensors = self._tensors({index: array.shape for index, array in arrays.items()})
        for index, array in arrays.items():
            tensors[index].value = array
        return list(map(TensorBuffer.copy_of, self._results(tensors, run)))

    def _tensors(self, shapes: dict[int, Shape]) -> Tensors:
        tensors = self._constants.copy()
        for index, shape in shapes.items():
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
        return results
