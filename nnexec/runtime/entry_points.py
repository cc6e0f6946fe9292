"""All of a compiled model but the values of its variables. A compilation's contexts share it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from nnexec._kernels.call import Arenas, State, TensorBuffer, Threads
from nnexec.errors import guard_memory
from nnexec.graph import Array, Operand
from nnexec.graph.carried import Carried
from nnexec.runtime.entry_point import EntryPoint

if TYPE_CHECKING:
    from nnexec.runtime.recipe import Recipe


class EntryPoints:
    """planned.py makes them from a model, and caching/stored.py from an entry of the cache."""

    recipe: "Recipe"
    main: EntryPoint
    variables: State  # before the first run, without the carried tensors
    is_stateful: bool
    isa: str | None
    arena_bytes: int

    def __init__(
        self, threads: int, carried: Iterable[Carried], allocate: Callable[[int], Array]
    ) -> None:
        self.arenas = Arenas(Threads(threads), allocate)
        self.carried = {each.name: each for each in carried}

    def find(self, name: object) -> EntryPoint:
        """A signature's, or for None the main one."""
        raise NotImplementedError

    @property
    def first_forms(self) -> frozenset[Any]:
        """Those of `new_state`."""
        carried = ((k.key, k.operand.dtype, k.operand.shape) for k in self.carried.values())
        return self.variables.forms.union(carried)

    @guard_memory
    def new_state(self) -> State:
        """That of a context before its first run."""
        if not self.carried:
            return self.variables
        zeros = {each.key: _real_zeros(each.operand) for each in self.carried.values()}
        return State(self.variables.values | zeros)


def _real_zeros(operand: Operand) -> TensorBuffer:
    buffer, by = TensorBuffer.zeros(operand.dtype, operand.fixed_shape), operand.quantization
    if by and (by.zero_point or by.zero_points is not None):
        from nnexec.arithmetic.quantization import spread

        shape, _, zero_points = spread(by, operand.fixed_shape)
        buffer.array.reshape(shape)[...] = zero_points.astype(np.int64)
    return buffer
