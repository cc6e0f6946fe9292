"""examples/generate.py picks the tokens that LiteRT would. check_generation.py has a real model."""

from itertools import islice

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from examples.generate import Decoder


def on_litert(path, prompt):
    """Decodes every token by itself, and passes the cache back each time."""
    decode = Interpreter(str(path)).get_signature_runner("decode")
    feed = {k: np.zeros(v["shape"], v["dtype"]) for k, v in decode.get_input_details().items()}
    feed["mask"][...], token = -1e30, None
    for position in range(feed["mask"].size):
        feed["tokens"][...] = prompt[position] if position < len(prompt) else token
        feed["input_pos"][...], feed["mask"][..., position] = position, 0
        feed |= decode(**feed)
        token = int(feed.pop("logits").argmax())
        if position >= len(prompt) - 1:
            yield token


@pytest.mark.parametrize("length", [1, 8, 9, 12, 32])
def test_greedy_tokens_equal_literts(shared, length):
    path, prompt = shared / "models/modern/llama.f32.tflite", list(range(40, 40 + length))
    tokens = list(Decoder(path).continuation(prompt))
    assert tokens == list(on_litert(path, prompt))
    assert len(tokens) == 33 - length


def test_a_prompt_must_fit_the_cache(shared):
    with pytest.raises(ValueError, match="33 tokens, of at most 32"):
        list(islice(Decoder(shared / "models/modern/llama.f32.tflite").continuation([0] * 33), 1))
