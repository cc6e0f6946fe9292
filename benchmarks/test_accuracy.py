"""How far dynamic range transformers are from their float models, on each engine.

`--transformers FOLDER` names the converted models. Their tokenizers come from Hugging Face, and the
text is this project's licence.
"""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import nnexec.litert
from benchmarks.racing import interleave
from tests.support.samples import relative_error, signature_inputs

_TEXT = " ".join((Path(__file__).parents[1] / "LICENSE").read_text().split())
_SAMPLES, _DECODED = 12, 256


def tokens(name):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(name).compile()
    return np.int32(tokenizer.encode(_TEXT, add_special_tokens=False, truncation=None).ids)


def engines(path, signature):
    interpreters = {
        "XNNPACK": Interpreter(str(path)),
        "accurate": nnexec.litert.Interpreter(str(path)),
        "litert": nnexec.litert.Interpreter(
            str(path), experimental_op_resolver_type=nnexec.litert.OpResolverType.BUILTIN_REF
        ),
    }
    return {name: each.get_signature_runner(signature) for name, each in interpreters.items()}


def original(path, signature):
    name = f"{path.name.split('.')[0]}.f32.tflite"
    return Interpreter(str(path.with_name(name))).get_signature_runner(signature)


def encoder_inputs(path):
    """Passages of the text, or else the file's own noise in other orders."""
    feed, rng = (
        signature_inputs(path, nnexec.load(path), "serving_default"),
        np.random.default_rng(0),
    )
    if not path.name.startswith("minilm"):
        return [{"args_0": rng.permuted(feed["args_0"])} for _ in range(_SAMPLES)]
    ids = tokens("sentence-transformers/all-MiniLM-L6-v2")[: 126 * _SAMPLES].reshape(_SAMPLES, -1)
    passages = np.pad(ids, [(0, 0), (1, 1)], constant_values=(101, 102))  # [CLS] and [SEP]
    return [{"args_0": each[None], "args_1": np.ones_like(each)[None]} for each in passages]


@pytest.mark.parametrize(
    "name", ["minilm.dyn8", "minilm.dyn4b32", "dinov2.dyn8", "dinov2.dyn4b32", "whisper.dyn8"]
)
def test_encoders(benchmark, note, transformers, name):
    path = transformers / f"{name}.tflite"
    feeds, runners = encoder_inputs(path), engines(path, "serving_default")
    truth = original(path, "serving_default")
    samples = [(feed, truth(**feed)) for feed in feeds]
    errors = {
        engine: np.mean([relative_error(run(**feed), expected) for feed, expected in samples])
        for engine, run in runners.items()
    }
    accurate, litert = interleave(
        benchmark, *(lambda k=k: runners[k](**feeds[0]) for k in ("accurate", "litert"))
    )
    spelled = ", ".join(f"{engine} {error:.4f}" for engine, error in errors.items())
    note(f"{name}: error {spelled}; accurate takes {accurate / litert:.3f} of litert's time")


def predictions(decode, feed, ids):
    """The logarithms of the next token's probabilities, after each of `ids`."""
    rows, places = [], np.arange(feed["mask"].size).reshape(feed["mask"].shape)
    for position, token in enumerate(ids):
        feed = feed | {
            "tokens": np.int32([[token]]),
            "input_pos": np.int32([position]),
            "mask": np.where(places <= position, 0, -1e30).astype(np.float32),
        }
        feed |= decode(**feed)
        logits = feed.pop("logits").ravel().astype(float)
        rows.append(logits - np.logaddexp.reduce(logits))
    return np.array(rows)


@pytest.mark.parametrize("recipe", ["dyn8", "dyn4b32"])
def test_decoder(note, transformers, recipe):
    path = transformers / f"smollm2.{recipe}.tflite"
    feed = signature_inputs(path, nnexec.load(path), "decode")
    ids = tokens("HuggingFaceTB/SmolLM2-135M-Instruct")[: _DECODED + 1]
    runners = {"float": original(path, "decode")} | engines(path, "decode")
    found = {engine: predictions(run, feed, ids[:-1]) for engine, run in runners.items()}
    for engine, rows in found.items():
        perplexity = np.exp(-rows[np.arange(_DECODED), ids[1:]].mean())
        divergence = (np.exp(found["float"]) * (found["float"] - rows)).sum(1).mean()
        note(f"smollm2.{recipe}, {engine}: perplexity {perplexity:.3f}, KL {divergence:.4f}")
