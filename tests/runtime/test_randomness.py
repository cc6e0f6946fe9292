"""The random operators, whose generators are a context's state."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnexec
from nnexec.litert import Interpreter
from tests.support.calls import branch, composite, loop
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

_SEED = st.sampled_from([0, 1, -1, 87654321, 2**31, 2**40 + 5, -(2**63)]) | st.integers(-99, 99)
SEEDS = st.fixed_dictionaries({"seed": _SEED, "seed2": _SEED}).filter(
    lambda seeds: any(each % 2**32 for each in seeds.values())
)
X = np.float32([1, 2, 3])


def ints(*values):
    return constant(values, np.int32)


def uniform(output=None, shape=None, **seeds):
    return Operator("RANDOM_UNIFORM", [shape or ints(3)], [output or Tensor((3,))], **seeds)


def multinomial(logits, samples, dtype=np.int32, **seeds):
    return Operator("MULTINOMIAL", [logits, samples], [Tensor((1, 1), dtype)], **seeds)


def assert_as_litert(oracle, content, calls, tolerance=0, **options):
    model = compiled(content, **options)
    for call, expected in zip(calls, oracle.play(content, calls), strict=True):
        assert_same(model.run(*call), expected, tolerance)


@pytest.mark.parametrize("name", ["vae_sample", "mc_dropout"])
def test_the_shared_cases(shared, name):
    model = compiled((shared / f"cases/{name}.tflite").read_bytes())
    with np.load(shared / f"cases/{name}.npz") as case:
        inputs = [case[key] for key in sorted(case) if key.startswith("in")]
        assert_same(model.run(*inputs), [case["out0"]], FLOAT_TOLERANCE)


@pytest.mark.parametrize("name", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
@given(
    SEEDS,
    st.lists(st.lists(st.integers(0, 7), min_size=2, max_size=2), min_size=3, max_size=3),
    st.booleans(),
)
def test_sequences_equal_litert(oracle, name, seeds, shapes, is_fed):
    shape = Tensor((2,), np.int32) if is_fed else ints(*shapes[0])
    content = write(Operator(name, [shape], [Tensor((1, 1))], **seeds))
    calls = [[np.int32(each)] if is_fed else [] for each in shapes]
    assert_as_litert(oracle, content, calls, 0 if "UNIFORM" in name else 1e-6)


@given(
    SEEDS, st.integers(0, 3), st.integers(1, 40), st.integers(0, 9), st.booleans(), st.booleans()
)
def test_multinomial_equals_litert(oracle, seeds, rows, classes, samples, is_wide, is_fed):
    rng = np.random.default_rng([rows, classes, samples])
    logits = rng.normal(0, 3, (3, rows, classes)).astype(np.float32)
    logits[..., 1:][rng.random(logits[..., 1:].shape) < 0.2] = rng.choice([np.inf, -np.inf, np.nan])
    count = Tensor((), np.int32) if is_fed else constant(samples, np.int32)
    operator = multinomial(
        Tensor((rows, classes)), count, np.int64 if is_wide else np.int32, **seeds
    )
    calls = [[each, np.array(samples + k, np.int32)][: 1 + is_fed] for k, each in enumerate(logits)]
    assert_as_litert(oracle, write(operator), calls)


def noisy(**graph):
    x, noise = Tensor((3,)), Tensor((3,))
    return Graph(uniform(noise, seed=5), Operator("ADD", [x, noise], [Tensor((3,))]), **graph)


def test_a_called_subgraph_starts_again_as_in_litert(oracle, scheduling):
    x, y, z, flag = Tensor((3,)), Tensor((3,)), Tensor((3,)), Tensor((1,), bool)
    main = Graph(composite([x], [y], 1), composite([y], [z], 1))
    assert_as_litert(oracle, write_graphs(main, noisy()), [[X]] * 2)
    arms = noisy(), Graph(Operator("NEG", [x], [y]))
    calls = [[np.array([k != 1]), X] for k in range(4)]
    assert_as_litert(oracle, write_graphs(Graph(branch([flag, x], [y], 1, 2)), *arms), calls)


def test_a_loop_goes_on_until_it_ends_as_in_litert(oracle, scheduling):
    count, following, adding = Tensor((1,), np.int32), Tensor((1,), np.int32), noisy()
    ends = [*adding.inputs, count], [*adding.outputs, following]
    test = Graph(Operator("LESS", [count, ints(4)], [Tensor((1,), bool)]), inputs=ends[0])
    step = Operator("ADD", [count, ints(1)], [following])
    body = Graph(*adding.operators, step, inputs=ends[0], outputs=ends[1])
    content = write_graphs(Graph(loop(*ends, 1, 2), uniform(seed=5)), test, body)
    assert_as_litert(oracle, content, [[X, np.int32([first])] for first in (0, 0, 4, 2)])


def test_a_context_keeps_the_generators_place(compile_file):
    noise, picked = Tensor((3,)), Tensor((1,))
    gather = Operator("GATHER", [noise, Tensor((1,), np.int32)], [picked])
    model, index = compile_file(write(uniform(noise, seed2=1), gather)), np.int32([0])
    first, second, third = (model.run(index) for _ in range(3))
    assert first != second != third
    assert model.context().run(index) == first
    model.reset()
    assert model.run(index) == first
    with pytest.raises(nnexec.ExecutionError):
        model.run(np.int32([3]))
    assert pickle.loads(pickle.dumps(model)).run(index) == model.run(index) == second


@pytest.mark.parametrize("seeds", [{}, {"seed": 0}, {"seed": 2**32}])
def test_zero_seeds_are_fresh_ones(seeds):
    model = compiled(write(uniform(shape=ints(1000), **seeds)))
    draws = [*model.run(), *model.run(), *model.context().run()]
    assert len({each.tobytes() for each in draws}) == 3
    assert all(0 <= each.min() < 0.1 and 0.9 < each.max() < 1 for each in draws)


def test_the_interpreter_never_draws_again_for_a_tensor():
    content = write(uniform(shape=ints(2**17)))
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    interpreter.invoke()
    assert_same([interpreter.get_tensor(1)], [interpreter.get_tensor(1)])
    assert len(interpreter.get_tensor_details()) == 2


@pytest.mark.parametrize(
    ("operator", "words"),
    [
        (uniform(shape=ints(2, -1)), "has a negative size"),
        (uniform(shape=ints(2**20, 2**20)), "Limits.tensor_bytes"),
        (uniform(shape=constant(3, np.int32)), "needs rank 1"),
        (uniform(shape=constant([3], np.float32)), "must be integer"),
        (uniform(Tensor((3,), np.int32)), "RANDOM_UNIFORM .*to int32"),
        (Operator("RANDOM_UNIFORM", [], [Tensor((3,))]), "its shape is missing"),
        (multinomial(constant(X), constant(1, np.int32)), "needs rank 2"),
        (multinomial(constant(np.float32([[]])), constant(1, np.int32)), "have no classes"),
        (multinomial(constant([X]), constant(-1, np.int32)), "0 or more, not -1"),
        (multinomial(constant([X * np.inf]), constant(1, np.int32)), "needs a finite logit"),
    ],
)
def test_refusals(operator, words):
    with pytest.raises(nnexec.NnexecError, match=words):
        compiled(write(operator)).run()
