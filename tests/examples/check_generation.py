"""examples/generate.py on SmolLM2. generation.sh converts that, and runs these."""

import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from examples import generate
from tests.examples.test_generate import on_litert

MODELS = Path(os.environ["NNEXEC_SMOLLM2"])
QUESTION = "What is the capital of France?"
LICENCE = (Path(__file__).parents[2] / "LICENSE").read_text().split()


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct").compile()


@pytest.mark.parametrize(
    ("text", "threads"),
    [("Why is the sky blue?", 1), (f"Sum this up: {' '.join(LICENCE[:420])}", 2)],
    ids=["short", "long"],
)
def test_greedy_tokens_equal_literts(tokenizer, text, threads):
    path = MODELS / "smollm2.f32.tflite"
    prompt = list(map(int, tokenizer.encode(generate.CHAT.format(text)).ids))
    ours = list(islice(generate.Decoder(path, threads).continuation(prompt), 80))
    assert ours == list(islice(on_litert(path, prompt), 80))
    assert len(set(ours)) > 15


@pytest.mark.parametrize("recipe", ["f32", "dyn8"])
def test_the_script_answers_and_stops(recipe):
    command = sys.executable, generate.__file__, MODELS / f"smollm2.{recipe}.tflite", QUESTION
    answer = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Paris" in answer
    assert "<|" not in answer
