"""From `import` to the first result in a new process, which has imported NumPy."""

import os
import statistics
import subprocess
import sys

import pytest

import nnexec
from benchmarks.test_costs import MOBILENET
from nnexec.runtime.signatures import ends

ROUNDS = 15

_OURS = """
import nnexec
model = nnexec.load(path, mapped=True)
compiled = nnexec.compile(model, cache=cache or None)
compiled.run(signature=signature, **inputs) if signature else compiled.run(*inputs.values())
"""
_INTERPRETER = """
from {} import Interpreter
interpreter = Interpreter(path, num_threads=1)
if signature:
    interpreter.get_signature_runner(signature)(**inputs)
else:
    interpreter.allocate_tensors()
    for each, array in zip(interpreter.get_input_details(), inputs.values()):
        interpreter.set_tensor(each["index"], array)
    interpreter.invoke()
    [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]
"""
_TIMED = """
import sys, time, numpy
path, cache, signature = sys.argv[1], sys.argv[2], sys.argv[3] or None
inputs = {{name: numpy.ones(*form) for name, form in {forms}.items()}}
start = time.perf_counter()
{program}
print(time.perf_counter() - start)
"""


def race(benchmark, note, path, cache, signature=None):
    operands = ends(nnexec.load(path, mapped=True), signature)[0]
    forms = {each.name: (each.shape, each.dtype.name) for each in operands}
    ways = {
        "LiteRT": (_INTERPRETER.format("ai_edge_litert.interpreter"), ""),
        "cached": (_OURS, cache),
        "no cache": (_OURS, ""),
        "nnexec.litert, cached": (_INTERPRETER.format("nnexec.litert"), cache),
    }
    times = {way: [] for way in ways}

    def turn():
        for way, (program, folder) in ways.items():
            script = _TIMED.format(forms=forms, program=program)
            command = sys.executable, "-c", script, path, folder, signature or ""
            environment = os.environ | {"NNEXEC_CACHE": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
            done = subprocess.run(command, capture_output=True, check=True, env=environment)
            times[way].append(float(done.stdout))

    benchmark.pedantic(turn, rounds=ROUNDS // (3 if signature == "decode" else 1), warmup_rounds=1)
    medians = {way: statistics.median(each[1:]) for way, each in times.items()}
    figures = (
        f"{way} {k * 1e3:.1f} ms ({k / medians['LiteRT']:.2f})" for way, k in medians.items()
    )
    note(f"{path.stem}, first result: {'; '.join(figures)}")


@pytest.mark.parametrize("name", [MOBILENET, "models/large/resnet18.int8.tflite"])
def test_a_convolutional_network(benchmark, note, shared, tmp_path, name):
    race(benchmark, note, shared / name, tmp_path / "cache")


@pytest.mark.parametrize("name", ["minilm.dyn8", "smollm2.dyn8", "smollm2.dyn4b32", "smollm2.f32"])
def test_a_transformer(benchmark, note, transformers, tmp_path, name):
    signature = "decode" if name.startswith("smollm2") else "serving_default"
    race(benchmark, note, transformers / f"{name}.tflite", tmp_path / "cache", signature)
