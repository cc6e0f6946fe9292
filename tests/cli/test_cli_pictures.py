"""A detector's boxes and a segmenter's classes, as they are printed and drawn."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nnexec.cli.drawing import colour
from tests.support.containers import about, described
from tests.support.writer import Graph, Operator, Tensor, constant

NAMES, WHITE = {"labels": b"ant\nbee\n[b]cat\n"}, (255, 255, 255)
BOUNDARIES, UPPER_LEFT, CENTER = 1, 2, 3


@pytest.fixture(autouse=True)
def picture(cli):
    Image.new("RGB", (400, 200), WHITE).save("in.png")


def giving(*values, shape=(1, 20, 20, 3), **metadata):
    """A model that takes a picture, and gives these whatever it shows."""
    sources = list(map(constant, values))
    results = [Tensor(each.shape, each.dtype) for each in sources]
    sizes = (constant(each.shape, np.int32) for each in sources)
    copies = (Operator("RESHAPE", [*k], [y]) for *k, y in zip(sources, sizes, results, strict=True))
    graph = Graph(*copies, inputs=[Tensor(shape)], outputs=results)
    Path("net").write_bytes(described(graph, NAMES, **metadata))
    return "run", "net", "in.png"


def detector(box=(0.25, 0.5, 0.5, 1), form=([], BOUNDARIES, 0), labels="labels"):
    """Its outputs are in the order of TensorFlow 2's. The last box is past the count."""
    values = [[0.5, 0.9, 0.1, 1]], [[[0, 0, 0.1, 0.1], box, box, box]], [3], [[0, 2, 1, 1]]
    outputs = [
        about("score"),
        about("location", "boxes", box=form),
        about("number of detections"),
        about("category", labels=labels),
    ]
    return giving(*map(np.float32, values), outputs=outputs)


@pytest.mark.parametrize(
    ("box", "form"),
    [
        ((0.25, 0.5, 0.5, 1), ([], BOUNDARIES, 0)),
        ((0.5, 0.25, 1.5, 0.5), ([1, 0, 3, 2], BOUNDARIES, 0)),
        ((5, 10, 10, 20), ([], BOUNDARIES, 1)),
        ((0.25, 0.5, 0.25, 0.5), ([], UPPER_LEFT, 0)),
        ((0.375, 0.75, 0.25, 0.5), ([], CENTER, 0)),
    ],
)
def test_boxes_are_in_the_picture_s_pixels(cli, box, form):
    best = cli.rows(*detector(box, form))[0]
    assert best == ["2", "0.9000", "100", "100", "200", "200", "[b]cat"]


def test_boxes_allow_for_the_crop(cli):
    assert cli.rows(*detector(), "--crop")[0][2:6] == ["150", "100", "200", "200"]


def test_without_a_picture_they_are_fractions(cli):
    np.save("in.npy", np.zeros((1, 20, 20, 3), np.float32))
    assert cli.rows(*detector()[:2], "in.npy")[0][2:6] == ["0.250", "0.500", "0.500", "1.000"]
    assert "needs a picture" in cli.refuses("run", "net", "in.npy", "--draw", "out.png")


def test_which_boxes_are_listed(cli):
    def listed(*options):
        return [row[-1] for row in cli.rows(*detector(), *options)]

    assert listed() == ["[b]cat", "ant"]
    assert listed("--min-score", 0) == ["[b]cat", "ant", "bee"]
    assert listed("--top", 1) == ["[b]cat"]
    assert cli.prints(*detector(), "--min-score", 2) == "No box has a score of 2 or more.\n"
    assert len(cli.rows(*detector((np.nan, 0, np.inf, 1)))) == 1


def test_labels_past_an_empty_row_are_not_guessed(cli):
    Path("names").write_text("x\ny\nz\n\nA note.")
    assert cli.rows(*detector(labels=None), "--labels", "names")[0][-1] == "z"
    Path("names").write_text("x\n\ny\nz")
    rows, warning = cli.warns(*detector(labels=None), "--labels", "names")
    assert [row[6:] for row in rows] == [[], ["x"]]
    assert "some classes have no label" in warning


def test_ssd_s_operator_needs_no_metadata(cli, shared):
    folder = shared / "models/described"
    (path,) = folder.glob("coco*")
    Path("bare").write_bytes(path.read_bytes().replace(b"TFLITE_METADATA", b"SOMETHING_ELSE!"))
    rows = cli.rows("run", path, folder / "cats_and_dogs.jpg")
    assert cli.rows("run", "bare", folder / "cats_and_dogs.jpg") == [row[:-1] for row in rows]
    Path("names").write_text("a\n" * 91)
    message = cli.refuses("run", "bare", folder / "cats_and_dogs.jpg", "--labels", "names")
    assert "it has 91 labels, but the model has 90 classes" in message


def test_boxes_are_drawn(cli):
    cli.prints(*detector(), "--draw", "out.png", "--top", 1)
    with Image.open("out.png") as drawn:
        assert drawn.size == (400, 200)
        assert drawn.getpixel((100, 150)) == drawn.getpixel((200, 150)) == colour(2)
        assert drawn.getpixel((150, 150)) == drawn.getpixel((50, 150)) == WHITE
        assert np.asarray(drawn.crop((100, 85, 140, 100))).sum(-1).min() < 100  # its caption
    cli.prints(*detector((0.9, 0.9, -5, 0.1)), "--draw", "out.JPG")
    assert Path("out.JPG").read_bytes().startswith(b"\xff\xd8")


CLASSES = np.array([[[0, 2], [0, 1], [0, 2], [0, 2]]])
SCORES = np.eye(3, dtype=np.float32)[CLASSES]
SHARES = [["0", "50.0%", "ant"], ["2", "37.5%", "[b]cat"], ["1", "12.5%", "bee"]]


@pytest.mark.parametrize(
    ("value", "shape"),
    [
        (SCORES, (1, 8, 8, 3)),
        (np.moveaxis(SCORES, -1, 1).copy(), (1, 3, 8, 8)),
        (CLASSES.astype(np.int32), (1, 8, 8, 3)),
    ],
    ids=["scores", "channels first", "classes"],
)
def test_classes_are_listed_and_drawn(cli, value, shape):
    line = giving(value, shape=shape, outputs=[about(labels="labels")])
    assert cli.rows(*line, "--draw", "out.png", "--crop", "--std", "1") == SHARES
    with Image.open("out.png") as drawn:
        assert [drawn.getpixel((x, 120)) for x in (150, 350)] == [WHITE, WHITE]
        for y, number in (25, 2), (75, 1):
            tinted = np.array(colour(number)) * 0.55 + 255 * 0.45
            assert drawn.getpixel((250, y)) == pytest.approx(tinted, abs=2)


def test_without_labels_only_an_option_makes_a_segmenter(cli):
    line = giving(SCORES)
    assert cli.rows(*line)[0][1:3] == ["float32", "1x4x2x3"]
    assert cli.rows(*line, "--draw", "out.png") == [row[:2] for row in SHARES]
    Path("names").write_bytes(NAMES["labels"])
    assert cli.rows(*line, "--labels", "names") == SHARES


@pytest.mark.parametrize("values", [[0.1, 0.4, 0.2, 0.6], [-3, -0.1, -1, 0.3]])
def test_a_mask_has_probabilities_or_logits(cli, values):
    Path("names").write_text("me")
    rows = cli.rows(*giving(np.float32(values).reshape(1, 2, 2, 1)), "--labels", "names")
    assert rows == [["0", "75.0%", "background"], ["1", "25.0%", "me"]]


def test_the_published_segmenter(cli, shared):
    model, inputs = (
        shared / "models/public/deeplabv3_mnv2_dm05_pascal_quant.tflite",
        shared / "inputs",
    )
    labels = inputs / "pascal_voc_segmentation_labels.txt"
    rows = cli.rows("run", model, inputs / "cat.bmp", "--labels", labels, "--draw", "out.png")
    assert {row[2] for row in rows[:2]} == {"background", "cat"}


def test_what_cannot_be_drawn(cli):
    line, before = giving(np.float32([[1, 2]])), Path("in.png").read_bytes()
    assert "needs a detector or a segmenter" in cli.refuses(*line, "--draw", "out.png")
    assert "does not end in .png or .jpg" in cli.refuses(*line, "--draw", "net")
    assert "would replace the input" in cli.refuses(*detector(), "--draw", "./in.png")
    assert (Path("in.png").read_bytes(), Path("out.png").exists()) == (before, False)
