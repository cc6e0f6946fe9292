"""What is computed ahead of a run."""

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same, compiled
from tests.support.memory import tracing
from tests.support.writer import Operator, Tensor, constant, tensors_of, write

ROWS = Tensor((1, 6), shape_signature=(-1, 6))


def ints(*shape):
    return Tensor(shape, np.int32)


def shape_of(tensor, shape):
    return Operator("SHAPE", [tensor], [shape], out_type=2)


def operations(model):
    return [index for step in model.steps for index in step.operations]


def test_dequantized_weights_are_constants():
    stored, weights = constant([[2, 4, -6]], np.int8, 0.5), Tensor((1, 3))
    content = write(
        Operator("DEQUANTIZE", [stored], [weights]),
        Operator("FULLY_CONNECTED", [Tensor((1, 3)), weights, None], [Tensor((1, 1))]),
    )
    model = compiled(content, keep=[1])
    assert operations(model) == [1]
    for _ in range(2):
        result, kept = model.run(np.float32([[1, 1, 2]]))
        assert (result.tolist(), kept.tolist()) == ([[-3]], [[1, 2, -3]])
        kept[...] = 0  # the caller's own copy


def test_shape_arithmetic_is_no_step(compile_file):
    shape, swapped, result = ints(2), ints(2), Tensor((6, 1))
    content = write(
        shape_of(ROWS, shape),
        Operator("GATHER_ND", [shape, constant([[1], [0]], np.int32)], [swapped]),
        Operator("RESHAPE", [ROWS, swapped], [result]),
    )
    model = compile_file(content, keep=[1, 3])
    assert operations(model) == [2]
    for count in 1, 3, 2, 3, 0:
        rows = np.arange(6 * count, dtype=np.float32).reshape(count, 6)
        expected = [rows.reshape(6, count), np.int32([count, 6]), np.int32([6, count])]
        assert_same(model.run(rows), expected)


def test_weights_that_follow_from_a_shape_are_not_packed_for_good(compile_file):
    shape, sizes, weights = ints(2), Tensor((2,)), Tensor((1, 2))
    content = write(
        shape_of(ROWS, shape),
        Operator("CAST", [shape], [sizes]),
        Operator("RESHAPE", [sizes], [weights], new_shape=[1, 2]),
        Operator("FULLY_CONNECTED", [Tensor((1, 2)), weights, None], [Tensor((1, 1))]),
    )
    model = compile_file(content)
    for count in 1, 4, 2, 4:
        (result,) = model.run(np.zeros((count, 6), np.float32), np.float32([[100, 1]]))
        assert result.tolist() == [[100 * count + 6]]


def test_a_range_up_to_a_size_is_no_step(compile_file):
    shape, count, positions = ints(2), ints(), ints(1)
    zero, one = constant(0, np.int32), constant(1, np.int32)
    content = write(
        shape_of(ROWS, shape),
        Operator("GATHER", [shape, zero], [count]),
        Operator("RANGE", [zero, count, one], [positions]),
        Operator("ADD", [positions, ints()], [ints(1)]),
    )
    model = compile_file(content)
    assert operations(model) == [3]
    for size in 1, 3, 5000:
        (result,) = model.run(np.zeros((size, 6), np.float32), np.int32(7))
        assert result.tolist() == list(range(7, size + 7))


def test_a_shape_crosses_an_operation_with_a_late_parameter(compile_file):
    shape, flat = ints(2), Tensor((6,))
    content = write(
        shape_of(ROWS, shape),
        Operator("RESHAPE", [ROWS, ints(1)], [flat]),
        Operator("RESHAPE", [flat, shape], [Tensor((1, 6))]),
    )
    model = compile_file(content)
    for count in 2, 5:
        rows = np.arange(6 * count, dtype=np.float32).reshape(count, 6)
        assert_same(model.run(rows, np.int32([-1])), [rows])


def test_a_large_result_of_a_shape_is_left_to_the_run(compile_file):
    shape, filled = ints(2), Tensor((1, 6))
    content = write(
        shape_of(ROWS, shape),
        Operator("FILL", [shape, constant(3, np.float32)], [filled]),
        Operator("ADD", [ROWS, filled], [Tensor((1, 6))]),
    )
    model = compile_file(content)
    for count, ran in (2, [2]), (5000, [1, 2]):
        rows = np.ones((count, 6), np.float32)
        assert_same(model.run(rows), [4 * rows])
        assert [step.operations[0] for step, _ in model.profile(rows, repeats=1)] == ran


def test_constants_that_would_swell_are_not_folded():
    column, row = constant(np.ones((1000, 1), np.float32)), constant(np.ones(1000, np.float32))
    total, operators = Tensor((1000, 1000)), []
    for _ in range(50):
        table, previous, total = Tensor(total.shape), total, Tensor(total.shape)
        operators += [
            Operator("MUL", [column, row], [table]),
            Operator("ADD", [previous, table], [total]),
        ]
    model = nnexec.load(write(*operators))
    with tracing() as traced:
        nnexec.compile(model)
    assert traced.peak < 10 * 4_000_000  # the fifty tables would be 200 MB


def test_steps_on_the_way_to_a_constant_are_not_held():
    """Each has the memory of one that was dropped, but is not taken for it."""
    total, one, operators = constant(np.arange(2**16), np.float32), constant(1, np.float32), []
    for _ in range(100):
        operators.append(Operator("ADD", [total, one], [total := Tensor(total.shape)]))
    operators.append(Operator("ADD", [Tensor(total.shape), total], [Tensor(total.shape)]))
    model, kept = (
        nnexec.load(write(*operators)),
        tensors_of(*operators).index(operators[49].outputs[0]),
    )
    nnexec.compile(model)
    with tracing() as traced:
        compilation = nnexec.compile(model, keep=[kept])
    assert operations(compilation) == [100]
    assert traced.peak < 20 * 2**18
    expected = [np.arange(2**16, dtype=np.float32) + added for added in (100, 50)]
    assert_same(compilation.run(np.zeros(2**16, np.float32)), expected)


def test_a_constant_that_cannot_be_computed_fails_when_it_runs(compile_file):
    ones, zeros = constant([1], np.int32), constant([0], np.int32)
    model = compile_file(write(Operator("DIV", [ones, zeros], [ints(1)])))
    with pytest.raises(nnexec.ExecutionError, match=r"operation 0 \(DIV\)"):
        model.run()
