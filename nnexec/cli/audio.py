"""Decodes a recording into samples from -1 to 1, with the rate and the channels of a model."""

import os
from pathlib import Path

import numpy as np

from nnexec.errors import InputError
from nnexec.graph import Array
from nnexec.ops.limits import Limits

SUFFIXES = ".wav", ".flac", ".ogg", ".mp3"


def read_samples(path: Path, rate: int, channels: int, limits: Limits) -> tuple[Array, int]:
    """float32 of shape [frames, channels], and the file's own rate. A `rate` of 0 keeps that."""
    import soundfile

    try:
        with soundfile.SoundFile(os.open(path, os.O_RDONLY)) as sound:
            own_rate = sound.samplerate
            frames = max(sound.frames, round(sound.frames * rate / own_rate))
            size = 4 * frames * max(sound.channels, channels)
            limits._check("tensor_bytes", size, "its samples take {} bytes")
            samples: Array = sound.read(dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"not a readable recording ({error.error_string.rstrip('.')})") from None
    if not len(samples):
        raise InputError("it has no samples")
    if not np.isfinite(samples).all():
        raise InputError("some of its samples are infinite or NaN")
    if samples.shape[1] != channels:
        if 1 not in (channels, samples.shape[1]):
            raise InputError(f"it has {samples.shape[1]} channels, but the model takes {channels}")
        samples = samples.mean(1, keepdims=True).repeat(channels, 1)
    return _resampled(samples, (rate or own_rate) / own_rate), own_rate


def _resampled(samples: Array, ratio: float) -> Array:
    """It cuts or pads the spectrum, so that no frequency folds into another."""
    count = max(round(len(samples) * ratio), 1)
    if count == len(samples):
        return samples
    spectrum = np.fft.rfft(samples, axis=0, norm="forward")
    return np.fft.irfft(spectrum, count, axis=0, norm="forward").astype(np.float32)
