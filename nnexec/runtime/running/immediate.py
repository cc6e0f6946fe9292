"""An operation that runs without a plan."""

from collections.abc import Sequence

import numpy as np

from nnexec.drivers.protocol import Step
from nnexec.drivers.reference import ReferenceDriver, evaluate
from nnexec.graph import Array, Shape
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import Resolver
from nnexec.runtime.planning.partition import UnclaimedError
from nnexec.runtime.planning.subgraph import Scope
from nnexec.runtime.running.run import Run, Values


class Immediate:
    """An operation whose shapes depend on its data. Its reference function needs no plan."""

    def __init__(self, scope: Scope, resolver: Resolver, reads: Sequence[int]) -> None:
        self.reads, self.writes = reads, resolver.operation.outputs
        self._scope, self._resolver = scope, resolver
        name = f"numpy_{resolver.operation.type.lower()}"
        self._steps = [scope.step(name, [resolver.position], ReferenceDriver.name)]

    def foresee(self, shapes: dict[int, Shape]) -> list[Step]:
        if all(driver.name != ReferenceDriver.name for driver in self._scope.drivers):
            cause = "its shapes depend on its data, which only the reference driver allows"
            raise UnclaimedError(f"not supported: {self._resolver}: {cause}")
        return self._steps

    def __call__(self, arrays: Values, spares: Values | None, run: Run) -> list[Array]:
        run.steps[self] = self._steps
        results: list[Array] = []
        run.perform(self, 0, lambda: results.extend(self._evaluate(arrays)))
        return results

    def _evaluate(self, arrays: Values) -> list[Array]:
        scope, resolver = self._scope, self._resolver
        tensors = {k: scope.constants[k] for k in resolver.operation.inputs if k in scope.constants}
        for index, array in zip(self.reads, arrays, strict=True):
            if array is not None:
                tensor = tensors[index] = Tensor(index, scope.subgraph.operands[index], array.shape)
                check_tensor(tensor, scope.options.limits)
                tensor.value = np.asarray(array, tensor.dtype)
        for node in resolver.resolve(tensors):
            results = evaluate(node, [np.asarray(each.value) for each in node.inputs])
            for tensor, result in zip(node.outputs, results, strict=True):
                tensor.value = result
        resolver.settle(tensors, results)
        return [np.array(result, order="C") for result in results]
