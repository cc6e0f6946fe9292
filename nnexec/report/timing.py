"""Times runs, and reads the process's peak memory."""

import re
import resource
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


def time_runs(run: Callable[[], object], seconds: float, most: int | None) -> list[float]:
    """The seconds of each: at least one, until either bound is reached."""
    run()  # this one pays for page faults, cold caches and sleeping threads
    latencies = []
    deadline = time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        run()
        end = time.perf_counter()
        latencies.append(end - start)
        if len(latencies) == most or end >= deadline:
            return latencies


def percentiles_ms(latencies: Sequence[float]) -> dict[str, float]:
    return {key: 1e3 * float(np.percentile(latencies, rank)) for key, rank in _PERCENTILES.items()}


def peak_memory_bytes() -> int:
    """Resident, and of the whole process."""
    if sys.platform == "linux":  # there, getrusage would count the parent's peak before `exec`
        return 1024 * int(re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
