"""`nnexec bench`: times a model, and prints the figures as tables or as JSON."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import click

from nnexec.cli import options
from nnexec.cli.measurement import Measurement, StepMeasurement, measure
from nnexec.cli.terminal import Columns, print_table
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
@options.model
@click.option(
    "--seconds", type=options.duration, metavar="S", default=2, help="How long to keep running."
)
@click.option("--runs", type=click.IntRange(1), metavar="N", help="Time exactly N runs instead.")
@click.option("--profile", is_flag=True, help="Also time each step.")
@options.signature
@options.as_json
@options.threads
@options.arithmetic
@options.drivers
def bench(
    model_path: Path,
    seconds: float,
    runs: int | None,
    profile: bool,
    as_json: bool,
    signature: str | None,
    threads: int,
    arithmetic: str,
    drivers: tuple[str, ...] | None,
) -> None:
    """Time MODEL on seeded random inputs."""
    measurement = measure(
        model_path,
        signature=signature,
        threads=threads,
        arithmetic=arithmetic,
        drivers=drivers,
        runs=runs,
        seconds=seconds,
        profile=profile,
    )
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(measurement), indent=2))
        return
    if measurement.steps:
        _print_profile(measurement.steps)
        click.echo()
    _print_totals(measurement)


def _print_totals(measurement: Measurement) -> None:
    latency = "  ".join(f"{name} {ms:.3f}" for name, ms in measurement.latency_ms.items())
    rows = [
        ("model", measurement.model),
        ("instruction set", measurement.isa or "none (no native kernels)"),
        ("threads", str(measurement.threads)),
        ("load and compile", f"{measurement.load_ms:.1f} ms"),
        ("runs", str(measurement.runs)),
        ("latency, ms", latency),
        ("arithmetic", f"{measurement.macs / 1e6:.2f} MMAC at {measurement.gmac_per_s:.2f} GMAC/s"),
        ("arena", f"{measurement.arena_bytes:,} bytes"),
    ]
    print_table({"figure": "left", "value": "left"}, rows, headings=False)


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
