"""What Python and NumPy allocate while a block runs."""

import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def tracing():
    """When the block has ended, the result has the bytes still `held`, and their `peak`."""
    traced = SimpleNamespace()
    tracemalloc.start()
    try:
        yield traced
        traced.held, traced.peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
