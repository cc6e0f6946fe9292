"""An entry point's inputs and outputs with their metadata, and the options that name them."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

import click

from nnexec.errors import InputError
from nnexec.graph import Model, Operand, Shape
from nnexec.graph.carried import Place
from nnexec.graph.metadata import TensorMetadata
from nnexec.runtime.signatures import ends, find_signature, input_aliases


class End(NamedTuple):
    """The operand has the name that the entry point gives it. `aliases` are further names."""

    operand: Operand
    place: Place
    metadata: TensorMetadata
    aliases: tuple[str, ...] = ()


def described_ends(model: Model, signature: str | None) -> tuple[list[End], list[End]]:
    """Metadata describes only the main subgraph."""
    number, sides = 0, [model.main.inputs, model.main.outputs]
    stated: list[dict[int, TensorMetadata]] = [{}, {}]
    if signature is not None:
        entry = find_signature(model, signature)
        number, sides = entry.subgraph, [(*entry.inputs.values(),), (*entry.outputs.values(),)]
    if number == 0 and (metadata := model.metadata):
        stated[0] = dict(zip(model.main.inputs, metadata.inputs, strict=True))
        stated[1] = dict(zip(model.main.outputs, metadata.outputs, strict=True))
    inputs, outputs = (
        [
            End(operand, (number, index), known.get(index, TensorMetadata()))
            for operand, index in zip(operands, indices, strict=True)
        ]
        for operands, indices, known in zip(ends(model, signature), sides, stated, strict=True)
    )
    if signature is None:  # as for `run`, the names that its signatures give will do
        pairs = input_aliases(model)
        inputs = [
            end._replace(aliases=tuple(name for name, index in pairs if index == end.place[1]))
            for end in inputs
        ]
    return inputs, outputs


def _shape(text: str) -> tuple[str | None, Shape]:
    name, equals, sizes = text.rpartition("=")
    try:
        return name if equals else None, tuple(map(int, sizes.split(","))) if sizes else ()
    except ValueError:
        raise ValueError(f"{text} does not end in whole numbers with commas between them") from None


def shapes_by_name(given: Iterable[tuple[str | None, Shape]], names: list[str]) -> dict[str, Shape]:
    """`names` are the inputs'. A shape may go without one if there is only one."""
    if len(names) != 1 and any(name is None for name, _ in given):
        raise InputError(f"--shape needs INPUT=, since the model's inputs are {names}")
    return {names[0] if name is None else name: shape for name, shape in given}


def carried_names(model: Model, texts: Iterable[str]) -> dict[str, str]:
    """Each input's output. A name of the model's comes before any other reading of a text."""
    entries = model.signatures.values()
    inputs = [*(k.name for k in model.inputs), *(name for each in entries for name in each.inputs)]
    outputs = {k.name for k in model.outputs}.union(*(each.outputs for each in entries))
    carried: dict[str, str] = {}
    for text in texts:
        splits = [(text[:k], text[k + 1 :]) for k, letter in enumerate(text) if letter == "="]
        named = [pair for pair in [(text, text), *splits] if pair[0] in inputs][:1]
        matching = [(name, name) for name in inputs if name in outputs and fnmatchcase(name, text)]
        carried |= dict(named or matching or [(text, text)])
    return carried


shapes = click.option(
    "--shape",
    "shapes",
    type=_shape,
    metavar="[INPUT=]N,N,...",
    multiple=True,
    help="Fix an input's free dimensions. Repeat it for other inputs.",
)
carry = click.option(
    "--carry",
    metavar="INPUT[=OUTPUT]",
    multiple=True,
    help="A tensor that is kept between runs, or a pattern such as 'kv_cache*'. "
    "Repeat it for several.",
)
