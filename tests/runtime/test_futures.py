"""Executions that run on other threads, and wait for each other."""

import gc
import os
import sys
import threading
import weakref
from concurrent.futures import Future, wait
from functools import partial
from time import perf_counter

import numpy as np
import pytest

import nnexec
from nnexec import Execution, ResultCode
from nnexec.runtime.nnapi.alarms import ALARMS
from nnexec.runtime.nnapi.futures import when_done
from tests.drivers.native.test_threads import eventually
from tests.runtime.graphs import unary
from tests.support.memory import tracing

PATIENCE = 60  # seconds; only a deadlock takes so long
INCREMENT = nnexec.compile(unary("ADD", np.float32([1]), 0, shape=(1,)))


@pytest.fixture
def x():
    return np.float32([0])


def increment(x, **limits):
    return Execution(INCREMENT, [x], [x], **limits)


def test_a_future_gives_the_shapes_and_frees_its_execution(x):
    execution = increment(x)
    for _ in range(50):
        assert execution.start().result(PATIENCE) == (((1,), True),)
    assert x == 50


def test_an_execution_waits_for_all_and_is_busy_meanwhile(x):
    gates, execution = [Future(), Future()], increment(x)
    future = execution.start(after=[*gates, gates[0]])
    gates[0].set_result(None)
    for call in execution.compute, execution.start:
        with pytest.raises(nnexec.StateError, match="still computing"):
            call()
    x[0] = 10
    gates[1].set_result(None)
    future.result(PATIENCE)
    assert x == 11


def test_many_waiting_executions_leave_the_workers_free(x):
    gate = last = Future()
    for _ in range(2000):
        last = increment(x).start(after=[last])
    increment(x).start().result(PATIENCE)
    gate.set_result(None)
    last.result(PATIENCE)
    assert x == 2001


@pytest.mark.parametrize("spoil", [Future.cancel, lambda gate: gate.set_exception(OSError())])
def test_a_failure_passes_down_a_long_chain(x, spoil):
    gate = last = Future()
    for _ in range(2000):
        last = increment(x).start(after=[last])
    spoil(gate)
    assert (last.exception(PATIENCE).code, x) == (ResultCode.OP_FAILED, 0)


def test_a_runs_own_error_reaches_the_future(x):
    future = Execution(INCREMENT, [None], [x]).start()
    assert "omitted but is needed" in str(future.exception(PATIENCE))


def test_a_cancelled_execution_does_not_run_and_can_start_again(x):
    gate, execution = Future(), increment(x)
    assert execution.start(after=[gate]).cancel()
    gate.set_result(None)
    execution.start().result(PATIENCE)
    assert x == 1


def test_a_deadline_ends_a_wait(x):
    future = increment(x, timeout=0.01).start(after=[Future()])
    assert (future.exception(PATIENCE).code, x) == (ResultCode.MISSED_DEADLINE_PERSISTENT, 0)


def test_executions_that_wait_with_a_timeout_share_one_thread(x):
    gate, before = Future(), threading.active_count()
    waiting = [Execution(INCREMENT, [x], [None], timeout=600).start([gate]) for _ in range(2000)]
    assert threading.active_count() <= before + 1
    hasty = increment(x, timeout=0.01).start([gate])  # its deadline comes before all of theirs
    assert hasty.exception(PATIENCE).code is ResultCode.MISSED_DEADLINE_PERSISTENT
    gate.set_result(None)
    assert all(future.result(PATIENCE) for future in waiting)


@pytest.mark.parametrize("end", ["success", "deadline", "cancellation"])
def test_a_finished_execution_is_let_go(x, end):
    gate, execution = Future(), increment(x, timeout=0.01 if end == "deadline" else 600)
    future, alive = execution.start([gate]), weakref.ref(execution)
    if end == "success":
        gate.set_result(None)
    assert future.cancel() if end == "cancellation" else not wait([future], PATIENCE).not_done
    del execution, future
    assert eventually(lambda: gc.collect() >= 0 and alive() is None)


def test_cancelled_alarms_leave_nothing_behind():
    first = ALARMS.set(perf_counter() + 300, print)  # the others lie behind it in the heap
    try:
        with tracing() as traced:
            for _ in range(20_000):
                ALARMS.cancel(ALARMS.set(perf_counter() + 600, print))
    finally:
        ALARMS.cancel(first)
    assert traced.held < 100_000


def test_an_alarm_that_raises_does_not_silence_the_next(monkeypatch):
    reported, rung = [], threading.Event()
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: reported.append(kind))
    ALARMS.set(0, lambda: 1 / 0)
    ALARMS.set(1, rung.set)
    assert rung.wait(PATIENCE)
    assert reported == [ZeroDivisionError]


def test_work_runs_once_when_the_deadline_and_the_futures_race():
    calls, gates = [], [Future() for _ in range(1000)]
    for k, gate in enumerate(gates):
        when_done([gate], perf_counter() + k % 20 * 1e-5, partial(calls.append, k))
        if k % 2 == 0:
            gate.set_result(None)
    assert eventually(lambda: len(calls) >= len(gates))
    for gate in gates[1::2]:
        gate.set_result(None)
    last = threading.Event()
    when_done([], None, last.set)
    assert last.wait(PATIENCE)
    assert sorted(calls) == list(range(len(gates)))


def test_an_execution_whose_start_fails_never_runs_and_is_usable(x):
    class Full(Future):
        def add_done_callback(self, _):
            raise MemoryError

    gate, execution = Future(), increment(x, timeout=600)
    with pytest.raises(MemoryError, match="out of memory"):
        execution.start([gate, Full()])
    gate.set_result(None)
    execution.start().result(PATIENCE)
    assert x == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_keeps_its_own_deadlines(x):
    def missed():
        return increment(x, timeout=0.01).start([Future()]).exception(PATIENCE).code

    code = missed()
    if not (child := os.fork()):
        status = 1
        try:
            status = missed() is not code
        finally:
            os._exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


def test_only_futures_are_waited_for(x):
    with pytest.raises(nnexec.InputError, match="after must be a list of"):
        increment(x).start(after=[increment(x)])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_workers_of_its_own(x):
    increment(x).start().result(PATIENCE)
    if not (child := os.fork()):
        try:
            increment(x).start().result(PATIENCE)
        finally:
            os._exit(int(x[0]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
