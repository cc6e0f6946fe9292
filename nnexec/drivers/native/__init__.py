"""Runs operations on the Cython kernels."""

from nnexec.drivers.native.driver import OPTIMIZATIONS, NativeDriver

__all__ = ["OPTIMIZATIONS", "NativeDriver"]
