"""What reaches the model when the input is a picture."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.support.writer import Tensor

GREYS = np.array([[0, 51, 255]], np.uint8)
GREY_INPUT = Tensor((1, 1, 3, 1), np.uint8)


@pytest.fixture
def seen(echo, fed):
    def run(image, tensor, *options, name="picture.png", **saving):
        image.save(name, **saving)
        (array,) = fed(echo(tensor), name, *options).values()
        return array.ravel().tolist()

    return run


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "CMYK"])
@pytest.mark.parametrize("channels", [1, 3])
def test_modes_become_the_models_channels(seen, mode, channels):
    image, tensor = Image.fromarray(GREYS).convert(mode), Tensor((1, 1, 3, channels), np.uint8)
    assert seen(image, tensor, name="picture.tiff") == GREYS.repeat(channels).tolist()


@pytest.mark.parametrize("name", ["deep.png", "deep.tiff"])
def test_16_bits_are_scaled_not_clipped(seen, name):
    assert seen(Image.fromarray(GREYS * np.uint16(257)), GREY_INPUT, name=name) == [0, 51, 255]


def test_what_is_transparent_is_white(seen):
    ink = np.zeros((1, 3, 4), np.uint8)
    ink[..., 3] = GREYS
    assert seen(Image.fromarray(ink), GREY_INPUT) == [255, 204, 0]
    assert seen(Image.fromarray(GREYS).convert("P"), GREY_INPUT, transparency=0) == [255, 51, 255]


@pytest.mark.parametrize(
    ("bits", "colour_type", "row", "transparent", "last"),
    [
        (2, 0, "18", "0001", 170),
        (4, 0, "0360", "0003", 102),
        (16, 0, "000033016666", "3301", 0x66),
        (16, 2, "0000" * 3 + "3301" * 3 + "6602" * 3, "3301" * 3, 0x66),
    ],
)
def test_so_it_is_at_other_depths(echo, fed, bits, colour_type, row, transparent, last):
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 3, 1, bits, colour_type, 0, 0, 0),
        b"tRNS" + bytes.fromhex(transparent),
        b"IDAT" + zlib.compress(b"\0" + bytes.fromhex(row)),
        b"IEND",
    ]
    framed = [struct.pack(f">I{len(k)}sI", len(k) - 4, k, zlib.crc32(k)) for k in chunks]
    Path("odd.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    assert fed(echo(GREY_INPUT), "odd.png")["t0"].ravel().tolist() == [0, 255, last]


def test_channels_may_come_first(seen):
    image = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(2, 4, 3))
    expected = (
        (np.moveaxis(np.asarray(image), -1, 0) - np.reshape([1, 2, 4], (3, 1, 1))).ravel().tolist()
    )
    assert seen(image, Tensor((1, 3, 2, 4)), "--mean", "1,2,4") == expected
    assert seen(Image.fromarray(GREYS[:, :2]), Tensor((1, 1, 1, 2)), "--std", "1") == [0, 51]


def test_floats_with_channels_first_and_no_normalization_get_a_warning(cli, echo):
    Image.new("RGB", (4, 2), (7, 7, 7)).save("picture.png")
    (row,), warning = cli.warns("run", echo(Tensor((1, 3, 2, 4))), "picture.png")
    assert row[-3:] == ["7", "7", "7"]
    assert "input 't0' gets pixels from 0 to 255" in warning


@pytest.mark.parametrize("declared", [(1, -1, -1, 3), (-1, 3, -1, -1)])
def test_a_free_height_and_width_take_the_picture_s(echo, fed, declared):
    Image.new("RGB", (5, 4)).save("picture.png")
    tensor = Tensor(tuple(map(abs, declared)), shape_signature=declared)
    shape = fed(echo(tensor), "picture.png", "--std", "1")["t0"].shape
    assert shape == ((1, 4, 5, 3) if declared[-1] == 3 else (1, 3, 4, 5))


def test_exif_orientation_is_applied(seen):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # a quarter turn clockwise
    assert seen(Image.fromarray(GREYS.T), GREY_INPUT, exif=exif) == [255, 51, 0]


def test_crop_keeps_the_middle(seen):
    wide = Image.fromarray(np.array([[255, 0, 255]], np.uint8).repeat(40, axis=1))
    dot = Tensor((1, 1, 1), np.uint8)
    assert seen(wide, dot, "--crop") == [0]
    assert seen(wide, dot)[0] > 100


@pytest.mark.parametrize(
    ("element", "options", "expected"),
    [
        ((np.uint8, 1 / 128, 128), [], [0, 51, 255]),
        ((np.int8, 1 / 255, -128), [], [-128, -77, 127]),
        ((np.int16, 1 / 32768), [], [-32768, -19661, 32767]),
        ((np.int32,), [], [0, 51, 255]),
        ((np.float32,), [], [0, 51, 255]),
        ((np.float32,), ["--std", 255], [0, 0.2, 1]),
        ((np.float32,), ["--mean", 127.5, "--std", 127.5], [-1, -0.6, 1]),
        ((np.int8, 0.5, 10), ["--mean", 51], [-92, 10, 127]),
        ((np.int8, 0.5, 10), ["--std", 1e-320], [10, 127, 127]),
    ],
)
def test_scaling(seen, element, options, expected):
    tensor = Tensor((1, 1, 3, 1), *element)
    assert seen(Image.fromarray(GREYS), tensor, *options) == pytest.approx(expected)


def test_scaling_for_each_channel(seen):
    image, options = Image.new("RGB", (1, 1), (10, 20, 30)), ["--mean", "1,2,3", "--std", "1,2,9"]
    assert seen(image, Tensor((1, 1, 1, 3)), *options) == [9, 9, 3]


@pytest.mark.parametrize(
    ("option", "value"), [("--mean", "1,2,3"), ("--mean", "nan"), ("--mean", "x"), ("--std", "0")]
)
def test_bad_scaling(cli, echo, option, value):
    Image.fromarray(GREYS).save("picture.png")
    assert option in cli.refuses("run", echo(GREY_INPUT), "picture.png", option, value)


def test_an_input_that_is_no_image(cli, echo):
    Image.fromarray(GREYS).save("picture.png")
    assert "shape [1, 640]" in cli.refuses("run", echo(Tensor((1, 640))), "picture.png")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.png", "No such file"),
        (".", "directory"),
        ("notes.txt", "not an image"),
        ("half.png", "truncated"),
        ("float.tiff", "neither 8 nor 16 bits"),
    ],
)
def test_an_unreadable_picture(cli, echo, name, cause):
    Path("notes.txt").write_text("hello")
    Image.linear_gradient("L").save("whole.png")
    Path("half.png").write_bytes(Path("whole.png").read_bytes()[:100])
    Image.new("F", (1, 1)).save("float.tiff")
    message = cli.refuses("run", echo(GREY_INPUT), name)
    assert message.startswith(f"{name}: ")
    assert cause in message
