"""`nnexec diff`: prints each operation's error on a driver, against the reference."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from nnexec.cli import models, options
from nnexec.cli.ends import described_ends
from nnexec.cli.inputs import read_inputs
from nnexec.cli.preprocessing import Preprocessing
from nnexec.cli.terminal import Columns, print_line, print_table
from nnexec.report.difference import Difference, differences
from nnexec.report.text import count

_COLUMNS: Columns = {
    "op": "right",
    "type": "left",
    "driver": "left",
    **dict.fromkeys(["elements", "own: differ", "own: max"], "right"),
    **dict.fromkeys(["accumulated: differ", "accumulated: max"], "right"),
}


@click.command()
@models.model_file
@click.argument("input_paths", metavar="INPUT...", type=options.FILE, nargs=-1)
@models.case
@options.drivers
@options.preprocessing
@options.as_json
def diff(
    source: models.ModelFile,
    input_paths: tuple[Path, ...],
    case: str | None,
    drivers: tuple[str, ...] | None,
    preprocessing: Preprocessing,
    as_json: bool,
) -> None:
    """Compare each of MODEL's operations on --driver with the reference driver.

    Each INPUT is as for `run`; a --case brings its own. The reference runs whatever the driver
    does not claim.
    """
    if not drivers:
        raise click.UsageError("Missing option '--driver'.")
    model, arrays = source.load_or_case(case)
    if input_paths or arrays is None:
        feed = read_inputs(input_paths, described_ends(model, None)[0], preprocessing)
        arrays = list(feed.runs[0].values())
    found = differences(model, arrays, drivers, source.limits)
    first = next((each for each in found if each.own.differing or each.accumulated.differing), None)
    if as_json:
        operations = [asdict(each, dict_factory=_finite) for each in found]
        click.echo(json.dumps({"first": first and first.index, "operations": operations}, indent=2))
        return
    print_table(_COLUMNS, map(_row, found))
    click.echo()
    for name in dict.fromkeys(drivers):
        taken = sum(name in (each.driver or "").split("+") for each in found)
        print_line(f"{name} ran {taken} of {count(len(found), 'operation')}.")
    print_line(
        f"The first that differs is operation {first.index} ({first.type})."
        if first
        else "None differs."
    )


def _finite(fields: Sequence[tuple[str, object]]) -> dict[str, object]:
    """JSON has no infinity."""
    return {key: None if value == math.inf else value for key, value in fields}


def _row(found: Difference) -> list[str]:
    row = [str(found.index), found.type, found.driver or "-", f"{found.elements:,}"]
    for error in found.own, found.accumulated:
        row += [f"{error.differing:,}", f"{error.largest:.4g}"]
    return row
