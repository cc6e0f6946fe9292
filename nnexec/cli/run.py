"""`nnexec run`: runs a model once, on images or arrays."""

from pathlib import Path

import click

import nnexec
from nnexec.cli import options
from nnexec.cli.arrays import write_npz
from nnexec.cli.inputs import read_inputs
from nnexec.cli.labels import read_labels
from nnexec.cli.preprocessing import Preprocessing
from nnexec.cli.results import class_scores, print_summary, print_top_classes
from nnexec.runtime.compilation import cache_of_environment
from nnexec.runtime.signatures import ends


def _npz_path(text: str) -> Path:
    # This also keeps a slip of the hand from overwriting a model or a picture.
    if not text.lower().endswith(".npz"):
        raise ValueError(f"{text} does not end in .npz")
    return Path(text)


@click.command()
@options.model
@click.argument("input_paths", metavar="INPUT...", type=options.FILE, nargs=-1, required=True)
@click.option("--labels", type=options.FILE, metavar="FILE", help="Class names, one on each row.")
@click.option("--top", type=click.IntRange(1), metavar="N", default=5, help="Classes to print.")
@click.option("--output", type=_npz_path, metavar="FILE.npz", help="Save the outputs, by name.")
@options.signature
@options.mean
@options.std
@options.crop
@options.threads
@options.arithmetic
@options.drivers
def run(
    model_path: Path,
    input_paths: tuple[Path, ...],
    labels: Path | None,
    top: int,
    output: Path | None,
    mean: tuple[float, ...] | None,
    std: tuple[float, ...] | None,
    crop: bool,
    signature: str | None,
    threads: int,
    arithmetic: str,
    drivers: tuple[str, ...] | None,
) -> None:
    """Run MODEL once, and print its top classes or its outputs.

    Each INPUT is an image, a .npy file or a .npz file. An image is resized to fit. Its pixels,
    0 to 255, span the whole range of a quantized input, and reach a float input as they are.
    With --mean or --std, the model gets (pixel - mean) / std, quantized as its input requires.
    """
    model = nnexec.load(model_path)
    compiled = nnexec.compile(
        model, threads=threads, drivers=drivers, arithmetic=arithmetic, cache=cache_of_environment()
    )
    preprocessing = Preprocessing(mean or (), std or (), crop)
    inputs, outputs = ends(model, signature)
    arrays = compiled.run(*read_inputs(input_paths, inputs, preprocessing), signature=signature)

    scores = class_scores(outputs, arrays)
    if scores is not None:
        print_top_classes(scores, read_labels(labels, scores.size) if labels else None, top)
    elif labels:
        shapes = ", ".join(f"{array.dtype} {list(array.shape)}" for array in arrays)
        raise nnexec.InputError(f"--labels needs one row of scores, but the model gives {shapes}")
    else:
        print_summary(outputs, arrays)
    if output:  # last, so that no failure can follow it
        write_npz(output, [operand.name for operand in outputs], arrays)
