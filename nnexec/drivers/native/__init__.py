"""Runs operations on the Cython kernels."""

from nnexec.drivers.native.driver import OPTIMIZATIONS, NativeDriver
from nnexec.drivers.native.layers import convolution, matmul, transposed
from nnexec.drivers.native.lowering import (
    elementwise,
    float_lstm,
    float_reduction,
    floats,
    image,
    integer_lstm,
    movement,
    pairs,
    reduction,
    spectral,
)

__all__ = [
    "OPTIMIZATIONS",
    "NativeDriver",
    "convolution",
    "elementwise",
    "float_lstm",
    "float_reduction",
    "floats",
    "image",
    "integer_lstm",
    "matmul",
    "movement",
    "pairs",
    "reduction",
    "spectral",
    "transposed",
]
