"""Draws a detector's boxes, or a segmenter's classes, on the picture that it was given."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nnexec.cli.detections import Detection
from nnexec.cli.files import replacing
from nnexec.cli.images import Picture
from nnexec.cli.segments import Share
from nnexec.cli.terminal import printable
from nnexec.graph import Array

_GOLDEN_RATIO = 0.618034  # of a turn of hue, so that no two classes look alike
_TINT = 140  # of 255
_LONGEST_CAPTION = 60
_MOST_CAPTIONS = 20


def colour(number: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, 0.75, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


class _Canvas:
    def __init__(self, picture: Picture) -> None:
        self.image = picture.image.convert("RGB")
        self.pen = ImageDraw.Draw(self.image)
        size = max(min(self.image.size) // 30, 10)
        self._font, self.line_height = ImageFont.load_default(size), size * 4 // 3

    def caption(self, x: float, y: float, number: int, text: str) -> None:
        text = printable(text[:_LONGEST_CAPTION])
        width = self.pen.textlength(text, self._font) + 4
        x = max(min(x, self.image.width - width), 0)
        self.pen.rectangle((x, y, x + width, y + self.line_height), colour(number))
        self.pen.text((x + 2, y), text, "black", self._font)

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            self.image.save(draft, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90)


def draw_boxes(path: Path, picture: Picture, found: Sequence[Detection]) -> None:
    canvas = _Canvas(picture)
    for number, score, label, box in reversed(found):  # the best on top
        (left, right), (top, bottom) = sorted(box[::2]), sorted(box[1::2])
        width = max(canvas.line_height // 6, 2)
        canvas.pen.rectangle((left, top, right, bottom), outline=colour(number), width=width)
        above = max(top - canvas.line_height, 0)
        canvas.caption(left, above, number, f"{label or number} {score:.2f}")
    canvas.save(path)


def draw_classes(path: Path, picture: Picture, classes: Array, listed: Sequence[Share]) -> None:
    """Class 0 is the background, and is left as it is."""
    canvas = _Canvas(picture)
    numbers, positions = np.unique(classes, return_inverse=True)
    palette = np.array([(*colour(k), _TINT * (k != 0)) for k in numbers.tolist()], np.uint8)
    left, top, right, bottom = map(round, picture.region)
    size = max(right - left, 1), max(bottom - top, 1)
    tints = Image.fromarray(palette[positions.reshape(classes.shape)])
    tints = tints.resize(size, Image.Resampling.NEAREST)
    canvas.image.paste(tints, (left, top), tints)
    for row, (number, _, label) in enumerate([k for k in listed if k.number][:_MOST_CAPTIONS]):
        canvas.caption(0, row * canvas.line_height, number, label or str(number))
    canvas.save(path)
