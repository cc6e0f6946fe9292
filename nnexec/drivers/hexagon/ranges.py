"""Quantization as the DSP carries it: the real values of the lowest and the highest code."""

from typing import NamedTuple

import numpy as np

from nnexec.arithmetic.fixedpoint import round_away
from nnexec.graph import Array, Quantization
from nnexec.ops.node import Tensor

# Between these, the range of any product of two tensors is a normal float32.
SMALLEST_SCALE, LARGEST_SCALE = 2.0**-60, 2.0**45


class Range(NamedTuple):
    """Both ends are float32 values."""

    minimum: float
    maximum: float

    @classmethod
    def rounded(cls, minimum: float, maximum: float) -> "Range":
        return cls(float(np.float32(minimum)), float(np.float32(maximum)))

    @classmethod
    def declared(cls, tensor: Tensor) -> "Range":
        """A bias is signed, but is declared as if it were not: only its step is used."""
        highest = 2**32 - 1 if tensor.dtype == np.int32 else 255
        zero_point, scale = tensor.zero_point, tensor.scale
        return cls.rounded(-zero_point * scale, (highest - zero_point) * scale)

    @classmethod
    def of_sums(cls, step: float) -> "Range":
        return cls.rounded(-(2**31) * step, 2**31 * step)

    @property
    def sum_step(self) -> float:
        """The real value of one unit of int32 data."""
        return (self.maximum - self.minimum) / 2**32

    @property
    def step(self) -> float:
        """The real value of one unit of uint8 data."""
        return (self.maximum - self.minimum) / 255

    @property
    def zero_point(self) -> int:
        return round(-self.minimum / self.step)

    @property
    def quantization(self) -> Quantization:
        return Quantization(np.array([self.step], np.float32), self.zero_point)

    @property
    def centered(self) -> Array:
        """Each code's steps above zero."""
        return np.arange(256, dtype=np.int32) - np.int32(self.zero_point)

    @property
    def reals(self) -> Array:
        """Each code's real value, in float64."""
        return self.centered * self.step

    def codes(self, reals: Array) -> Array:
        """The nearest ones."""
        nearest: Array = np.clip(round_away(reals / self.step) + self.zero_point, 0, 255)
        return nearest.astype(np.uint8)
