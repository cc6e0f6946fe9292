"""Operations on strings. Those are Python's objects, so no program may hold them.

Each such operation is a piece of its own, between the segments that run a model's numbers.
"""

from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np

from nnexec._kernels.call import Run, State, TensorBuffer
from nnexec.errors import ExecutionError, InputError, NnexecError
from nnexec.graph import Array, Shape
from nnexec.ops.entry import CUSTOM_ENTRIES
from nnexec.ops.resolution import Tensors
from nnexec.program.plan import Step
from nnexec.runtime.arguments import as_strings
from nnexec.runtime.planning.segment import Preview
from nnexec.runtime.planning.variables import resource_key
from nnexec.runtime.running.unplanned import Unplanned


class StringOperation(Unplanned):
    def infer_shapes(self, shapes: dict[int, Shape], preview: Preview) -> list[Step]:
        """A fault that may lie in these shapes waits for a run, which may bring others."""
        self._require_driver("only the reference driver has strings and hash tables")
        if not self._resolver.entry.data_dependent and shapes.keys() >= set(self.reads):
            with suppress(NnexecError) if self.reads else nullcontext():
                tensors = self._tensors({index: shapes[index] for index in self.reads})
                self._resolver.resolve(tensors)
                shapes.update({index: tensors[index].shape for index in self.writes})
        return self.steps

    def _results(self, tensors: Tensors, run: Run) -> Sequence[Array]:
        """A user's function may give text, or anything else."""
        results = super()._results(tensors, run)
        if self._resolver.operation.type not in CUSTOM_ENTRIES:
            return results
        try:
            return [as_strings(k, "its result") if k.dtype.hasobject else k for k in results]
        except InputError as error:
            raise ExecutionError(f"{self._resolver}: {error}") from None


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
