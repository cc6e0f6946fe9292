"""A program is data: its image runs in another process, at another address, with no Python.

A pointer that a kernel stores without `link` still holds this process's address there.
"""

import ctypes
import zlib
from itertools import product

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native.isa import load
from nnexec.program.image import find_owners
from tests.drivers.native.test_against_reference import OTHERS, PRODUCTS, TILED
from tests.emulation.layers import layers, networks
from tests.standalone.images import check_image, check_model, file_of, image_of, run_recorded
from tests.standalone.linking import listed
from tests.support import transformers
from tests.support.bands import low_bands
from tests.support.checks import compiled
from tests.support.layers import activations, conv_2d, random_inputs
from tests.support.strategies.drawing import FAMILIES, Case, Draw
from tests.support.writer import Operator, Tensor, constant, write

pytestmark = pytest.mark.filterwarnings("ignore::nnexec.OverflowWarning")

MODES = ["f32", "f16", "dynamic", "int8", "int8_fio", "int8_uio", "int16x8"]
SUBBYTE = ["FULLY_CONNECTED-hybrid_blocks", "EMBEDDING_LOOKUP-int4"]
CONVERTED = [
    *(f"cnn.{mode}" for mode in MODES),
    *("mbconv.int8", "transformer.int8", "transformer.f32", "unet.int8", "yolo.int8"),
]


@pytest.mark.parametrize("name", CONVERTED)
def test_a_converted_model(runner, shared, name):
    check_model([runner], f"converted/{name}")


@pytest.mark.parametrize("name", ["gru_loop.f32", "gru_loop.int8", "branch.f32", "branch.int8"])
def test_control_flow(runner, shared, name):
    executable = check_model([runner], f"converted/{name}")
    assert any(step.subgraph for step in executable.steps)


@pytest.mark.parametrize("name", ["streaming.f32", "streaming.int8", "lstm.f32", "lstm.int8"])
def test_variables(runner, shared, name):
    executable = check_model([runner], f"converted/{name}")
    assert executable.loaded
    assert executable.stored


class SeededDraw(Draw):
    """Draws without Hypothesis, so that every run reaches the same kernels."""

    def __init__(self, seed):
        super().__init__(lambda _: seed, beyond_litert=True)

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))


def single_operations():
    """Each is a file, its inputs and its driver."""
    for family, turn in product([*TILED, *PRODUCTS, *OTHERS, *SUBBYTE], range(2)):
        draw = SeededDraw(zlib.crc32(family.encode()) + turn)  # a new family changes no other
        drawn = FAMILIES[family](draw, *family.split("-"))
        case = Case(drawn if isinstance(drawn, list) else [drawn], draw.fed)
        yield case.content, case.inputs, "native"
    for operator in (
        *layers(),
        conv_2d(activations((1, 32, 32, 128)), 128, 3),  # integer Winograd
        Operator("FULLY_CONNECTED", [Tensor((1, 40)), Tensor((9, 40)), None], [Tensor((1, 9))]),
        Operator("RFFT2D", [Tensor((3, 1, 50)), ints(1, 64)], [Tensor((), np.complex64)]),
        Operator("MUL", [activations((9,)), activations((9,))], [activations(())]),
        Operator("ARG_MAX", [Tensor((3, 5), np.int64), ints(1)], [Tensor((), np.int32)]),
        Operator("SOFTMAX", [activations((40, 5))], [Tensor((), np.int8, 2**-8, -128)], beta=1.0),
        Operator("RESIZE_BILINEAR", [Tensor((1, 3, 5, 2)), ints(4, 17)], [Tensor(())]),
    ):
        yield write(operator), random_inputs(operator), "native"
    with low_bands():
        for operators in networks():
            yield write(*operators), random_inputs(*operators), "native"
    with transformers.as_if_large():
        for net in transformers.one_of_each():
            yield net.content, net.inputs(), "native"
    layer = conv_2d(activations((1, 4, 4, 8), np.uint8), 8)
    yield write(layer), random_inputs(layer), "hexagon"  # which alone stores a layer's sums


def ints(*values):
    return constant(values, np.int32)


def leaves(kind):
    return {leaf for each in kind.__subclasses__() for leaf in leaves(each)} or {kind}


def holds_an_address(executable):
    """Finds even a pointer that this run would not follow."""
    words = np.frombuffer(image := file_of(executable), np.uint64, len(image) // 8)
    blocks = [block for owner in find_owners(executable) for block in owner.blocks]
    return any(((words >= start) & (words <= start + size)).any() for start, size in blocks)


def test_every_kernel(runner, isa):
    build, kinds, functions = load(isa), set(), set()
    for content, inputs, driver in single_operations():
        try:
            model = compiled(content, drivers=[driver], threads=2)
            if any(step.name == "deferred" for step in model.steps):
                continue  # a parameter arrives at run time, so Python plans it then
            executable = check_image([runner], model, inputs)
        except nnexec.UnsupportedError:
            continue  # a form that the reference driver takes, or that is packed at run time
        assert not holds_an_address(executable)
        owners = find_owners(executable)
        kinds.update(map(type, owners))
        links = [*executable.describe_program()[2], *(k for o in owners for k in o.function_links)]
        functions.update(ctypes.c_size_t.from_address(link).value for link in links)
    assert {each.__name__ for each in leaves(build.Owner) - kinds} == set()
    numbered = zip(listed(), build.functions(), strict=True)
    assert [name for name, (address, _) in numbered if address not in functions] == []


def test_a_pointer_with_no_link_is_caught(runner):
    layer = conv_2d(activations((1, 4, 4, 8)), 8)
    model = compiled(write(layer), threads=2)
    executable = check_image([runner], model, random_inputs(layer))
    assert not holds_an_address(executable)
    executable.steps[0].calls[0].kernel.links.clear()
    assert holds_an_address(executable)
    with pytest.raises(AssertionError):
        check_image([runner], model, random_inputs(layer))


def test_weights_lie_among_the_constants():
    layer = conv_2d(activations((1, 4, 4, 1024)), 1024)
    model = compiled(write(layer))
    image = image_of(run_recorded(model, random_inputs(layer))[0])
    assert image.records.words.nbytes <= 2**16
    assert sum(map(len, image.constants())) == image.constant_bytes >= 2**20


def test_a_step_that_needs_python_is_refused():
    model = compiled(write(Operator("NEG", [Tensor((1,))], [Tensor((1,))])), drivers=["reference"])
    executable = run_recorded(model, [np.ones(1, np.float32)])[0]
    with pytest.raises(nnexec.UnsupportedError, match="numpy_neg needs Python"):
        image_of(executable)
