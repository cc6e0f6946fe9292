"""Arrays in, from .npy and .npz files, and arrays out."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.support.writer import Tensor

ONE, TWO = np.float32([1]), np.float32([2])


@pytest.fixture
def pair(echo):
    """A model with inputs "a" and "b/c", and files for it."""
    np.save("one.npy", ONE)
    np.save("two.npy", TWO)
    np.savez("a.npz", a=ONE)
    np.savez("named.npz", **{"b/c": TWO, "a": ONE})
    np.savez_compressed("ordered.npz", ONE, TWO)
    np.savez("misnamed.npz", x=ONE, y=TWO)
    return echo(Tensor((1,), name="a"), Tensor((1,), name="b/c"))


@pytest.mark.parametrize("files", ["one.npy two.npy", "named.npz", "ordered.npz", "two.npy a.npz"])
def test_arrays_find_their_inputs(fed, pair, files):
    assert fed(pair, *files.split()) == {"a": ONE, "b/c": TWO}


def test_a_lone_array_may_have_any_name(fed, echo):
    np.savez("in.npz", anything=ONE)
    assert fed(echo(Tensor((1,), name="x")), "in.npz") == {"x": ONE}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("one.npy", "the files hold 1"),
        ("named.npz one.npy", "the files hold 3"),
        ("a.npz a.npz", "'a' is in more than one file"),
        ("misnamed.npz", "its arrays are ['x', 'y'], but the model's inputs are ['a', 'b/c']"),
    ],
)
def test_arrays_that_do_not_match(cli, pair, files, cause):
    assert cause in cli.refuses("run", pair, *files.split())


def test_an_array_is_never_converted(cli, pair):
    np.save("double.npy", np.float64([1]))
    assert "'b/c' is float64" in cli.refuses("run", pair, "one.npy", "double.npy")


@pytest.mark.parametrize(("save", "name"), [(np.save, "in.npy"), (np.savez, "in.npz")])
def test_nothing_is_unpickled(cli, pair, save, name):
    save(name, np.array([{}], object))
    assert "Object arrays cannot be loaded" in cli.refuses("run", pair, name)


@pytest.mark.parametrize("name", ["one.npy", "named.npz"])
@pytest.mark.parametrize("length", [0, 20, -2])
def test_a_truncated_file(cli, pair, name, length):
    Path(name).write_bytes(Path(name).read_bytes()[:length])
    assert cli.refuses("run", pair, name).startswith(f"{name}: ")


def test_every_output_survives_its_name(fed, echo):
    names = ["file", "allow_pickle", "a/b:0", "", "x", "x", "x_5", "x.npy", "n\0l"]
    keys = ["file", "allow_pickle", "a/b:0", "output_3", "x", "x_5_5", "x_5", "x.npy_7", r"n\x00l"]
    np.savez("in.npz", *np.arange(len(names), dtype=np.float32)[:, None])
    saved = fed(echo(*(Tensor((1,), name=name) for name in names)), "in.npz")
    assert [(key, array.item()) for key, array in saved.items()] == [
        (key, position) for position, key in enumerate(keys)
    ]


def test_a_failed_command_leaves_the_output_alone(cli, classify):
    Path("out.npz").write_text("earlier")
    cli.refuses(*classify, "--labels", "missing.txt", "--output", "out.npz")
    assert Path("out.npz").read_text() == "earlier"


def test_a_failed_write_leaves_the_folder_as_it_was(cli, classify, monkeypatch):
    def fill_disk(*_, **__):
        raise OSError(28, "No space left on device")

    Path("out.npz").write_text("earlier")
    before = sorted(os.listdir())
    monkeypatch.setattr(np.lib.format, "write_array", fill_disk)
    assert cli.refuses(*classify, "--output", "out.npz") == "out.npz: No space left on device"
    assert (Path("out.npz").read_text(), sorted(os.listdir())) == ("earlier", before)


def test_replacing_an_output_keeps_its_link_and_permissions(cli, classify):
    Path("private.npz").touch(0o600)
    Path("link.npz").symlink_to("private.npz")
    cli.prints(*classify, "--output", "link.npz")
    with np.load("private.npz") as archive:
        assert archive["t0"].tolist() == [[-64, 64, 0]]
    assert Path("private.npz").stat().st_mode & 0o777 == 0o600


def test_the_output_must_be_an_npz(cli, classify):
    assert "does not end in .npz" in cli.refuses(*classify, "--output", "echo.tflite")


def test_no_name_leads_out_of_the_archive(fed, echo):
    names = ["../../a", "/etc/b", "c/../d", "..\\e", "C:\\f", "_etc_b", "g/h", "i..j/k", "l:0/m"]
    keys = [".._.._a", "_etc_b_1", "c_.._d", ".._e", "C:_f", "_etc_b", "g/h", "i..j/k", "l:0/m"]
    np.savez("in.npz", *np.zeros((len(names), 1), np.float32))
    assert list(fed(echo(*(Tensor((1,), name=name) for name in names)), "in.npz")) == keys


def test_a_signature_s_names_do_for_the_main_subgraph(fed, shared):
    model, given = (
        shared / f"models/modern/bert.{k}" for k in ("f32.tflite", "serving_default.npz")
    )
    plain, signed = fed(model, given), fed(model, given, "--signature", "serving_default")
    np.testing.assert_equal([*plain.values()], [*signed.values()])
