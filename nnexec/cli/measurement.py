"""Times a model. The fields of `Measurement` are the keys that `nnexec bench --json` prints."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import nnexec
from nnexec.graph import Array, Operand, Shape
from nnexec.program.plan import Step
from nnexec.runtime.compilation import cache_of_environment
from nnexec.runtime.signatures import ends

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}
_MOST_PROFILE_REPEATS = 100  # a step's median has settled by then


@dataclass(frozen=True)
class StepMeasurement:
    name: str
    driver: str
    operations: tuple[int, ...]
    output_shapes: list[Shape]
    macs: int
    bytes: int
    ms: float
    share: float
    gmac_per_s: float
    gb_per_s: float


@dataclass(frozen=True)
class Measurement:
    model: str
    isa: str | None
    threads: int
    load_ms: float
    runs: int
    latency_ms: dict[str, float]
    macs: int
    gmac_per_s: float
    arena_bytes: int
    steps: list[StepMeasurement] | None


def measure(
    path: Path,
    *,
    signature: str | None,
    threads: int,
    arithmetic: str,
    drivers: Sequence[str] | None,
    runs: int | None,
    seconds: float,
    profile: bool,
) -> Measurement:
    """Times `runs` runs or, if that is None, as many as `seconds` allow."""
    start = time.perf_counter()
    model = nnexec.load(path)
    compiled = nnexec.compile(
        model, threads=threads, drivers=drivers, arithmetic=arithmetic, cache=cache_of_environment()
    )
    load_seconds = time.perf_counter() - start

    inputs = sample_inputs(ends(model, signature)[0])
    latencies = _time_runs(compiled, inputs, signature, runs, seconds)
    # Only a run shows which steps the signature has, and which arm an IF takes.
    repeats = min(len(latencies), _MOST_PROFILE_REPEATS) if profile else 1
    timings = compiled.profile(*inputs, repeats=repeats, signature=signature)
    macs = sum(step.macs for step, _ in timings)
    total = sum(seconds for _, seconds in timings)
    return Measurement(
        model=model.name,
        isa=compiled.isa,
        threads=threads,
        load_ms=1e3 * load_seconds,
        runs=len(latencies),
        latency_ms={
            name: 1e3 * float(np.percentile(latencies, rank)) for name, rank in _PERCENTILES.items()
        },
        macs=macs,
        gmac_per_s=_ratio(macs / 1e9, float(np.median(latencies))),
        arena_bytes=compiled.arena_bytes,
        steps=[_measure_step(*timing, total) for timing in timings] if profile else None,
    )


def sample_inputs(operands: Sequence[Operand]) -> list[Array]:
    """The same noise on every call."""
    generator = np.random.default_rng(0)

    def sample(operand: Operand) -> Array:
        if operand.dtype.kind in "fV":  # bfloat16 is of the second kind
            return generator.uniform(-1, 1, operand.fixed_shape).astype(operand.dtype)
        if operand.dtype in (np.uint8, np.int8, np.int16):
            limits, unused = np.iinfo(operand.dtype), -operand.bits % 8
            low, high = limits.min >> unused, limits.max >> unused
            return generator.integers(low, high + 1, operand.fixed_shape, operand.dtype)
        if operand.dtype.hasobject:
            return np.full(operand.fixed_shape, b"a few words", object)
        # Wider integers are usually indices, and only 0 is always in range.
        return np.zeros(operand.fixed_shape, operand.dtype)

    return list(map(sample, operands))


def _time_runs(
    compiled: nnexec.Compilation,
    inputs: Sequence[Array],
    signature: str | None,
    runs: int | None,
    seconds: float,
) -> list[float]:
    compiled.run(*inputs, signature=signature)  # the first run pays for page faults and cold caches
    latencies = []
    deadline = time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        compiled.run(*inputs, signature=signature)
        end = time.perf_counter()
        latencies.append(end - start)
        if len(latencies) == runs or (runs is None and end >= deadline):
            return latencies


def _measure_step(step: Step, seconds: float, total_seconds: float) -> StepMeasurement:
    moved = 0 if step.is_view else sum(tensor.nbytes for tensor in step.reads + step.writes)
    return StepMeasurement(
        name=step.name,
        driver=step.driver,
        operations=step.operations,
        output_shapes=[tensor.shape for tensor in step.writes],
        macs=step.macs,
        bytes=moved,
        ms=1e3 * seconds,
        share=_ratio(seconds, total_seconds),
        gmac_per_s=_ratio(step.macs / 1e9, seconds),
        gb_per_s=_ratio(moved / 1e9, seconds),
    )


def _ratio(amount: float, seconds: float) -> float:
    """A coarse clock can time a tiny step at zero."""
    return amount / seconds if seconds else 0.0
