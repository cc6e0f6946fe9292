"""A model's variables, as a plan sees them.

A *variable tensor*, such as an LSTM's cell state, is an ordinary data input of its operation, and
the operation **updates it in place**. Its entry declares nothing, and it is not among the outputs.
A reference function assigns to the array that it is given (`cell[...] = new`), and a kernel writes
to the operand's bytes. Both get a private copy, whose `value` is None. It starts as zeros, or as
the zero point if it is int8.

A *resource variable* is named by a handle, and has no value until it is assigned one, of any shape.
That a CALL_ONCE has run is a variable too, with an empty value. So is a hash table, but no
plan sees that, or any variable that holds strings.

A random operator's *generator* is a variable tensor. As in LiteRT, the generators of a subgraph
start again whenever an operation that calls it starts, so a loop's go on only until it ends.

To a plan, a variable's old value is one more input and its new value one more output. The old one
is never written, so a run that fails has changed no state. Only a *carried* tensor, which
`carrying.py` makes a resource variable, may be updated where it lies.
"""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np

from nnexec._kernels.call import TensorBuffer
from nnexec.errors import ExecutionError
from nnexec.graph import Array, Lifetime, Operand, OperandType, Shape
from nnexec.ops.node import Tensor
from nnexec.program.plan import Variables

Forms = frozenset[Any]  # as in `State`

_TYPES = {kind.dtype_name: kind for kind in OperandType if kind.is_tensor}
FLAG = np.empty(0, bool)
GENERATOR_START = np.zeros(1, np.uint64)


def resource_key(handle: Array | None) -> int:
    if handle is None or handle.size != 1:
        raise ExecutionError("a handle must be one element")
    return int(handle.item())


def call_once_key(subgraph: int) -> str:
    return f"subgraph {subgraph} has run"


def calls_made(forms: Forms) -> int:
    """How many CALL_ONCE subgraphs have run."""
    return sum(isinstance(key, str) for key, *_ in forms)


def initial_value(operand: Operand) -> TensorBuffer:
    buffer = TensorBuffer.zeros(operand.dtype, operand.fixed_shape)
    if operand.dtype == np.int8:
        buffer.array[...] = operand.zero_point
    return buffer


def plain_tensor(dtype: np.dtype[Any], shape: Shape) -> Tensor:
    return Tensor(None, Operand(_TYPES[dtype.name], shape, Lifetime.TEMPORARY_VARIABLE), shape)


def tensors_for(forms: Forms) -> dict[Hashable, Tensor]:
    """In an order that is the same in every process."""
    numeric = sorted((form for form in forms if not form[1].hasobject), key=repr)
    return {key: plain_tensor(dtype, shape) for key, dtype, shape in numeric}


def describe_use(
    forms: Forms,
    before: Mapping[Hashable, Tensor],
    after: Mapping[Hashable, Tensor],
    read: Collection[Tensor],
) -> Variables:
    """From each variable's tensor at the start of a plan and at its end."""
    stored = {key: tensor for key, tensor in after.items() if tensor is not before.get(key)}
    loaded = {key: tensor for key, tensor in before.items() if tensor in read}
    forms_after = frozenset((key, tensor.dtype, tensor.shape) for key, tensor in after.items())
    forms_after |= {form for form in forms if form[1].hasobject and form[0] not in after}
    return Variables(loaded, stored, forms, forms if forms_after == forms else forms_after)
