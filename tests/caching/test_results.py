"""A compilation from the cache does all that a fresh one does."""

import gc
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings

import nnexec
from nnexec.drivers.reference.driver import FUNCTIONS
from nnexec.ops.entry import CUSTOM_ENTRIES
from nnexec.runtime import planned
from nnexec.runtime.signatures import ends
from tests.caching.conftest import entries, is_mapped
from tests.exporting.libraries import RESET, sample, sample_calls
from tests.runtime.graphs import counted_loop, double, sum_and_product, unary
from tests.runtime.test_carry import arguments, writer
from tests.runtime.test_loop_slices import Body, X
from tests.runtime.test_state import STEP, accumulator, ints
from tests.support import programs
from tests.support.checks import assert_same, compiled
from tests.support.layers import activations, fully_connected
from tests.support.text import skip_gram, text
from tests.support.writer import Operator, Tensor, constant, write, write_graphs
from tests.test_wholly_native import NAMES

SAMPLE = [
    *(f"converted/{name}" for name in ("cnn.f16", "signatures.int8", "gru_loop.f32", "lstm.int8")),
    *("converted/streaming.f32", "converted/branch.int8", "modern/llama.dyn4b32"),
    *("large/resnet18.int8", "described/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29"),
]
IS_FULL = os.environ.get("NNEXEC_FULL_TESTS") == "1"


def described(compilation):
    def shapes(tensors):
        return [each.shape for each in tensors]

    steps = [
        (k.name, k.driver, k.macs, k.subgraph, [*map(str, k.nodes)], shapes(k.writes))
        for k in compilation.steps
    ]
    return steps, compilation.arena_bytes, compilation.isa, compilation.carried


def assert_alike(cold, warm, calls):
    for each in calls:
        if each is RESET:
            cold.reset(), warm.reset()
        else:
            assert_same(*(k.run(*each.inputs, signature=each.signature) for k in (warm, cold)))
    assert described(warm) == described(cold)


@pytest.fixture
def no_planning(monkeypatch):
    return lambda: monkeypatch.setattr(planned, "Planner", None)


@pytest.mark.filterwarnings("ignore::nnexec.OverflowWarning")
@pytest.mark.parametrize("name", NAMES if IS_FULL else SAMPLE)
def test_a_shared_model(twice, shared, no_planning, name):
    cold, warm = twice(path := shared / f"models/{name}.tflite", threads=2)
    no_planning()
    assert_alike(cold, warm, sample_calls(nnexec.load(path)))


def test_every_build_and_kept_tensors(twice, shared, isa):
    model = nnexec.load(shared / "models/converted/mbconv.int8.tflite")
    cold, warm = twice(model, keep=model.main.operations[2].outputs, arithmetic="accurate")
    assert_alike(cold, warm, sample_calls(model))
    assert warm.isa == isa


@settings(max_examples=max(settings().max_examples // 4, 1))
@given(programs.blocks(2, 3))
def test_any_program_means_what_it_says(twice, cache, block):
    shutil.rmtree(cache, ignore_errors=True)
    _, warm = twice(programs.write_program(block))
    variables = [programs.filled(100 + k) for k in range(programs.VARIABLES)]
    for seed in range(3):
        inputs = [programs.filled(seed * k + k) for k in range(1, 4)]
        assert_same(warm.run(*inputs), programs.evaluate(block, inputs, variables))


def test_other_shapes_are_planned_as_they_come(twice, shared):
    model = nnexec.load(shared / "models/converted/dyn_batch.int8.tflite")
    (cold, warm), (operand,), rng = twice(model), model.inputs, np.random.default_rng(0)
    batches = [sample(operand, 1, rng, (k, *operand.shape[1:])) for k in (1, 3, 1, 2, 3) * 3]
    with ThreadPoolExecutor(4) as pool:
        for batch, outputs in zip(batches, pool.map(warm.run, batches), strict=True):
            assert_same(outputs, cold.run(batch))


def test_a_loop_that_leaves_what_was_planned(twice):
    body = Body()
    window = body.slice([("i", 0), 0, 0], [1, 4, 3])
    both = twice(body.finish_reading(window))
    for first, stop in (0, 5), (3, 7), (-2, 2), (1, 2):
        outcomes = []
        for each in both:
            try:
                outcomes.append(each.run(np.int32(first), np.int32(stop), X)[0].tolist())
            except nnexec.ExecutionError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1]


def test_contexts_and_carried_tensors(twice):
    _, warm = twice(write_graphs(writer("two", rows=2), writer("one")), carry=["cache"])
    other = warm.context()
    warm.set_carried("cache", np.arange(6, dtype=np.int32))
    assert warm.run(signature="one", **arguments(9, 3, pick=1)) == [1]
    assert other.run(signature="two", **arguments([4, 5], 1, pick=2)) == [5]
    assert warm.get_carried("cache").tolist() == [0, 1, 2, 9, 4, 5]
    assert other.get_carried("cache").tolist() == [0, 4, 5, 0, 0, 0]


def test_a_pickle_needs_no_cache(twice, cache):
    _, warm = twice(accumulator())
    warm.run(STEP)
    pickled = pickle.dumps(warm)
    shutil.rmtree(cache)
    assert pickle.loads(pickled).run(STEP)[0].tolist() == warm.run(STEP)[0].tolist() == [12, 24]


def test_a_context_outlives_its_compilation_and_its_entry(twice, cache):
    context = twice(accumulator())[1].context()
    shutil.rmtree(cache)
    gc.collect()
    assert context.run(STEP)[0].tolist() == [11, 22]


def test_a_profile(twice, shared):
    model = nnexec.load(shared / "models/converted/gru_loop.int8.tflite")
    inputs = sample_calls(model)[0].inputs
    cold, warm = (each.profile(*inputs, repeats=1) for each in twice(model))
    assert [(k.name, k.macs) for k, _ in warm] == [(k.name, k.macs) for k, _ in cold] != []


@pytest.mark.parametrize(
    "run",
    [
        lambda each: each.run(X[0, 0], np.int32([7])),
        lambda each: each.run(X[0, 0]),
        lambda each: each.run(X[0], np.int32([0])),
        lambda each: each.run(X[0, 0], np.int32([0]), signature="none"),
        lambda each: each.run(X[0, 0], np.int32([0]), out=[np.zeros(2, np.float32)]),
    ],
)
def test_errors_are_the_same(twice, run):
    errors = []
    for each in twice(write(Operator("GATHER", [Tensor((3,)), ints(1)], [Tensor((1,))]))):
        with pytest.raises(nnexec.NnexecError) as caught:
            run(each)
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_a_warning_of_overflow_is_given_again(twice):
    layer = fully_connected(activations((1, 8)), 2)
    layer.inputs[2] = constant([2**31 - 1] * 2, np.int32, layer.inputs[2].scale)
    with pytest.warns(nnexec.OverflowWarning) as caught:
        twice(write(layer))
    first, second = caught
    assert str(first.message) == str(second.message)


@pytest.mark.parametrize(
    "build",
    [lambda: sum_and_product((2, 2)), lambda: counted_loop(double, ("TENSOR_FLOAT32", (2,)))],
)
def test_a_built_model_is_known_by_its_content(cache, build):
    cold, warm = (nnexec.compile(build(), cache=cache) for _ in range(2))
    inputs = [np.full(each.shape, 3, each.dtype) for each in build().inputs]
    expected = cold.run(*inputs)
    outputs = list(map(np.zeros_like, expected))
    nnexec.Execution(warm, inputs, outputs).compute()
    assert is_mapped(warm)
    assert_same(outputs, expected)


@pytest.mark.parametrize(
    ("model", "options", "given"),
    [
        (nnexec.load(write(skip_gram(1))), {}, text(b"a b")),
        (
            nnexec.load(write(Operator("WHERE", [Tensor((3,))], [Tensor((), np.int64)]))),
            {},
            X[0, 0],
        ),
        (unary("ABS"), {}, X),
        (unary("ABS", shape=(3,)), {"drivers": ["reference"]}, X[0, 0]),
    ],
    ids=["strings", "shapes from data", "no shapes", "another driver"],
)
def test_what_needs_python_is_compiled_each_time(cache, model, options, given):
    for _ in range(2):
        outputs = nnexec.compile(model, cache=cache, **options).run(given)
        assert_same(outputs, nnexec.compile(model, **options).run(given))
    assert entries(cache) == []


def test_a_function_that_replaces_a_stock_operator_is_not_passed_over(twice, cache):
    name, options = "aeq.hadamard_rotation", {"hadamard_size": 4, "random_binary_vector": [1] * 4}
    content = write(Operator(name, [Tensor((1, 4))], [Tensor((1, 4))], custom=options))
    ones = np.ones((1, 4), np.float32)
    assert twice(content)[1].run(ones)[0].tolist() == [[2, 0, 0, 0]]
    with mock.patch.dict(CUSTOM_ENTRIES), mock.patch.dict(FUNCTIONS):
        for gain in 3, 4:
            nnexec.custom_operator(name)(lambda operation, x, gain=gain: gain * x)
            assert_same(compiled(content, cache=cache).run(ones), [gain * ones])


def test_a_mapped_model_learns_its_ends_from_the_entry(twice, cache, shared):
    twice(path := shared / "models/converted/signatures.int8.tflite")
    mapped, owned = nnexec.load(path, mapped=True), nnexec.load(path)
    nnexec.compile(mapped, cache=cache)
    for side in 0, 1:
        ours, theirs = (
            [(k.name, k.shape, k.scale) for k in ends(m, None)[side]] for m in (mapped, owned)
        )
        assert ours == theirs
    assert "subgraphs" not in vars(mapped)


def test_nothing_is_cached_unless_asked(cache, monkeypatch):
    monkeypatch.setenv("NNEXEC_CACHE", str(cache))
    compiled(accumulator())
    assert not cache.exists()
