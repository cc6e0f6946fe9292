"""Opens the model that a command names: a file, a member of a bundle, or a case of test vectors."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

import nnexec
from nnexec.cli import options
from nnexec.cli.files import blaming
from nnexec.errors import InputError
from nnexec.graph import Array, Model
from nnexec.ops.limits import Limits
from nnexec.runtime.compilation import cache_of_environment

_SUFFIXES = {"K": 2**10, "M": 2**20, "G": 2**30}


class ModelFile(NamedTuple):
    path: Path
    member: str | None
    limits: Limits

    def load(self) -> Model:
        return nnexec.load(self.path, limits=self.limits, member=self.member)

    def compile(self, model: Model, **settings: Any) -> "nnexec.Compilation":
        return nnexec.compile(model, limits=self.limits, cache=cache_of_environment(), **settings)

    def load_or_case(self, name: str | None) -> tuple[Model, list[Array | None] | None]:
        """A case also brings its inputs."""
        path = self.path
        if name is None:
            if path.name.endswith((".jsonl", ".jsonl.xz")):
                raise InputError(f"{path}: it holds test vectors; choose one with --case NAME")
            return self.load(), None
        if self.member is not None:
            raise click.UsageError("--case does not go with --member")
        from nnexec.conformance import build_model, read_cases

        found = next((each for each in read_cases(path) if each.name == name), None)
        if found is None:
            raise InputError(f"{path}: no case is named {name!r}")
        model = build_model(found)
        with blaming(path):
            return model, [each.array() if each.data else None for each in found.inputs]


def _limit(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    if name not in Limits.__annotations__:
        raise ValueError(f"{name!r} is not one of {', '.join(Limits.__annotations__)}")
    unit = _SUFFIXES.get(value[-1:].upper(), 1)
    digits = value if unit == 1 else value[:-1]
    try:
        number = float(value) if name == "loop_seconds" else int(digits) * unit
    except ValueError:
        raise ValueError(f"{text} does not end in a number, such as =4096 or =4G") from None
    Limits(**{name: number})  # type: ignore[arg-type]  # it refuses a number out of range
    return name, number


def model_file(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the argument MODEL and its options, as `source`."""

    @click.argument("model_path", metavar="MODEL", type=options.FILE)
    @click.option("--member", metavar="NAME", help="The model to take from a .task or .litertlm.")
    @click.option(
        "--limit",
        "limits",
        type=_limit,
        metavar="NAME=N",
        multiple=True,
        help="Change one of the Limits, as in tensor_bytes=4G. Repeat it for several.",
    )
    @wraps(command)
    def opened(model_path: Path, member: str | None, limits: Any, **others: Any) -> None:
        command(source=ModelFile(model_path, member, Limits(**dict(limits))), **others)

    return opened


case = click.option(
    "--case", metavar="NAME", help="Take this case from MODEL, a file of test vectors."
)
