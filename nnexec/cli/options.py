"""The parameters that several subcommands take."""

import math
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from nnexec.cli.preprocessing import Preprocessing
from nnexec.drivers import registry
from nnexec.runtime.recipe import ARITHMETICS
from nnexec.runtime.settings import MAX_THREADS

# Whoever opens a file says what is wrong with it, so click checks nothing.
FILE = click.Path(readable=False, path_type=Path)


def _known_drivers(
    context: click.Context, parameter: click.Parameter, names: tuple[str, ...]
) -> tuple[str, ...] | None:
    """None, if the choice is left to the runtime."""
    if not names:
        return None
    known = click.Choice(registry.names())
    return tuple(known.convert(name, parameter, context) for name in names)


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(finite, text.split(",")))


def _positive_numbers(text: str) -> tuple[float, ...]:
    numbers = _numbers(text)
    if min(numbers) <= 0:
        raise ValueError(f"{text} is not above zero")
    return numbers


def duration(text: str) -> float:
    seconds = float(text)
    if not seconds >= 0:  # unlike click.FloatRange, this refuses NaN
        raise ValueError(f"{text} is not zero or more")
    return seconds


def finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not finite")
    return number


signature = click.option(
    "--signature", metavar="NAME", help="An entry point to use, in place of the main subgraph."
)
threads = click.option(
    "--threads",
    type=click.IntRange(1, MAX_THREADS),
    metavar="N",
    default=1,
    help="Threads that share each run.",
)
arithmetic = click.option(
    "--arithmetic",
    type=click.Choice(ARITHMETICS),
    default="litert",
    help="litert and micro reproduce those reference kernels. accurate keeps infinities and NaN, "
    "and is closer to the float model with dynamic range.",
)
drivers = click.option(
    "--driver",
    "drivers",
    metavar="NAME",
    multiple=True,
    callback=_known_drivers,
    help="A driver to use. Repeat it to name several, in order of preference.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def preprocessing(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options for pictures and recordings, as `preprocessing`. It needs the
    `source` that `models.model_file` gives."""

    @click.option("--mean", type=_numbers, metavar="M|R,G,B", help="Subtract this from pixels.")
    @click.option("--std", type=_positive_numbers, metavar="S|R,G,B", help="Then divide by this.")
    @click.option(
        "--crop", is_flag=True, help="Keep an image's proportions by cutting off its edges."
    )
    @click.option(
        "--sample-rate",
        type=click.IntRange(1, 2**32),
        metavar="HZ",
        help="Convert a recording to this rate.",
    )
    @wraps(command)
    def gathered(mean: Any, std: Any, crop: bool, sample_rate: int | None, **others: Any) -> None:
        given = Preprocessing(
            others["source"].limits, mean or (), std or (), crop, sample_rate or 0
        )
        command(preprocessing=given, **others)

    return gathered
