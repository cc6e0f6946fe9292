"""Variables, carried tensors and loops in a library."""

import numpy as np
import pytest
from hypothesis import given, settings

import nnexec
from tests.exporting.libraries import RESET, Call
from tests.runtime.test_carry import arguments, summing, writer
from tests.runtime.test_loop_slices import Body, X
from tests.runtime.test_state import STEP, Variable, accumulate, accumulator, ints, once
from tests.support import programs
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs


def numbers(results):
    return [np.frombuffer(each, np.int32).tolist() for each in results]


def test_a_variable_lasts_until_a_reset(export):
    results = export(accumulator()).check([Call([STEP])] * 3 + [RESET, Call([STEP])])
    assert numbers(results) == [[11, 22], [12, 24], [13, 26], [11, 22]]


def test_a_variable_tensor_starts_at_its_zero_point(export):
    state = Tensor((2,), np.int8, 0.5, 5, is_variable=True)
    content = write(Operator("RESHAPE", [state], [Tensor((2,), np.int8, 0.5, 5)], new_shape=[2]))
    assert export(content).check([Call([])]) == [b"\5\5"]


def test_signatures_share_variables_that_have_no_value_at_first(export):
    def setter(name):
        Variable(name, operators := []).assign(ints(2, name="value"))
        return Graph(*operators, signature=name)

    operators = []
    total = accumulate(operators, Variable("a", operators), Variable("b", operators).read())
    content = write_graphs(
        setter("a"), setter("b"), Graph(*operators, outputs=[total], signature="add")
    )
    a, b, add = Call([STEP * 100], "a"), Call([STEP], "b"), Call([], "add")
    results = export(content).check([add, a, add, b, add, add, RESET, b, add, a, add], "BAD_STATE")
    assert numbers([results[5], results[-1]]) == [[102, 204], [101, 202]]


def test_a_failed_run_changes_no_variable(export):
    operators = once()
    total = accumulate(operators, Variable("sum", operators), constant(STEP))
    operators.append(Operator("GATHER_ND", [total, ints(1, 1)], [ints(1)]))
    Variable("sum", first := []).assign(constant([0, 0], np.int32))
    good, bad = Call([np.int32([[0]])]), Call([np.int32([[2]])])
    library = export(write_graphs(Graph(*operators), Graph(*first)))
    results = library.check([bad, good, bad, good], "BAD_INDEX")
    assert numbers(results[1::2]) == [[1], [2]]


def test_signatures_share_what_is_carried(export):
    def call(signature, *values):
        return Call(list(arguments(*values).values()), signature)

    library = export(write_graphs(writer("two", rows=2), writer("one")), carry=["cache"])
    calls = [call("two", [4, 5], 1, 2), call("one", 6, 3, 1), call(None, [7, 8], 4, 3)]
    assert numbers(library.check([*calls, RESET, calls[1]])) == [[5], [4], [6], [0]]


def test_the_old_value_of_a_carried_tensor_lasts_the_run(export):
    results = export(summing(), carry={"total": "after"}).check([Call([STEP])] * 3)
    assert numbers(results) == [[0, 0], [-1, -2], [-2, -4]]


def test_carried_tensors_swap_and_start_as_real_zeros(export):
    a, b, x, total = (
        Tensor((3,), np.int8, 1.0, -7, name=name) for name in ("a", "b", "x", "total")
    )
    content = write(Operator("ADD", [b, x], [total]), inputs=[a, b, x], outputs=[total, a, b])
    library = export(content, carry={"a": "total", "b": "a"})
    results = library.check([Call([np.int8([-6, -5, -7])])] * 5)
    assert [np.frombuffer(each, np.int8)[1] for each in results] == [-7, -7, -5, -5, -3]


@settings(max_examples=max(settings().max_examples // 10, 1))
@given(programs.blocks(2, 3))
def test_any_program_means_what_it_says(export, block):
    variables = [programs.filled(100 + k) for k in range(programs.VARIABLES)]
    calls = [Call([programs.filled(seed * k + k) for k in range(1, 4)]) for seed in range(3)]
    expected = [np.array(programs.evaluate(block, k.inputs, variables)).tobytes() for k in calls]
    assert export(programs.write_program(block)).call(calls) == expected


def counting(first, stop):
    return Call([np.array(first, np.int32), np.array(stop, np.int32), X])


def test_a_loop_out_of_time(export):
    body = Body()
    library = export(body.finish(body.add("NEG", [body.x])), limits=nnexec.Limits(loop_seconds=0.2))
    results = library.check([counting(-(2**31), 2**31 - 1), counting(0, 3)], "LOOP_TIMED_OUT")
    assert results[1] == (-X).tobytes()


def test_a_slice_that_leaves_its_tensor_is_a_bad_index(export):
    body = Body()
    library = export(body.finish_reading(body.slice([("i", 0), 0, 0], [1, 4, 3])))
    library.check([counting(0, 5), counting(3, 7)], "BAD_INDEX")


@pytest.mark.parametrize(
    ("operator", "inputs", "error"),
    [
        (
            Operator("GATHER", [Tensor((2,)), ints(1)], [Tensor((1,))]),
            [X[0, 0, :2], STEP[1:]],
            "BAD_INDEX",
        ),
        (
            Operator("FLOOR_DIV", [ints(2), ints(2)], [ints(2)]),
            [STEP, STEP - 1],
            "DIVISION_BY_ZERO",
        ),
        (
            Operator("DEQUANTIZE", [Tensor((2,), "INT4", 1.0)], [Tensor((2,))]),
            [np.int8([0, 8])],
            "BAD_VALUE",
        ),
    ],
)
def test_bad_data_is_an_error_code(export, operator, inputs, error):
    export(write(operator)).check(
        [Call(inputs), Call([np.ones_like(each) for each in inputs])], error
    )


def test_ends_that_are_empty_repeated_constant_or_passed_through(export):
    x, empty, y = Tensor((3,)), Tensor((0, 2)), Tensor((3,))
    outputs = [y, x, y, empty, constant([1, 2], np.int64)]
    library = export(write(Operator("NEG", [x], [y]), inputs=[x, empty], outputs=outputs))
    library.check([Call([X[1, 0], np.zeros((0, 2), np.float32)])] * 2)
