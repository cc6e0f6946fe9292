"""A caller's inputs and outputs may touch a page that is not accessible, at either end."""

import ctypes
import mmap

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.layers import (
    activations,
    conv_2d,
    depthwise_conv_2d,
    fully_connected,
    random_inputs,
)
from tests.support.writer import Operator, Tensor, constant, write

_SHAPE, _NO_ACCESS = (1, 5, 7, 3), 0


def last_row(width):
    inputs = [Tensor((4, width)), constant([3, 0], np.int32)]
    return Operator("GATHER", inputs, [Tensor((2, width))])


LAYERS = {
    "convolution": conv_2d(activations(_SHAPE), 5, kernel=3),
    "float": conv_2d(activations(_SHAPE, np.float32), 5),
    "depthwise": depthwise_conv_2d(activations(_SHAPE)),
    "vector": fully_connected(activations((1, 37)), 3),
    "wide rows": last_row(19),  # these are read where the caller has them
    "narrow rows": last_row(3),
    "add": Operator("ADD", [activations(_SHAPE), activations(_SHAPE)], [activations(_SHAPE)]),
}


def fenced(array, at_end):
    """A copy of the array, in a page between two that fault when touched."""
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8).reshape(3, -1)
    for page in pages[::2]:
        place = ctypes.c_void_p(page.ctypes.data), ctypes.c_size_t(page.size)
        assert ctypes.CDLL(None).mprotect(*place, _NO_ACCESS) == 0
    room = pages[1, -array.nbytes :] if at_end else pages[1, : array.nbytes]
    copy = room.view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.parametrize("at_end", [True, False])
@pytest.mark.parametrize("name", LAYERS)
def test_arrays_beside_an_inaccessible_page(isa, name, at_end):
    model, inputs = compiled(write(LAYERS[name])), random_inputs(LAYERS[name])
    expected, inputs = model.run(*inputs), [fenced(each, at_end) for each in inputs]
    plain, executed = ([fenced(0 * each, at_end) for each in expected] for _ in range(2))
    model.run(*inputs, out=plain)
    nnexec.Execution(model, inputs, executed).compute()
    assert_same(plain + executed, expected * 2)
