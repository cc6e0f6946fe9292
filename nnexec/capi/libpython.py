"""Finds this Python's shared library. libneuralnetworks.so runs the interpreter once, to ask."""

import os
import sys
import sysconfig


def find() -> str | None:
    version = sysconfig.get_config_var("LDVERSION")
    # A Python that was moved after it was built has a stale LIBDIR.
    for folder in os.path.join(sys.base_prefix, "lib"), sysconfig.get_config_var("LIBDIR"):
        for suffix in ".so.1.0", ".so":
            if os.path.isfile(path := f"{folder}/libpython{version}{suffix}"):
                return path
    return None


def absence() -> str:
    return (
        f"{sys.executable} has no shared library (libpython), so libneuralnetworks.so works only "
        "in a process that already runs Python"
    )
