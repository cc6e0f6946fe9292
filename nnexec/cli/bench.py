"""`nnexec bench`: times a model, and prints the figures as tables or as JSON."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import click

from nnexec.cli import ends, models, options
from nnexec.cli.measurement import Measurement, StepMeasurement, measure
from nnexec.cli.race import Agreement, Race, require_litert
from nnexec.cli.terminal import Columns, print_table
from nnexec.cli.workload import Workload
from nnexec.report.text import format_shape

_PROFILE: Columns = {
    "step": "left",
    "driver": "left",
    "ops": "left",
    "output": "left",
    "ms": "right",
    "share": "right",
    "GMAC/s": "right",
    "GB/s": "right",
}


@click.command()
@models.model_file
@click.argument("input_paths", metavar="[INPUT]...", type=options.FILE, nargs=-1)
@click.option(
    "--seconds", type=options.duration, metavar="S", default=2, help="How long to keep running."
)
@click.option("--runs", type=click.IntRange(1), metavar="N", help="Time exactly N runs instead.")
@click.option("--profile", is_flag=True, help="Also time each step.")
@click.option("--race", is_flag=True, help="Race an installed LiteRT, and compare the outputs.")
@ends.shapes
@ends.carry
@options.signature
@options.preprocessing
@options.as_json
@options.threads
@options.arithmetic
@options.drivers
def bench(
    seconds: float, runs: int | None, profile: bool, race: bool, as_json: bool, **work: Any
) -> None:
    """Time MODEL on seeded random inputs, or on each INPUT, as for `run`."""
    if race:
        require_litert()
    measurement = measure(Workload(**work), runs=runs, seconds=seconds, profile=profile, races=race)
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(measurement), indent=2))
        return
    if measurement.steps:
        _print_profile(measurement.steps)
        click.echo()
    _print_totals(measurement)


def _print_totals(measurement: Measurement) -> None:
    rows = [
        ("model", measurement.model),
        ("instruction set", measurement.isa or "none (no native kernels)"),
        ("threads", str(measurement.threads)),
        ("load and compile", f"{measurement.load_ms:.1f} ms"),
        ("runs", str(measurement.runs)),
        ("latency, ms", _latency(measurement.latency_ms)),
        ("arithmetic", f"{measurement.macs / 1e6:.2f} MMAC at {measurement.gmac_per_s:.2f} GMAC/s"),
        ("arena", f"{measurement.arena_bytes:,} bytes"),
        ("peak memory", _mebibytes(measurement.peak_memory_bytes)),
        *(_race_rows(measurement.litert) if measurement.litert else ()),
        *(("note", each) for each in measurement.notes),
    ]
    print_table({"figure": "left", "value": "left"}, rows, headings=False)


def _latency(percentiles: dict[str, float]) -> str:
    return "  ".join(f"{name} {ms:.3f}" for name, ms in percentiles.items())


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:.1f} MiB, with Python"


def _race_rows(race: Race) -> list[tuple[str, str]]:
    reference = _agreement(race.reference) if race.reference else str(race.reference_fault)
    return [
        ("", ""),
        (f"LiteRT {race.version}, ms", _latency(race.latency_ms)),
        ("its peak memory", _mebibytes(race.peak_memory_bytes)),
        ("ratio", f"{race.ratio:.2f} (its median time over ours)"),
        ("its reference kernels", reference),
        ("its default kernels", _agreement(race.default)),
    ]


def _agreement(found: Agreement) -> str:
    if not found.differing:
        return "outputs agree exactly"
    if found.agree:
        return f"outputs agree, within {found.relative:.1g} of the largest value"
    extent = "in shape, as NaN or as text"
    if found.largest is not None:
        extent = f"by up to {found.largest:.3g}, {found.relative:.2%} of the largest value"
    return f"outputs differ in {found.differing:,} of {found.elements:,} elements, {extent}"


def _print_profile(steps: Sequence[StepMeasurement]) -> None:
    rows = (
        (
            step.name,
            step.driver,
            ",".join(map(str, step.operations)),
            ", ".join(map(format_shape, step.output_shapes)),
            f"{step.ms:.4f}",
            f"{step.share:.1%}",
            f"{step.gmac_per_s:.2f}" if step.macs else "",
            f"{step.gb_per_s:.2f}" if step.bytes else "",
        )
        for step in steps
    )
    print_table(_PROFILE, rows)
