"""What TensorFlow's converter writes, tensor by tensor, against LiteRT."""

import json
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.cli import main as command
from nnexec.graph import Lifetime, OperandType
from nnexec.runtime.signatures import ends
from tests.support.checks import FLOAT_TOLERANCE, assert_same
from tests.support.layers import noise

_MODELS = Path(__file__).resolve().parents[2] / "shared/models"
NAMES = [
    *sorted(f"converted/{path.stem}" for path in (_MODELS / "converted").glob("*.tflite")),
    "public/keras_lstm_mnist_ptq",
    "public/kws_ref_model_float32",
    "large/mobilenet_v2.f32",
    "large/transformer_4x256.int8",
]
# Dynamic range turns a float's last bit into a whole step, so each layer is checked alone.
CHAOTIC = [name for name in NAMES if name.endswith((".dynamic", "kws_ref_model_float32"))]
# LiteRT's reference kernels get one operation of each of these wrong, and so all that follows it.
FAULTY = ["converted/elementwise.int8", "converted/reductions.f32", "converted/reductions.int8"]
STEADY = [name for name in NAMES if name not in CHAOTIC + FAULTY]
STATEFUL = ("lstm", "streaming")
SIZES = {"dyn_batch": [(3,), (2,), (3,)], "dyn_spatial": [(12, 16), (31, 18), (12, 16)]}


def sample(operand, rng, free=()):
    """`free` has the sizes of the dimensions that may vary."""
    sizes = iter(free)
    shape = [next(sizes) if n is None else n for n in operand.shape_signature] if free else None
    shape = shape or operand.shape
    if operand.dtype == np.int32:
        return rng.integers(0, 128, shape, np.int32)
    if operand.dtype == np.float32:
        return rng.uniform(-1, 1, shape).astype(np.float32)
    return noise(tuple(shape), operand.dtype, rng)


def normalized(values, radius, bias, alpha, beta):
    channels = np.arange(values.shape[-1])
    window = abs(channels - channels[:, None]) <= radius
    return (values / (bias + alpha * (values**2 @ window)) ** beta).astype(np.float32)


def quotient(numerators, divisors, output):
    """The real quotient in the output's quantization, for a DIV without an activation."""
    steps = np.round(numerators / divisors / output.scale) + output.zero_point
    return steps.clip(-128, 127).astype(np.int8)


class Network:
    def __init__(self, name, shared, oracle):
        self.name, self.oracle = name, oracle
        self.content = (shared / "models" / f"{name}.tflite").read_bytes()
        self.model = nnexec.load(self.content)
        main = self.model.main
        used = {index for each in main.operations for index in each.inputs}.union(main.outputs)
        # LiteRT gives no value to a loop's unused outputs, and a handle has none to compare.
        written = [index for each in main.operations for index in each.outputs if index in used]
        self.written = [k for k in written if main.operands[k].type is not OperandType.RESOURCE]

    @cached_property
    def frames(self):
        """Inputs for runs in a row, each with LiteRT's outputs and its value for every tensor."""
        rng, family = np.random.default_rng(0), Path(self.name).stem.split(".")[0]
        count = 6 if any(word in family for word in STATEFUL) else 1 if "large" in self.name else 2
        calls = [
            [sample(operand, rng, free) for operand in self.model.inputs]
            for free in SIZES.get(family, [()] * count)
        ]
        if family == "branch":
            for sign, inputs in zip((-1, 1), calls, strict=True):
                switch = min(inputs, key=np.size)
                switch[...] = sign * (1 if switch.dtype.kind == "f" else 127)
        return list(zip(calls, self.oracle.play(self.content, calls, self.written), strict=True))

    def check(self, keep=(), **options):
        compiled = nnexec.compile(self.model, keep=keep, **options)
        count = len(self.model.outputs)
        for inputs, expected in self.frames:
            actual = compiled.run(*inputs)
            if keep:  # first, so that a failure names the earliest wrong tensor
                assert_same(actual[count:], expected[count:], FLOAT_TOLERANCE, names=keep)
            assert_same(actual[:count], expected[:count], FLOAT_TOLERANCE)

    def check_layers(self, **options):
        """Each operation, on LiteRT's own values for its inputs."""
        main, (inputs, expected) = self.model.main, self.frames[0]
        values = dict(zip([*main.inputs, *main.outputs, *self.written], inputs + expected))  # noqa: B905
        for operation in main.operations:
            given = tuple(dict.fromkeys(index for index in operation.inputs if index in values))
            outputs = tuple(index for index in operation.outputs if index in values)
            operands = list(main.operands)
            for k in given:
                operands[k] = replace(
                    operands[k], shape=values[k].shape, lifetime=Lifetime.SUBGRAPH_INPUT
                )
            layer = replace(
                main,
                operands=tuple(operands),
                operations=(operation,),
                inputs=given,
                outputs=outputs,
            )
            model = replace(self.model, subgraphs=(layer, *self.model.subgraphs[1:]), signatures={})
            actual = nnexec.compile(model, **options).run(*map(values.get, given))
            wanted = [values[index] for index in outputs]
            arguments = [values.get(k, operands[k].value) for k in operation.inputs]
            if operation.type == "LOCAL_RESPONSE_NORMALIZATION":
                wanted = [normalized(*arguments)]
            elif operation.type == "DIV" and wanted[0].dtype == np.int8:
                a, b, output = (operands[k] for k in (*operation.inputs[:2], *outputs))
                x, y = (arguments[k].astype(int) - each.zero_point for k, each in enumerate((a, b)))
                exact = quotient(x * a.scale, y * b.scale, output)
                # LiteRT shifts the smallest numerators by more than 31 bits.
                wanted = [np.where(np.isin(x, [-2, -1, 1]), exact, wanted[0])]
            assert_same(actual, wanted, FLOAT_TOLERANCE, names=outputs)


@pytest.fixture(scope="class")
def network(request, shared, oracle):
    return Network(request.param, shared, oracle)


@pytest.mark.parametrize("network", STEADY, indirect=True, scope="class")
class TestWhole:
    def test_reference_driver(self, network):
        network.check(keep=network.written, drivers=["reference"])

    def test_every_tensor(self, network, isa):
        network.check(keep=network.written)

    def test_outputs_alone(self, network, isa):
        """Nothing is kept, so steps fuse and tensors share memory."""
        network.check(threads=2)


@pytest.mark.parametrize("network", CHAOTIC + FAULTY, indirect=True, scope="class")
class TestLayers:
    def test_reference_driver(self, network):
        network.check_layers(drivers=["reference"])

    def test_each_build(self, network, isa):
        network.check_layers()

    def test_the_whole_stays_near(self, network):
        ours, theirs = (nnexec.compile(network.model, drivers=d) for d in (None, ["reference"]))
        tolerance = 0.02 if network.name in CHAOTIC else FLOAT_TOLERANCE
        for inputs, expected in network.frames:
            actual = ours.run(*inputs)
            assert_same(actual, theirs.run(*inputs), tolerance)
            if network.name in CHAOTIC:
                assert_same(actual, expected[: len(actual)], 0.05)


@pytest.mark.parametrize("mode", ["f32", "int8"])
def test_each_signature(shared, oracle, isa, mode):
    network = Network(f"converted/signatures.{mode}", shared, oracle)
    model, rng, calls = network.model, np.random.default_rng(0), []
    for name, entry in [*model.signatures.items()] * 2:
        operands = model.subgraphs[entry.subgraph].operands
        calls.append((name, {key: sample(operands[k], rng) for key, k in entry.inputs.items()}))
    compiled = nnexec.compile(model)
    for (name, inputs), outputs in zip(calls, oracle.play(network.content, calls), strict=True):
        expected = [outputs[key] for key in model.signatures[name].outputs]
        assert_same(compiled.run(signature=name, **inputs), expected, FLOAT_TOLERANCE)
        assert_same(compiled.run(*inputs.values(), signature=name), expected, FLOAT_TOLERANCE)


@pytest.mark.parametrize("name", [name for name in NAMES if "large" not in name])
def test_the_commands_take_it(shared, tmp_path, capsys, name):
    path = shared / "models" / f"{name}.tflite"
    model, rng = nnexec.load(path), np.random.default_rng(0)
    for signature in model.signatures if len(model.signatures) > 1 else [None]:
        inputs, outputs = ends(model, signature)
        arrays = [sample(operand, rng) for operand in inputs]
        np.savez(tmp_path / "in.npz", **{o.name: a for o, a in zip(inputs, arrays, strict=True)})
        common = [str(path), *(["--signature", signature] if signature else [])]
        files = [str(tmp_path / "in.npz"), "--output", str(tmp_path / "out.npz")]
        assert command(["run", *common, *files]) == 0
        with np.load(tmp_path / "out.npz") as saved:
            expected = nnexec.compile(model).run(*arrays, signature=signature)
            assert_same([saved[operand.name] for operand in outputs], expected)
        capsys.readouterr()
        assert command(["bench", *common, "--runs", "1", "--profile", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["steps"]


@pytest.mark.parametrize("family", ["dyn_spatial", "streaming"])
def test_shape_arithmetic_and_variables_leave_one_native_call(shared, family):
    compiled = nnexec.compile(nnexec.load(shared / f"models/converted/{family}.int8.tflite"))
    assert {step.driver for step in compiled.steps} == {"native"}


def test_the_examples_of_the_guide(shared, tmp_path, monkeypatch):
    files = {"streaming": "streaming", "autoencoder": "signatures", "classifier": "dyn_batch"}
    for name, family in files.items():
        (tmp_path / f"{name}.tflite").symlink_to(shared / f"models/converted/{family}.f32.tflite")
    (tmp_path / "decoder.tflite").symlink_to(shared / "models/modern/llama.dyn8.tflite")
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs/models.md").read_text("utf-8")
    examples = re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert len(examples) == len(files) + 1
    exec("".join(examples), {})


@pytest.mark.parametrize("name", ["lstm.f32", "lstm.int8", "streaming.int8"])
def test_a_stream_repeats_after_a_reset(shared, oracle, name):
    network = Network(f"converted/{name}", shared, oracle)
    compiled, count = nnexec.compile(network.model), len(network.model.outputs)
    context, other = compiled.context(), compiled.context()
    for _ in range(2):
        for inputs, expected in network.frames:
            other.run(*inputs)
            assert_same(context.run(*inputs), expected[:count], FLOAT_TOLERANCE)
        inputs, expected = network.frames[0]
        assert not np.array_equal(other.run(*inputs)[0], expected[0])  # the state matters
        context.reset()


@pytest.mark.parametrize("name", [name for name in NAMES if re.search("int8|int16x8|ptq", name)])
def test_every_step_on_quantized_tensors_is_native(shared, name):
    model, rng = nnexec.load(shared / "models" / f"{name}.tflite"), np.random.default_rng(0)
    compiled = nnexec.compile(model)
    for signature in model.signatures if len(model.signatures) > 1 else [None]:
        inputs = [sample(operand, rng) for operand in ends(model, signature)[0]]
        ran = [step for step, _ in compiled.profile(*inputs, repeats=1, signature=signature)]
        quantized = [step for step in ran if any(k.is_quantized for k in step.reads + step.writes)]
        assert {step.driver for step in quantized} == {"native"}
