"""The command takes normalization and labels from a file, and models from bundles."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.containers import about, described, zipped
from tests.support.writer import Graph, Operator, Tensor, write, write_graphs

SHAPE, NAMES = (1, 1, 3, 1), {"labels": b"ant\nbee\ncat\n"}


@pytest.fixture
def published(shared):
    def find(pattern):
        (path,) = (shared / "models/described").glob(pattern)
        return path

    return find


@pytest.fixture(autouse=True)
def files(cli):
    Image.fromarray(np.uint8([[0, 51, 255]])).save("greys.png")
    np.save("scores.npy", np.float32([[1, 3, 2]]))


def test_the_published_classifier(cli, published):
    line = "run", published("mobilenet*"), published("burger.jpg")
    _, score, label = cli.rows(*line)[0]
    assert label == "cheeseburger"
    assert float(score) > 0.9
    assert cli.rows(*line, "--mean", 127.5, "--std", 127.5) == cli.rows(*line)
    assert cli.rows(*line, "--mean", 0)[0][2] != "cheeseburger"


def test_the_published_detector(cli, published):
    rows = cli.rows("run", published("coco*"), published("cats_and_dogs.jpg"))
    assert {row[-1] for row in rows} == {"cat", "dog"}
    number, score, *box, _ = rows[0]
    assert (number, float(score)) == ("16", pytest.approx(0.66, abs=0.05))
    assert list(map(int, box)) == pytest.approx([50, 397, 447, 595], abs=12)  # the cat on the left


def test_the_published_audio_model(cli, published):
    assert cli.rows("run", published("yamnet*"), published("speech.wav"))[0][2] == "Speech"


@pytest.mark.parametrize(
    ("element", "mean", "std", "options", "expected"),
    [
        ((np.float32,), 127.5, 127.5, [], [-1, -0.6, 1]),
        ((np.float32,), 127.5, 127.5, ["--std", 255], [0, 0.2, 1]),
        ((np.float32,), 127.5, 127.5, ["--mean", 1], [-1, 50, 254]),
        ((np.int8, 0.5, 10), 51, 2, [], [-41, 10, 127]),
        ((np.uint8, 1 / 128, 128), 127.5, 127.5, [], [0, 51, 255]),
        ((np.uint8, 1 / 128, 128), 0, 1, [], [0, 51, 255]),
        ((np.uint8,), 127.5, 127.5, [], [0, 51, 255]),
    ],
)
def test_normalization(echo, fed, element, mean, std, options, expected):
    model = echo(Tensor(SHAPE, *element), inputs=[about(mean=mean, std=std)])
    assert fed(model, "greys.png", *options)["t0"].ravel() == pytest.approx(expected)


def test_normalization_for_other_channels_is_ignored(cli, echo):
    model = echo(Tensor(SHAPE), inputs=[about(mean=[1, 2, 3])])
    rows, warning = cli.warns("run", model, "greys.png")
    assert rows[0][-3:] == ["0", "102", "255"]
    assert "the normalization of input 't0' is ignored" in warning


def test_a_signature_has_its_tensors_metadata(cli, fed):
    x, y = Tensor(SHAPE, name="x"), Tensor(SHAPE, name="y")
    graph = Graph(Operator("NEG", [x], [y]), signature="go")
    Path("net").write_bytes(described(graph, inputs=[about(mean=0, std=51)]))
    assert fed("net", "greys.png", "--signature", "go")["y"].ravel().tolist() == [0, -1, -5]


def test_labels_and_the_option_that_replaces_them(cli, echo):
    model = echo(Tensor((1, 3)), outputs=[about(labels="labels")], files=NAMES)
    assert [row[2] for row in cli.rows("run", model, "scores.npy")] == ["bee", "cat", "ant"]
    Path("other").write_text("a\nb\nc")
    assert cli.rows("run", model, "scores.npy", "--labels", "other")[0][2] == "b"


@pytest.mark.parametrize(
    ("content", "expected"), [(b"\nant\n\nbee\ncat", "bee"), (b"\nbee\ncat\n", "bee")]
)
def test_packed_labels_with_empty_rows(cli, echo, content, expected):
    model = echo(Tensor((1, 3)), outputs=[about(labels="labels")], files={"labels": content})
    assert cli.rows("run", model, "scores.npy")[0][2] == expected


def test_damage_is_a_warning(cli, echo):
    model = echo(Tensor((1, 3)), outputs=[about(labels="labels")], files={"labels": b"a\nb"})
    rows, warning = cli.warns("run", model, "scores.npy")
    assert rows[0] == ["1", "3.0000"]
    assert "are ignored: it has 2 labels, but the model has 3 classes" in warning

    x = Tensor((1, 3))
    Path("net").write_bytes(write_graphs(Graph(inputs=[x], outputs=[x]), metadata=b"damaged!"))
    for line in ["run", "net", "scores.npy"], ["inspect", "net"], ["bench", "net", "--runs", 1]:
        assert cli.warns(*line)[1] == "net: its metadata is ignored: it lacks the M001 identifier"


def test_each_head_of_a_classifier_is_listed(cli, echo):
    heads = [about("first", labels="labels"), about(), about("third", labels="labels")]
    model = echo(*(Tensor((1, 3)) for _ in heads), outputs=heads, files=NAMES)
    _, *lists = cli.prints("run", model, *["scores.npy"] * 3, "--top", 1).split("\n\n")
    assert [each.split() for each in lists] == [
        [name, "class", "score", "label", "1", "3.0000", "bee"] for name in ("first:", "third:")
    ]


def test_inspect_shows_it_as_text(cli, echo):
    described_input = about("clip", "audio", rate=8000, channels=2, mean=1, std=2)
    model = echo(
        Tensor((1, 3)),
        inputs=[described_input],
        outputs=[about("[b]scores", labels="labels")],
        name="\x1b[2J",
        files=NAMES,
    )
    assert [" ".join(row) for row in cli.rows("inspect", model)[:4]] == [
        r"name \x1b[2J",
        "input 0 clip, audio, mean 1, std 2, 8000 Hz, 2 channels",
        "output 0 [b]scores, 3 labels",
        "file labels, 12 bytes",
    ]
    found = json.loads(cli.prints("inspect", model, "--json"))["metadata"]
    assert (found["files"], found["outputs"][0]["labels"]) == ({"labels": 12}, 3)
    assert (found["inputs"][0]["sample_rate"], found["inputs"][0]["std"]) == (8000, [2])


@pytest.mark.parametrize(
    "line",
    [
        "run both.task scores.npy",
        "bench both.task --runs 1",
        "inspect both.task",
        "slice both.task --level 3",
        "graph both.task -o a.dot",
        "diff both.task scores.npy --driver native",
    ],
)
def test_every_command_takes_a_member(cli, line):
    models = {k: write(Operator(k, [Tensor((1, 3))], [Tensor((1, 3))])) for k in ("ABS", "NEG")}
    Path("both.task").write_bytes(zipped(models))
    assert cli.refuses(*line.split()).endswith("--member: 'ABS', 'NEG'")
    cli.prints(*line.split(), "--member", "NEG")
    assert "NEG" in cli.prints("inspect", "both.task", "--member", "NEG")
