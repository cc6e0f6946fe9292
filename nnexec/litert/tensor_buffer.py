"""`TensorBuffer`, the inputs and outputs of a `CompiledModel`."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nnexec._kernels.call import TensorBuffer as Value
from nnexec.errors import InputError, guard_memory
from nnexec.graph import Array, Shape
from nnexec.litert.errors import InterpreterError

# Any buffer may be read or written as one of these, as in LiteRT, and also as its own type.
_TYPES = {"bool", "int8", "uint8", "int32", "int64", "float16", "float32"}
_TYPES |= {"bfloat16", "float8_e4m3fn", "float8_e5m2"}


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


class TensorBuffer:
    """It holds a value that never changes, which runs share. So a run copies no input, and gives
    each output another value. `_value` is None during a run, and after one that failed.

    One over the caller's memory has a `_host` array instead.
    """

    def __init__(self, content: Value | Array) -> None:
        self._value = content if isinstance(content, Value) else None
        self._host = None if isinstance(content, Value) else content
        self._dtype = content.form.dtype if isinstance(content, Value) else content.dtype
        self._shape: Shape = content.shape
        self._is_destroyed = False

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> "TensorBuffer":
        """Each run reads or writes the array itself, however it is aligned."""
        _require_array(data_array)
        if not data_array.flags.c_contiguous:
            raise InputError("data_array must be C-contiguous for zero-copy host-memory binding")
        if data_array.dtype.kind not in "biufcV" or data_array.dtype.names:
            raise InputError(f"Unsupported dtype: {data_array.dtype}")
        return cls(data_array.view())

    @guard_memory
    def write(self, data_array: Array) -> None:
        """Copies the array's bytes to the start of the buffer."""
        _require_array(data_array)
        self._check("source", data_array.size, data_array.dtype)
        data = _bytes_of(np.ascontiguousarray(data_array))
        if self._host is not None:
            self._check_writable()
            _bytes_of(self._host)[: data.size] = data
        elif data.size == self._nbytes:
            self._value = Value.copy_of(data.view(self._dtype).reshape(self._shape))
        else:
            value = Value.copy_of(self._array())
            _bytes_of(value.array)[: data.size] = data
            self._value = value

    @guard_memory
    def read(self, num_elements: int, output_dtype: DTypeLike) -> Array:
        """A flat copy of the start of the buffer."""
        try:
            dtype = np.dtype(output_dtype)
        except TypeError:
            raise InputError(f"Unsupported dtype: {output_dtype}") from None
        self._check("destination", num_elements, dtype)
        return _bytes_of(self._array())[: num_elements * dtype.itemsize].view(dtype).copy()

    def get_tensor_details(self) -> dict[str, Any]:
        self._require_alive()
        shape = self._shape if self._host is None else (self._host.size,)  # as LiteRT has it
        return {"dtype": self._dtype.name, "shape": list(shape)}

    def destroy(self) -> None:
        self._value, self._host, self._is_destroyed = None, None, True

    @property
    def _nbytes(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize

    def _as_input(self, shape: Shape) -> Value:
        """`shape` has as many elements as its own."""
        if self._value is not None and shape == self._shape:
            return self._value
        return Value.copy_of(self._array().reshape(shape))

    def _receive(self, value: Value) -> None:
        if self._host is None:
            self._value, self._shape = value, value.shape
        else:
            _bytes_of(self._host)[: value.form.nbytes] = _bytes_of(value.array)

    def _array(self) -> Array:
        if self._host is not None:
            return self._host
        if self._value is None:
            raise InterpreterError("the buffer holds nothing: the run that was to fill it failed")
        return self._value.array

    def _check(self, side: str, count: int, dtype: np.dtype[Any]) -> None:
        self._require_alive()
        if dtype != self._dtype and (dtype.name not in _TYPES or not dtype.isnative):
            raise InputError(f"Unsupported dtype: {dtype}; the buffer holds {self._dtype}")
        if count < 0:
            raise InputError(f"num_elements must not be negative, but is {count}")
        if count * dtype.itemsize > self._nbytes:
            raise InterpreterError(
                f"{side} buffer is larger than the tensor buffer: "
                f"it has {count * dtype.itemsize} bytes, of {self._nbytes}"
            )

    def _check_writable(self) -> None:
        if self._host is not None and not self._host.flags.writeable:
            raise InterpreterError("the buffer lies in a read-only array")

    def _require_alive(self) -> None:
        if self._is_destroyed:
            raise InputError("TensorBuffer has been destroyed")


def _require_array(given: object) -> None:
    if not isinstance(given, np.ndarray):
        raise InputError(f"data_array must be a NumPy array, not {type(given).__name__}")
