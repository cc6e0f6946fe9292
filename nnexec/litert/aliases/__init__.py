"""Packages with LiteRT's names. They are files, so that spawned processes find them on sys.path."""

import os
import sys
from importlib import import_module

_MODULES = {
    "tflite_runtime": "interpreter",
    "ai_edge_litert": """
        interpreter compiled_model tensor_buffer environment options cpu_options gpu_options
        cpu_kernel_mode hardware_accelerator""",
}


def install() -> None:
    """Has later imports of LiteRT's and tflite_runtime's modules for running a model give
    `nnexec.litert`, whether or not those packages are installed."""
    folder = os.path.dirname(os.path.abspath(__file__))
    if folder not in sys.path:
        sys.path.insert(0, folder)
    for package in filter(sys.modules.get, _MODULES):
        replace_modules(package)


def replace_modules(package: str) -> None:
    for name in _MODULES[package].split():
        sys.modules[f"{package}.{name}"] = ours = import_module("nnexec.litert")
        setattr(sys.modules[package], name, ours)
