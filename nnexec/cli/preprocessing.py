"""From a picture to the tensor that one of a model's inputs takes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnexec.cli.files import blaming
from nnexec.errors import InputError
from nnexec.graph import Array, Operand


@dataclass(frozen=True)
class Preprocessing:
    """`mean` and `std` hold one number, one for each channel, or none if they were not given."""

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    crop: bool = False

    def read(self, path: Path, operand: Operand) -> Array:
        from nnexec.cli.images import read_pixels  # Pillow is slow to import

        if operand.dtype.hasobject:
            raise InputError(f"input {operand.name!r} takes strings; pass a .npy or .npz file")
        with blaming(path):
            pixels = read_pixels(path, *_image_shape(operand), crop=self.crop)
        return self._scale(pixels, operand).reshape(operand.fixed_shape)

    def _scale(self, pixels: Array, operand: Operand) -> Array:
        is_narrow = operand.dtype in (np.uint8, np.int8, np.int16)
        if is_narrow and not (self.mean or self.std):
            return _spread_over_range(pixels, operand)
        channels = pixels.shape[-1]
        for option, values in (("--mean", self.mean), ("--std", self.std)):
            if len(values) not in (0, 1, channels):
                raise InputError(
                    f"{option} has {len(values)} numbers, but input {operand.name!r} "
                    f"is {'grey' if channels == 1 else 'RGB'}"
                )
        with np.errstate(over="ignore"):  # what is too large saturates
            real = (pixels - np.array(self.mean or 0.0)) / np.array(self.std or 1.0)
            return _quantize(real, operand)


def _image_shape(operand: Operand) -> tuple[int, int, int]:
    match operand.fixed_shape:
        case (1, height, width, 1 | 3 as channels):
            return height, width, channels
        case (1, height, width):
            return height, width, 1
    raise InputError(
        f"input {operand.name!r} has shape {list(operand.fixed_shape)}, which is not one grey "
        "or RGB image; pass a .npy or .npz file"
    )


def _spread_over_range(pixels: Array, operand: Operand) -> Array:
    """A converter fits an input's range to its data, so its ends are black and white."""
    limits = np.iinfo(operand.dtype)
    return np.rint(np.interp(pixels, (0, 255), (limits.min, limits.max))).astype(operand.dtype)


def _quantize(real: Array, operand: Operand) -> Array:
    if not np.issubdtype(operand.dtype, np.integer):
        return real.astype(operand.dtype)
    limits = np.iinfo(operand.dtype)
    stored = np.rint(real / (operand.scale or 1.0)) + operand.zero_point
    return np.asarray(stored.clip(limits.min, limits.max), operand.dtype)
