"""The classes of errors and warnings, and NNAPI's result codes."""

import numpy as np
import pytest

import nnexec
from nnexec.litert import Interpreter

BASES = {
    "NnexecError": [Exception],
    "ModelError": [nnexec.NnexecError],
    "UnsupportedError": [nnexec.NnexecError],
    "InputError": [nnexec.NnexecError, ValueError],
    "StateError": [nnexec.NnexecError],
    "ExecutionError": [nnexec.NnexecError],
    "OutputSizeError": [nnexec.ExecutionError],
    "DeadlineError": [nnexec.ExecutionError],
    "OverflowWarning": [RuntimeWarning],
    "DriverWarning": [RuntimeWarning],
    "CacheWarning": [RuntimeWarning],
}
# Their values count up from 0.
CODES = """
    NO_ERROR OUT_OF_MEMORY INCOMPLETE UNEXPECTED_NULL BAD_DATA OP_FAILED BAD_STATE UNMAPPABLE
    OUTPUT_INSUFFICIENT_SIZE UNAVAILABLE_DEVICE MISSED_DEADLINE_TRANSIENT MISSED_DEADLINE_PERSISTENT
    RESOURCE_EXHAUSTED_TRANSIENT RESOURCE_EXHAUSTED_PERSISTENT DEAD_OBJECT"""


def lookup(index=0, output=None, drivers=None, **options):
    builder = nnexec.Builder()
    model = builder.finish(builder.gather(np.float32([1, 2]), builder.input((None,), np.int32), 0))
    compiled = nnexec.compile(model, drivers=drivers)
    return nnexec.Execution(compiled, [np.int32([index])], [output], **options)


@pytest.mark.parametrize("name", BASES)
def test_bases(name):
    assert set(BASES[name]) <= set(getattr(nnexec, name).__mro__)


def test_result_codes():
    assert [nnexec.ResultCode[name] for name in CODES.split()] == list(range(15))


@pytest.mark.parametrize(
    ("name", "code", "call"),
    [
        ("ModelError", "BAD_DATA", lambda: nnexec.load(b"not a model")),
        ("UnsupportedError", "BAD_DATA", lambda: lookup(drivers=["hexagon"]).compute()),
        ("InputError", "BAD_DATA", lambda: lookup(output="text")),
        ("StateError", "BAD_STATE", lambda: lookup().output_shapes),
        ("ExecutionError", "OP_FAILED", lambda: lookup(index=2).compute()),
        ("DeadlineError", "MISSED_DEADLINE_PERSISTENT", lambda: lookup(timeout=1e-9).compute()),
    ],
)
def test_each_error_has_its_code(name, code, call):
    with pytest.raises(getattr(nnexec, name)) as caught:
        call()
    assert caught.value.code is nnexec.ResultCode[code]


def test_an_output_that_does_not_fit_reports_the_shapes():
    with pytest.raises(nnexec.OutputSizeError) as caught:
        lookup(output=nnexec.Pool(bytearray(1))).compute()
    assert caught.value.code is nnexec.ResultCode.OUTPUT_INSUFFICIENT_SIZE
    assert [(each.dimensions, each.sufficient) for each in caught.value.shapes] == [((1,), False)]


def test_the_interpreter_raises_litert_s_types_and_ours(folder):
    interpreter = Interpreter("digits.tflite")
    for kind, call in (RuntimeError, interpreter.invoke), (ValueError, Interpreter):
        with pytest.raises(kind) as caught:
            call()
        assert isinstance(caught.value, nnexec.NnexecError)
