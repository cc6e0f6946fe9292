"""An operation whose shapes depend on its data. It needs no plan: WHERE has a kernel that is called
directly, and any other has its reference function."""

from nnexec._kernels.call import Run, TensorBuffer
from nnexec.drivers.native import NativeDriver
from nnexec.drivers.native.nonzero import Where
from nnexec.drivers.reference import ReferenceDriver
from nnexec.errors import NnexecError
from nnexec.graph import Shape
from nnexec.ops.resolution import Resolver
from nnexec.program.plan import Step
from nnexec.runtime.planning.planner import Planner
from nnexec.runtime.planning.segment import Buffers, Preview
from nnexec.runtime.planning.subgraph import FoldedSubgraph
from nnexec.runtime.running.unplanned import Unplanned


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


class Immediate(Unplanned):
    def __init__(self, planner: Planner, subgraph: FoldedSubgraph, resolver: Resolver) -> None:
        super().__init__(planner, subgraph, resolver)
        self._where = _native_where(planner, subgraph, resolver)
        if self._where:
            self.steps = [subgraph.step_for(resolver, self._where.name, NativeDriver.name)]

    def infer_shapes(self, shapes: dict[int, Shape], preview: Preview) -> list[Step]:
        self._require_driver("only the reference driver allows shapes that depend on data")
        return self.steps

    def _evaluate(self, buffers: Buffers, run: Run) -> list[TensorBuffer]:
        if self._where and (condition := buffers[0]) is not None:
            try:
                return [self._where(condition)]
            except NnexecError as error:
                raise error._within(self._resolver) from None
        return super()._evaluate(buffers, run)
