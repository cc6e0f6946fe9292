"""`nnexec inspect`: prints what a model holds, and where it runs."""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import click

from nnexec.cli import models, options
from nnexec.cli.overview import metadata_record, print_metadata, print_operators, print_signatures
from nnexec.cli.terminal import Columns, print_table
from nnexec.report.summary import OperationSummary, Summary, TensorSummary, summarize
from nnexec.report.text import format_macs, format_shape
from nnexec.slicing import Level

_ENDS: Columns = dict.fromkeys(["", "operand", "name", "type", "shape", "quantization"], "left")
_COMPOSITES: Columns = dict.fromkeys(
    ["op", "composite", "version", "subgraph", "attributes"], "left"
)
_OPERATIONS: Columns = {
    "op": "right",
    "type": "left",
    "inputs": "left",
    "outputs": "left",
    "MACs": "right",
    "level": "left",
    "driver": "left",
}
_FEW_OPERATIONS = 5  # whose own list is as short as a summary
_MOST_FOR_A_TERMINAL = 200


@click.command()
@models.model_file
@models.case
@click.option(
    "--summary/--all",
    "is_brief",
    default=None,
    help="Leave out the list of operations, or print it however long it is. "
    f"By default, a terminal gets it for up to {_MOST_FOR_A_TERMINAL}.",
)
@options.drivers
@options.as_json
def inspect(
    source: models.ModelFile,
    case: str | None,
    is_brief: bool | None,
    drivers: tuple[str, ...] | None,
    as_json: bool,
) -> None:
    """Describe MODEL: its operators and their drivers, its metadata, signatures, inputs and
    outputs, each operation, its minimum feature level and its arena."""
    model = source.load_or_case(case)[0]
    summary, metadata = summarize(model, drivers, source.limits), model.metadata
    if as_json:
        record = _record(summary) | {"metadata": metadata and metadata_record(metadata)}
        click.echo(json.dumps(record, indent=2))
        return
    if is_brief is None:
        is_brief = sys.stdout.isatty() and len(summary.operations) > _MOST_FOR_A_TERMINAL
    if is_brief or len(summary.operations) > _FEW_OPERATIONS:
        print_operators(summary.operations)
        click.echo()
    if metadata:
        print_metadata(metadata)
        click.echo()
    if summary.signatures:
        print_signatures(summary.signatures)
        click.echo()
    if not (is_brief and summary.signatures):
        ends = [("input", summary.inputs), ("output", summary.outputs)]
        print_table(_ENDS, (_end_row(role, each) for role, tensors in ends for each in tensors))
        click.echo()
    totals = _totals(summary)
    if is_brief:
        totals.append(("operations", f"{len(summary.operations):,}; --all lists them"))
    else:
        _print_operations(summary)
    print_table({"figure": "left", "value": "left"}, totals, headings=False)


def _print_operations(summary: Summary) -> None:
    is_refused = any(each.refusals for each in summary.operations)
    columns: Columns = {**_OPERATIONS, "refused by": "left"} if is_refused else _OPERATIONS
    print_table(columns, (_operation_row(each)[: len(columns)] for each in summary.operations))
    click.echo()
    if rows := list(_composite_rows(summary)):
        print_table(_COMPOSITES, rows)
        click.echo()


def _level(level: Level) -> int | str | None:
    return {"none": None, "experimental": "experimental"}.get(str(level), int(level))


def _plain(value: object) -> object:
    """A composite's attributes may hold blobs and infinities, which JSON has no place for."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | bytes | bytearray):
        return list(map(_plain, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _record(summary: Summary) -> dict[str, Any]:
    record, level = asdict(summary), summary.min_level
    for each in record["operations"]:
        each["level"] = _level(each["level"])
        each["composite"] = each["composite"] and _plain(each["composite"]._asdict())
    reasons = [{**why._asdict(), "level": _level(Level([why]))} for why in level.reasons]
    return record | {
        "min_level": _level(level),
        "runtime_only": level.runtime_only,
        "reasons": reasons,
    }


def _end_row(role: str, tensor: TensorSummary) -> list[str]:
    quantization = ""
    if tensor.block is not None:
        quantization = f"{len(tensor.scales)} scales for blocks of {format_shape(tensor.block)}"
    elif tensor.axis is not None:
        quantization = f"{len(tensor.scales)} scales along axis {tensor.axis}"
    elif tensor.scales:
        quantization = f"scale {tensor.scales[0]}, zero point {tensor.zero_point}"
    return [
        role,
        str(tensor.index),
        tensor.name,
        tensor.type,
        format_shape(tensor.shape),
        quantization,
    ]


def _place(subgraph: int, index: int) -> str:
    return f"{subgraph}:{index}" if subgraph else str(index)


def _operation_row(operation: OperationSummary) -> list[str]:
    return [
        _place(operation.subgraph, operation.index),
        operation.type,
        ", ".join(map(format_shape, operation.input_shapes)),
        ", ".join(map(format_shape, operation.output_shapes)),
        f"{operation.macs:,}" if operation.macs else "",
        str(operation.level),
        operation.driver or "-",
        "; ".join(f"{name}: {reason}" for name, reason in operation.refusals.items()),
    ]


def _composite_rows(summary: Summary) -> Iterator[list[str]]:
    for operation in summary.operations:
        if each := operation.composite:
            pairs = (f"{key}={value!r}" for key, value in (each.attributes or {}).items())
            attributes = "(unreadable)" if each.attributes is None else ", ".join(pairs)
            place = _place(operation.subgraph, operation.index)
            yield [place, each.name, str(each.version), str(each.decomposition), attributes]


def _totals(summary: Summary) -> list[tuple[str, str]]:
    rows = [("arithmetic", format_macs(summary.macs)), ("minimum level", str(summary.min_level))]
    for why in summary.min_level.reasons[:1]:
        is_operation = why.operation is not None
        place = f"operation {_place(why.subgraph, why.operation or 0)}: " if is_operation else ""
        rows.append(("because of", place + why.text))
    if summary.unsupported:
        return [*rows, ("cannot run", summary.unsupported)]
    return [*rows, ("arena", f"{summary.arena_bytes:,} bytes")]
