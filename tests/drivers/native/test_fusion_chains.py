"""Drawn chains of operations give the same bits with the passes on and off."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnexec
from nnexec.drivers.native import OPTIMIZATIONS
from tests.support.checks import assert_same, compiled
from tests.support.layers import activations, calibrated, noise, random_inputs
from tests.support.strategies.chains import PROVOKING, chains
from tests.support.transformers import PATTERNS
from tests.support.writer import NONE, SAME, Operator, Tensor, constant, tensors_of, write

INEXACT = ["winograd"]  # which absorbed padding may turn on


def outline(compilation):
    return [(step.name, step.operations, step.writes[0].dtype) for step in compilation.steps]


def compare(model, inputs, keep, optimization):
    """Returns whether the pass did anything."""
    without = INEXACT if inputs[0].dtype.kind == "f" else []
    plain = nnexec.compile(model, keep=keep, without=OPTIMIZATIONS).run(*inputs)
    fused = nnexec.compile(model, keep=keep, without=without)
    others = nnexec.compile(model, keep=keep, without=[optimization, *without])
    assert_same(fused.run(*inputs), plain)
    assert_same(others.run(*inputs), plain)
    if inputs[0].dtype.kind != "f":
        assert_same(plain, nnexec.compile(model, keep=keep, drivers=["reference"]).run(*inputs))
    return outline(fused) != outline(others)


def test_every_pass_is_provoked():
    patterns = {"attention", *(switch for switch, *_ in PATTERNS.values())}  # which have mutants
    assert {*PROVOKING, "channels_last", "row_bands", *INEXACT, *patterns} == set(OPTIMIZATIONS)


@pytest.mark.filterwarnings("ignore::nnexec.OverflowWarning")
@pytest.mark.parametrize("optimization", PROVOKING)
def test_chains(isa, optimization):
    fired = []

    @given(chains(optimization), st.data())
    def check(case, data):
        tensors = tensors_of(*case.operators)
        inner = [tensors.index(each.outputs[0]) for each in case.operators]
        keep = data.draw(st.lists(st.sampled_from(inner), max_size=1))
        fired.append(compare(nnexec.load(case.content), case.inputs, keep, optimization))

    check()
    if optimization != "unsigned_activations" or not isa.startswith("neon"):  # it stays signed
        assert np.mean(fired) >= 0.25


def nchw_network(data, dtype):
    """Layers with elementwise operations and joins between them, and constants of any rank."""
    rng, b = np.random.default_rng(data.draw(st.integers(0, 2**32))), nnexec.Builder()
    scaled = {} if dtype == np.float32 else {"scale": 0.05, "zero_point": 100}

    def fixed(shape, scale=0.05):
        return b.constant(noise(shape, dtype, rng), **(scaled and scaled | {"scale": scale}))

    def layer(x):
        channels = int(rng.integers(1, 9))
        weights = fixed((channels, 1, 1, x.shape[1]), 0.002)
        return b.conv_2d(x, weights, [0] * channels, nchw=True, **scaled)

    def broadcast(x):
        """Along some of its axes it repeats, and along others it stretches `x`."""
        sizes = [rng.choice([1, size if size > 1 else 2]) for size in x.shape]
        return fixed(sizes[rng.integers(0, 4) :])

    links = [
        layer,
        b.relu6,
        lambda x: b.add(x, broadcast(x)),
        lambda x: b.sub(broadcast(x), x),
        lambda x: b.prelu(x, broadcast(x)),
        lambda x: b.maximum(x, b.relu1(x)),
        lambda x: b.concatenation([x, b.relu(x)], axis=int(rng.integers(4))),
        lambda x: b.transpose(x, rng.permutation(4).tolist()),
    ]
    shape = data.draw(st.tuples(*[st.integers(1, 6)] * 4))
    x = layer(b.input(shape, dtype, **scaled))
    for link in data.draw(st.lists(st.sampled_from(links), min_size=1, max_size=4)):
        x = link(x)
    inner, x = x, layer(x)
    if data.draw(st.booleans()):  # only a few operations take a fifth axis
        x = b.maximum(x, fixed((1,) * 5))
    return b.finish(x), [noise(shape, dtype, rng)], [inner.index] * data.draw(st.booleans())


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_nchw_chains(isa, dtype):
    fired = []

    @settings(max_examples=settings().max_examples // 2)
    @given(st.data())
    def check(data):
        fired.append(compare(*nchw_network(data, dtype), "channels_last"))

    check()
    assert np.mean(fired) >= 0.25


@pytest.mark.parametrize("rank", [5, 6])
def test_a_table_that_adds_axes_joins_a_transposed_convolution(isa, rank):
    image, shape = activations((2, 4, 5, 8)), (2, 8, 10, 6)
    weights, bias, sums = calibrated(image, (6, 2, 2, 8), 0, shape, NONE)
    inputs = [constant(shape, np.int32), weights, image, bias]
    factor = constant(np.full((1,) * rank, 10), np.int8, 0.1)
    operators = (
        Operator("TRANSPOSE_CONV", inputs, [sums], padding=SAME, stride_h=2, stride_w=2),
        Operator("MUL", [sums, factor], [Tensor((), np.int8, 0.03)]),
    )
    content, inputs = write(*operators), random_inputs(*operators)
    fused = compiled(content)
    assert len(fused.steps) == 1
    assert_same(fused.run(*inputs), compiled(content, drivers=["reference"]).run(*inputs))
