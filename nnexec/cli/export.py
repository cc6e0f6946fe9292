"""`nnexec export`: writes a model as a C library."""

from dataclasses import replace
from pathlib import Path

import click

import nnexec
from nnexec.cli import ends, models, options
from nnexec.cli.terminal import printable
from nnexec.drivers.native import isa
from nnexec.graph import Shape


@click.command()
@models.model_file
@click.option("--output", type=options.FILE, metavar="DIR", required=True, help="Where to write.")
@click.option("--name", metavar="NAME", required=True, help="Of the files and the functions.")
@ends.shapes
@click.option(
    "--build",
    "builds",
    metavar="BUILD",
    multiple=True,
    help="A build of the kernels to include, in place of this machine's best. Repeat it for "
    f"several. This machine has {', '.join(isa.available())}.",
)
@ends.carry
@click.option(
    "--loop-timeout",
    type=options.duration,
    metavar="S",
    help="How long each loop may take, in place of 60 seconds. inf is no limit.",
)
@options.arithmetic
def export(
    source: models.ModelFile,
    output: Path,
    name: str,
    shapes: tuple[tuple[str | None, Shape], ...],
    builds: tuple[str, ...],
    carry: tuple[str, ...],
    loop_timeout: float | None,
    arithmetic: str,
) -> None:
    """Write MODEL as a C library that needs no Python.

    DIR gets NAME.h, libNAME.a, libNAME.so and NAME.pc. It needs a C compiler.
    """
    model, limits = source.load(), source.limits
    written = nnexec.export(
        model,
        output,
        name,
        shapes=ends.shapes_by_name(shapes, [each.name for each in model.inputs]),
        builds=builds or None,
        arithmetic=arithmetic,
        limits=limits if loop_timeout is None else replace(limits, loop_seconds=loop_timeout),
        carry=ends.carried_names(model, carry),
    )
    for path in written:
        click.echo(printable(str(path)))
