"""Prints what a run returned: the top classes, or a summary of each output."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from nnexec.cli.terminal import Columns, print_line, print_table
from nnexec.errors import InputError
from nnexec.graph import Array, Operand
from nnexec.report.text import format_shape

_SUMMARY: Columns = {
    "output": "left",
    "type": "left",
    "shape": "left",
    "min": "right",
    "mean": "right",
    "max": "right",
}
_MOST_STRINGS = 20  # that are printed, of one output


def joined(runs: Sequence[Sequence[Array]]) -> Sequence[Array]:
    """Each output of several runs, along its first axis."""
    if len(runs) == 1:
        return runs[0]
    try:
        return [np.concatenate(list(map(np.atleast_1d, each))) for each in zip(*runs, strict=True)]
    except ValueError:
        raise InputError("an output's shape differs between the recording's windows") from None


def class_scores(operand: Operand, array: Array) -> Array | None:
    """The real scores, if the output is one row of them."""
    is_one_row = array.size > 1 and array.size == array.shape[-1]
    holds_reals = operand.scale or np.issubdtype(array.dtype, np.floating)
    return dequantized(array, operand).ravel() if is_one_row and holds_reals else None


def print_top_classes(scores: Array, labels: Sequence[str], count: int) -> None:
    best = np.argsort(-scores, kind="stable")[:count]
    columns: Columns = {"class": "right", "score": "right"}
    rows = [[str(index), f"{scores[index]:.4f}"] for index in best]
    if labels:
        columns = {**columns, "label": "left"}
        rows = [[*row, labels[index]] for row, index in zip(rows, best, strict=True)]
    print_table(columns, rows)


def print_summary(operands: Sequence[Operand], arrays: Sequence[Array]) -> None:
    print_table(_SUMMARY, chain.from_iterable(map(_summarize, operands, arrays)))
    for operand, array in zip(operands, arrays, strict=True):
        if array.dtype.hasobject and array.size:
            shown = [repr(each.decode(errors="replace")) for each in array.flat[:_MOST_STRINGS]]
            print_line(f"{operand.name}: {', '.join(shown)}{', ...' * (array.size > len(shown))}")


def _summarize(operand: Operand, array: Array) -> Iterator[list[str]]:
    name, *description = operand.name, operand.label, format_shape(array.shape)
    if array.dtype.hasobject:
        yield [name, *description]
        return
    is_complex = array.dtype.kind == "c"
    parts = {" (real)": array.real, " (imaginary)": array.imag} if is_complex else {"": array}
    for suffix, part in parts.items():
        real = dequantized(part, operand)
        with np.errstate(all="ignore"):  # the mean of both infinities is NaN
            figures = (real.min(), real.mean(), real.max()) if real.size else ()
        yield [name + suffix, *description, *(f"{figure:.6g}" for figure in figures)]


def dequantized(array: Array, operand: Operand) -> Array:
    return (array.astype(np.float64) - operand.zero_point) * (operand.scale or 1.0)
