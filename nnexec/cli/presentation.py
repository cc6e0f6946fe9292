"""Finds what kind of model gave some outputs, and shows them as that kind's are best shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from nnexec.cli.detections import detections, find_detector, print_detections
from nnexec.cli.ends import End
from nnexec.cli.inputs import Feed
from nnexec.cli.labels import labels_for
from nnexec.cli.results import class_scores, joined, print_summary, print_top_classes
from nnexec.cli.segments import print_shares, segmentation, shares
from nnexec.cli.terminal import print_line
from nnexec.errors import InputError
from nnexec.graph import Array, Model

TOP_CLASSES = 5


@dataclass(frozen=True)
class Presentation:
    """The command's options. `top` is None if it was not given."""

    labels: Path | None
    top: int | None
    min_score: float
    draw: Path | None

    def show(
        self, model: Model, outputs: Sequence[End], feed: Feed, runs: Sequence[Sequence[Array]]
    ) -> None:
        """`runs` has the outputs for each window of a recording, or for the one run."""
        if self.draw and not feed.picture:
            raise InputError("--draw needs a picture among the inputs")
        if len(runs) == 1 and (
            self._as_detector(model, outputs, feed, runs[0])
            or self._as_segmenter(outputs, feed, runs[0])
        ):
            return
        shapes = ", ".join(f"{array.dtype} {list(array.shape)}" for array in runs[0])
        if self.draw:
            raise InputError(
                f"--draw needs a detector or a segmenter, but the model gives {shapes}"
            )
        scores = [_mean_scores(end, feed, each) for end, *each in zip(outputs, *runs, strict=True)]
        if len(scores) == 1 and scores[0] is not None:
            labels = labels_for(outputs[0], self.labels, scores[0].size)
            return print_top_classes(scores[0], labels, self.top or TOP_CLASSES)
        if self.labels:
            raise InputError(f"--labels needs one row of scores, but the model gives {shapes}")
        print_summary([end.operand for end in outputs], joined(runs))
        for end, row in zip(outputs, scores, strict=True):
            if row is not None and (labels := labels_for(end, None, row.size)):
                click.echo()
                print_line(f"{end.metadata.name or end.operand.name}:")
                print_top_classes(row, labels, self.top or TOP_CLASSES)

    def _as_detector(
        self, model: Model, outputs: Sequence[End], feed: Feed, arrays: Sequence[Array]
    ) -> bool:
        if not (detector := find_detector(model, outputs, arrays)):
            return False
        labels = labels_for(outputs[detector.classes], self.labels, detector.class_count)
        found = detections(detector, outputs, arrays, labels, feed.picture)
        found = [each for each in found if each.score >= self.min_score][: self.top]
        print_detections(found, self.min_score, bool(feed.picture or detector.box_format.in_pixels))
        if self.draw and feed.picture:
            from nnexec.cli.drawing import draw_boxes  # Pillow is slow to import

            draw_boxes(self.draw, feed.picture, found)
        return True

    def _as_segmenter(self, outputs: Sequence[End], feed: Feed, arrays: Sequence[Array]) -> bool:
        """Any picture might come out of a model, so this takes labels or --draw to say so."""
        is_asked = len(outputs) == 1 and (self.labels or self.draw)
        for end, array in zip(outputs, arrays, strict=True):
            is_row = class_scores(end.operand, array) is not None
            if is_row or not (feed.picture and (is_asked or end.metadata.labels)):
                continue
            if found := segmentation(end, array, feed.picture.is_channels_first):
                listed = shares(found, labels_for(end, self.labels, found.class_count))
                print_shares(listed[: self.top])
                if self.draw:
                    from nnexec.cli.drawing import draw_classes

                    draw_classes(self.draw, feed.picture, found.classes, listed)
                return True
        return False


def _mean_scores(end: End, feed: Feed, arrays: Sequence[Array]) -> Array | None:
    """Over the windows of a recording."""
    rows = [row for each in arrays if (row := class_scores(end.operand, each)) is not None]
    if len(rows) < len(arrays) or len({row.shape for row in rows}) != 1:
        return None
    with np.errstate(invalid="ignore"):  # the mean of both infinities is NaN
        return np.asarray(np.average(rows, 0, feed.weights))
