"""What a model costs besides its runs, and how a run grows."""

import os
import time
from dataclasses import replace

import pytest
from ai_edge_litert.interpreter import Interpreter

import nnexec
from benchmarks.racing import inputs_for, interleave

MOBILENET = "models/public/tf2_mobilenet_v2_1.0_224_ptq.tflite"


def runner(model, threads=1):
    compiled, inputs = nnexec.compile(model, threads=threads), inputs_for(model)
    return lambda: compiled.run(*inputs)


def race_loading(benchmark, note, path):
    ours, theirs = interleave(
        benchmark,
        lambda: nnexec.compile(nnexec.load(path)),
        lambda: Interpreter(str(path), num_threads=1).allocate_tensors(),
    )
    note(f"{path.stem}, load and compile: {ours * 1e3:.1f} ms, {ours / theirs:.1f} times LiteRT's")


def test_load_and_compile(benchmark, note, shared):
    race_loading(benchmark, note, shared / MOBILENET)


def test_load_and_compile_a_transformer(benchmark, note, transformers):
    race_loading(benchmark, note, transformers / "dinov2.w8a8.tflite")


@pytest.mark.parametrize("shape", [(10, 224, 224, 3), (1, 448, 1120, 3)], ids=["batch", "pixels"])
def test_ten_times_the_input(benchmark, note, shared, shape):
    """EfficientNet-Lite0 has no fixed RESHAPE, so it takes any size."""
    model = nnexec.load(shared / "models/large/efficientnet_lite0.int8.tflite")
    operands = list(model.main.operands)
    operands[model.main.inputs[0]] = replace(model.inputs[0], shape=shape)
    larger = replace(model, subgraphs=(replace(model.main, operands=tuple(operands)),))
    ours, base = interleave(benchmark, runner(larger), runner(model), warm=True)
    note(f"EfficientNet-Lite0 at {shape}: {ours / base:.1f} times the time")


def test_more_threads_than_cores(benchmark, note, shared):
    model, cores = nnexec.load(shared / MOBILENET), os.cpu_count()
    ours, base = interleave(benchmark, runner(model, 8 * cores), runner(model, cores))
    note(f"MobileNetV2 on {8 * cores} threads: {ours / base:.2f} times its time on {cores}")


def test_an_idle_compilation(benchmark, note, shared):
    run = runner(nnexec.load(shared / MOBILENET), threads=2)
    benchmark.pedantic(run, rounds=10)
    start = time.process_time()
    time.sleep(1)
    note(f"CPU time in the second after a run on 2 threads: {time.process_time() - start:.4f} s")
