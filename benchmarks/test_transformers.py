"""Transformers: the converted models that `--transformers FOLDER` names, and the small shared ones.

A decoder carries its cache, and its rival is a bare `Invoke`, which copies no input or output.
"""

import statistics
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.interpreter import Interpreter

import nnexec
import nnexec.litert
from benchmarks import racing
from benchmarks.test_memory import compare_peaks, mebibytes
from tests.clients.calibration import calibrate
from tests.support.samples import signature_inputs
from tests.test_modern_models import NAMES

ENCODERS = [
    f"{family}.{recipe}"
    for recipe in ("f32", "dyn8", "dyn4b32", "w8a8")
    for family in ("minilm", "dinov2", "whisper")
    if (family, recipe) != ("whisper", "dyn4b32")
]
SETTINGS = [("litert", 1), ("accurate", 1), ("litert", 2), ("accurate", 2)]
_STREAMS = 1, 4, 8


class Contest:
    """One signature of a file, on both engines."""

    def __init__(self, path, signature, arithmetic="litert", threads=1, carries=False):
        model = nnexec.load(path)
        self.feed, self.signature = signature_inputs(path, model, signature), signature
        carry = self.feed.keys() & model.signatures[signature].outputs if carries else ()
        self.compiled = nnexec.compile(model, threads=threads, arithmetic=arithmetic, carry=carry)
        self.runner = Interpreter(str(path), num_threads=threads).get_signature_runner(signature)
        self.threads = threads

    def inputs(self):
        return [each for name, each in self.feed.items() if name not in self.compiled.carried]

    def ours(self):
        inputs = self.inputs()
        return lambda: self.compiled.run(*inputs, signature=self.signature)

    def theirs(self):
        """It is as lean as LiteRT's Python interface allows, so it skips the runner's checks."""
        runner = self.runner
        runner(**self.feed)
        wrapper, subgraph = runner._interpreter_wrapper, runner._subgraph_index
        if self.compiled.carried:
            return partial(wrapper.Invoke, subgraph)
        inputs = [(runner._inputs[name], each) for name, each in self.feed.items()]

        def run():
            for index, array in inputs:
                wrapper.SetTensor(index, array, subgraph)
            wrapper.Invoke(subgraph)
            return [wrapper.GetTensor(index, subgraph) for _, index in runner._outputs]

        return run

    def race(self, benchmark, yardstick=lambda: None):
        """The seconds of each, ours first. `yardstick` is measured between their turns."""
        ours = self.ours()

        def between():
            yardstick()
            if self.threads > 1:
                racing.settle(ours)

        return racing.interleave(benchmark, ours, self.theirs(), between, warm=self.threads > 1)


def _row(name, arithmetic, threads, ours, theirs):
    times = f"XNNPACK {theirs * 1e3:.3g} ms, nnexec {ours * 1e3:.3g} ms, ratio {theirs / ours:.2f}"
    return f"{name}, {arithmetic}, {threads} thread{'s' * (threads > 1)}: {times}"


def _chart(benchmark, name, arithmetic, threads, seconds):
    if arithmetic == "litert":
        benchmark.extra_info.update(vars(racing.Result(name, threads, *seconds)))


def _race_at_peak(benchmark, contest, is_float):
    """Also gives the share of our time that the products would take at their peak rates."""
    peaks = []
    seconds = contest.race(
        benchmark, lambda: peaks.append([racing.peak_macs_per_second(k) for k in (False, True)])
    )
    integer_peak, float_peak = np.median(peaks, 0)
    least = 0
    for step, _ in contest.compiled.profile(
        *contest.inputs(), signature=contest.signature, repeats=1
    ):
        if "attention" not in step.name:
            least += step.macs / (float_peak if is_float else integer_peak)
        elif not contest.compiled.carried:  # a decoder skips nearly all of these
            least += step.macs / float_peak
    return seconds, least / seconds[0] / contest.threads


@pytest.mark.parametrize(("arithmetic", "threads"), SETTINGS)
@pytest.mark.parametrize("name", ENCODERS)
def test_encoder(benchmark, note, transformers, name, arithmetic, threads):
    contest = Contest(transformers / f"{name}.tflite", "serving_default", arithmetic, threads)
    seconds, share = _race_at_peak(benchmark, contest, name.endswith("f32"))
    note(f"{_row(name, arithmetic, threads, *seconds)}, {share:.0%} of peak")


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ENCODERS)
def test_encoder_against_both_peers(race, transformers, name, threads):
    path = transformers / f"{name}.tflite"
    model = nnexec.load(path)
    feed = signature_inputs(path, model, "serving_default")
    names = {index: key for key, index in model.signatures["serving_default"].inputs.items()}
    race("transformer", name, path, threads, [feed[names[index]] for index in model.main.inputs])


@pytest.mark.benchmark(group="decoder")
@pytest.mark.parametrize(("arithmetic", "threads"), SETTINGS)
@pytest.mark.parametrize("recipe", ["f32", "dyn8", "dyn4b32"])
def test_prefill(benchmark, note, transformers, recipe, arithmetic, threads):
    path = transformers / f"smollm2.{recipe}.tflite"
    contest = Contest(path, "prefill_64", arithmetic, threads, carries=True)
    seconds, share = _race_at_peak(benchmark, contest, recipe == "f32")
    _chart(benchmark, f"{path.stem} prefill_64", arithmetic, threads, seconds)
    note(f"{_row(f'{path.stem} prefill_64', arithmetic, threads, *seconds)}, {share:.0%} of peak")


def _weight_bytes(path):
    """Of the matrices that `decode` multiplies, with their scales, as the file stores them."""
    model = nnexec.load(path)
    graph = model.subgraphs[model.signatures["decode"].subgraph]
    layers = [graph.operands[k.inputs[1]] for k in graph.operations if k.type == "FULLY_CONNECTED"]
    return sum(
        k.value.nbytes + (k.quantization.scales.nbytes if k.quantization else 0) for k in layers
    )


@pytest.mark.benchmark(group="decoder")
@pytest.mark.parametrize(("arithmetic", "threads"), SETTINGS)
@pytest.mark.parametrize("position", [32, 1023])
@pytest.mark.parametrize("recipe", ["f32", "dyn8", "dyn4b32"])
def test_decode(benchmark, note, transformers, recipe, position, arithmetic, threads):
    path, rng = transformers / f"smollm2.{recipe}.tflite", np.random.default_rng(0)
    contest = Contest(path, "decode", arithmetic, threads, carries=True)
    feed, size = contest.feed, _weight_bytes(path)
    feed["input_pos"][:] = position
    feed["mask"][..., : position + 1] = 0
    for name in contest.compiled.carried:
        feed[name] = rng.standard_normal(feed[name].shape, np.float32)
        contest.compiled.set_carried(name, feed[name])
        size += feed[name].nbytes * (position + 1) // feed["mask"].size
    memory, rates = np.ones(2**29, np.uint8), []  # so that the last cache holds little of it
    seconds = contest.race(
        benchmark,
        lambda: rates.append([racing.read_bytes_per_second(memory, k) for k in _STREAMS]),
    )
    _chart(benchmark, f"{path.stem} decode at {position}", arithmetic, threads, seconds)
    rate, bandwidths = size / seconds[0], np.median(rates, 0)
    note(
        f"{_row(f'{path.stem} decode at {position}', arithmetic, threads, *seconds)}, "
        f"{rate / 1e9:.1f} GB/s: {rate / bandwidths.max():.0%} of one core's best, "
        f"{bandwidths.max() / 1e9:.1f}, and {rate / bandwidths[0]:.0%} of its single stream"
    )


@pytest.mark.parametrize("arithmetic", ["litert", "accurate"])
def test_small_files(note, shared, arithmetic):
    """Every signature that XNNPACK runs, with inputs set and outputs read."""
    ratios = {}
    for name in NAMES:
        path = shared / f"models/modern/{name}.tflite"
        model = nnexec.load(path)
        if name.endswith("dyn2") and any(each.type == "CONV_2D" for each in model.main.operations):
            continue  # LiteRT reads those weights as floats, past their end, and may crash
        for signature in model.signatures:
            contest = Contest(path, signature, arithmetic)
            try:
                turns = contest.ours(), contest.theirs()
            except RuntimeError:
                note(f"  XNNPACK fails on {name} {signature}")
                continue
            ours, theirs = np.median([list(map(racing.timed, turns)) for _ in range(200)], 0)
            ratios[f"{name} {signature}"] = theirs / ours
    kinds = {"all": [""], "float": [".f32 ", ".fp16 ", ".wo8 "], "dynamic range": [".dyn"]}
    for kind, marks in kinds.items():
        own = {k: ratio for k, ratio in ratios.items() if any(mark in k for mark in marks)}
        worst = min(own, key=own.get)
        note(
            f"small files, {arithmetic}, {kind}: geometric mean "
            f"{statistics.geometric_mean(own.values()):.2f} of {len(own)}, "
            f"worst {own[worst]:.2f} on {worst}"
        )


_FEEDS = """
def feeds(signature):
    with numpy.load(f"{sys.argv[1].rsplit('.', 2)[0]}.{signature}.npz") as arrays:
        return {name: arrays[name] for name in arrays if not name.startswith("kv_cache")}
"""
# Each fills the whole cache, as a long conversation does.
PROGRAMS = {
    "nnexec": """
import nnexec
model = nnexec.load(sys.argv[1])
cache = [name for name in model.signatures["decode"].inputs if name.startswith("kv_cache")]
compiled = nnexec.compile(model, carry=cache)
for name in cache:
    compiled.set_carried(name, compiled.get_carried(name) + 1)
for signature in model.signatures:
    compiled.run(signature=signature, **feeds(signature))
""",
    "LiteRT": """
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1], num_threads=1)
for signature in interpreter.get_signature_list():
    runner = interpreter.get_signature_runner(signature)
    wrapper, subgraph, given = runner._interpreter_wrapper, runner._subgraph_index, feeds(signature)
    wrapper.AllocateTensors(subgraph)
    for name, each in runner.get_input_details().items():
        value = given[name] if name in given else numpy.ones(each["shape"], each["dtype"])
        wrapper.SetTensor(each["index"], value, subgraph)
    wrapper.Invoke(subgraph)
""",
}


@pytest.mark.parametrize("recipe", ["f32", "dyn8", "dyn4b32"])
def test_peak_memory(note, transformers, recipe):
    """LiteRT's caller holds no copy of the cache here, though a real one must."""
    path = transformers / f"smollm2.{recipe}.tflite"
    ours, theirs = (mebibytes(_FEEDS + each, path) for each in PROGRAMS.values())
    note(
        f"{path.stem}: {ours:.0f} MiB at the peak, {ours / theirs:.2f} times LiteRT's {theirs:.0f}"
    )


def test_peak_memory_of_encoders(note, transformers):
    compare_peaks(note, [transformers / f"{name}.tflite" for name in ENCODERS])


@pytest.mark.benchmark(group="decoder")
@pytest.mark.parametrize("cache", ["swapped", "shared"])
def test_compiled_model(benchmark, note, transformers, cache):
    """A token through either `CompiledModel`. The cache has two sets of buffers, or one."""
    path = transformers / "smollm2.dyn8.tflite"
    feed = signature_inputs(path, nnexec.load(path), "decode")

    def stepper(kind):
        model = kind.from_file(str(path))
        names = model.get_signature_list()["decode"]
        inputs = {k: model.create_input_buffer_by_name("decode", k) for k in names["inputs"]}
        outputs = {k: model.create_output_buffer_by_name("decode", k) for k in names["outputs"]}
        carried = inputs.keys() & outputs.keys()
        if cache == "shared":
            outputs |= {name: inputs[name] for name in carried}

        def step():
            for name in inputs.keys() - carried:
                inputs[name].write(feed[name])
            model.run_by_name("decode", inputs, outputs)
            for name in carried:
                inputs[name], outputs[name] = outputs[name], inputs[name]
            logits = outputs["logits"]
            return logits.read(logits.get_tensor_details()["shape"][-1], np.float32)

        return step

    seconds = racing.interleave(
        benchmark, *map(stepper, [nnexec.litert.CompiledModel, CompiledModel])
    )
    note(
        _row(f"{path.stem} decode through CompiledModel, {cache} buffers", "accurate", 1, *seconds)
    )


@pytest.mark.parametrize("family", ["minilm", "dinov2"])
def test_calibration(note, transformers, tmp_path, family):
    """Install ai-edge-quantizer as tests/clients/run.sh does."""
    if not find_spec("ai_edge_quantizer"):
        pytest.skip("it needs ai-edge-quantizer")
    path = transformers / f"{family}.f32.tflite"
    turns = [[calibrate(path, 32, k, tmp_path)[1] for k in (True, False)] for _ in range(5)]
    ours, theirs = np.median(turns, 0)
    note(f"calibrating {path.stem} on 32 samples: LiteRT {theirs:.2f} s, nnexec {ours:.2f} s")
