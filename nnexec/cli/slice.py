"""`nnexec slice`: prints which operations a feature level takes, and why the others go."""

from pathlib import Path

import click

import nnexec
from nnexec.cli import models
from nnexec.cli.graph import picture_path, write_picture
from nnexec.cli.terminal import Columns, print_line, print_table
from nnexec.report.pictures import side_by_side
from nnexec.report.summary import macs_by_place, places_in
from nnexec.report.text import count, format_macs
from nnexec.slicing.level import parse_level

_OPERATIONS: Columns = {
    "op": "right",
    "type": "left",
    "MACs": "right",
    "fate": "left",
    "why": "left",
}
_SIDES: Columns = {"side": "left", "operations": "right", "MACs": "right", "share": "right"}


@click.command()
@models.model_file
@models.case
@click.option(
    "--level", type=parse_level, metavar="L", required=True, help="1 to 8, or 1.0 to 1.3."
)
@click.option("--graph", type=picture_path, metavar="FILE", help="Draw the model beside its slice.")
def slice(source: models.ModelFile, case: str | None, level: int, graph: Path | None) -> None:
    """Show what stays of MODEL at an NNAPI feature level, and what goes."""
    model, _ = source.load_or_case(case)
    cut = nnexec.slice(model, level)
    macs, staying = macs_by_place(model), places_in(cut, model)
    rows = []
    for k, operation in enumerate(model.main.operations):
        work, why = f"{macs[0, k]:,}" if macs[0, k] else "", cut.dropped.get(k, "")
        rows.append([str(k), operation.type, work, "goes" if why else "stays", why])
    print_table(_OPERATIONS, rows)
    click.echo()
    total, rows = sum(macs.values()), []
    for side, places in ("stays", staying), ("goes", macs.keys() - staying):
        part = sum(macs[place] for place in places)
        share = f"{part / total:.1%} of the MACs" if total else ""
        rows.append([side, count(len(places), "operation"), format_macs(part), share])
    print_table(_SIDES, rows, headings=False)
    if cut.reason:
        print_line(f"There is no slice: {cut.reason}.")
    else:
        ends = f"{count(len(cut.inputs), 'input')} and {count(len(cut.outputs), 'output')}"
        print_line(f"The slice at level {level} has {ends}.")
    if graph:  # last, so that no failure can follow it
        write_picture(graph, side_by_side(model, cut))
