"""Times nnexec and its peers in turn, so that all meet the same noise."""

import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import nnexec
from nnexec.drivers.native import isa
from tests.support.layers import noise

SECONDS = 2
_WARM_UP_SECONDS = 0.005
_SETTLING_SECONDS = 0.02  # for XNNPACK's idle workers to stop spinning


def timed(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def warm_up(function):
    """Until its workers are awake, and their cores have left their idle state."""
    end = time.perf_counter() + _WARM_UP_SECONDS
    while time.perf_counter() < end:
        function()


def peak_macs_per_second(floats):
    kernels = isa.load(isa.select())
    kernels.multiply_in_registers(40_000, floats)  # idle vector units take a while to wake
    start = time.perf_counter()
    macs = kernels.multiply_in_registers(20_000, floats)
    return macs / (time.perf_counter() - start)


def read_bytes_per_second(memory, streams):
    start = time.perf_counter()
    size = isa.load(isa.select()).read_in_streams(memory, streams)
    return size / (time.perf_counter() - start)


def settle(function):
    """Before a turn on several threads."""
    time.sleep(_SETTLING_SECONDS)
    warm_up(function)


def inputs_for(model):
    rng = np.random.default_rng(0)
    arrays = [noise(each.shape, each.dtype, rng) for each in model.inputs]
    return [array % 128 if array.dtype == np.int32 else array for array in arrays]  # token ids


def litert(content, inputs, threads=1, kind=Interpreter):
    """One inference on the default resolver, with its inputs set and its outputs read."""
    interpreter = kind(model_content=content, num_threads=threads)
    sources = [each["index"] for each in interpreter.get_input_details()]
    for index, array in zip(sources, inputs, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    results = [each["index"] for each in interpreter.get_output_details()]

    def run():
        for index, array in zip(sources, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return run


def openvino(path, inputs, threads=1):
    """One inference in float32, with no copies. None if OpenVINO cannot run the file."""
    sys.modules["openvino_telemetry"] = None  # or importing it would report that to a server
    from openvino import Core
    from openvino.frontend import OpConversionFailure

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # which would pin this thread for every engine
    }
    try:
        request = Core().compile_model(str(path), "CPU", settings).create_infer_request()
        run = partial(request.infer, inputs, share_inputs=True, share_outputs=True)
        run()
    except (RuntimeError, OpConversionFailure):
        return None
    return run


def interleave(benchmark, ours, theirs, between=lambda: None, warm=False):
    """The median seconds of each. pytest-benchmark keeps its own record of ours."""
    rival_times = []

    def turn():
        if warm:
            warm_up(theirs)
        rival_times.append(timed(theirs))
        between()

    rounds = SECONDS / (timed(turn) + timed(ours))
    benchmark.pedantic(ours, setup=turn, rounds=int(min(max(rounds, 15), 5000)), warmup_rounds=2)
    return benchmark.stats.stats.median, statistics.median(rival_times[3:])


@dataclass(frozen=True)
class Result:
    name: str
    threads: int
    ours: float
    theirs: float  # XNNPACK's
    openvino: float | None = None
    dtype: str | None = None  # of the weights of most of its products
    macs: int | None = None
    peak: float | None = None  # MACs a second, on one core

    @property
    def ratio(self):
        return self.theirs / self.ours

    @property
    def openvino_ratio(self):
        return self.openvino and self.openvino / self.ours

    @property
    def best_ratio(self):
        """Over the faster peer."""
        return min(self.ratio, self.openvino_ratio or self.ratio)

    @property
    def share_of_peak(self):
        return self.macs / self.ours / self.peak / self.threads


def _main_type(compiled):
    macs = Counter()
    for node in (node for step in compiled.steps for node in step.nodes):
        macs[node.inputs[:2][-1].dtype.name] += node.macs
    return macs.most_common(1)[0][0]


def race(benchmark, name, path, threads, inputs=None):
    model = nnexec.load(path)
    compiled, inputs = nnexec.compile(model, threads=threads), inputs or inputs_for(model)
    first, second = litert(path.read_bytes(), inputs, threads), openvino(path, inputs, threads)
    dtype, peaks, second_times = _main_type(compiled), [], []

    def ours():
        return compiled.run(*inputs)

    def between():
        if second:
            if threads > 1:
                settle(second)
            second_times.append(timed(second))
        if len(peaks) < 200:
            peaks.append(peak_macs_per_second(dtype == "float32"))
        if threads > 1:
            settle(ours)

    seconds = interleave(benchmark, ours, first, between, warm=threads > 1)
    seconds += (statistics.median(second_times[3:]) if second else None,)
    macs = sum(step.macs for step in compiled.steps)
    result = Result(name, threads, *seconds, dtype, macs, statistics.median(peaks))
    benchmark.extra_info.update(vars(result))
    return result
