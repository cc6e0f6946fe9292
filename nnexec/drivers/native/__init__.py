"""Runs operations on the Cython kernels."""

from typing import TYPE_CHECKING

from nnexec.lazy import lazily

if TYPE_CHECKING:
    from nnexec.drivers.native.driver import OPTIMIZATIONS, NativeDriver
else:
    __getattr__, __dir__ = lazily(
        __name__, {"nnexec.drivers.native.driver": "OPTIMIZATIONS NativeDriver"}
    )

__all__ = ["OPTIMIZATIONS", "NativeDriver"]
