"""Long use, interrupts, exits, and files that change under a loaded model."""

import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.litert import Interpreter
from tests.drivers.native.test_threads import CONTENT, INPUTS, TASKS, eventually, needs_proc
from tests.runtime.test_files import X, loop, scaling
from tests.support.checks import assert_same, compiled
from tests.support.writer import write_graphs
from tests.test_converted_models import sample

IS_FULL = os.environ.get("NNEXEC_FULL_TESTS") == "1"
RUNS, LOADS = (1_000_000, 1000) if IS_FULL else (20_000, 30)
TINY = write_graphs(scaling(2))
KINDS = ["cnn.int8", "branch.int8", "dyn_batch.f32", "gru_loop.f32", "lstm.int8", "streaming.int8"]


def converted(shared, name):
    model, rng = nnexec.load(shared / f"models/converted/{name}.tflite"), np.random.default_rng(0)
    return model, [sample(operand, rng) for operand in model.inputs]


def caller(interface, content, inputs):
    """A function that runs the model through one of the ways in, and returns its outputs."""
    if interface == "interpreter":
        interpreter = Interpreter(model_content=content, num_threads=2)
        interpreter.allocate_tensors()
        (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()

        def invoke():
            interpreter.set_tensor(source["index"], *inputs)
            interpreter.invoke()
            return [interpreter.get_tensor(result["index"])]

        return invoke
    model = compiled(content, threads=2)
    if interface == "run":
        return lambda: model.run(*inputs)
    outputs = [np.zeros_like(each) for each in model.run(*inputs)]
    execution = nnexec.Execution(model, inputs, outputs)
    return lambda: execution.compute() and outputs


every_interface = pytest.mark.parametrize("interface", ["run", "execution", "interpreter"])


@pytest.fixture
def without_collector():
    """Whatever a reference cycle holds then stays."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def assert_flat(work, count):
    """A leak of one object for each call fails, as does one of the C heap over the full count."""

    def measure(calls):
        for _ in range(calls):
            work()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        cycles = gc.collect()  # which also empties the interpreter's free lists
        return cycles, np.array([sys.getallocatedblocks(), pages * os.sysconf("SC_PAGESIZE")])

    _, before = measure(count // 5)
    threads = len(os.listdir(TASKS))
    cycles, after = measure(count)
    objects, resident = after - before
    assert cycles == 0
    assert objects < count / 2 + 400  # the interpreter's caches fill slowly
    assert resident < 8 * 2**20
    assert eventually(lambda: len(os.listdir(TASKS)) <= threads)


@needs_proc
@every_interface
def test_many_runs_keep_memory_and_threads_flat(interface, without_collector):
    assert_flat(caller(interface, TINY, [X]), RUNS)


@needs_proc
@every_interface
def test_many_loads_keep_memory_and_threads_flat(interface, without_collector):
    assert_flat(lambda: caller(interface, CONTENT, INPUTS)(), LOADS)


@pytest.mark.parametrize("name", KINDS)
def test_no_cycle_delays_freeing_a_compilation(shared, name, without_collector):
    def use():
        model, inputs = converted(shared, name)
        compilation = nnexec.compile(model, threads=2)
        for runner in compilation, compilation, compilation.context():
            runner.run(*inputs)
        compilation.profile(*inputs, repeats=1)
        with suppress(nnexec.InputError):
            compilation.run()

    use()  # imports leave cycles of their own
    gc.collect()
    use()
    assert gc.collect() == 0


@pytest.mark.parametrize("name", KINDS)
def test_eight_threads_get_the_serial_results(shared, name):
    model, _ = converted(shared, name)
    shapes = [(1 + k % 3,) if name.startswith("dyn") else () for k in range(16)]
    rng = np.random.default_rng(0)
    requests = [[sample(each, rng, free) for each in model.inputs] for free in shapes]

    def serve(compilation, inputs):
        context = compilation.context()
        return [output for _ in range(3) for output in context.run(*inputs)]

    serial, common = nnexec.compile(model), nnexec.compile(model, threads=2)
    with ThreadPoolExecutor(8) as callers:
        for inputs, outputs in zip(
            requests, callers.map(serve, [common] * 16, requests), strict=True
        ):
            assert_same(outputs, serve(serial, inputs))


@every_interface
@pytest.mark.parametrize("content", [TINY, loop(scaling(2))], ids=["static", "loop"])
def test_an_interrupt_at_any_moment_leaves_the_objects_usable(
    interface, content, without_collector
):
    """Hypothesis leaves a callback in the collector, where Python would drop the interrupt."""
    run = caller(interface, content, [X])
    expected = [each.copy() for each in run()]
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for microseconds in range(20, 420):
            with suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
                for _ in range(1_000_000):
                    run()
                pytest.fail("the interrupt was lost")
            assert_same(run(), expected)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


_IN_FLIGHT = """
import sys, threading
from concurrent.futures import Future
import numpy as np, nnexec

model = nnexec.load(sys.argv[1])
compilation, image = nnexec.compile(model, threads=3), np.zeros(model.inputs[0].shape, np.int8)
running = threading.Semaphore(0)

def forever(get):
    while True:
        get().run(image)
        running.release()

for get in [lambda: compilation] * 2 + [lambda: nnexec.compile(model, threads=2)]:
    threading.Thread(target=forever, args=[get], daemon=True).start()
for _ in range(20):
    running.acquire()
futures = []
for _ in range(20):
    futures.append(nnexec.Execution(compilation, [image], [None]).start(after=futures[-1:]))
nnexec.Execution(compilation, [image], [None], timeout=600).start(after=[Future()])
sys.exit(7)
"""


def test_the_process_exits_with_runs_in_flight(tmp_path):
    (tmp_path / "model.tflite").write_bytes(CONTENT)
    command = [sys.executable, "-c", _IN_FLIGHT, tmp_path / "model.tflite"]
    for _ in range(20 if IS_FULL else 1):
        ended = subprocess.run(command, capture_output=True, timeout=300, check=False)
        assert (ended.returncode, ended.stderr) == (7, b"")


@pytest.mark.parametrize("later", [b"", bytes(len(CONTENT))], ids=["truncated", "overwritten"])
def test_a_file_may_change_after_loading(tmp_path, later):
    path = tmp_path / "model.tflite"
    path.write_bytes(CONTENT)
    model = nnexec.load(path)
    earlier = nnexec.compile(model)
    path.write_bytes(later)
    for compilation in earlier, nnexec.compile(model), nnexec.compile(model, drivers=["reference"]):
        assert_same(compilation.run(*INPUTS), compiled(CONTENT).run(*INPUTS))
