"""Reads a segmenter's output as a class for each pixel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnexec.cli.ends import End
from nnexec.cli.labels import label_of
from nnexec.cli.results import dequantized
from nnexec.cli.terminal import Columns, print_table
from nnexec.graph import Array


class Segmentation(NamedTuple):
    """`class_count` is None if the model gives the classes themselves, and 1 for a mask."""

    classes: Array  # of shape [height, width]
    class_count: int | None


def segmentation(end: End, array: Array, is_channels_first: bool) -> Segmentation | None:
    if array.shape[:1] != (1,) or array.ndim not in (3, 4) or not array.size:
        return None
    if array.dtype.kind not in "biuf":
        return None
    planes = array[0] if array.ndim == 4 else array[0, ..., None]
    if array.ndim == 4 and is_channels_first:
        planes = np.moveaxis(planes, 0, -1)
    if planes.shape[-1] > 1:
        return Segmentation(planes.argmax(-1), planes.shape[-1])
    if array.dtype.kind != "f" and not end.operand.scale:
        return Segmentation(planes[..., 0].astype(np.int64), None)
    mask = dequantized(planes[..., 0], end.operand)
    is_probability = mask.min() >= 0 and mask.max() <= 1
    return Segmentation((mask > (0.5 if is_probability else 0)).astype(np.int64), 1)


class Share(NamedTuple):
    number: int
    fraction: float
    label: str


def shares(found: Segmentation, labels: Sequence[str]) -> list[Share]:
    """The classes that occur, the commonest first."""
    if found.class_count == 1 and labels:
        labels = ["background", *labels]
    numbers, counts = np.unique(found.classes, return_counts=True)
    listed = [
        Share(number, count / found.classes.size, label_of(number, labels))
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True)
    ]
    return sorted(listed, key=lambda each: -each.fraction)


def print_shares(listed: Sequence[Share]) -> None:
    columns: Columns = {"class": "right", "pixels": "right"}
    if any(each.label for each in listed):
        columns = {**columns, "label": "left"}
    rows = ([str(number), f"{fraction:.1%}", label] for number, fraction, label in listed)
    print_table(columns, (row[: len(columns)] for row in rows))
