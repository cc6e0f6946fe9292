"""What a step is made of: calls of kernels, and of Python functions."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from nnexec._kernels.call import Threads
from nnexec.errors import ExecutionError
from nnexec.graph import Array
from nnexec.ops.node import Tensor


class Call(NamedTuple):
    """A kernel on its operands, the output first. An operand that it does not use is None."""

    kernel: Any
    operands: tuple[Tensor | None, ...]
    cycles: float  # a rough cost, which decides how many tasks it is worth
    offsets: tuple[int, ...] = (0,) * 5  # the byte at which each operand starts
    strides: tuple[int, ...] = (0,) * 5  # the bytes that each moves on, in a Repeat
    # If the kernel reports a fault, this gets the array of one operand, and raises a fuller error.
    explain: tuple[int, Callable[[Array], None]] | None = None
    most_tasks: int = 2**31 - 1  # that it is worth, unless there are more threads

    def fault(self, addresses: Sequence[int]) -> str | None:
        """What `explain` finds in the operands that lie at these addresses."""
        if self.explain and (tensor := self.operands[self.explain[0]]):
            content = ctypes.string_at(addresses[self.explain[0]], tensor.nbytes)
            try:
                self.explain[1](np.frombuffer(content, tensor.dtype).reshape(tensor.shape))
            except ExecutionError as error:
                return str(error)
        return None


class Repeat(NamedTuple):
    """Makes the calls so many `times`, which is at least once."""

    times: int
    calls: Sequence[Call]


class Memory(Protocol):
    """The tensors of one plan in one arena."""

    @property
    def threads(self) -> Threads: ...

    @property
    def kept(self) -> dict[Any, Any]:
        """For what a function keeps between runs. All plans in the arena share it."""

    def array(self, tensor: Tensor) -> Array:
        """The tensor's contents."""

    def padded_bytes(self, tensor: Tensor) -> Array:
        """The tensor's bytes, then spare ones that a kernel may read and must not write."""


class HostCall(NamedTuple):
    """Work that is done in Python. `bind` is called once for each arena, and gives the function."""

    bind: Callable[[Memory], Callable[[], None]]


AnyCall = Call | Repeat | HostCall


def kernel_calls(calls: Sequence[AnyCall]) -> list[Call]:
    """Those in a Repeat too, once each."""
    found: list[Call] = []
    for call in calls:
        if isinstance(call, Call):
            found.append(call)
        elif isinstance(call, Repeat):
            found += call.calls
    return found


def written_by(
    calls: Sequence[AnyCall], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> tuple[Tensor, ...]:
    """The outputs, and then the temporaries that only the calls know of."""
    written, given = dict.fromkeys(outputs), set(inputs)
    for call in kernel_calls(calls):
        for tensor in call.operands:
            if tensor and tensor.value is None and tensor not in given:
                written[tensor] = None
    return tuple(written)
