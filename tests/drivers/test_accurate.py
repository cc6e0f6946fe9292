"""`arithmetic="accurate"`."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnexec.litert import Interpreter, OpResolverType
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.strategies import FAMILIES, cases
from tests.support.writer import RELU, VALID, Operator, Tensor, constant, write

INF, NAN = np.inf, np.nan
STATIC = [k for k in FAMILIES if k.endswith(("-int8", "-uint8", "-16x8", "-per_channel"))]
STATIC = [k for k in STATIC if k.startswith(("CONV", "DEPTH", "FULLY", "ADD-", "MAX", "network"))]
FLAGGED = "FULLY_CONNECTED", "BATCH_MATMUL", "RNN", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"
few = settings(max_examples=settings().max_examples // 20)


def both_drivers(content, *inputs):
    for drivers in None, ["reference"]:
        yield compiled(content, drivers=drivers, arithmetic="accurate").run(*inputs)


@pytest.mark.parametrize("family", STATIC)
@few
@given(data=st.data())
def test_static_quantization_keeps_every_bit(family, data):
    case = data.draw(cases(family))
    for actual in both_drivers(case.content, *case.inputs):
        assert_same(actual, compiled(case.content).run(*case.inputs))


@pytest.mark.parametrize("name", FLAGGED)
@few
@given(data=st.data())
def test_dynamic_range_inputs_always_get_a_zero_point(name, data):
    case = data.draw(cases(f"{name}-hybrid"))
    (operator,) = case.operators
    for drivers in None, ["reference"]:
        results = []
        for flag, arithmetic in (False, "accurate"), (True, "litert"):
            operator.options["asymmetric_quantize_inputs"] = flag
            model = compiled(write(operator), drivers=drivers, arithmetic=arithmetic)
            results.append(model.run(*case.inputs))
        assert_same(*results)


def test_a_convolution_with_one_scale_gets_one_too():
    """These inputs are whole steps of a range that starts at 0."""
    image = np.arange(256, dtype=np.float32).reshape(1, 16, 16, 1)
    inputs = [Tensor(image.shape), constant([[[[1]]]], np.int8, 1)]
    content = write(Operator("CONV_2D", inputs, [Tensor(())], stride_w=1, stride_h=1))
    assert abs(compiled(content).run(image)[0] - image).max() > 0.9
    for actual in both_drivers(content, image):
        assert_same(actual, [image])


def operation(name, *constants, **options):
    return lambda shape: write(Operator(name, [Tensor(shape), *constants], [Tensor(())], **options))


ONE, AXIS = constant([1], np.float32), constant([2], np.int32)
WINDOW = {"stride_w": 1, "stride_h": 1, "padding": VALID}
POOL = WINDOW | {"filter_width": 2, "filter_height": 1}
PAIRS = [[INF, 1], [-INF, -INF], [NAN, 1], [1, NAN]]  # an image of four rows and two columns
SUMS = [INF, -INF, NAN, NAN]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (operation("ADD", ONE), [INF, 2, -INF, -INF, NAN, 2, 2, NAN]),
        (operation("SUB", ONE), [INF, 0, -INF, -INF, NAN, 0, 0, NAN]),
        (operation("MUL", ONE, fused_activation_function=RELU), [INF, 1, 0, 0, NAN, 1, 1, NAN]),
        (operation("DIV", constant([0], np.float32)), [INF, INF, -INF, -INF, NAN, INF, INF, NAN]),
        (operation("MAXIMUM", ONE), [INF, 1, 1, 1, NAN, 1, 1, NAN]),
        (operation("MINIMUM", ONE), [1, 1, -INF, -INF, NAN, 1, 1, NAN]),
        (operation("REDUCE_MAX", AXIS), SUMS),
        (operation("REDUCE_MIN", AXIS), [1, -INF, NAN, NAN]),
        (operation("MAX_POOL_2D", **POOL), SUMS),
        (operation("AVERAGE_POOL_2D", **POOL), SUMS),
        (operation("L2_POOL_2D", **POOL), [INF, INF, NAN, NAN]),
        (operation("FULLY_CONNECTED", constant([[1, 1]], np.float32)), SUMS),
        (operation("CONV_2D", constant(np.ones((1, 1, 2, 1)), np.float32), **WINDOW), SUMS),
        (
            operation("DEPTHWISE_CONV_2D", constant(np.ones((1, 1, 2, 1)), np.float32), **WINDOW),
            SUMS,
        ),
    ],
)
def test_floats_keep_infinities_and_nan(isa, make, expected):
    image = np.float32(PAIRS).reshape(1, 4, 2, 1)
    (clamped,) = compiled(make(image.shape)).run(image)
    assert not np.array_equal(clamped.ravel(), expected, equal_nan=True)
    for (actual,) in both_drivers(make(image.shape), image):
        np.testing.assert_array_equal(actual.ravel(), expected)


def test_a_segments_maximum_may_be_infinite():
    inputs = [Tensor((2,)), constant([0, 0], np.int32), constant(2, np.int32)]
    content = write(Operator("UNSORTED_SEGMENT_MAX", inputs, [Tensor(())]))
    for actual in both_drivers(content, np.float32([-INF, -INF])):
        assert_same(actual, [np.float32([-INF, np.finfo(np.float32).min])])


@pytest.mark.parametrize(
    "name", ["ADD", "MUL", "DIV", "MAXIMUM", "MINIMUM", "REDUCE_MAX", "MAX_POOL_2D", "CONV_2D"]
)
@few
@given(data=st.data())
def test_the_drivers_agree_on_them(isa, name, data):
    case = data.draw(cases(f"{name}-float32"))
    rng, inputs = np.random.default_rng(0), [each.copy() for each in case.inputs]
    for each in inputs:
        spiked = rng.random(each.shape) < 0.02
        each[spiked] = rng.choice([INF, -INF, NAN], spiked.sum())
    assert_same(*both_drivers(case.content, *inputs), FLOAT_TOLERANCE)


@pytest.mark.parametrize("resolver", OpResolverType)
def test_the_interpreter_is_accurate_unless_it_is_asked_for_the_reference(resolver):
    content = operation("ADD", ONE)((1,))
    made = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    for interpreter in made, pickle.loads(pickle.dumps(made)):
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.float32([INF]))
        interpreter.invoke()
        assert np.isinf(interpreter.get_tensor(2)) == (resolver is not OpResolverType.BUILTIN_REF)
