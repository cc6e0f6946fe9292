import shutil
from pathlib import Path

import pytest

import nnexec

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def digits():
    return nnexec.load(EXAMPLES / "digits.tflite")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which holds the digits model, its picture and its labels."""
    for name in "digits.tflite", "digit.png", "digits_labels.txt":
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
