"""What DSP nodes run on: the native driver's kernels, one for each piece of work, and NumPy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnexec.drivers.hexagon.graph import Port
from nnexec.drivers.native.job import TABLE
from nnexec.drivers.protocol import Prepared
from nnexec.graph import Array, Lifetime, Operand, Quantization, Shape
from nnexec.ops.node import Node, Tensor
from nnexec.ops.types import F32, I32, QU8
from nnexec.program.calls import AnyCall, HostCall, Memory, kernel_calls
from nnexec.program.plan import Step

_TYPES = {kind.dtype: kind for kind in (F32, I32, QU8)}


def new_tensor(
    port: Port, quantization: Quantization | None = None, value: Array | None = None
) -> Tensor:
    lifetime = Lifetime.TEMPORARY_VARIABLE if value is None else Lifetime.CONSTANT_COPY
    operand = Operand(_TYPES[port.dtype], port.shape, lifetime, "", quantization, value)
    return Tensor(None, operand, port.shape)


def constant(value: Array, quantization: Quantization | None = None) -> Tensor:
    return new_tensor(Port(value.shape, value.dtype), quantization, value)


class NumpyCall(NamedTuple):
    function: Callable[[Array], Array]
    reads: tuple[Tensor]
    writes: tuple[Tensor]


Work = Step | NumpyCall


class Machine:
    """Gathers a graph's work. Its tensors may be views, which share another's memory."""

    def __init__(self, kernels: Prepared) -> None:
        self._kernels = kernels
        self._viewed: dict[Tensor, Tensor] = {}
        self.operation = 0  # the index that a kernel's fault is reported under
        self.work: list[Work] = []

    def storage(self, tensor: Tensor) -> Tensor:
        while tensor in self._viewed:
            tensor = self._viewed[tensor]
        return tensor

    def place(self, tensor: Tensor, on: Tensor) -> None:
        self._viewed[tensor] = on

    def view(self, tensor: Tensor, quantization: Quantization) -> Tensor:
        """The same data, labelled for the kernels."""
        view = new_tensor(Port(tensor.shape, tensor.dtype), quantization, tensor.value)
        self.place(view, tensor)
        return view

    def run_kernel(
        self, type: str, params: Any, inputs: Sequence[Tensor], output: Tensor, macs: int = 0
    ) -> None:
        node = Node(self.operation, type, params, tuple(inputs), (output,), macs)
        for step in self._kernels.specialize([node], {output}):
            if step.is_view:
                self.place(self.storage(output), inputs[0])
            else:
                self.work.append(step)

    def look_up(self, table: Array, source: Tensor, output: Tensor | None = None) -> Tensor:
        output = output or new_tensor(Port(source.shape, table.dtype))
        self.run_kernel(TABLE, table, [source], output)
        return output

    def run_numpy(self, function: Callable[[Array], Array], source: Tensor, output: Tensor) -> None:
        self.work.append(NumpyCall(function, (source,), (output,)))

    def calls(self, work: Work) -> list[AnyCall]:
        """With each view replaced by the tensor that it views."""
        if isinstance(work, NumpyCall):
            tensors = [(self.storage(each), each.shape) for each in (*work.reads, *work.writes)]
            return [HostCall(partial(_bind, work.function, tensors))]
        calls = kernel_calls(work.calls)
        assert calls == work.calls  # the driver claims no loop, and no weights that may change
        return [
            call._replace(operands=tuple(each and self.storage(each) for each in call.operands))
            for call in calls
        ]


def _bind(
    function: Callable[[Array], Array], tensors: Sequence[tuple[Tensor, Shape]], memory: Memory
) -> Callable[[], None]:
    source, output = (memory.array(tensor).reshape(shape) for tensor, shape in tensors)
    return lambda: np.copyto(output, function(source))
