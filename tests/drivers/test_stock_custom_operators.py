"""The custom operators of stock LiteRT give what it gives, unless a user has replaced them."""

import re
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnexec
from nnexec.drivers.reference.driver import FUNCTIONS
from nnexec.ops.entry import CUSTOM_ENTRIES
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.delegated import run_delegated
from tests.support.refusals import refusal_test
from tests.support.strategies import CUSTOM_FORMS, cases
from tests.support.strategies.custom import SAME, VALID, pooling
from tests.support.writer import Operator, Tensor, constant, write

IMAGE, HADAMARD = Tensor((1, 2, 2, 1)), "aeq.hadamard_rotation"


def custom(name, *inputs, outputs=1, options=None, **named):
    return Operator(name, inputs, [Tensor(()) for _ in range(outputs)], custom=options or named)


def mfcc(shape=(1, 1, 9), rate=8000, **changes):
    options = {"lower_frequency_limit": 20, "upper_frequency_limit": 4000}
    options |= {"filterbank_channel_count": 4, "dct_coefficient_count": 2}
    return custom("Mfcc", Tensor(shape), constant(rate, np.int32), **options | changes)


@pytest.mark.parametrize("family", CUSTOM_FORMS)
@settings(max_examples=settings().max_examples // 4)
@given(data=st.data())
def test_outputs_equal_litert(oracle, family, data):
    case = data.draw(cases(family))
    litert = run_delegated if re.match("Max|aeq", family) else oracle.run
    tolerance = FLOAT_TOLERANCE if re.match("Audio|Mfcc", family) else 0
    outputs = compiled(case.content).run(*case.inputs)
    assert_same(outputs, litert(case.content, case.inputs), tolerance)


@pytest.mark.parametrize("name", sorted({family.split("-")[0] for family in CUSTOM_FORMS}))
@mock.patch.dict(CUSTOM_ENTRIES)
@mock.patch.dict(FUNCTIONS)
def test_a_users_function_wins_and_gets_the_files_bytes(name):
    content = write(
        Operator(name, [Tensor((3,), np.uint8)], [Tensor((3,), np.uint8)], custom=b"abc")
    )
    early = nnexec.load(content)
    nnexec.custom_operator(name)(lambda op, x: x + np.frombuffer(op.option_bytes, np.uint8))
    for model in early, nnexec.load(content):
        assert_same(nnexec.compile(model).run(np.uint8([1, 1, 1])), [np.uint8([98, 99, 100])])


@pytest.mark.parametrize("shape", [(8,), (2, 1, 3, 4)])
def test_a_rotation_takes_any_rank(shape):
    """LiteRT takes the second axis for the last, unless there are three."""
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    matrix = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]).astype(np.float32) / 2
    outputs = compiled(write(custom(HADAMARD, Tensor(shape), hadamard_size=4))).run(values)
    assert_same(outputs, [(values.reshape(-1, 4) @ matrix).reshape(shape)])


def test_bands_above_the_highest_frequency_are_silent():
    """LiteRT gives zeros for every coefficient."""
    powers, short = np.zeros((1, 1, 17), np.float32), mfcc(upper_frequency_limit=8000)
    powers[..., :9] = np.arange(9)
    whole = mfcc(powers.shape, rate=16000, upper_frequency_limit=8000)
    assert_same(compiled(write(short)).run(powers[..., :9]), compiled(write(whole)).run(powers))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_unpooling_puts_each_maximum_back(dtype):
    image, maxima, indices = Tensor((1, 2, 4, 1)), Tensor(()), Tensor((), dtype)
    content = write(
        Operator("MaxPoolingWithArgmax2D", [image], [maxima, indices], custom=pooling(SAME, 2, 2)),
        Operator("MaxUnpooling2D", [maxima, indices], [Tensor(())], custom=pooling(SAME, 2, 2)),
    )
    values = np.float32([1, 5, -3, -4, 2, 3, -1, -2]).reshape(image.shape)
    expected = np.float32([0, 5, 0, 0, 0, 0, -1, 0]).reshape(image.shape)
    assert_same(compiled(content).run(values), [expected])


def pool(options):
    return custom("MaxPoolingWithArgmax2D", IMAGE, outputs=2, options=options)


def verify(reference):
    inputs = Tensor((2,), np.int8, 0.5), constant(reference, np.float32)
    return custom("NumericVerify", *inputs, tolerance=1.0, log_if_failed=True)


test_a_refusal_says_why = refusal_test(
    nnexec.NnexecError,
    (custom("AudioSpectrogram", Tensor((9, 1)), stride=1), "window_size must be 2 or more, not 0"),
    (custom("AudioSpectrogram", Tensor((9, 1)), window_size=2), "stride must be positive, not 0"),
    (custom("AudioSpectrogram", IMAGE, window_size=2, stride=1), "but needs rank 2"),
    (custom("AudioSpectrogram", IMAGE, stride="1"), "its option stride cannot be '1'"),
    (custom("AudioSpectrogram", IMAGE, options=b"\xff"), "are not a FlexBuffer map"),
    (mfcc(shape=(1, 1, 1)), "needs two frequencies or more"),
    (mfcc(rate=0), "its sample_rate, operand 1 't1', has 0"),
    (mfcc(lower_frequency_limit=4000), "its frequency limits, 4000 and 4000, must rise"),
    (mfcc(dct_coefficient_count=5), "must be from 1 to its 4 channels, not 5"),
    (mfcc(filterbank_channel_count=2**30), "(Limits.tensor_bytes)"),
    (custom(HADAMARD, Tensor((2, 6)), hadamard_size=3), "its hadamard_size, 3, is no power of two"),
    (custom(HADAMARD, Tensor((2, 6)), hadamard_size=4), "do not divide into runs of 4"),
    (verify([0.5, 1.25]), "has 1.25 at [1], but it must be within 0.5 of its dequantized input"),
    (verify([0.5]), "has 1 values, but needs 2"),
    (pool(b"\1\0\0\0"), "it has 4 bytes of options, but needs 20"),
    (pool(pooling(0, 2, 2)), "its padding must be 1 (same) or 2 (valid), not 0"),
    (pool(pooling(SAME, 0, 2)), "must have a positive size, not [0, 2]"),
    (pool(pooling(SAME, 2**20, 2**20)), "(Limits.tensor_bytes)"),
    (pool(pooling(SAME, 2, 2, strides=(1, 2))), "its strides, [1, 2], differ from its filter"),
    (pool(pooling(SAME, 2, 2, activation=1)), "it has fused activation 1"),
    (custom("MaxUnpooling2D", IMAGE, IMAGE, options=pooling(VALID, 2, 2)), "must be from 0 to 3"),
)
