"""From a picture or a recording to the tensors that one of a model's inputs takes."""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nnexec.cli.audio import read_samples
from nnexec.cli.ends import End
from nnexec.cli.files import blaming
from nnexec.errors import InputError, MetadataWarning
from nnexec.graph import Array, Operand, Shape
from nnexec.ops.limits import Limits
from nnexec.report.text import count

if TYPE_CHECKING:
    from nnexec.cli.images import Picture

Numbers = tuple[float, ...]  # one, one for each channel, or none if they were not given
_NARROW = np.uint8, np.int8, np.int16


@dataclass(frozen=True)
class Preprocessing:
    """The command's options. Where one is absent, the input's metadata decides."""

    limits: Limits
    mean: Numbers = ()
    std: Numbers = ()
    crop: bool = False
    sample_rate: int = 0

    def picture(self, path: Path, end: End) -> "tuple[Array, Picture]":
        from nnexec.cli.images import read_image, resized  # Pillow is slow to import

        operand = _numeric(end.operand)
        with blaming(path):
            image = read_image(path)
            shape = _sized(operand, image.height, image.width)
            self.limits._check("tensor_bytes", math.prod(shape), "the input takes {} pixels")
            picture = resized(image, *_image_layout(operand, shape), self.crop)
        mean, std = self._normalization(end, picture.pixels.shape[-1])
        is_given = bool(self.mean or self.std)
        if picture.is_channels_first and operand.dtype.kind == "f" and not (mean or std):
            warnings.warn(
                f"input {operand.name!r} gets pixels from 0 to 255, which few models from PyTorch "
                "expect; give --mean and --std, or --std 1 if that is right",
                stacklevel=1,
            )
        if operand.dtype in _NARROW and not is_given and _spans_range(operand, mean, std):
            stored = _spread_over_range(picture.pixels, operand)
        else:
            stored = _normalized(picture.pixels, mean, std, operand)
        stored = np.moveaxis(stored, -1, 0) if picture.is_channels_first else stored
        return stored.reshape(shape), picture

    def recording(self, path: Path, end: End) -> tuple[Array, list[float]]:
        """Windows of the input's length, the last padded with silence, and how full each is."""
        operand, rate = _numeric(end.operand), self.sample_rate or end.metadata.sample_rate
        with blaming(path):
            axis, channels = _audio_layout(operand, end.metadata.channels)
            samples, own_rate = read_samples(path, rate, channels, self.limits)
        if not rate:
            warnings.warn(
                f"{path}: it is fed at its own {own_rate} Hz, since the model does not say what "
                "rate it takes; give that with --sample-rate",
                stacklevel=1,
            )
        shape = list(operand.fixed_shape)
        if _free(operand)[axis]:
            shape[axis] = samples.size // math.prod(shape[:axis] + shape[axis + 1 :])
        length = math.prod(shape) // channels
        fullness = [min(1, (len(samples) - k) / length) for k in range(0, len(samples), length)]
        windows = np.pad(samples, [(0, -len(samples) % length), (0, 0)])
        if operand.dtype.kind in "iu" and not operand.scale:
            windows *= 2**15  # plain integers are 16-bit PCM
        stored = _normalized(windows, *self._normalization(end, channels), operand)
        stored = stored.reshape(-1, length, channels)
        is_planar = math.prod(shape[:axis]) > 1
        return (stored.swapaxes(1, 2) if is_planar else stored).reshape(-1, *shape), fullness

    def _normalization(self, end: End, channels: int) -> tuple[Numbers, Numbers]:
        """Either option sets aside all that the metadata says."""
        name, stated = end.operand.name, end.metadata
        for option, values in (("--mean", self.mean), ("--std", self.std)):
            if len(values) not in (0, 1, channels):
                raise InputError(
                    f"{option} has {len(values)} numbers, "
                    f"but input {name!r} has {count(channels, 'channel')}"
                )
        if self.mean or self.std:
            return self.mean, self.std
        if {len(stated.mean), len(stated.std)} <= {0, 1, channels}:
            return stated.mean, stated.std
        message = (
            f"the normalization of input {name!r} is ignored: it is not for {channels} channels"
        )
        warnings.warn(message, MetadataWarning, stacklevel=1)
        return (), ()


def _numeric(operand: Operand) -> Operand:
    if operand.dtype.hasobject:
        raise InputError(f"input {operand.name!r} takes strings; pass a .npy or .npz file")
    return operand


def _free(operand: Operand) -> list[bool]:
    """For each axis, whether it may vary and the file has only a placeholder for it."""
    pairs = zip(operand.shape_signature or operand.fixed_shape, operand.fixed_shape, strict=True)
    return [declared is None and stored == 1 for declared, stored in pairs]


def _sized(operand: Operand, height: int, width: int) -> Shape:
    """An input whose height and width are free takes the picture's."""
    shape, free = list(operand.fixed_shape), _free(operand)
    for axis in range(1, len(shape) - 1):
        if free[axis] and free[axis + 1]:
            return (*shape[:axis], height, width, *shape[axis + 2 :])
    return tuple(shape)


def _image_layout(operand: Operand, shape: Shape) -> tuple[tuple[int, int, int], bool]:
    """The height, width and channels, and whether the channels come first."""
    match shape:
        case (1, height, width, 1 | 3 as channels):
            return (height, width, channels), False
        case (1, 1 | 3 as channels, height, width):
            return (height, width, channels), True
        case (1, height, width):
            return (height, width, 1), False
    raise InputError(
        f"input {operand.name!r} has shape {list(operand.fixed_shape)}, which is not one grey "
        "or RGB image; pass a .npy or .npz file"
    )


def _audio_layout(operand: Operand, stated_channels: int) -> tuple[int, int]:
    """The axis of time, and the channels. Without an axis of their own, they are interleaved."""
    shape, free = operand.fixed_shape, _free(operand)
    if shape and 0 not in shape:
        axis = max(range(len(shape)), key=lambda k: (shape[k] > 2, free[k], shape[k], k))
        across = math.prod(shape) // shape[axis]
        channels = stated_channels or min(across, 2)
        if across == channels or (across == 1 and (free[axis] or shape[axis] % channels == 0)):
            return axis, channels
    raise InputError(
        f"input {operand.name!r} has shape {list(shape)}, which is not one waveform; "
        "compute its features, and pass a .npy or .npz file"
    )


def _spans_range(operand: Operand, mean: Numbers, std: Numbers) -> bool:
    """Whether metadata says nothing of an integer input but that pixels span its range.

    Writers put a mean of 0 and a std of 1 for that too.
    """
    if not operand.scale or (set(mean) <= {0} and set(std) <= {1}):
        return True
    limits = np.iinfo(operand.dtype)
    extremes = np.array([[0], [255]])
    stored = (extremes - np.array(mean)) / np.array(std) / operand.scale + operand.zero_point
    step = (limits.max - limits.min) / 255
    return bool(np.abs(stored - [[limits.min], [limits.max]]).max() <= 1.5 * step)


def _spread_over_range(pixels: Array, operand: Operand) -> Array:
    """A converter fits an input's range to its data, so its ends are black and white."""
    limits = np.iinfo(operand.dtype)
    return np.rint(np.interp(pixels, (0, 255), (limits.min, limits.max))).astype(operand.dtype)


def _normalized(values: Array, mean: Numbers, std: Numbers, operand: Operand) -> Array:
    with np.errstate(over="ignore"):  # what is too large saturates
        real = (values - np.array(mean or 0.0)) / np.array(std or 1.0)
        if not np.issubdtype(operand.dtype, np.integer):
            return np.asarray(real, operand.dtype)
        limits = np.iinfo(operand.dtype)
        stored = np.rint(real / (operand.scale or 1.0)) + operand.zero_point
    return np.asarray(stored.clip(limits.min, limits.max), operand.dtype)
