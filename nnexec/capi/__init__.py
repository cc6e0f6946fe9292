"""The Python side of libneuralnetworks.so: NNAPI's objects and their states. None of it is public.

A call goes from `capi/exports.c`, through `capi/bridge.pyx`, to a name in `calls`.
"""

from pathlib import Path

LIBRARY = Path(__file__).resolve().with_name("libneuralnetworks.so")
INCLUDE = LIBRARY.with_name("include")
