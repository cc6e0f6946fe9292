"""Runs the command in this process, inside an empty folder."""

import warnings
from pathlib import Path

import numpy as np
import pytest

from nnexec.cli import main
from tests.support.containers import described
from tests.support.writer import Graph, Tensor, write_graphs


class Command:
    def __init__(self, capsys):
        self._capsys = capsys

    def prints(self, *arguments):
        """The output of a command that must succeed."""
        status, (out, err) = main(list(map(str, arguments))), self._capsys.readouterr()
        assert (status, err) == (0, "")
        return out

    def rows(self, *arguments):
        """The words of each row below the headings."""
        return [line.split() for line in self.prints(*arguments).splitlines()[1:]]

    def warns(self, *arguments):
        """The rows of a command that must succeed with one warning, and that warning."""
        with warnings.catch_warnings():
            warnings.simplefilter("default")
            status, (out, err) = main(list(map(str, arguments))), self._capsys.readouterr()
        (line,) = err.splitlines()
        assert (status, line[:17]) == (0, "nnexec: warning: ")
        return [line.split() for line in out.splitlines()[1:]], line[17:]

    def refuses(self, *arguments):
        """The message of a command that must fail with one line."""
        status, (_, err) = main(list(map(str, arguments))), self._capsys.readouterr()
        assert status != 0
        (line,) = err.splitlines()
        assert line.startswith("nnexec: ")
        return line.removeprefix("nnexec: ")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return Command(capsys)


@pytest.fixture
def echo(cli):
    """Writes a model whose outputs are its inputs, to show what the command fed it."""

    def write_model(*tensors, **metadata):
        graph = Graph(inputs=tensors, outputs=tensors)
        content = described(graph, **metadata) if metadata else write_graphs(graph)
        Path("echo.tflite").write_bytes(content)
        return "echo.tflite"

    return write_model


@pytest.fixture
def fed(cli):
    """Runs the command, and returns what it saved."""

    def run(*arguments):
        cli.prints("run", *arguments, "--output", "fed.npz")
        with np.load("fed.npz") as archive:
            return dict(archive)

    return run


@pytest.fixture
def classify(echo):
    """The arguments that score classes 0, 1 and 2 at 0.25, 0.75 and 0.5."""
    np.save("scores.npy", np.array([[-64, 64, 0]], np.int8))
    return ["run", echo(Tensor((1, 3), np.int8, 1 / 256, -128)), "scores.npy"]
