"""The strings that arguments and the environment take, and the members of enumerations."""

import numpy as np
import pytest

import nnexec
from nnexec.conformance import Verdict, read_cases, run_case
from nnexec.drivers import OperandType
from tests.released import vectors

OPTIMIZATIONS = [
    *("table_chains", "merged_silu", "output_tables", "absorbed_padding"),
    *("merged_transposes", "channels_last", "unsigned_activations", "winograd"),
    *("attention", "rotary_embedding", "normalization", "gated_activations"),
    *("multiply_add", "shared_quantization"),
]
BUILDS = ["generic", "avx2", "avxvnni", "avx512vnni", "neon", "neondot"]
TENSOR_TYPES = {
    "TENSOR_FLOAT32": (np.float32, {}),
    "TENSOR_FLOAT16": (np.float16, {}),
    "TENSOR_INT32": (np.int32, {}),
    "TENSOR_BOOL8": (np.bool_, {}),
    "TENSOR_QUANT8_ASYMM": (np.uint8, {"scale": 1.0}),
    "TENSOR_QUANT8_ASYMM_SIGNED": (np.int8, {"scale": 1.0}),
    "TENSOR_QUANT8_SYMM_PER_CHANNEL": (np.int8, {"scale": [1.0, 2.0]}),
    "TENSOR_QUANT16_ASYMM": (np.uint16, {"scale": 1.0}),
    "TENSOR_QUANT16_SYMM": (np.int16, {"scale": 1.0}),
    "TENSOR_QUANT8_SYMM": ("TENSOR_QUANT8_SYMM", {"scale": 1.0}),
}
X = np.float32([-8, -0.5, 0.5, 8])


def evaluate(operation, x, *arguments, **named):
    builder = nnexec.Builder()
    outputs = builder.operation(operation, builder.input(x.shape), *arguments, **named)
    last = outputs[-1] if isinstance(outputs, tuple) else outputs
    return nnexec.compile(builder.finish(last)).run(x)[0]


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *(("without", [name]) for name in OPTIMIZATIONS),
        *(("arithmetic", name) for name in ("litert", "micro", "accurate")),
        *(("drivers", [name, "reference"]) for name in ("native", "hexagon")),
        ("threads", 256),
    ],
    ids=str,
)
def test_compile_takes(digits, argument, value):
    (scores,) = nnexec.compile(digits, **{argument: value}).run(np.zeros((1, 8, 8, 1), np.int8))
    assert scores.shape == (1, 10)


def test_an_unknown_optimization_is_refused(digits):
    """If it were not, a name could go unnoticed."""
    with pytest.raises(nnexec.InputError):
        nnexec.compile(digits, without=["unknown"])


@pytest.mark.parametrize("name", BUILDS)
def test_each_build_is_chosen_or_known(digits, monkeypatch, name):
    """One that this machine cannot run is refused in other words than an unknown name is."""

    def outcome(name):
        monkeypatch.setenv("NNEXEC_ISA", name)
        try:
            return nnexec.compile(digits).isa, None
        except nnexec.UnsupportedError as error:
            return None, str(error).replace(name, "", 1)

    (isa, refusal), (_, unknown) = outcome(name), outcome("nonesuch")
    assert unknown is not None
    assert isa == name or (name != "generic" and refusal not in (None, unknown))


@pytest.mark.parametrize("name", TENSOR_TYPES)
def test_tensor_types(name):
    dtype, quantization = TENSOR_TYPES[name]
    for spelling in dtype, name:
        assert nnexec.Builder().input((2,), spelling, **quantization).type is OperandType[name]


@pytest.mark.parametrize("name", ["FLOAT32", "FLOAT16", "INT32", "UINT32", "BOOL", "SUBGRAPH"])
def test_other_types(name):
    assert nnexec.IndexBuilder().add_operand(OperandType[name].name) == 0


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("none", 0, X),
        ("relu", 1, X.clip(0, None)),
        ("relu1", 2, X.clip(-1, 1)),
        ("relu6", 3, X.clip(0, 6)),
        ("tanh", 4, np.tanh(X)),
        ("sigmoid", 6, 1 / (1 + np.exp(-X))),
    ],
)
def test_activations(name, code, expected):
    identity = np.eye(4), np.zeros((4, 4)), np.zeros(4), np.zeros((1, 4))
    for activation in name, code:
        actual = evaluate("RNN", X[None], *identity, activation=activation)
        np.testing.assert_allclose(actual[0], expected, rtol=1e-5)
        if code < 4:
            assert evaluate("ADD", X, 0, activation=activation).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("padding", "size"), [("same", (3, 6)), (1, (3, 6)), ("valid", (2, 4)), (2, (2, 4))]
)
def test_paddings_and_pairs(padding, size):
    image = np.zeros((1, 6, 6, 1), np.float32)
    pooled = evaluate("MAX_POOL_2D", image, padding=padding, filter=3, stride=(2, 1))
    assert pooled.shape[1:3] == size


def test_levels(digits):
    names = ["1.0", "1.1", "1.2", "1.3", *range(1, 9)]
    assert [nnexec.slice(digits, name).level for name in names] == [1, 2, 3, 4, *range(1, 9)]
    assert (nnexec.min_level(digits), str(nnexec.min_level(digits))) == (10, "none")


def test_directions_of_a_role(digits):
    compiled = nnexec.compile(digits)
    for direction, shape in ("input", (1, 8, 8, 1)), ("output", (1, 10)):
        buffer = nnexec.DeviceBuffer([nnexec.Role(compiled, direction, 0)])
        buffer.copy_from(np.zeros(shape, np.int8))
        assert buffer.shape == shape


@pytest.mark.parametrize("mode", vectors.MODES)
def test_conformance_modes(tmp_path, mode):
    (tmp_path / "cases.jsonl").write_text(vectors.PASSING)
    verdict = run_case(next(iter(read_cases(tmp_path))), mode=mode).verdict
    assert verdict is (Verdict.SKIPPED if mode == "loop-timeout" else Verdict.PASSED)


def test_the_keys_of_a_vector(tmp_path):
    (tmp_path / "cases.jsonl").write_text(vectors.PASSING + vectors.FAILING)
    verdicts = [run_case(case).verdict for case in read_cases(tmp_path / "cases.jsonl")]
    assert verdicts == [Verdict.PASSED] * 5 + [Verdict.FAILED]
