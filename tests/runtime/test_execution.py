"""Requests: where arguments lie, what is refused, and what is reported."""

import pickle
import time

import numpy as np
import pytest

import nnexec
from nnexec import Argument, Execution, Location, OutputShape, Pool, ResultCode
from nnexec.runtime.nnapi import execution as execution_module
from tests.runtime.graphs import BOOL8, F32, Graph, sum_and_product, unary

A, B = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([[9, 7, 5], [3, 1, -1]])
SHAPES = (OutputShape((2, 3), True),) * 2
MODELS = {
    "static": sum_and_product((2, 3)),
    "unknown outputs": sum_and_product((2, 3), ()),
    "unknown": sum_and_product((0, 3), (0, 0)),
}


def compiled(name):
    return nnexec.compile(MODELS[name])


def room(size=24):
    return Pool(bytearray(size))


@pytest.fixture(params=MODELS)
def compilation(request):
    return compiled(request.param)


@pytest.fixture(params=["cold", "warm"], autouse=True)
def temperature(request, monkeypatch):
    """Arguments that fit an earlier run's plan take a shorter way, which must be no laxer."""
    compile = nnexec.compile

    def compile_and_run(model):
        compilation = compile(model)
        if model in MODELS.values():
            compilation.run(A, B)
        if model is MODELS["unknown"]:
            compilation.run(A[:0], B[:0])
        return compilation

    if request.param == "warm":
        monkeypatch.setattr(nnexec, "compile", compile_and_run)


@pytest.fixture(params=["buffer", "shared", "file"])
def pool(request, tmp_path):
    if request.param == "file":
        (tmp_path / "pool").write_bytes(bytes(205))
        return Pool.map(tmp_path / "pool", 5, writable=True)
    return room(200) if request.param == "buffer" else Pool.shared(200)


def test_only_the_outputs_locations_are_written(compilation, pool):
    pool.bytes[:] = 0xA5
    a, b, *outputs = (Location(pool, offset, 24, 9) for offset in (1, 50, 100, 135))
    a.array(np.float32, (2, 3))[:], b.array(np.float32, (2, 3))[:] = A, B
    expected = bytearray(pool.bytes)
    expected[100:124], expected[135:159] = (A + B).tobytes(), (A * B).tobytes()
    execution = Execution(compilation, [Argument(a, (2, 3)), Argument(b, (2, 3))], outputs)
    assert execution.compute() == execution.output_shapes == SHAPES
    assert pool.bytes.tobytes() == expected


def test_an_execution_reads_its_arguments_anew_each_time(compilation):
    a, outputs = A.copy(), [0 * A, np.asfortranarray(0 * A)]
    execution = Execution(compilation, [a, B], outputs)
    for _ in range(2):
        a += 1
        execution.compute()
        np.testing.assert_array_equal(outputs, [a + B, a * B])
        assert execution.duration > 0
        assert [step.operations for step in execution.steps] == [(0,), (1,)]


def test_outputs_may_overwrite_the_inputs(compilation):
    arrays = [A.copy(), B.copy()]
    Execution(compilation, arrays, arrays).compute()
    np.testing.assert_array_equal(arrays, [A + B, A * B])


def test_an_omitted_output_still_has_its_shape_reported(compilation):
    product = 0 * A
    assert Execution(compilation, (A, B), (None, product)).compute() == SHAPES
    np.testing.assert_array_equal(product, A * B)


def test_an_output_of_unknown_size_may_have_more_room_than_it_needs():
    pool = Pool(bytearray(b"\xff" * 30))
    Execution(compiled("unknown"), [A, B], [pool, None]).compute()
    assert pool.bytes.tobytes() == (A + B).tobytes() + b"\xff" * 6


@pytest.mark.parametrize("name", ["unknown outputs", "unknown"])
def test_a_short_output_reports_every_shape_and_writes_nothing(name):
    pool = room(64)
    execution = Execution(
        compiled(name), [A, B], [Location(pool, 0, 24), Location(pool, 24, 23, 1)]
    )
    with pytest.raises(nnexec.OutputSizeError, match="output 1 needs 24 bytes") as failure:
        execution.compute()
    copy = pickle.loads(pickle.dumps(failure.value))
    assert copy.code is ResultCode.OUTPUT_INSUFFICIENT_SIZE
    assert copy.shapes == execution.output_shapes == (((2, 3), True), ((2, 3), False))
    assert not pool.bytes.any()


def test_an_empty_output_fits_any_location():
    execution = Execution(compiled("unknown"), [A[:0], B[:0]], [room(1), room(1)])
    assert execution.compute() == (((0, 3), True),) * 2


def test_an_output_that_contradicts_its_given_dimensions_fails():
    execution = Execution(compiled("unknown"), [A, B], [Argument(room(8), (1, 0)), None])
    with pytest.raises(nnexec.ExecutionError, match=r"is given shape \[1, \?\]") as failure:
        execution.compute()
    assert failure.value.code is ResultCode.OP_FAILED
    with pytest.raises(nnexec.StateError):
        _ = execution.output_shapes


def test_any_byte_but_zero_is_true():
    graph = Graph()
    inputs = [graph.input(BOOL8, (3,)), graph.input(BOOL8, (3,))]
    compilation = nnexec.compile(graph.finish(graph.add("CAST", inputs[:1], (BOOL8, (3,)))))
    output = room(3)
    Execution(compilation, [Location(Pool(b"\0\2\xff"))] * 2, [Location(output)]).compute()
    assert output.bytes.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "message"),
    [
        ("static", [A], [None, None], "inputs must be a list of 2"),
        ("static", [A, B, 0 * A], [0 * A], "inputs must be a list of 2"),
        ("static", [A, B], None, "outputs must be a list of 2"),
        ("static", [A, b"\0" * 24], [None, None], "input 1 is a bytes"),
        ("static", [A, B.T], [0 * A, 0 * A], r"input 1 is float32 of shape \[3, 2\]"),
        (
            "static",
            [A, Location(room(23))],
            [0 * A, 0 * A],
            "has 24 bytes, but its location has 23",
        ),
        ("static", [A, B], [0 * A, Location(room(25))], "has 24 bytes, but its location has 25"),
        ("static", [A, B], [0 * A, Location(Pool(bytes(24)))], "output 1 lies in a read-only pool"),
        ("static", [A, B], [0 * A, np.broadcast_to(A, (2, 3))], "output 1 is a read-only array"),
        ("static", [A, Argument(room(), (3, 2))], [None, None], r"is given shape \[3, 2\]"),
        ("static", [A, Argument(room(), (6,))], [None, None], r"is given shape \[6\]"),
        ("static", [A, Argument(None, (2, 3))], [None, None], "omitted, so it cannot have dim"),
        ("unknown", [A, room()], [None, None], "the request must give its dimensions"),
        ("unknown", [A, Argument(room(), (0, 3))], [None, None], "must give its dimensions"),
        ("unknown", [A, Argument(room(), (1, 3))], [None, None], "has 12 bytes, but its location"),
        ("unknown", [A, Argument(room(), (-2, 3))], [None, None], "must be whole numbers"),
        ("unknown", [A, Argument(room(), (2.0, 3))], [None, None], "must be whole numbers"),
        ("unknown", [A, Argument(room(), ([2], 3))], [None, None], "must be whole numbers"),
        ("unknown", [A[:0], Argument(room(0), (0, 3))], [A[:0], A[:0]], "must give its dimensions"),
        ("unknown", [A, np.int32(B)], [0 * A, 0 * A], "input 1 is int32"),
        ("unknown", [A, Argument(room(), 6)], [None, None], "must be whole numbers"),
        ("unknown", [A, Argument(B, (1, 3))], [None, None], r"must be .* shape \[1, 3\]"),
        ("unknown", [A, B], [Location(room(), 0, 0), None], "output 0 has an empty location"),
    ],
)
def test_a_wrong_request_is_bad_data(name, inputs, outputs, message):
    with pytest.raises(nnexec.InputError, match=message) as refusal:
        Execution(compiled(name), inputs, outputs)
    assert refusal.value.code is ResultCode.BAD_DATA


def test_dimensions_may_repeat_the_model_or_leave_it_to_speak(compilation):
    inputs = [Argument(Pool(A), np.array([2, 0])), Argument(Pool(B), [2, None])]
    assert Execution(compilation, inputs, [Argument(room(), (0, 3)), None]).compute() == SHAPES


def test_a_rank_past_the_limit_is_refused():
    with pytest.raises(nnexec.UnsupportedError, match="rank 99; the limit is 32"):
        Execution(nnexec.compile(unary("RELU")), [Argument(room(4), [1] * 99)], [None])


def test_a_scalar_takes_no_dimensions():
    graph = Graph()
    inputs = [graph.input(F32, (1,)), graph.input(F32, (1,)), graph.input("INT32")]
    compilation = nnexec.compile(graph.finish(graph.add("SUB", inputs, (F32, (1,)))))
    a, b, output = np.float32([[1], [3], [9]])
    Execution(compilation, [a, b, Pool(np.int32([2]))], [output]).compute()  # RELU1
    assert output.tolist() == [-1]
    with pytest.raises(nnexec.InputError, match=r"has shape \[\], but is given shape \[1\]"):
        Execution(compilation, [a, b, Argument(room(4), (1,))], [output])


@pytest.mark.parametrize("name", ["timeout", "loop_timeout"])
@pytest.mark.parametrize("value", [-1, float("nan"), "1"])
def test_a_time_limit_is_a_number_of_seconds(name, value):
    with pytest.raises(nnexec.InputError, match=f"{name} must be a number of seconds"):
        Execution(compiled("static"), [A, B], [None, None], **{name: value})


@pytest.mark.parametrize("name", ["output_shapes", "duration", "steps"])
def test_nothing_is_reported_before_a_computation(name):
    with pytest.raises(nnexec.StateError) as refusal:
        getattr(Execution(compiled("static"), [A, B], [None, None]), name)
    assert refusal.value.code is ResultCode.BAD_STATE


@pytest.mark.parametrize("timeout", [0, 3600, float("inf")])
def test_a_distant_deadline_changes_nothing(compilation, timeout):
    outputs = [0 * A, 0 * A]
    assert Execution(compilation, [A, B], outputs, timeout=timeout).compute() == SHAPES
    np.testing.assert_array_equal(outputs, [A + B, A * B])


def test_a_deadline_that_has_passed_is_missed_for_good(compilation):
    with pytest.raises(nnexec.DeadlineError) as failure:
        Execution(compilation, [A, B], [0 * A, 0 * A], timeout=1e-9).compute()
    assert failure.value.code is ResultCode.MISSED_DEADLINE_PERSISTENT


def test_a_deadline_is_checked_between_native_steps(monkeypatch):
    """The clock stands still until the program starts, and its steps take far over 5 ms."""
    builder, x = nnexec.Builder(), np.ones(2**20, np.float32)
    value = builder.input(x.shape)
    for _ in range(200):
        value = builder.exp(value)
    compilation, outputs = nnexec.compile(builder.finish(value)), [0 * x]
    assert {step.driver for step in compilation.steps} == {"native"}
    late = Execution(compilation, [x], outputs, timeout=0.005)
    start = time.perf_counter()
    monkeypatch.setattr(execution_module, "perf_counter", lambda: start)
    with pytest.raises(nnexec.DeadlineError) as failure:
        late.compute()
    assert failure.value.code is ResultCode.MISSED_DEADLINE_TRANSIENT
    assert not np.any(outputs)


def test_a_file_is_executed_too(model):
    a, output = np.int32(A), room()
    Execution(nnexec.compile(model), [a, Pool(a)], [None, output]).compute()
    assert output.bytes.tobytes() == (a * a).tobytes()
    with pytest.raises(nnexec.InputError, match="needs a Compilation, not Model"):
        Execution(unary("RELU"), [A], [None])
