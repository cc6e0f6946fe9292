"""`nnexec export`: writes a model as a C library."""

from pathlib import Path

import click

import nnexec
from nnexec.cli import options
from nnexec.cli.terminal import printable
from nnexec.drivers.native import isa
from nnexec.graph import Model, Shape


def _shape(text: str) -> tuple[str | None, Shape]:
    name, equals, sizes = text.rpartition("=")
    try:
        return name if equals else None, tuple(map(int, sizes.split(","))) if sizes else ()
    except ValueError:
        raise ValueError(f"{text} does not end in whole numbers with commas between them") from None


def _only_input(model: Model) -> str:
    names = [each.name for each in model.inputs]
    if len(names) != 1:
        raise nnexec.InputError(f"--shape needs INPUT=, since the model's inputs are {names}")
    return names[0]


def _carried(model: Model, text: str) -> tuple[str, str]:
    """An input's own name may have an equals sign in it."""
    names = {each.name for each in model.inputs}.union(
        *(k.inputs for k in model.signatures.values())
    )
    splits = ((text[:k], text[k + 1 :]) for k, letter in enumerate(text) if letter == "=")
    if text in names:
        return text, text
    return next((pair for pair in splits if pair[0] in names), (text, text))


@click.command()
@options.model
@click.option("--output", type=options.FILE, metavar="DIR", required=True, help="Where to write.")
@click.option("--name", metavar="NAME", required=True, help="Of the files and the functions.")
@click.option(
    "--shape",
    "shapes",
    type=_shape,
    metavar="[INPUT=]N,N,...",
    multiple=True,
    help="Fix an input's free dimensions. Repeat it for other inputs.",
)
@click.option(
    "--build",
    "builds",
    metavar="BUILD",
    multiple=True,
    help="A build of the kernels to include, in place of this machine's best. Repeat it for "
    f"several. This machine has {', '.join(isa.available())}.",
)
@click.option(
    "--carry",
    metavar="INPUT[=OUTPUT]",
    multiple=True,
    help="A tensor that the context keeps between runs. Repeat it for several.",
)
@click.option(
    "--loop-timeout",
    type=options.duration,
    metavar="S",
    help="How long each loop may take, in place of 60 seconds. inf is no limit.",
)
@options.arithmetic
def export(
    model_path: Path,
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
    model = nnexec.load(model_path)
    written = nnexec.export(
        model,
        output,
        name,
        shapes={_only_input(model) if key is None else key: shape for key, shape in shapes},
        builds=builds or None,
        arithmetic=arithmetic,
        limits=nnexec.Limits(loop_seconds=loop_timeout),
        carry=dict(_carried(model, text) for text in carry),
    )
    for path in written:
        click.echo(printable(str(path)))
