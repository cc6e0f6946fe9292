"""Runs each node as one call of its NumPy function."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from nnexec.drivers.protocol import Options
from nnexec.errors import ExecutionError, out_of_memory
from nnexec.graph import Array, OperandType
from nnexec.ops.node import AnyNode, Arithmetic, Tensor
from nnexec.program.calls import HostCall, Memory
from nnexec.program.plan import Step

# Takes the node, then an array for each of its inputs.
Function = Callable[..., Array | list[Array]]
_F = TypeVar("_F", bound=Function)

FUNCTIONS: dict[str, Function] = {}
# Where TFLite Micro computes in another way, by operation and by the name of the input's dtype.
MICRO_FUNCTIONS: dict[tuple[str, str], Function] = {}


def implements(*types: str) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        FUNCTIONS.update(dict.fromkeys(types, function))
        return function

    return register


def micro_function(node: AnyNode) -> Function | None:
    if node.arithmetic is Arithmetic.MICRO and node.inputs:
        return MICRO_FUNCTIONS.get((node.type, node.input.dtype.name))
    return None


def evaluate(node: AnyNode, arrays: Sequence[Array]) -> list[Array]:
    """The node's outputs, in their dtypes."""
    try:
        # Infinities and NaNs are values here, as they are in C.
        with np.errstate(all="ignore"):
            result = (micro_function(node) or FUNCTIONS[node.type])(node, *arrays)
            results = result if isinstance(result, list) else [result]
            return [
                np.asarray(array).astype(tensor.dtype, copy=False)
                for array, tensor in zip(results, node.outputs, strict=True)
            ]
    except ExecutionError as error:
        raise ExecutionError(f"{node}: {error}") from None
    except MemoryError:
        raise out_of_memory()._within(node) from None


class ReferenceDriver:
    """It has nothing to pack, so it is its own `Prepared`."""

    name = "reference"
    feature_level: int | None = None

    def cost(self, operand_type: OperandType) -> float:
        return 1.0

    def refusal(self, node: AnyNode) -> str | None:
        return None

    def prepare(self, options: Options) -> "ReferenceDriver":
        return self

    def specialize(self, nodes: Sequence[AnyNode], keep: Collection[Tensor]) -> list[Step]:
        return [
            Step(
                f"numpy_{node.type.lower()}",
                self.name,
                (node,),
                node.inputs,
                node.outputs,
                [HostCall(partial(_bind, node))],
            )
            for node in nodes
            if any(tensor.size for tensor in node.outputs)
        ]


def _bind(node: AnyNode, memory: Memory) -> Callable[[], None]:
    inputs, outputs = (list(map(memory.array, each)) for each in (node.inputs, node.outputs))

    def run() -> None:
        for output, result in zip(outputs, evaluate(node, inputs), strict=True):
            output[...] = result

    return run
