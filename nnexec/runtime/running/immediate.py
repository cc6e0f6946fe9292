"""An operation whose shapes depend on its data. It needs no plan: WHERE has a kernel that is called
directly, and any other has its reference function."""

from collections.abc import Sequence
from time import perf_counter, perf_counter_ns

import numpy as np

from nnexec._kernels.call import Run, TensorBuffer
from nnexec.drivers.native import NativeDriver
from nnexec.drivers.native.nonzero import Where
from nnexec.drivers.reference import ReferenceDriver, evaluate
from nnexec.errors import NnexecError
from nnexec.graph import Shape
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import Resolver
from nnexec.program.executable import deadline_error
from nnexec.program.plan import Step
from nnexec.runtime.planning.partition import UnclaimedError
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Buffers, Preview
from nnexec.runtime.planning.subgraph import FoldedSubgraph


def _native_where(planner: Planner, subgraph: FoldedSubgraph, resolver: Resolver) -> Where | None:
    """Unless the caller put the reference driver first, or the output's shape must be checked."""
    if resolver.operation.type != "WHERE" or subgraph.rules.declared_shapes_bind:
        return None
    index, options = resolver.operation.inputs[0], planner.options
    for driver in planner.drivers if index not in subgraph.fixed else ():
        if isinstance(driver, ReferenceDriver) and options.named:
            break
        if isinstance(driver, NativeDriver) and Where.takes(subgraph.operands[index]):
            return Where(driver.isa, subgraph.operands[index], options.limits)
    return None


class Immediate:
    def __init__(
        self, planner: Planner, subgraph: FoldedSubgraph, resolver: Resolver, reads: Sequence[int]
    ) -> None:
        self.reads, self.writes = reads, resolver.operation.outputs
        self._planner, self._subgraph, self._resolver = planner, subgraph, resolver
        self._where = _native_where(planner, subgraph, resolver)
        name, driver = f"numpy_{resolver.operation.type.lower()}", ReferenceDriver.name
        if self._where:
            name, driver = self._where.name, NativeDriver.name
        self.steps = [subgraph.step_for(resolver, name, driver)]

    def infer_shapes(self, shapes: dict[int, Shape], preview: Preview) -> list[Step]:
        if all(driver.name != self.steps[0].driver for driver in self._planner.drivers):
            cause = "its shapes depend on its data, which only the reference driver allows"
            raise UnclaimedError(f"not supported: {self._resolver}: {cause}")
        return self.steps

    def __call__(self, buffers: Buffers, run: Run) -> list[TensorBuffer]:
        if run.deadline is not None and perf_counter() > run.deadline:
            raise deadline_error()
        if run.record is None:
            return self._evaluate(buffers)
        start = perf_counter_ns()
        results = self._evaluate(buffers)
        _, times = run.record.setdefault(self, (self, [0]))
        times[0] += perf_counter_ns() - start
        return results

    def _evaluate(self, buffers: Buffers) -> list[TensorBuffer]:
        subgraph, resolver = self._subgraph, self._resolver
        if self._where and (condition := buffers[0]) is not None:
            try:
                return [self._where(condition)]
            except NnexecError as error:
                raise error._within(resolver) from None
        constants = subgraph.constants
        tensors = {k: constants[k] for k in resolver.operation.inputs if k in constants}
        for index, buffer in zip(self.reads, buffers, strict=True):
            if buffer is not None:
                tensor = tensors[index] = Tensor(index, subgraph.operands[index], buffer.shape)
                check_tensor(tensor, self._planner.options.limits)
                tensor.value = buffer.array
        for node in resolver.resolve(tensors):
            results = evaluate(node, [np.asarray(each.value) for each in node.inputs])
            for tensor, result in zip(node.outputs, results, strict=True):
                tensor.value = result
        resolver.settle(tensors, results)
        return list(map(TensorBuffer.copy_of, results))
