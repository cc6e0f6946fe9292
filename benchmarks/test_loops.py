"""Loops and small models through each engine's `Interpreter`, and how a loop's time grows."""

import numpy as np
import pytest

import nnexec
from benchmarks.racing import inputs_for, interleave, litert, timed
from nnexec.litert import Interpreter
from tests.runtime.test_loops import appending, load_case, summing
from tests.support.checks import compiled
from tests.support.writer import Operator, Tensor, constant, write

_SAMPLE_SECONDS = 0.002
TINY = write(Operator("ADD", [Tensor((4,)), constant(np.ones(4, np.float32))], [Tensor((4,))]))


def batch(function, count):
    def repeat():
        for _ in range(count):
            function()

    return repeat


def content_and_inputs(shared, name):
    if name == "tiny" or "." in name:
        content = (
            TINY if name == "tiny" else (shared / f"models/converted/{name}.tflite").read_bytes()
        )
        return content, inputs_for(nnexec.load(content))
    return (shared / f"cases/{name}.tflite").read_bytes(), load_case(shared, name)[1]


@pytest.mark.parametrize(
    "name",
    [
        "gru_loop",
        "gru_1200_steps",
        "gru_loop.int8",
        "greedy_decode_loop",
        "tiny",
        "interpreter_copies",
        "float_argmax",
        "embedding_lookup",
        "dynamic_update_slice",
        "float_elu",
        "boolean_mask_head",
        "training_step",
        "conv3d",
    ],
)
def test_set_invoke_and_get(benchmark, note, shared, name):
    content, inputs = content_and_inputs(shared, name)
    ours, theirs = litert(content, inputs, kind=Interpreter), litert(content, inputs)
    first, _ = timed(ours), theirs()
    count = max(int(_SAMPLE_SECONDS / timed(theirs)), 1)
    ours, theirs = (
        t / count for t in interleave(benchmark, batch(ours, count), batch(theirs, count))
    )
    note(
        f"{name}: LiteRT {theirs * 1e6:.4g} us, nnexec {ours * 1e6:.4g} us, "
        f"ratio {theirs / ours:.2f}; our first run {first * 1e3:.1f} ms"
    )


def gru(shared, steps):
    compilation, x = load_case(shared, "gru_1200_steps")[0], np.ones((1, steps, 4), np.float32)
    return lambda: compilation.run(x)


def row_sum(shared, steps):
    compilation, x = compiled(summing(steps)), np.ones((steps, 16), np.float32)
    return lambda: compilation.run(x, x[0])


def growing(shared, steps):
    compilation = compiled(appending(steps))
    return lambda: compilation.run(np.float32([0]))


@pytest.mark.parametrize("loop", [gru, row_sum, growing])
def test_ten_times_the_iterations(benchmark, note, shared, loop):
    short, long = loop(shared, 1200), loop(shared, 12000)
    cold = timed(long) / timed(short)
    ours, base = interleave(benchmark, long, short, warm=True)
    note(
        f"{loop.__name__}, 12,000 iterations over 1,200: {ours / base:.1f} times the time, "
        f"{ours / 12000 * 1e6:.2f} us each; {cold:.1f} times in a first run"
    )
