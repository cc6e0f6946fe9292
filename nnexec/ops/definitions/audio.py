"""TensorFlow's two operations for the features of speech, which are custom operators in files."""

from typing import NamedTuple

from nnexec.ops.entry import Arguments, Resolved, require, require_rank
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.ops.sizes import measure


class Spectrogram(NamedTuple):
    """Each frame is weighed by a periodic Hann window, and padded to a power of two."""

    window_size: int
    stride: int
    magnitude_squared: bool


class Mfcc(NamedTuple):
    """The limits are in whole hertz."""

    lower_frequency_limit: int
    upper_frequency_limit: int
    filterbank_channel_count: int
    dct_coefficient_count: int


def spectrogram(arguments: Arguments, params: Spectrogram) -> Resolved:
    """From [samples, channels] to [channels, frames, frequencies]."""
    size, stride, _ = params
    require_rank(arguments["input"], 2)
    require(size >= 2, f"its window_size must be 2 or more, not {size}")
    require(stride > 0, f"its stride must be positive, not {stride}")
    samples, channels = arguments["input"].shape
    frames, length = max((samples - size) // stride + 1, 0), 1 << (size - 1).bit_length()
    return Resolved(params, [(channels, frames, length // 2 + 1)], type="AUDIO_SPECTROGRAM")


def mfcc(arguments: Arguments, params: Mfcc) -> Resolved:
    """Its input is a spectrogram of squared magnitudes."""
    (source, rate), (lower, upper, bands, coefficients) = arguments.data, params
    sizes = measure(arguments, {"input": "channels frames frequencies"}, ["channels", "frames"])
    require(sizes["frequencies"] >= 2, f"its input, {source}, needs two frequencies or more")
    require(rate.size == 1, f"its sample_rate, {rate}, must be one number")
    require(0 <= lower < upper, f"its frequency limits, {lower} and {upper}, must rise from 0")
    require(
        0 < coefficients <= bands,
        f"its dct_coefficient_count must be from 1 to its {bands} channels, not {coefficients}",
    )
    check_tensor(Tensor(source.index, source.operand, (*source.shape[:2], bands)), arguments.limits)
    return Resolved(params, [(*source.shape[:2], coefficients)], type="MFCC")
