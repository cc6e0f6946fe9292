"""WHERE. Only its data can tell its output's size, so its kernel is called outside any program."""

from functools import partial

import numpy as np

from nnexec._kernels.call import TensorBuffer
from nnexec.drivers.native import isa
from nnexec.graph import Operand
from nnexec.ops.limits import Limits

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_COORDINATE = np.dtype(np.int64)


def _allocate(limits: Limits, count: int, rank: int) -> TensorBuffer:
    limits._check("tensor_bytes", count * rank * _COORDINATE.itemsize, "its output has {} bytes")
    return TensorBuffer.zeros(_COORDINATE, (count, rank))


class Where:
    def __init__(self, build: str, condition: Operand, limits: Limits) -> None:
        self.name = f"{condition.type.dtype_name}_where_{build}"
        self._find, self._allocate = isa.load(build).find_nonzero, partial(_allocate, limits)
        self._item_bytes = size = condition.dtype.itemsize
        # A float's sign alone leaves it zero.
        self._mask = 2 ** (8 * size - 1) - 1 if condition.dtype.name in _FLOATS else -1

    @staticmethod
    def takes(condition: Operand) -> bool:
        return condition.dtype.kind in "biu" or condition.dtype.name in _FLOATS

    def __call__(self, condition: TensorBuffer) -> TensorBuffer:
        shape = condition.shape
        found: TensorBuffer = self._find(
            condition, shape, self._item_bytes, self._mask, self._allocate
        )
        return found
