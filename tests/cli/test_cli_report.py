"""The commands that describe a model: inspect, slice, graph and diff."""

import json
import shutil
import sys
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.support.layers import activations, conv_2d, random_inputs
from tests.support.vectors import addition, as_json
from tests.support.writer import Operator, Tensor, constant, write

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = [
    'a"]; evil [label="b',
    "\\N\\G\\l\\",
    "<b>x</b> &lt; &z;",
    "[bold]{a|b}:smile:",
    "\x1b[2J\x00\n\ufffe é",
]
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def save(*operators, **graph):
    Path("model.tflite").write_bytes(write(*operators, **graph))
    return "model.tflite"


@pytest.fixture
def model(cli):
    """Levels 1, 4 and 3, with 384, 0 and 1,152 MACs."""
    first = conv_2d(Tensor((1, 4, 4, 3), np.uint8, 0.5, 128, name="image"), 8)
    swish = Operator("HARD_SWISH", first.outputs, [activations((1, 4, 4, 8), np.uint8)])
    operators = first, swish, conv_2d(*swish.outputs, 1, 3, dilation=2)
    np.save("x.npy", *random_inputs(*operators))
    return save(*operators)


def named(name):
    x, y = Tensor((2,), name=name), Tensor((2,), name=f"{name}!")
    return save(Operator("FLOOR_DIV", [x, x], [y]), Operator("RELU", [y], [Tensor((2,))]))


def groups(path, kind):
    return ElementTree.parse(path).iterfind(f".//{SVG}g[@class='{kind}']")


def labels(path, kind="node"):
    return [[text.text for text in group.iter(f"{SVG}text")] for group in groups(path, kind)]


def test_inspect_lists_ends_operations_level_and_arena(cli, model):
    rows = cli.rows("inspect", model, "--driver", "reference")
    assert " ".join(rows[0]) == "input 0 image quantized uint8 1x4x4x3 scale 0.5, zero point 128"
    assert " ".join(rows[4]) == "0 CONV_2D 1x4x4x3, 8x1x1x3, 8 1x4x4x8 384 1 reference"
    assert [" ".join(row) for row in rows[-4:]] == [
        "arithmetic 1.54 kMAC",
        "minimum level 4",
        "because of operation 1: it is HARD_SWISH",
        "arena 256 bytes",
    ]


def test_inspect_starts_with_a_summary_of_every_signature(cli, shared):
    path = shared / "models/modern/smollm.dyn8.tflite"
    found = json.loads(cli.prints("inspect", path, "--json"))
    whole, brief = (cli.prints("inspect", path, option) for option in ("--all", "--summary"))
    operators, signatures, _ = (each.splitlines()[1:] for each in brief.split("\n\n"))
    assert whole == cli.prints("inspect", path)
    assert whole.startswith(brief.rpartition("\n\n")[0])
    assert len(brief.splitlines()) < 60 < len(found["operations"]) < len(whole.splitlines())

    rows = [row.replace("composite ", "composite:").split() for row in operators]
    assert {row[1] for row in rows} == {"native"}
    counts = {row[0]: int(row[2]) for row in rows}
    assert (next(iter(counts)), sum(counts.values())) == (
        "FULLY_CONNECTED",
        len(found["operations"]),
    )
    composites = [each["composite"]["name"] for each in found["operations"] if each["composite"]]
    assert counts["composite:odml.rms_norm"] == composites.count("odml.rms_norm")

    assert [each["name"] for each in found["signatures"]] == ["prefill_8", "decode"]
    (logits,) = (each for each in found["signatures"][1]["outputs"] if each["name"] == "logits")
    shape = "x".join(map(str, logits["shape"]))
    assert ["decode", "output", "logits", "float32", shape] in map(str.split, signatures)


def test_the_summary_stays_short_for_many_inputs(cli):
    names = [f"layer{k}.key" for k in range(40)] + list("abcdefghijklmnopqrst")
    tensors = [Tensor((2,), name=name) for name in names]
    rows = cli.rows(
        "inspect", save(inputs=tensors, outputs=tensors[:2], signature="go"), "--summary"
    )
    assert ["go", "input", "layer*.key", "(40)", "float32", "2"] in rows
    assert ["go", "input", "and", "13", "more"] in rows
    assert ["go", "output", "layer1.key", "float32", "2"] in rows


def test_a_terminal_is_spared_a_long_list(cli, monkeypatch):
    tensors = [Tensor((2,)) for _ in range(202)]
    model = save(*(Operator("NEG", [x], [y]) for x, y in pairwise(tensors)))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "201; --all lists them" in cli.prints("inspect", model)
    assert cli.prints("inspect", model, "--all").count("NEG") > 201


def test_inspect_as_json_says_why_a_named_driver_refused(cli, model):
    found = json.loads(
        cli.prints("inspect", model, "--json", "--driver=hexagon", "--driver=native")
    )
    assert (found["macs"], found["min_level"], found["runtime_only"]) == (1536, 4, False)
    assert found["inputs"][0]["scales"] == [0.5]
    assert [
        (each["level"], each["driver"], list(each["refusals"])) for each in found["operations"]
    ] == [
        (1, "hexagon", []),
        (4, "native", ["hexagon"]),
        (3, "native", ["hexagon"]),
    ]
    assert found["reasons"][0]["operation"] == 1


def test_a_model_that_cannot_run_is_still_described(cli):
    model = save(Operator("Mystery", [Tensor((2,))], [Tensor((3,))], custom=b"x"))
    found = json.loads(cli.prints("inspect", model, "--json"))
    assert (found["min_level"], found["arena_bytes"]) == (None, None)
    assert found["operations"][0]["output_shapes"] == [[3]]
    assert "Mystery" in found["unsupported"]
    assert "There is no slice: level 8 takes none" in cli.prints("slice", model, "--level", 8)
    cli.prints("graph", model, "-o", "model.dot")
    assert "no driver" in Path("model.dot").read_text()


def test_slice_prints_each_fate_and_the_shares(cli, model):
    assert [" ".join(row) for row in cli.rows("slice", model, "--level", "1.0")] == [
        "0 CONV_2D 384 stays",
        "1 HARD_SWISH goes level 4: it is HARD_SWISH",
        "2 CONV_2D 1,152 goes level 3: its dilation_width is not left at its default",
        "",
        "stays 1 operation 384 MAC 25.0% of the MACs",
        "goes 2 operations 1.15 kMAC 75.0% of the MACs",
        "The slice at level 1 has 1 input and 1 output.",
    ]


@needs_graphviz
def test_slice_draws_the_model_beside_its_slice(cli, model):
    cli.prints("slice", model, "--level", 3, "--graph", "both.svg")
    assert labels("both.svg", "cluster") == [["the model"], ["its slice at level 3"]]
    heads = [label[0] for label in labels("both.svg")]
    assert (heads.count("2 CONV_2D"), heads.count("1 HARD_SWISH")) == (2, 1)


@needs_graphviz
@pytest.mark.parametrize(
    ("options", "word"),
    [(["--level=3"], "goes"), (["--driver=hexagon", "--driver=native"], "native")],
)
def test_graph_colours_by_slice_or_by_driver(cli, model, options, word):
    cli.prints("graph", model, "-o", "model.svg", *options)
    boxes = [group.find(f"{SVG}polygon") for group in groups("model.svg", "node")]
    fills = [box.get("fill") for box in boxes if box is not None]
    assert len(fills) == 3
    assert fills[0] != fills[1]
    assert ["1 HARD_SWISH", "1x4x4x8 quantized uint8", word] in labels("model.svg")
    assert len(list(groups("model.svg", "edge"))) == 4


@needs_graphviz
def test_graph_draws_the_subgraphs_of_a_case(cli, shared):
    vectors = shared / "conformance/V1_3.jsonl.xz"
    cli.prints("graph", vectors, "--case", "if_simple_true", "-o", "if.svg")
    assert labels("if.svg", "cluster") == [["subgraph 1"], ["subgraph 2"]]
    assert sorted(label[0].strip() for label in labels("if.svg", "edge") if label) == [
        "else",
        "then",
    ]


@needs_graphviz
def test_the_memory_picture_has_a_box_for_each_live_range(cli, model):
    cli.prints("graph", model, "--memory", "--driver=reference", "-o", "arena.svg")
    extents = []
    for group in groups("arena.svg", "node"):
        if "block" in group.find(f"{SVG}title").text:
            points = [each.split(",") for each in group.find(f"{SVG}polygon").get("points").split()]
            extents.append(np.ptp(np.array(points, float), axis=0))
    # Each lives for two of five columns, and they take 48, 128, 128 and 16 of 256 bytes.
    expected = [(224, 360 * size / 256) for size in (48, 128, 128, 16)]
    np.testing.assert_allclose(extents, expected, atol=1.5)
    cli.prints("graph", model, "--memory", "-o", "arena.PNG")
    with Image.open("arena.PNG") as image:
        assert image.format == "PNG"


@needs_graphviz
@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text_in_pictures(cli, name):
    cli.prints("slice", named(name), "--level", 1, "--graph", "names.svg")
    shown = name.replace("\x1b[2J\x00\n\ufffe", r"\x1b[2J\x00\n\ufffe")
    found = labels("names.svg")
    assert len(found) == 7
    assert [label[1] for label in found if label[0].startswith("input")] == [shown, f"{shown}!"]


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text_in_tables_and_json(cli, name):
    assert name.replace("\x1b[2J\x00\n", r"\x1b[2J\x00\n") in cli.prints("inspect", named(name))
    text = cli.prints("inspect", "model.tflite", "--json")
    assert text.isascii()
    assert json.loads(text)["inputs"][0]["name"] == name


@pytest.mark.parametrize("script", [None, "#!/bin/sh\necho partial; echo no room >&2; exit 1\n"])
@pytest.mark.parametrize("command", [["graph", "-o"], ["slice", "--level=1", "--graph"]])
def test_without_a_working_graphviz_the_old_file_stays(cli, model, monkeypatch, command, script):
    if script:
        Path("dot").write_text(script)
        Path("dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    Path("old.svg").write_text("old")
    assert ("no room" if script else "install Graphviz") in cli.refuses(*command, "old.svg", model)
    assert Path("old.svg").read_text() == "old"
    cli.prints(*command, "new.dot", model)
    assert Path("new.dot").read_text().startswith("digraph")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("slice model.tflite --level 9", "a feature level is 1 to 8"),
        ("graph model.tflite -o model.tflite", "does not end in .dot, .svg or .png"),
        ("graph model.tflite -o a.dot --level 1 --memory", "--level goes with neither"),
        ("graph model.tflite -o absent/a.dot", "absent/a.dot: No such file"),
        ("graph x.npy -o a.dot", "not a .tflite file"),
        ("inspect cases.jsonl", "choose one with --case"),
        ("inspect cases.jsonl --case sub", "no case is named 'sub'"),
        ("diff model.tflite x.npy", "Missing option '--driver'"),
        ("diff model.tflite --driver native", "but the files hold 0"),
    ],
)
def test_refusals(cli, model, arguments, message):
    Path("cases.jsonl").write_text(as_json(addition()))
    assert message in cli.refuses(*arguments.split())
    assert not Path("a.dot").exists()


def test_diff_finds_nothing_on_the_native_driver(cli, model):
    lines = cli.prints("diff", model, "x.npy", "--driver", "native").splitlines()
    assert lines[1].split() == ["0", "CONV_2D", "native", "128", "0", "0", "0", "0"]
    assert lines[-2:] == ["native ran 3 of 3 operations.", "None differs."]


def test_diff_names_the_first_operation_that_differs(cli, shared):
    model, photo = (
        shared / "models/public/mobilenet_v1_0.25_128_quant.tflite",
        shared / "inputs/owl.jpg",
    )
    found = json.loads(cli.prints("diff", model, photo, "--driver", "hexagon", "--json"))
    first = found["operations"][found["first"]]
    assert first["own"] == first["accumulated"]
    assert first["own"]["largest"] == 1
    assert max(each["accumulated"]["largest"] for each in found["operations"]) > 1


def test_diff_takes_the_inputs_of_a_case(cli):
    Path("cases.jsonl").write_text(as_json(addition()))
    assert cli.rows("diff", "cases.jsonl", "--case=add", "--driver=native")[0][:4] == [
        "0",
        "ADD",
        "native",
        "3",
    ]


def test_a_constant_output_is_drawn_and_inspected(cli):
    value = constant([1, 2], np.float32)
    model = save(inputs=[], outputs=[value])
    cli.prints("graph", model, "-o", "a.dot")
    assert "output, operand 0" in Path("a.dot").read_text()
    assert json.loads(cli.prints("inspect", model, "--json"))["operations"] == []
