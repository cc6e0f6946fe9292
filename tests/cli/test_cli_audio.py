"""What reaches the model when the input is a recording."""

import wave
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support.containers import about
from tests.support.writer import Tensor

RATE, LENGTH = 8000, 400


def tone(hertz, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(LENGTH * rate // RATE) / rate)


@pytest.fixture
def listener(echo):
    def write_model(shape=(LENGTH,), *element, channels=0, rate=RATE, **named):
        stated = about(content="audio", rate=rate, channels=channels)
        return echo(Tensor(shape, *element, **named), inputs=[stated])

    return write_model


@pytest.fixture
def heard(fed):
    def run(model, samples, *options, rate=RATE, name="in.wav", **saving):
        soundfile.write(name, samples, rate, **({"subtype": "FLOAT"} | saving))
        return fed(model, name, *options)["t0"]

    return run


@pytest.mark.parametrize(
    ("subtype", "tolerance"),
    [("PCM_U8", 1e-2), ("PCM_16", 1e-4), ("PCM_24", 1e-6), ("PCM_32", 1e-7), ("FLOAT", 1e-7)],
)
@pytest.mark.parametrize("form", ["WAV", "WAVEX"])
@pytest.mark.parametrize("channels", [1, 2])
def test_files_as_users_save_them(listener, heard, subtype, tolerance, form, channels):
    samples = np.stack([tone(200) * 1.5, tone(200) * 0.5], 1) if channels == 2 else tone(200)
    result = heard(listener(), samples, subtype=subtype, format=form, name="IN.WAV")
    assert result == pytest.approx(tone(200), abs=tolerance)


def test_the_scale_of_pcm(listener, fed):
    stored = np.int16([-32768, -1, 0, 16384])
    with wave.open("in.wav", "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(stored.tobytes())
    assert fed(listener((4,)), "in.wav")["t0"].tolist() == [-1, -(2**-15), 0, 0.5]
    assert fed(listener((4,), np.int16), "in.wav")["t0"].tolist() == stored.tolist()
    assert fed(listener((4,), np.int8, 1 / 64, 3), "in.wav")["t0"].tolist() == [-61, 3, 3, 35]


@pytest.mark.parametrize("rate", [4000, 44100, 48000])
def test_another_rate_is_converted(listener, heard, rate):
    too_high = tone(5000, rate) * (rate > 10000)  # dropping samples would fold it to 3 kHz
    result = heard(listener(), tone(200, rate) + too_high, rate=rate)
    assert result == pytest.approx(tone(200), abs=1e-5)


def test_the_option_sets_the_rate(listener, heard):
    result = heard(listener(rate=4000), tone(200, 16000), "--sample-rate", RATE, rate=16000)
    assert result == pytest.approx(tone(200), abs=1e-5)


def test_an_unknown_rate_is_named(cli, echo):
    soundfile.write("in.wav", tone(200), 22050)
    warning = cli.warns("run", echo(Tensor((1, LENGTH))), "in.wav")[1]
    assert warning.startswith("in.wav: it is fed at its own 22050 Hz")


def test_a_long_recording_is_run_in_windows(cli, listener, heard):
    samples = np.arange(1, 8) / 8
    assert (heard(listener((1, 3)), samples) * 8).tolist() == [[1, 2, 3], [4, 5, 6], [7, 0, 0]]
    scores = {row[0]: float(row[1]) for row in cli.rows("run", "echo.tflite", "in.wav")}
    means = np.average([[1, 2, 3], [4, 5, 6], [7, 0, 0]], 0, [3, 3, 1]) / 8
    assert scores == pytest.approx(dict(zip("012", means, strict=True)), abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "declared"), [((1,), (-1,)), ((1, 1), (-1, -1)), ((1, 1, 1), (1, -1, 1))]
)
def test_a_free_length_takes_it_whole(listener, heard, shape, declared):
    result = heard(listener(shape, shape_signature=declared), tone(200))
    assert result.shape == tuple(
        LENGTH if k == min(1, len(shape) - 1) else 1 for k in range(len(shape))
    )


@pytest.mark.parametrize(
    ("shape", "channels", "expected"),
    [
        ((1, 3, 2), 0, [0, 1, 2, 3, 4, 5]),
        ((1, 2, 3), 0, [0, 2, 4, 1, 3, 5]),
        ((6,), 2, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_a_stereo_model(listener, heard, shape, channels, expected):
    model = listener(shape, channels=channels)
    assert (heard(model, np.arange(6).reshape(3, 2) / 8) * 8).ravel().tolist() == expected
    assert sorted(heard(model, np.arange(3) / 8).ravel() * 8) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.wav", "No such file"),
        ("text.wav", "not a readable recording"),
        ("empty.wav", "it has no samples"),
        ("nan.wav", "infinite or NaN"),
        ("six.wav", "it has 6 channels, but the model takes 2"),
        ("slow.wav", "raise it with --limit tensor_bytes=N"),
    ],
)
def test_a_bad_recording(cli, listener, name, cause):
    Path("text.wav").write_text("hello")
    soundfile.write("empty.wav", np.zeros(0), RATE)
    soundfile.write("nan.wav", np.full(4, np.nan), RATE, "FLOAT")
    soundfile.write("six.wav", np.zeros((4, 6)), RATE)
    soundfile.write("slow.wav", np.zeros(10**5), 1)
    message = cli.refuses("run", listener((LENGTH, 2)), name)
    assert message.startswith(f"{name}: ")
    assert cause in message


def test_a_model_that_takes_features(cli, listener):
    soundfile.write("in.wav", tone(200), RATE)
    assert "not one waveform" in cli.refuses("run", listener((1, 49, 10, 1)), "in.wav")
