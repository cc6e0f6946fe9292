"""NNAPI's int8 operations are as close to the float result as its uint8 ones, on long axes too."""

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.layers import noise
from tests.support.single import Quantized, run
from tests.support.writer import Operator, Tensor, constant, write

VALID = 2
both_drivers = pytest.mark.parametrize("driver", ["reference", "native"])


def in_each_type(name, shape, parameters, driver, scale=1.0, zero_point=0):
    """The int8, uint8 and float32 results for one input, all in the int8 output's steps."""
    signed = noise(shape, np.int8, np.random.default_rng(0))

    def result(values, offset):
        source, output = values, values
        if offset is not None:
            source = Quantized(values, 1.0, offset)
            output = Quantized(values, scale, zero_point + offset)
        return run(name, [source, *parameters], [output], [driver])[0].astype(np.float64)

    reals = result(np.float32(signed), None) / scale + zero_point
    return result(signed, 0), result(signed.view(np.uint8) ^ 128, 128) - 128, reals.clip(-128, 127)


@both_drivers
@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("sampling", [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize(
    ("shape", "width", "height", "nchw"),
    [
        ((1, 3, 766, 2), 1211, 4, False),
        ((2, 1211, 2, 19), 3, 766, False),
        ((1, 3, 33, 2), 1, 2500, True),
    ],
)
def test_resizing(isa, driver, name, sampling, shape, width, height, nchw):
    signed, unsigned, reals = in_each_type(name, shape, [width, height, nchw, *sampling], driver)
    assert_same([signed], [unsigned])
    assert abs(signed - reals).max() < 0.501


@pytest.mark.parametrize(
    ("name", "shape", "parameters", "output"),
    [
        ("AVERAGE_POOL_2D", (1, 40, 1211, 2), [VALID, 7, 1, 766, 30, 0], ()),
        ("MEAN", (5, 50_000), [[1], 0], ()),
        ("L2_NORMALIZATION", (5, 1211), [], (1 / 128, 0)),
        ("SOFTMAX", (5, 1211), [0.5], (1 / 256, -128)),
    ],
)
def test_operations_along_an_axis(name, shape, parameters, output):
    signed, unsigned, reals = in_each_type(name, shape, parameters, "reference", *output)
    assert abs(signed - reals).max() <= 1
    assert abs(unsigned - reals).max() <= 1


@both_drivers
def test_a_file_and_its_slice_keep_the_integer_blend(oracle, driver):
    image = noise((1, 3, 766, 2), np.int8, np.random.default_rng(0))
    inputs = [Tensor(image.shape, np.int8, 1.0), constant([4, 1211], np.int32)]
    content = write(Operator("RESIZE_BILINEAR", inputs, [Tensor((1, 4, 1211, 2), np.int8, 1.0)]))
    expected, cut = oracle.run(content, [image]), nnexec.slice(nnexec.load(content), 4)
    assert_same(compiled(content, drivers=[driver]).run(image), expected)
    assert_same(nnexec.compile(cut.model, drivers=[driver]).run(image), expected)
