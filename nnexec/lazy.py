"""Lets a package name its members without importing them, which a warm start has no time for."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from nnexec._kernels.call import DefaultFloats


def lazily(
    package: str, modules: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `modules` has the names that each one provides."""
    homes = {name: module for module, names in modules.items() for name in names.split()}
    members = vars(sys.modules[package])

    def find(name: str) -> Any:
        with DefaultFloats():  # modules compute constants, and the caller may round otherwise
            if name in homes:
                return members.setdefault(name, getattr(import_module(homes[name]), name))
            if name.isidentifier() and name[0] != "_" and find_spec(f"{package}.{name}"):
                return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*members, *homes})
