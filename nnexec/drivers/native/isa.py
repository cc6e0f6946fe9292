"""Chooses among the builds of the kernels."""

import functools
import importlib.util
import os
from types import ModuleType

from nnexec._kernels import cpu
from nnexec.errors import UnsupportedError

BUILDS = ("generic", "avx2", "avxvnni", "avx512vnni", "neon", "neondot")  # slowest first


@functools.cache
def is_installed(name: str) -> bool:
    """A set is left out if it is another machine's, or the compiler did not know it."""
    return importlib.util.find_spec(f"nnexec._kernels.{name}") is not None


def available() -> list[str]:
    supported = cpu.supported()
    return [name for name in BUILDS if name in supported and is_installed(name)]


def check(name: str, source: str) -> str:
    """`source` says what named the build."""
    if name not in available():
        cause = "this CPU lacks" if name in BUILDS else "is not a build of the kernels"
        cause = "was left out when nnexec was compiled" if name in cpu.supported() else cause
        raise UnsupportedError(f"{source} {name!r}, which {cause}; choose from {available()}")
    return name


def select() -> str:
    """The build that NNEXEC_ISA names, or else the fastest that runs here."""
    name = os.environ.get("NNEXEC_ISA")
    return check(name, "NNEXEC_ISA is") if name else available()[-1]


def load(name: str) -> ModuleType:
    return importlib.import_module(f"nnexec._kernels.{name}")
