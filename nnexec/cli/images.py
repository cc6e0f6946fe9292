"""Decodes a picture into upright, opaque 8-bit pixels, and resizes it for a model."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from nnexec.errors import InputError
from nnexec.graph import Array

_FILTER = Image.Resampling.BICUBIC
# Pillow brings these PNG pixels to 8 bits, but leaves the transparent colour as it was stored.
_TO_8_BITS: dict[str, Callable[[Any], object]] = {
    "L;2": lambda grey: grey * 85,
    "L;4": lambda grey: grey * 17,
    "RGB;16B": lambda colour: tuple(each >> 8 for each in colour),
}


class Picture(NamedTuple):
    """`region` is the part of `image` that the model sees: left, top, right and bottom."""

    image: Image.Image
    region: tuple[float, float, float, float]
    pixels: Array  # uint8 of shape [height, width, channels]: grey for one channel, RGB for three
    is_channels_first: bool


def read_image(path: Path) -> Image.Image:
    return _on_white(_to_8_bits(_decode(path)))


def resized(
    image: Image.Image, shape: tuple[int, int, int], is_channels_first: bool, crop: bool
) -> Picture:
    height, width, channels = shape
    source, size = image.convert("L" if channels == 1 else "RGB"), (width, height)
    fitted = ImageOps.fit(source, size, _FILTER) if crop else source.resize(size, _FILTER)
    across = max(image.width - image.height * width / height, 0) / 2 * crop
    down = max(image.height - image.width * height / width, 0) / 2 * crop
    region = across, down, image.width - across, image.height - down
    return Picture(image, region, np.asarray(fitted).reshape(shape), is_channels_first)


def _decode(path: Path) -> Image.Image:
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # Pillow warns of odd metadata and of large photos
            image = Image.open(file)
            stored_mode = str(image.tile[0][3]) if image.tile else ""
            ImageOps.exif_transpose(image, in_place=True)
            image.load()
    except UnidentifiedImageError:
        raise InputError("not an image that Pillow reads, nor named .npy, .npz or .wav") from None
    if stored_mode in _TO_8_BITS and "transparency" in image.info:
        image.info["transparency"] = _TO_8_BITS[stored_mode](image.info["transparency"])
    return image


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys at 255, and does not scale them."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0 or values.max() > 65535:
        raise InputError("its pixels are neither 8 nor 16 bits; scale them and save them as .npy")
    is_transparent = values == image.info.get("transparency", -1)
    return Image.fromarray(np.where(is_transparent, 255, np.rint(values / 257)).astype(np.uint8))


def _on_white(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
