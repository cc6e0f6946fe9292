"""`nnexec conform`: puts drivers through NNAPI's test vectors."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import click

from nnexec.cli import options
from nnexec.cli.terminal import print_line
from nnexec.errors import InputError

Item = TypeVar("Item")

# Spelled here, so that the other commands start without importing the harness.
MODES = (
    "general",
    "dynamic-shape",
    "insufficient-size",
    "padded-pools",
    "device-buffers",
    "reuse",
    "coupling",
    "loop-timeout",
)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{text} is not a regular expression: {error}") from None


@click.command()
@click.argument("paths", metavar="FILE_OR_FOLDER...", type=options.FILE, nargs=-1, required=True)
@click.option("--mode", type=click.Choice(MODES), default="general", help="How to run each case.")
@click.option(
    "-k",
    "pattern",
    type=_pattern,
    metavar="PATTERN",
    help="Only cases whose name holds this regular expression.",
)
@click.option(
    "--operation",
    "operations",
    metavar="NAME",
    multiple=True,
    help="Only cases that use this operation. Repeat it to take those that use any of several.",
)
@click.option(
    "-v", "--verbose", is_flag=True, help="Also print each pass, and each skip with its reason."
)
@options.drivers
@click.pass_context
def conform(
    context: click.Context,
    paths: tuple[Path, ...],
    mode: str,
    pattern: re.Pattern[str] | None,
    operations: tuple[str, ...],
    verbose: bool,
    drivers: tuple[str, ...] | None,
) -> None:
    """Run NNAPI test vectors, and compare by Android's tolerances.

    Cases come from .jsonl and .jsonl.xz files. The exit status is 1 if one fails.
    """
    from nnexec.conformance import Verdict, read_cases, run_case

    cases = [case for case in read_cases(*paths) if not pattern or pattern.search(case.name)]
    if pattern and not cases:
        raise InputError(f"no case's name matches {pattern.pattern}")
    if wanted := set(map(str.upper, operations)):
        cases = [case for case in cases if wanted & case.operation_types]
        if unused := wanted.difference(*(case.operation_types for case in cases)):
            raise InputError(f"none of the cases uses {', '.join(sorted(unused))}")

    counts: Counter[Verdict] = Counter()
    for case in _with_progress(cases):
        verdict, reason = run_case(case, mode=mode, drivers=drivers)
        counts[verdict] += 1
        if verbose or verdict is Verdict.FAILED:
            print_line(f"{verdict.name} {case.name}" + (f": {reason}" if reason else ""))
    click.echo(", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict))
    context.exit(1 if counts[Verdict.FAILED] else 0)


def _with_progress(items: Sequence[Item]) -> Iterator[Item]:
    """Draws a bar on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, soft_wrap=True)
    if not console.is_terminal:  # before rich 14.3, even a disabled bar prints a newline
        yield from items
        return
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        # Lines for the same terminal must pass above the bar; lines for a file must reach it.
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        yield from progress.track(items, description="")
