"""Races an installed LiteRT. The fields of `Race` are keys that `nnexec bench --json` prints."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from nnexec.errors import ExecutionError, InputError
from nnexec.graph import Array
from nnexec.report.difference import error_of
from nnexec.report.rival import Rival, Task
from nnexec.report.timing import percentiles_ms, time_runs

_TURN_SECONDS = 0.05
_SETTLING_SECONDS = 0.02  # for the other engine's idle threads to stop spinning
_FLOAT_TOLERANCE = 1e-4  # of an output's largest magnitude; sums differ in their order


@dataclass(frozen=True)
class Agreement:
    """`largest` is in stored units, and `relative` a share of its output's largest magnitude.
    They are None if infinite."""

    agree: bool
    elements: int
    differing: int
    largest: float | None
    relative: float | None


@dataclass(frozen=True)
class Race:
    """`reference` is None if LiteRT's reference kernels fail, and `reference_fault` says why."""

    version: str
    latency_ms: dict[str, float]
    ratio: float
    peak_memory_bytes: int
    outputs_agree: bool
    reference: Agreement | None
    reference_fault: str | None
    default: Agreement


def require_litert() -> None:
    if not find_spec("ai_edge_litert"):
        raise InputError("--race needs LiteRT; install the package ai-edge-litert")


def race(
    run: Callable[[], object], first: Sequence[Array], task: Task, seconds: float, runs: int | None
) -> tuple[list[float], Race]:
    """Our latencies, from turns taken with LiteRT's. `first` are our first run's outputs."""
    ours: list[float] = []
    theirs: list[float] = []
    with Rival() as rival:
        version, outputs = rival.open(task, is_reference=False)
        default = agreement(first, outputs)
        turns = (ours, lambda *bounds: time_runs(run, *bounds)), (theirs, rival.time_runs)
        deadline = time.perf_counter() + 2 * seconds
        while not ours or (len(ours) < runs if runs else time.perf_counter() < deadline):
            for latencies, take_turn in turns:
                time.sleep(_SETTLING_SECONDS * (task.threads > 1))
                left = runs and max(runs - len(latencies), 1)
                latencies += take_turn(min(_TURN_SECONDS, seconds), left)
        peak = rival.peak_memory_bytes()
    reference = fault = None
    try:
        with Rival() as rival:
            reference = agreement(first, rival.open(task, is_reference=True)[1])
    except ExecutionError as error:
        fault = str(error)
    ratio = statistics.median(theirs) / statistics.median(ours)
    agree = (reference or default).agree
    return ours, Race(
        version, percentiles_ms(theirs), ratio, peak, agree, reference, fault, default
    )


def agreement(ours: Sequence[Array], theirs: Sequence[Array]) -> Agreement:
    """Integers and strings must be equal, and floats close."""
    agree, differing, largest, relative = True, 0, 0.0, 0.0
    for own, other in zip(ours, theirs, strict=True):
        if other.dtype != own.dtype:  # LiteRT gives float8 as its bytes, and a lone string bare
            other = other.astype(object) if own.dtype.hasobject else other.view(own.dtype)
        error = error_of([(own, other)])
        if error.differing:
            share = math.inf
            if math.isfinite(error.largest):
                magnitudes = np.abs(other.astype(np.result_type(other, float)))
                share = error.largest / (magnitudes[np.isfinite(magnitudes)].max() or error.largest)
            agree &= own.dtype.kind in "fcV" and bool(share <= _FLOAT_TOLERANCE)
            differing += error.differing
            largest, relative = max(largest, error.largest), max(relative, float(share))
    bounds = (each if math.isfinite(each) else None for each in (largest, relative))
    return Agreement(agree, sum(each.size for each in ours), differing, *bounds)
