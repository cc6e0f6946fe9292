"""Sizes and values that the drawn cases seldom reach: many vectors, many tasks, and extremes."""

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.layers import random_inputs
from tests.support.single import model_of, s8
from tests.support.writer import Operator, Tensor, constant, write

INTEGERS = [np.uint8, np.int8, np.int16]


def tensor(shape, dtype, span=8.0):
    limits = np.iinfo(dtype)
    zero_point = {np.uint8: 120, np.int8: -9, np.int16: 0}[dtype]
    return Tensor(shape, dtype, span / 2**limits.bits, zero_point)


def check(*operators, inputs=None, runs=1):
    content, inputs = write(*operators), inputs or random_inputs(*operators)
    reference = compiled(content, drivers=["reference"])
    expected = [reference.run(*inputs) for _ in range(runs)]
    for threads in 1, 3:
        native = compiled(content, drivers=["native"], threads=threads)
        for outputs in expected:
            assert_same(native.run(*inputs), outputs)
    return native


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, dtype) for name in ("ADD", "SUB", "MUL", "MINIMUM") for dtype in INTEGERS),
        *((name, np.int8) for name in ("SQUARED_DIFFERENCE", "DIV")),
    ],
)
@pytest.mark.parametrize("shapes", [((211, 135), (211, 1)), ((211, 1), (135,)), ((), (9001,))])
def test_an_input_repeats_along_rows(isa, name, dtype, shapes):
    a, b = tensor(shapes[0], dtype), tensor(shapes[1], dtype, 5.3)
    if name == "MINIMUM":
        b = tensor(shapes[1], dtype)
    check(Operator(name, [a, b], [tensor((), dtype, 8.0 if name == "MINIMUM" else 21.7)]))


@pytest.mark.parametrize("name", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("axes", [[2], [1], [0, 2]])
def test_reductions(isa, name, dtype, axes):
    output = tensor((), dtype, {"MEAN": 1.0, "SUM": 300.0}.get(name, 8.0))
    check(Operator(name, [tensor((37, 19, 203), dtype), constant(axes, np.int32)], [output]))


@pytest.mark.parametrize("shape", [(301, 5), (70, 96), (17, 2048), (3, 129), (2, 9001)])
@pytest.mark.parametrize("span", [1e-3, 10.0, 200.0])  # with the first, every exponential is near 1
def test_softmax(isa, shape, span):
    for dtype, scale, zero_point in (np.int8, 2**-8, -128), (np.int16, 2**-15, 0):
        output = Tensor((), dtype, scale, zero_point)
        check(Operator("SOFTMAX", [tensor(shape, dtype, span)], [output], beta=1.0))
    output = Tensor((), np.int8, 1 / 16, 127)
    check(Operator("LOG_SOFTMAX", [tensor(shape, np.int8, span)], [output]))


@pytest.mark.parametrize("shape", [(3, 21, 150), (40, 7, 3), (1, 300, 5), (2, 2100, 17)])
def test_softmax_along_a_middle_axis(isa, shape):
    logits = np.random.default_rng(0).integers(-128, 128, shape).tolist()
    given = [s8(*logits, scale=0.03), 1.0, 1]
    model = model_of("SOFTMAX", given, [s8(*logits, scale=2**-8, zero_point=-128)])
    native, reference = (nnexec.compile(model, drivers=[k]) for k in ("native", "reference"))
    assert_same(native.run(np.int8(logits)), reference.run(np.int8(logits)))


def test_a_tile_of_many_axes():
    source, multiples = Tensor((2,) * 10, np.int8), constant([2] * 10, np.int32)
    check(Operator("TILE", [source, multiples], [Tensor((), np.int8)]))


def test_int16_activations_are_one_table(isa):
    source, gate = tensor((2**16,), np.int16, 20.0), Tensor((2**16,), np.int16, 2**-15)
    operators = (
        Operator("LOGISTIC", [source], [gate]),
        Operator("MUL", [source, gate], [tensor((), np.int16, 20.0)]),
    )
    assert len(check(*operators, inputs=[np.arange(2**16).astype(np.int16)]).steps) == 1


@pytest.mark.parametrize("shape", [(700, 3, 12), (2, 300, 2, 3), (3, 5, 300)])
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float32, np.int64])
def test_many_small_blocks_are_transposed(isa, shape, dtype):
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    check(
        Operator(
            "TRANSPOSE", [Tensor(shape, dtype), constant(order, np.int32)], [Tensor((), dtype)]
        )
    )


@pytest.mark.parametrize("time_major", [False, True])
def test_a_long_lstm_sequence(isa, time_major):
    rng, (batch, steps, features, units) = np.random.default_rng(0), (3, 71, 67, 70)
    weights = [
        constant(rng.integers(-127, 128, (units, depth)), np.int8, 0.002)
        for depth in [features] * 4 + [units] * 4
    ]
    biases = [constant(rng.integers(-9000, 9000, units), np.int32, 1e-4) for _ in range(4)]
    hidden = np.int8, 2**-7, 5
    states = [
        Tensor((batch, units), *hidden, is_variable=True),
        Tensor((batch, units), np.int16, 2**-12, is_variable=True),
    ]
    source = tensor((*((steps, batch) if time_major else (batch, steps)), features), np.int8)
    lstm = Operator(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [source, *weights, *[None] * 3, *biases, None, None, *states],
        [Tensor((), *hidden)],
        intermediates=[*(Tensor((0,), np.int16, 2**-12) for _ in range(4)), Tensor((0,), *hidden)],
        fused_activation_function=4,
        time_major=time_major,
    )
    check(lstm, inputs=[rng.integers(-128, 128, source.shape, np.int8)], runs=2)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
@pytest.mark.parametrize("index", [-1, 7])
def test_gather_checks_its_indices(isa, dtype, index):
    gather = Operator("GATHER", [Tensor((3, 7, 2)), Tensor((900,), dtype)], [Tensor(())], axis=1)
    native, indices = compiled(write(gather), drivers=["native"], threads=3), np.zeros(900, dtype)
    indices[-1] = index
    with pytest.raises(nnexec.ExecutionError, match=r"GATHER.*an index is out of range"):
        native.run(np.zeros((3, 7, 2), np.float32), indices)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("depth", [3, 70])
def test_one_hot(isa, axis, depth):
    indices = np.random.default_rng(0).integers(-2, depth + 2, (5, 41), np.int32)
    values = constant(2.5, np.float32), constant(-1, np.float32)
    inputs = [Tensor(indices.shape, np.int32), constant(depth, np.int32), *values]
    check(Operator("ONE_HOT", inputs, [Tensor(())], axis=axis), inputs=[indices])


@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("dtype", [*INTEGERS, np.float32])
@pytest.mark.parametrize("option", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
@pytest.mark.parametrize(("width", "resized"), [(37, 4500), (9001, 4097)])
def test_a_resize_to_several_bands_of_columns(isa, name, dtype, option, width, resized):
    source, output = (
        Tensor(shape) if dtype is np.float32 else tensor(shape, dtype)
        for shape in ((2, 2, width, 3), ())
    )
    check(Operator(name, [source, constant([5, resized], np.int32)], [output], **option))


def test_a_resize_holds_no_table_as_long_as_its_output(isa):
    def kernel_bytes(size):
        inputs = [tensor((1, 2, 2, 1), np.int8), constant(size, np.int32)]
        resize = Operator("RESIZE_NEAREST_NEIGHBOR", inputs, [tensor((), np.int8)])
        ((call,),) = (step.calls for step in compiled(write(resize), drivers=["native"]).steps)
        return sum(size for _, size in call.kernel.blocks) + call.kernel.scratch_bytes

    assert max(kernel_bytes([1, 10**6]), kernel_bytes([10**6, 1])) < 2**16


@pytest.mark.parametrize(
    ("name", "dtype", "inputs"),
    [("HARD_SWISH", np.int8, 1), ("ABS", np.int16, 1), ("DIV", np.int8, 2)],
)
def test_equal_tables_are_one_array(name, dtype, inputs):
    def operator(size, span):
        sources = [tensor((size,), dtype, span) for _ in range(inputs)]
        return Operator(name, sources, [tensor((), dtype)])

    native = check(operator(3, 5.0), operator(40, 5.0), operator(3, 7.0))
    first, same, other = (step.calls[-1].kernel.borrowed[0] for step in native.steps)
    assert first is same
    assert first is not other
