"""Spectrograms and mel-frequency cepstral coefficients, in float64."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.checks import check_data
from nnexec.ops.definitions.audio import Mfcc, Spectrogram
from nnexec.ops.node import Node

_LEAST_ENERGY = 1e-12  # of a band, whose logarithm is taken


@implements("AUDIO_SPECTROGRAM")
def spectrogram(node: Node[Spectrogram], samples: Array) -> Array:
    size, stride, squared = node.params
    if not node.output.size:
        return np.empty(node.output.shape)
    frames = sliding_window_view(samples.T, size, axis=1)[:, ::stride]
    hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(size) / size)
    spectra = np.fft.rfft(frames * hann, 2 * (node.output.shape[2] - 1))
    powers: Array = (spectra.real**2 + spectra.imag**2).astype(np.float32)
    return powers if squared else np.sqrt(powers)


def _mels(hertz: Array | int) -> Array:
    mels: Array = 1127 * np.log1p(np.divide(hertz, 700))
    return mels


def _band_energies(params: Mfcc, powers: Array, hertz_apart: float) -> Array:
    """Each band is a triangle on the mel scale, from the last band's peak to the next one's.

    A row of `powers` is one frequency, and a row of the result is one band.
    """
    lower, upper, bands, _ = params
    used = np.arange(int(1.5 + lower / hertz_apart), min(int(upper / hertz_apart) + 1, len(powers)))
    peaks, mels = np.linspace(_mels(lower), _mels(upper), bands + 2), _mels(used * hertz_apart)
    below = np.searchsorted(peaks[1:-1], mels)
    shares = (peaks[below + 1] - mels) / (peaks[below + 1] - peaks[below])
    magnitudes = np.sqrt(powers[used], dtype=np.float64)
    falling = magnitudes * shares[:, None]
    energies = np.zeros((bands + 2, powers.shape[1]))
    np.add.at(energies, below, falling)
    np.add.at(energies, below + 1, magnitudes - falling)
    return energies[1:-1]


def _cosine_transform(rows: Array, count: int) -> Array:
    """The first `count` terms of each row's DCT-II, from an FFT of twice its length."""
    length = rows.shape[1]
    turns = np.exp(-0.5j * np.pi * np.arange(count) / length)
    terms: Array = (np.fft.rfft(rows, 2 * length)[:, :count] * turns).real * np.sqrt(2 / length)
    return terms


@implements("MFCC")
def mfcc(node: Node[Mfcc], powers: Array, sample_rate: Array) -> Array:
    check_data(node, "sample_rate", sample_rate, sample_rate > 0, "it must be positive")
    if not node.output.size:
        return np.empty(node.output.shape)
    frequencies = powers.shape[2]
    hertz_apart = 0.5 * sample_rate.item() / (frequencies - 1)
    energies = _band_energies(node.params, powers.reshape(-1, frequencies).T, hertz_apart)
    logarithms = np.log(np.maximum(energies.T, _LEAST_ENERGY))
    return _cosine_transform(logarithms, node.output.shape[2]).reshape(node.output.shape)
