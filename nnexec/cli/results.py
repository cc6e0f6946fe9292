"""Prints what a run returned: the top classes, or a summary of each output."""

from collections.abc import Sequence

import numpy as np

from nnexec.cli.terminal import Columns, print_line, print_table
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


def class_scores(operands: Sequence[Operand], arrays: Sequence[Array]) -> Array | None:
    """The real scores, if the only output is one row of them."""
    if len(arrays) != 1:
        return None
    operand, array = operands[0], arrays[0]
    is_one_row = array.size > 1 and array.size == array.shape[-1]
    holds_reals = operand.scale or np.issubdtype(array.dtype, np.floating)
    return _dequantize(array, operand).ravel() if is_one_row and holds_reals else None


def print_top_classes(scores: Array, labels: Sequence[str] | None, count: int) -> None:
    best = np.argsort(-scores, kind="stable")[:count]
    columns: Columns = {"class": "right", "score": "right"}
    rows = [[str(index), f"{scores[index]:.4f}"] for index in best]
    if labels:
        columns = {**columns, "label": "left"}
        rows = [[*row, labels[index]] for row, index in zip(rows, best, strict=True)]
    print_table(columns, rows)


def print_summary(operands: Sequence[Operand], arrays: Sequence[Array]) -> None:
    print_table(_SUMMARY, map(_summarize, operands, arrays))
    for operand, array in zip(operands, arrays, strict=True):
        if array.dtype.hasobject and array.size:
            shown = [repr(each.decode(errors="replace")) for each in array.flat[:_MOST_STRINGS]]
            print_line(f"{operand.name}: {', '.join(shown)}{', ...' * (array.size > len(shown))}")


def _summarize(operand: Operand, array: Array) -> list[str]:
    description = [operand.name, operand.label, format_shape(array.shape)]
    if array.dtype.hasobject:
        return description
    real = _dequantize(array, operand)
    with np.errstate(invalid="ignore"):  # the mean of both infinities is NaN
        figures = (real.min(), real.mean(), real.max()) if real.size else ()
    return description + [f"{figure:.6g}" for figure in figures]


def _dequantize(array: Array, operand: Operand) -> Array:
    return (array.astype(np.float64) - operand.zero_point) * (operand.scale or 1.0)
