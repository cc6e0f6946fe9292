"""The short tables that `nnexec inspect` starts with: operators, metadata and signatures."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import shorten
from typing import Any

from nnexec.cli.terminal import Columns, print_table
from nnexec.graph.metadata import Metadata, TensorMetadata
from nnexec.report.summary import OperationSummary, SignatureSummary, TensorSummary
from nnexec.report.text import count, format_macs, format_shape

_OPERATORS: Columns = {
    "operator": "left",
    "driver": "left",
    "count": "right",
    "MACs": "right",
    "share": "right",
}
_SIGNATURES: Columns = dict.fromkeys(["signature", "", "name", "type", "shape"], "left")
_TEXTS = "name", "description", "version", "author", "license"
_MOST_ROWS = 8  # of one side of a signature, or of the metadata's tensors or files
_LONGEST_TEXT = 300


def print_operators(operations: Sequence[OperationSummary]) -> None:
    """Of all subgraphs. A composite's MACs are under the operators of its decomposition."""
    groups = defaultdict(list)
    for each in operations:
        kind = f"composite {each.composite.name}" if each.composite else each.type
        groups[kind, each.driver or "-"].append(each.macs)
    total, rows = sum(each.macs for each in operations), []
    for names, macs in sorted(groups.items(), key=lambda item: (-sum(item[1]), -len(item[1]))):
        work = [format_macs(sum(macs)), f"{sum(macs) / total:.1%}"] if any(macs) else []
        rows.append([*names, str(len(macs)), *work])
    print_table(_OPERATORS, rows)


def _cut(rows: list[list[str]], more: list[str]) -> list[list[str]]:
    """`more` starts the row that stands for the rest."""
    if len(rows) <= _MOST_ROWS + 1:
        return rows
    return [*rows[:_MOST_ROWS], [*more, f"and {len(rows) - _MOST_ROWS} more"]]


def print_signatures(signatures: Sequence[SignatureSummary]) -> None:
    rows = []
    for each in signatures:
        for role, tensors in ("input", each.inputs), ("output", each.outputs):
            rows += _cut([[each.name, role, *row] for row in _alike(tensors)], [each.name, role])
    print_table(_SIGNATURES, rows)


def _alike(tensors: Sequence[TensorSummary]) -> Iterator[list[str]]:
    """Several that differ only in the numbers in their names, as a cache's layers do, are a row."""
    groups = defaultdict(list)
    for each in tensors:
        groups[re.sub(r"\d+", "*", each.name), each.type, format_shape(each.shape)].append(
            each.name
        )
    for (pattern, *form), names in groups.items():
        for name in names if len(names) < 3 else [f"{pattern} ({len(names)})"]:
            yield [name, *form]


def print_metadata(metadata: Metadata) -> None:
    texts = ((key, getattr(metadata, key)) for key in _TEXTS)
    rows = [[key, shorten(text, _LONGEST_TEXT)] for key, text in texts if text]
    for role, tensors in ("input", metadata.inputs), ("output", metadata.outputs):
        described = [
            [f"{role} {k}", _describe(each)] for k, each in enumerate(tensors) if any(each)
        ]
        rows += _cut(described, [f"{role}s"])
    files = [["file", f"{name}, {len(data):,} bytes"] for name, data in metadata.files.items()]
    print_table({"metadata": "left", "": "left"}, rows + _cut(files, ["files"]))


def _describe(tensor: TensorMetadata) -> str:
    facts = [tensor.name, *[tensor.content] * (tensor.content not in (tensor.name, "feature"))]
    for key, values in ("mean", tensor.mean), ("std", tensor.std):
        facts.append(f"{key} {','.join(f'{k:g}' for k in values[:_MOST_ROWS])}" if values else "")
    facts.append(f"{tensor.sample_rate} Hz" if tensor.sample_rate else "")
    facts.append(count(tensor.channels, "channel") if tensor.channels else "")
    facts.append(count(len(tensor.labels), "label") if tensor.labels else "")
    return ", ".join(filter(None, facts))


def metadata_record(metadata: Metadata) -> dict[str, Any]:
    """Labels are counted, and files have their sizes."""

    def tensor(each: TensorMetadata) -> dict[str, Any]:
        box_format = each.box_format and each.box_format._asdict()
        return each._asdict() | {"labels": len(each.labels), "box_format": box_format}

    return metadata._asdict() | {
        "inputs": list(map(tensor, metadata.inputs)),
        "outputs": list(map(tensor, metadata.outputs)),
        "files": {name: len(data) for name, data in metadata.files.items()},
    }
