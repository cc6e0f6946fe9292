"""The entry point: gathers the subcommands, and turns each failure into one line."""

import re
import signal
import warnings
from collections.abc import Sequence

import click

from nnexec.cli.bench import bench
from nnexec.cli.config import config
from nnexec.cli.conform import conform
from nnexec.cli.diff import diff
from nnexec.cli.drivers import drivers
from nnexec.cli.export import export
from nnexec.cli.graph import graph
from nnexec.cli.inspect import inspect
from nnexec.cli.run import run
from nnexec.cli.slice import slice
from nnexec.cli.terminal import printable
from nnexec.errors import NnexecError, out_of_memory


@click.group(
    commands=[run, bench, export, conform, drivers, inspect, slice, graph, diff, config],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="nnexec", message="%(prog)s %(version)s")
@click.pass_context
def command(context: click.Context) -> None:
    """Run, time, export, inspect and slice .tflite models, and check drivers on NNAPI's vectors."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = command.main(arguments, prog_name="nnexec", standalone_mode=False)
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return _fail("interrupted", 128 + signal.SIGINT)
    except MemoryError as error:
        return _fail(str(out_of_memory(error)))
    except (NnexecError, OSError) as error:
        return _fail(str(error))
    return int(status or 0)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    click.echo(f"nnexec: warning: {_as_printed(str(message))}", err=True)


def _fail(message: str, status: int = 1) -> int:
    click.echo(f"nnexec: {_as_printed(message)}", err=True)
    return status


def _as_printed(message: str) -> str:
    """Where the library names one of its limits, this adds the option."""
    return printable(
        re.sub(r"(?<=\(Limits\.)(\w+)\)$", r"\1); raise it with --limit \1=N", message)
    )
