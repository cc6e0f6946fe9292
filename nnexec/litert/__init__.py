"""LiteRT's Python `Interpreter` and `CompiledModel`, run by nnexec. docs/litert.md is the guide."""

from nnexec.litert.aliases import install
from nnexec.litert.compiled_model import CompiledModel
from nnexec.litert.delegates import Delegate, OpResolverType, load_delegate
from nnexec.litert.interpreter import Interpreter, InterpreterWithCustomOps, SignatureRunner
from nnexec.litert.options import (
    CpuKernelMode,
    CpuOptions,
    Environment,
    EnvironmentOptions,
    GpuOptions,
    HardwareAccelerator,
    IntelOpenVinoOptions,
    Options,
    QualcommOptions,
)
from nnexec.litert.tensor_buffer import TensorBuffer

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "Delegate",
    "Environment",
    "EnvironmentOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "IntelOpenVinoOptions",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "Options",
    "QualcommOptions",
    "SignatureRunner",
    "TensorBuffer",
    "install",
    "load_delegate",
]
