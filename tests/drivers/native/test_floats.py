"""The float32 kernels over the whole range of floats, and in forms that are seldom drawn."""

import math
from dataclasses import replace

import numpy as np
import pytest

from nnexec.graph import Lifetime
from nnexec.ops.types import F32
from nnexec.program.calls import kernel_calls
from tests.support import cells, declared, positional
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.writer import SAME, Operator, Tensor, constant, write

ENDS = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 1e-45, 3.4e38, -3.4e38], np.float32)
RNG = np.random.default_rng(0)
EVERY_KIND = np.concatenate(
    [
        ENDS,
        RNG.integers(0, 2**32, 20_000, np.uint32).view(np.float32),
        np.linspace(-110, 110, 20_001, dtype=np.float32),
        np.linspace(-4, 4, 20_001, dtype=np.float32),
    ]
)


def both(name, *arrays, output=np.float32, **options):
    """The native and the reference driver's result. An array is an input, a Tensor a constant."""
    sources = [each if isinstance(each, Tensor) else Tensor(each.shape) for each in arrays]
    content = write(Operator(name, sources, [Tensor((), output)], **options))
    fed = [each for each in arrays if not isinstance(each, Tensor)]
    return [compiled(content, drivers=[each]).run(*fed) for each in ("native", "reference")]


def sprinkled(*shape):
    values = np.random.default_rng(shape).normal(0, 3, shape).astype(np.float32)
    values.flat[5::41] = np.resize(ENDS[:7], len(values.flat[5::41]))
    return values


@pytest.mark.parametrize("name", ["EXP", "LOG", "SIN", "COS", "RSQRT", "HARD_SWISH", "RELU"])
def test_functions_that_quantized_models_leave_in_float_have_the_references_bits(isa, name):
    assert_same(*both(name, EVERY_KIND))


def test_elu_has_the_references_bits_in_a_quantized_model(isa):
    reals = Tensor(EVERY_KIND.shape)
    content = write(
        Operator("ELU", [Tensor(reals.shape)], [reals]),
        Operator("QUANTIZE", [reals], [Tensor((), np.int16, 2**-15)]),
        Operator("NEG", [reals], [Tensor(())]),
    )
    assert_same(*(compiled(content, drivers=[k]).run(EVERY_KIND) for k in ("native", "reference")))


@pytest.mark.parametrize("name", ["FLOOR", "CEIL", "ROUND", "SIGN"])
def test_rounding(isa, name):
    halves = np.arange(-40, 40, dtype=np.float32) / 2
    assert_same(*both(name, np.concatenate([EVERY_KIND, halves, 2**23 + halves, halves - 2**22])))


@pytest.mark.parametrize("name", ["FLOOR_DIV", "FLOOR_MOD"])
def test_floored_division(isa, name):
    divisors = np.append(ENDS[2 * (name == "FLOOR_DIV") :], EVERY_KIND[10:20_000:999])
    divisors = np.append(divisors, np.float32([0.1, -0.3, 3, 1e-5]))
    assert_same(*both(name, EVERY_KIND[:, None], divisors))


def test_complex_magnitudes(isa):
    parts = np.append(ENDS, EVERY_KIND[10:20_000:199])
    numbers = np.stack(np.meshgrid(parts, parts), -1).view(np.complex64)
    content = write(Operator("COMPLEX_ABS", [Tensor(numbers.shape, np.complex64)], [Tensor(())]))
    assert_same(*(compiled(content, drivers=[k]).run(numbers) for k in ("native", "reference")))


@pytest.mark.parametrize("exponent", [2, 3, 4, 0, -1, 0.5, -1.5, 0.2295, 1e9, np.inf, np.nan])
def test_power_of_a_constant(isa, exponent):
    bases = np.append(EVERY_KIND, np.arange(400, dtype=np.float32))  # 257 ** 3 is a tie
    assert_same(*both("POW", bases, constant(exponent, np.float32)))


@pytest.mark.parametrize("name", ["LOGISTIC", "TANH", "ELU"])
def test_sigmoids_and_elu_are_within_four_last_places(isa, name):
    np.testing.assert_allclose(*both(name, EVERY_KIND), rtol=2**-22, atol=1.2e-38)


@pytest.mark.parametrize("approximate", [False, True])
def test_gelu(isa, approximate):
    np.testing.assert_allclose(*both("GELU", EVERY_KIND, approximate=approximate), 1e-6, 3e-7)


@pytest.mark.parametrize("count", [1, 3, 16, 37, 1001])
def test_softmax_spoils_only_the_rows_with_nan_or_infinity(isa, count):
    logits = np.random.default_rng(count).normal(0, 5, (6, count)).astype(np.float32)
    logits[:3, -1], logits[3] = (np.nan, np.inf, -np.inf), -np.inf
    np.testing.assert_allclose(*both("SOFTMAX", logits, beta=0.7), rtol=3e-6)
    np.testing.assert_allclose(*both("LOG_SOFTMAX", logits), rtol=3e-6, atol=1e-15)


@pytest.mark.parametrize("count", [1, 3, 37, 1001])
def test_l2_normalization_of_any_magnitude(isa, count):
    rows = sprinkled(90, count) * np.logspace(-44, 36, 90, dtype=np.float32)[:, None]
    assert_same(*both("L2_NORMALIZATION", rows))
    assert_same(*both("L2_NORMALIZATION", np.nan_to_num(rows, posinf=0, neginf=0)))


@pytest.mark.parametrize("radius", [0, 2, 5, 1000])
@pytest.mark.parametrize(("bias", "beta"), [(1.0, 0.75), (0.0, 0.5), (-0.1, 2.0), (2.0, -1.0)])
def test_local_response_with_nan_and_infinity(isa, radius, bias, beta):
    options = {"radius": radius, "bias": bias, "alpha": 0.01, "beta": beta}
    assert_same(*both("LOCAL_RESPONSE_NORMALIZATION", sprinkled(2, 3, 5, 37), **options))


@pytest.mark.parametrize("name", ["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 2], [0, 1, 2]])
def test_reductions_with_nan_and_infinity(isa, name, axes):
    assert_same(*both(name, sprinkled(3, 7, 45), constant(axes, np.int32)))


@pytest.mark.parametrize("name", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_pools_with_nan_and_infinity(isa, name):
    window = {"filter_height": 3, "filter_width": 2, "stride_h": 2, "stride_w": 1}
    assert_same(*both(name, sprinkled(2, 7, 6, 37), padding=SAME, **window))


@pytest.mark.parametrize("channels", [1, 2, 3, 8, 19])
@pytest.mark.parametrize("width", [7, 33, 34, 257])
def test_resize_with_nan_and_infinity(isa, channels, width):
    image, size = sprinkled(2, 4, 33, channels), constant([8, width], np.int32)
    assert_same(*both("RESIZE_BILINEAR", image, size, half_pixel_centers=width % 2))


@pytest.mark.parametrize("name", ["SUB", "DIV", "PRELU", "MAXIMUM"])
@pytest.mark.parametrize("shape", [(), (3,), (1, 1, 3), (10, 1), (14, 1, 1), (14, 1, 3)])
def test_broadcast_constants(isa, name, shape):
    values, other = (
        sprinkled(14, 10, 3),
        constant(sprinkled(math.prod(shape)).reshape(shape), np.float32),
    )
    assert_same(*both(name, values, other))
    assert_same(*both(name.replace("PRELU", "MUL"), other, values))


@pytest.mark.parametrize(("width", "length"), [(2, 2), (3, 4), (8, 8), (40, 32), (401, 512)])
def test_spectrum(isa, width, length):
    rows = np.random.default_rng(width).normal(0, 1, (11, 1, width)).astype(np.float32)
    rows[4, 0, 1] = np.nan
    (ours,), (theirs,) = both("RFFT2D", rows, constant([1, length], np.int32), output=np.complex64)
    assert np.isnan(ours[4]).all()
    np.testing.assert_allclose(ours, theirs, rtol=2**-23, atol=1e-12)


def test_cast_takes_the_real_part(isa):
    content = write(Operator("CAST", [Tensor((3,), np.complex64)], [Tensor((3,))]))
    (reals,) = compiled(content, drivers=["native"]).run(np.array([1 + 2j, 3j, -4], np.complex64))
    assert reals.tolist() == [1, 0, -4]


@pytest.mark.parametrize("shape", [(23, 3, 12), (6, 2, 2), (5, 7, 9), (4, 2, 31)])
def test_short_axes_are_shuffled(isa, shape):
    assert_same(*both("TRANSPOSE", sprinkled(*shape), constant([0, 2, 1], np.int32)))


@pytest.mark.parametrize("activation", cells.ACTIVATIONS)
@pytest.mark.parametrize("variant", [cells.VARIANTS[0], cells.VARIANTS[-1]], ids="-".join)
def test_nnapis_lstm_returns_its_states(isa, variant, activation):
    def fixed(value):
        operand = declared.tensor(np.shape(value), F32)
        return replace(operand, lifetime=Lifetime.CONSTANT_COPY, value=value)

    rng, options = np.random.default_rng(0), (activation, 7.0, 0.9)
    cell, x = cells.random_lstm(rng, variant, units=19), cells.uniform(rng, 2, 4, 3)
    weights, norms = (
        [k if k is None else fixed(k) for k in ks] for ks in (cell.weights, cell.norms)
    )
    inputs = [x, *weights, *cell.states, *options, False, *norms]
    results = positional.run("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, *[F32] * 3, drivers=["native"])
    assert_same(results, [each.astype(np.float32) for each in cell.run(x, None, options)], 1e-5)


@pytest.mark.parametrize("time_major", [False, True])
def test_an_lstm_makes_as_many_calls_for_any_number_of_steps(isa, time_major):
    rng, (batch, features, units) = np.random.default_rng(0), (2, 5, 11)
    shapes = [(units, features)] * 4 + [(units, units)] * 4 + [(units,)] * 4
    constants = [constant(rng.normal(0, 0.3, shape), np.float32) for shape in shapes]

    def lstm(steps):
        source = Tensor((steps, batch, features) if time_major else (batch, steps, features))
        states = [Tensor((batch, units), is_variable=True) for _ in range(2)]
        inputs = [source, *constants[:8], *[None] * 3, *constants[8:], None, None, *states]
        options = {"fused_activation_function": 4, "time_major": time_major}
        content = write(Operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [Tensor(())], **options))
        return content, rng.normal(0, 1, source.shape).astype(np.float32)

    def calls(steps):
        native = compiled(lstm(steps)[0], drivers=["native"])
        return sum(len(kernel_calls(step.calls)) for step in native.steps)

    assert 0 < calls(50) == calls(20_000)
    content, sequence = lstm(300)
    results = (compiled(content, drivers=[k]).run(sequence) for k in ("native", "reference"))
    assert_same(*results, FLOAT_TOLERANCE)
