"""Times a model. The fields of `Measurement` are the keys that `nnexec bench --json` prints."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from nnexec.cli.ends import carried_names
from nnexec.cli.race import Race, race
from nnexec.cli.workload import Workload, carried_outputs, prepare_inputs, rival_task
from nnexec.graph import Shape
from nnexec.program.plan import Step
from nnexec.report.timing import peak_memory_bytes, percentiles_ms, time_runs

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
    peak_memory_bytes: int
    steps: list[StepMeasurement] | None
    litert: Race | None
    notes: list[str]


def measure(
    work: Workload, *, runs: int | None, seconds: float, profile: bool, races: bool
) -> Measurement:
    """Times `runs` runs or, if that is None, as many as `seconds` allow."""
    start = time.perf_counter()
    model, signature = work.source.load(), work.signature
    compiled = work.source.compile(
        model,
        threads=work.threads,
        drivers=work.drivers,
        arithmetic=work.arithmetic,
        carry=carried_names(model, work.carry) or (),  # so that the cache's entry is `run`'s too
    )
    load_seconds = time.perf_counter() - start

    inputs = prepare_inputs(work, model, compiled)
    run = partial(compiled.run, *inputs, signature=signature)
    seconds = math.inf if runs else seconds
    if races:
        task = rival_task(work, model, compiled, inputs)
        first = [*run(), *map(compiled.get_carried, carried_outputs(compiled, task.subgraph))]
        latencies, rivalry = race(run, first, task, seconds, runs)
    else:
        latencies, rivalry = time_runs(run, seconds, runs), None
    peak = peak_memory_bytes()
    # Only a run shows which steps the signature has, and which arm an IF takes.
    repeats = min(len(latencies), _MOST_PROFILE_REPEATS) if profile else 1
    timings = compiled.profile(*inputs, repeats=repeats, signature=signature)
    macs = sum(step.macs for step, _ in timings)
    total = sum(seconds for _, seconds in timings)
    return Measurement(
        model=model.name,
        isa=compiled.isa,
        threads=work.threads,
        load_ms=1e3 * load_seconds,
        runs=len(latencies),
        latency_ms=percentiles_ms(latencies),
        macs=macs,
        gmac_per_s=_ratio(macs / 1e9, float(np.median(latencies))),
        arena_bytes=compiled.arena_bytes,
        peak_memory_bytes=peak,
        steps=[_measure_step(*timing, total) for timing in timings] if profile else None,
        litert=rivalry,
        notes=[] if not rivalry or rivalry.outputs_agree else _known_causes(work, timings),
    )


def _known_causes(work: Workload, timings: Sequence[tuple[Step, float]]) -> list[str]:
    """What is known to part outputs from the reference's, with no fault in either engine."""
    known = {
        "the inputs are noise, on which a model may give NaN; pass real ones": not work.input_paths,
        "only --arithmetic litert follows the reference kernels": work.arithmetic != "litert",
        "dynamic range layers quantize floats, whose last bits differ between engines": any(
            "dynamic_range" in step.name for step, _ in timings
        ),
    }
    return [text for text, applies in known.items() if applies]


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
