"""What litert-torch and ai-edge-quantizer write, against LiteRT."""

from dataclasses import replace
from pathlib import Path

import pytest
from ai_edge_litert.interpreter import Interpreter

import nnexec
from nnexec.drivers.native.isa import available
from nnexec.memory.subbyte import unpacked
from tests.support.checks import FLOAT_TOLERANCE, assert_same
from tests.support.samples import relative_error, signature_inputs

_FOLDER = Path(__file__).resolve().parents[2] / "shared/models/modern"
# Without the folder, two names are there for the tests to skip or fail on.
NAMES = sorted(path.stem for path in _FOLDER.glob("*.tflite")) or ["bert.dyn8", "bert.f32"]
DYNAMIC_RANGE = [name for name in NAMES if ".dyn" in name]
WHOLE_STEPS = 3e-2  # dynamic range can turn a float's last bit into one


class File:
    def __init__(self, shared, name):
        self.path = shared / f"models/modern/{name}.tflite"
        self.model = model = nnexec.load(self.path)
        self.calls = [(each, signature_inputs(self.path, model, each)) for each in model.signatures]

    def ours(self, model=None, **options):
        compiled = nnexec.compile(model or self.model, **options)
        return [
            dict(
                zip(
                    self.model.signatures[k].outputs,
                    compiled.run(signature=k, **inputs),
                    strict=True,
                )
            )
            for k, inputs in self.calls
        ]

    def on_xnnpack(self):
        interpreter = Interpreter(str(self.path))
        return [interpreter.get_signature_runner(k)(**inputs) for k, inputs in self.calls]

    def expected(self, oracle):
        """The reference kernels lack blocks of a size, and misread a convolution's int2."""
        operations = self.model.main.operations
        if self.path.stem.endswith("b32"):
            return self.ours(drivers=["reference"])
        if self.path.stem.endswith("2") and any(each.type == "CONV_2D" for each in operations):
            wide = [
                replace(graph, operands=tuple(replace(each, bits=0) for each in graph.operands))
                for graph in unpacked(self.model).subgraphs
            ]
            return self.ours(replace(self.model, subgraphs=tuple(wide)), drivers=["reference"])
        # Unless it keeps every tensor, LiteRT overwrites what only a signature returns.
        return oracle.play(self.path.read_bytes(), self.calls, keep=[0])


def assert_alike(actual, expected, tolerance):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(list(ours.values()), [theirs[k] for k in ours], tolerance, names=list(ours))


@pytest.mark.parametrize("name", NAMES)
def test_outputs_equal_litert(shared, oracle, monkeypatch, name):
    file, tolerance = File(shared, name), WHOLE_STEPS if ".dyn" in name else FLOAT_TOLERANCE
    expected = file.expected(oracle)
    assert_alike(file.ours(drivers=["reference"]), expected, tolerance)
    for build in available():
        monkeypatch.setenv("NNEXEC_ISA", build)
        assert_alike(file.ours(threads=2), expected, tolerance)
    if ".dyn" not in name:
        assert_alike(file.ours(arithmetic="accurate"), file.ours(), 0)


@pytest.mark.parametrize("name", [k for k in DYNAMIC_RANGE if k.endswith(("8", "4", "b32"))])
def test_accurate_is_as_close_to_the_float_model_as_xnnpack(shared, name):
    file, original = File(shared, name), File(shared, f"{name.split('.')[0]}.f32")
    if name == "smollm.dyn4b32":  # XNNPACK fails on its `decode`
        file.calls = original.calls = [call for call in file.calls if call[0] != "decode"]
    results = original.on_xnnpack(), file.ours(arithmetic="accurate"), file.on_xnnpack()
    for truth, ours, theirs in zip(*results, strict=True):
        assert relative_error(ours, truth) < 1.02 * relative_error(theirs, truth)
