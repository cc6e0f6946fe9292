"""`nnexec run`: runs a model on pictures, recordings or arrays."""

from pathlib import Path

import click
from click.core import ParameterSource

from nnexec.cli import models, options
from nnexec.cli.arrays import write_npz
from nnexec.cli.ends import described_ends
from nnexec.cli.inputs import read_inputs
from nnexec.cli.preprocessing import Preprocessing
from nnexec.cli.presentation import TOP_CLASSES, Presentation
from nnexec.cli.results import joined
from nnexec.errors import InputError


def _npz_path(text: str) -> Path:
    # This also keeps a slip of the hand from overwriting a model or a picture.
    if not text.lower().endswith(".npz"):
        raise ValueError(f"{text} does not end in .npz")
    return Path(text)


def _picture_path(text: str) -> Path:
    if not text.lower().endswith((".png", ".jpg", ".jpeg")):
        raise ValueError(f"{text} does not end in .png or .jpg")
    return Path(text)


@click.command()
@models.model_file
@click.argument("input_paths", metavar="INPUT...", type=options.FILE, nargs=-1, required=True)
@click.option("--labels", type=options.FILE, metavar="FILE", help="Class names, one on each row.")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    default=TOP_CLASSES,
    help="Classes to print. If it is given, it limits boxes and segments too.",
)
@click.option(
    "--min-score", type=options.finite, metavar="S", default=0.4, help="Of a box that is shown."
)
@click.option(
    "--draw", type=_picture_path, metavar="FILE", help="Save the picture with boxes or segments."
)
@click.option("--output", type=_npz_path, metavar="FILE.npz", help="Save the outputs, by name.")
@options.signature
@options.preprocessing
@options.threads
@options.arithmetic
@options.drivers
def run(
    source: models.ModelFile,
    input_paths: tuple[Path, ...],
    labels: Path | None,
    top: int,
    min_score: float,
    draw: Path | None,
    output: Path | None,
    preprocessing: Preprocessing,
    signature: str | None,
    threads: int,
    arithmetic: str,
    drivers: tuple[str, ...] | None,
) -> None:
    """Run MODEL, and print its top classes, boxes, segments or outputs.

    Each INPUT is an image, a .wav file, a .npy file or a .npz file. The model's metadata gives the
    normalization, the sample rate and the labels, unless an option does. Without either, pixels
    span the whole range of a quantized input, and reach a float input as 0 to 255.
    """
    if draw and draw.resolve() in [path.resolve() for path in input_paths]:
        raise InputError(f"--draw would replace the input {draw}")
    model = source.load()
    compiled = source.compile(model, threads=threads, drivers=drivers, arithmetic=arithmetic)
    inputs, outputs = described_ends(model, signature)
    feed = read_inputs(input_paths, inputs, preprocessing)
    runs = [compiled.run(*arrays.values(), signature=signature) for arrays in feed.runs]

    has_top = click.get_current_context().get_parameter_source("top") != ParameterSource.DEFAULT
    Presentation(labels, top if has_top else None, min_score, draw).show(model, outputs, feed, runs)
    if output:  # last, so that no failure can follow it
        write_npz(output, [end.operand.name for end in outputs], joined(runs), source.limits)
