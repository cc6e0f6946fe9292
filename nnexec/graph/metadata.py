"""What a file's TFLite Metadata says of the model, and of its inputs and outputs."""

from collections.abc import Mapping
from typing import NamedTuple


class BoxFormat(NamedTuple):
    """The four numbers of a box, taken in `order`, are those that `layout` names.

    "boundaries" is left, top, right and bottom. "upper_left" and "center" are that point's x and y,
    then the width and the height.
    """

    layout: str
    order: tuple[int, ...]
    in_pixels: bool  # of the input; otherwise they are fractions of it


class TensorMetadata(NamedTuple):
    """`content` is "feature", "image", "boxes" or "audio". What is not stated is empty or 0."""

    name: str = ""
    description: str = ""
    content: str = ""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    sample_rate: int = 0
    channels: int = 0
    labels: tuple[str, ...] = ()
    box_format: BoxFormat | None = None


class Metadata(NamedTuple):
    """`inputs` and `outputs` have one item for each of the model's. `files` are the packed ones."""

    name: str
    description: str
    version: str
    author: str
    license: str
    inputs: tuple[TensorMetadata, ...]
    outputs: tuple[TensorMetadata, ...]
    files: Mapping[str, bytes]
