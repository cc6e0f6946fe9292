"""The command on composites, strings, unknown ranks and the rarer types."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.runtime.test_composites import calling, twice, unary
from tests.runtime.test_randomness import uniform
from tests.runtime.test_reachability import UNREACHED
from tests.support.text import skip_gram, strings, text, vocabulary
from tests.support.writer import Tensor, constant, write, write_graphs


def saved(content):
    Path("model.tflite").write_bytes(content)
    return "model.tflite"


def test_inspect_shows_composites(cli):
    attributes = {"epsilon": 0.5, "[red]": "\x1b[2J", "blob": b"\1\2", "most": float("inf")}
    main = calling(1, name="[bold]norm\n", attributes=attributes, version=2)
    path = saved(write_graphs(main, twice(2), unary("NEG")))
    rows = cli.rows("inspect", path)
    shown = r"0 [bold]norm\n 2 1 [red]='\x1b[2J', blob=b'\x01\x02', epsilon=0.5, most=inf"
    assert shown.split() in rows
    assert ["1:1", "test.part", "0", "2"] in rows
    operations = json.loads(cli.prints("inspect", path, "--json"))["operations"]
    assert operations[0]["composite"] == {
        "name": "[bold]norm\n",
        "version": 2,
        "attributes": attributes | {"blob": [1, 2], "most": "inf"},
        "decomposition": 1,
    }
    assert [each["driver"] for each in operations] == ["native"] * 4
    assert operations[-1]["composite"] is None
    cli.prints("graph", path, "-o", "a.dot")
    assert "test.part" in Path("a.dot").read_text()


def test_inspect_uses_the_files_words(cli, echo):
    scales = constant([[1, 2]], np.float16)
    path = echo(Tensor((1, 4), "INT4", scales, block=2), Tensor((4,), "INT2"), strings(2), scales)
    first, second, third = (" ".join(row[3:]) for row in cli.rows("inspect", path)[:3])
    assert first == "blockwise int4 1x4 2 scales for blocks of 1x2"
    assert (second, third) == ("int2 4", "string 2")


def test_inspect_hides_a_generator(cli):
    (operation,) = json.loads(cli.prints("inspect", saved(write(uniform())), "--json"))[
        "operations"
    ]
    assert operation["input_shapes"] == [[1]]


@pytest.mark.parametrize("name", UNREACHED)
def test_reports_leave_out_what_is_never_reached(cli, name):
    path = saved(write_graphs(unary("NEG"), UNREACHED[name]))
    summary = json.loads(cli.prints("inspect", path, "--json"))
    assert (len(summary["operations"]), summary["unsupported"]) == (1, None)
    for options in [], ["--level", 4]:
        cli.prints("graph", path, "-o", "a.dot", *options)
        assert "subgraph 1" not in Path("a.dot").read_text()


def test_strings_are_read_printed_and_saved(cli, fed):
    path = saved(write(skip_gram(1)))
    np.save("in.npy", np.array(["é \x1b[2J"]))
    assert cli.prints("run", path, "in.npy").splitlines()[-1] == r"t1: 'é', '\x1b[2J'"
    assert fed(path, "in.npy")["t1"].tolist() == ["é".encode(), b"\x1b[2J"]
    Image.new("L", (1, 1)).save("in.png")
    assert "takes strings" in cli.refuses("run", path, "in.png")


def test_every_command_takes_a_hash_table(cli):
    path = saved(vocabulary(np.arange(2), text(b"a", b"b"), b"?", (2,)))
    np.save("in.npy", np.int64([1, 5]))
    assert "'b', '?'" in cli.prints("run", path, "in.npy")
    assert "numpy_hashtable_find" in cli.prints("bench", path, "--runs", 1, "--profile")
    assert "HASHTABLE_FIND" in cli.prints("diff", path, "in.npy", "--driver", "native")
    assert "HASHTABLE_IMPORT" in cli.prints("inspect", path)
    assert "numpy_skip_gram" in cli.prints(
        "bench", saved(write(skip_gram(1))), "--runs", 1, "--profile"
    )


def test_an_unknown_rank_takes_any_array(cli, echo, fed):
    path = echo(Tensor((), name="x", fields={"has_rank": False}))
    np.save("in.npy", np.ones((2, 3), np.float32))
    assert fed(path, "in.npy")["x"].shape == (2, 3)


@pytest.mark.parametrize(
    "name", ["INT4", "UINT4", "INT2", "BFLOAT16", "FLOAT8_E4M3FN", "FLOAT8_E5M2"]
)
def test_bench_makes_inputs_of_every_type(cli, echo, name):
    assert (
        json.loads(cli.prints("bench", echo(Tensor((99,), name)), "--runs", 1, "--json"))["runs"]
        == 1
    )


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_floats_that_numpy_lacks_are_read_and_saved_as_float32(echo, fed, name):
    np.save("in.npy", np.float32([1, -2.5]))
    (result,) = fed(echo(Tensor((2,), name.upper())), "in.npy").values()
    assert (result.dtype, result.tolist()) == (np.float32, [1, -2.5])
