"""`nnexec graph`: draws a model, or its arena."""

from pathlib import Path

import click

import nnexec
from nnexec.cli import models, options
from nnexec.cli.files import replacing
from nnexec.report import dot, memory, pictures
from nnexec.slicing.level import parse_level


def picture_path(text: str) -> Path:
    if Path(text).suffix[1:].lower() not in dot.FORMATS:
        raise ValueError(f"{text} does not end in .dot, .svg or .png")
    return Path(text)


def write_picture(path: Path, source: str) -> None:
    content = dot.render(source, path.suffix[1:].lower())
    with replacing(path) as draft:
        draft.write_bytes(content)


@click.command()
@models.model_file
@models.case
@click.option(
    "-o",
    "--output",
    type=picture_path,
    metavar="FILE",
    required=True,
    help="A .dot, .svg or .png file.",
)
@click.option("--level", type=parse_level, metavar="L", help="Colour by the slice at this level.")
@click.option("--memory", "of_memory", is_flag=True, help="Draw lifetimes against arena offsets.")
@options.drivers
def graph(
    source: models.ModelFile,
    case: str | None,
    output: Path,
    level: int | None,
    of_memory: bool,
    drivers: tuple[str, ...] | None,
) -> None:
    """Draw MODEL and its subgraphs, coloured by driver."""
    if level and (of_memory or drivers):
        raise click.UsageError("--level goes with neither --memory nor --driver")
    model, _ = source.load_or_case(case)
    if level:
        picture = pictures.by_slice(model, nnexec.slice(model, level))
    else:
        draw = memory.arena_picture if of_memory else pictures.by_driver
        picture = draw(model, drivers, source.limits)
    write_picture(output, picture)
