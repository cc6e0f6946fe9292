"""Where nnexec's Interpreter does better than LiteRT's."""

import contextlib
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnexec
from nnexec.litert import Interpreter, engine
from tests.support.checks import assert_same
from tests.support.interpreters import noise, step, stream
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

PRESERVE = {"experimental_preserve_all_tensors": True}


def written(interpreter):
    details = interpreter._get_ops_details()
    return [
        int(k) for each in details for k in each["outputs"] if each["result_types"] != [np.object_]
    ]


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


@pytest.mark.parametrize("options", [{}, PRESERVE], ids=["recomputed", "preserved"])
@pytest.mark.parametrize("name", ["mbconv.int8", "dyn_batch.int8", "branch.int8"])
def test_every_intermediate_is_true(opened, oracle, name, options, monkeypatch):
    compilations = count_calls(monkeypatch, engine, "compile_with")
    interpreter = opened(name, **options)
    details, inner = interpreter.get_input_details(), written(interpreter)
    for seed in range(2):
        outputs = step(interpreter, seed)
        inputs = [interpreter.get_tensor(each["index"]) for each in details]
        interpreter.set_tensor(details[0]["index"], inputs[0] * 0)  # it is for the next run
        expected = oracle.run(interpreter._engine.content, inputs, inner)
        assert_same([*outputs, *(np.asarray(interpreter.get_tensor(k)) for k in inner)], expected)
    assert len(compilations) <= 3


def test_an_intermediate_that_is_read_after_every_run_costs_no_second_run(opened, monkeypatch):
    interpreter, kept = opened("mlp.int8"), opened("mlp.int8", **PRESERVE)
    runs, index = count_calls(monkeypatch, interpreter._engine, "reveal"), written(interpreter)[0]
    for seed in range(5):
        assert_same(step(interpreter, seed), step(kept, seed))
        assert_same([interpreter.get_tensor(index)], [kept.get_tensor(index)])
    assert len(runs) == 1


def test_an_intermediate_of_another_signature(opened, rng):
    interpreter, kept = opened("signatures.int8"), opened("signatures.int8", **PRESERVE)
    entry = interpreter._engine.model.signatures["encode"]
    image = noise(interpreter.get_signature_runner("encode").get_input_details()["image"], rng)
    for each in interpreter, kept:
        each.get_signature_runner("encode")(image=image)
    assert entry.subgraph
    for operation in interpreter._engine.model.subgraphs[entry.subgraph].operations:
        ours, theirs = (
            each.get_tensor(operation.outputs[0], entry.subgraph) for each in (interpreter, kept)
        )
        assert_same([ours], [theirs])
        assert ours.any()


@pytest.mark.parametrize("name", ["streaming.int8_fio", "lstm.int8_fio"])
def test_state_forbids_only_what_depends_on_it(opened, name):
    interpreter, kept = opened(name), opened(name, **PRESERVE)
    assert_same(stream(interpreter, 3), stream(kept, 3))
    refusals = []
    for index in written(interpreter):
        try:
            assert_same([interpreter.get_tensor(index)], [kept.get_tensor(index)])
        except ValueError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < len(written(interpreter))
    assert all("experimental_preserve_all_tensors=True" in each for each in refusals)
    assert_same(stream(interpreter, 3), stream(kept, 3))


X, DOUBLE, Y = Tensor((1, 2), name="x"), Tensor((1, 2)), Tensor((1, 2), name="y")
TRIPLE = write_graphs(
    Graph(Operator("ADD", [X, X], [DOUBLE]), Operator("ADD", [DOUBLE, X], [Y]), signature="triple")
)


def test_views_follow_their_tensors_and_never_dangle():
    interpreter = Interpreter(model_content=TRIPLE)
    interpreter.allocate_tensors()
    views, runner = [interpreter.tensor(k)() for k in range(3)], interpreter.get_signature_runner()
    views[0][0] = 1, 2
    interpreter.invoke()
    assert np.concatenate(views).tolist() == [[1, 2], [2, 4], [3, 6]]
    interpreter.set_tensor(0, np.float32([[5, 0]]))
    interpreter.allocate_tensors()
    interpreter.invoke()
    assert np.concatenate(views).tolist() == [[5, 0], [10, 0], [15, 0]]
    runner(x=np.float32([[1, 1]]))["y"].fill(0)
    assert np.concatenate(views).tolist() == [[1, 1], [2, 2], [3, 3]]
    interpreter.resize_tensor_input(0, [999, 2])
    interpreter.allocate_tensors()
    interpreter.tensor(0)().fill(7)
    interpreter.invoke()
    interpreter.tensor(0)().fill(8)
    assert (interpreter.get_tensor(1) == 14).all()
    del interpreter, runner
    gc.collect()
    assert np.concatenate(views).tolist() == [[1, 1], [2, 2], [3, 3]]


def large_results():
    """Gives -x, x itself and a constant. A WHERE has Python schedule them."""
    x, y, table = Tensor((2**16,)), Tensor((2**16,)), constant(np.ones(2**16, np.float32))
    found = Operator("WHERE", [Tensor((1,), bool)], [Tensor((1, 1), np.int64)])
    negate = Operator("NEG", [x], [y])
    return {
        "one program": write(negate, outputs=[y, x, table]),
        "in pieces": write(negate, found, outputs=[y, x, table, *found.outputs]),
    }


@pytest.mark.parametrize("form", large_results())
def test_a_large_result_is_the_callers_own(form, monkeypatch):
    interpreter, x = Interpreter(model_content=large_results()[form]), np.ones(2**16, np.float32)
    interpreter.allocate_tensors()
    outputs = [each["index"] for each in interpreter.get_output_details()[:3]]
    reruns, kept = count_calls(monkeypatch, interpreter._engine, "run"), []
    for factor, reads in (2, 1), (3, 1), (4, 3), (5, 2):
        interpreter.set_tensor(0, factor * x)
        interpreter.invoke()
        interpreter.invoke()  # setting a tensor that is also an output took the general path
        reruns.clear()
        for _ in range(reads):
            twin = pickle.loads(pickle.dumps(interpreter))
            for each in interpreter, twin:
                results = list(map(each.get_tensor, outputs))
                assert_same(results, [-factor * x, factor * x, x])
                for result in results:
                    result.fill(len(kept))
                    kept.append(result)
            twin = pickle.loads(pickle.dumps(interpreter))
            twin.invoke()
            assert_same([twin.get_tensor(outputs[0])], [-factor * x])
            assert interpreter.get_output_details()[0]["shape"] == x.shape
        assert len(reruns) == (factor == 4)
    assert kept[0].base is not None
    assert [each[-1] for each in kept] == list(range(len(kept)))


def test_big_endian_arrays_keep_their_values():
    runner = Interpreter(model_content=TRIPLE).get_signature_runner()
    assert runner(x=np.array([[1, 2]], ">f4"))["y"].tolist() == [[3, 6]]


def test_constants_cannot_be_changed(opened):
    interpreter = opened("mlp.int8")
    with pytest.raises(ValueError, match=r"cannot set tensor 1 .*: it is a constant"):
        interpreter.set_tensor(1, interpreter.get_tensor(1))
    with pytest.raises(ValueError, match="read-only"):
        interpreter.tensor(1)()[...] = 0


def test_four_threads_share_a_runner(opened, rng):
    runner = opened("dyn_batch.int8").get_signature_runner()
    details = runner.get_input_details()["image"]
    shapes = [(1 + k % 3, *details["shape"][1:]) for k in range(120)]
    images = [noise({**details, "shape": shape}, rng) for shape in shapes]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda image: runner(image=image)["logits"], images))
    assert_same(answers, [runner(image=image)["logits"] for image in images])


@pytest.mark.parametrize("name", ["streaming.int8", "streaming.f32", "lstm.int8"])
def test_a_reset_restarts_the_stream(opened, name):
    interpreter = opened(name)
    first = stream(interpreter, 60)
    assert not np.array_equal(stream(interpreter, 60), first)
    interpreter.reset_all_variables()
    assert_same(stream(interpreter, 60), first)


def test_a_resize_that_a_reshape_forbids():
    x, flat = Tensor((1, 2, 3)), constant([1, 6], np.int32, name="flatten/Const")
    interpreter = Interpreter(model_content=write(Operator("RESHAPE", [x, flat], [Tensor((1, 6))])))
    interpreter.allocate_tensors()
    first = step(interpreter)
    interpreter.resize_tensor_input(0, [4, 2, 3])
    with pytest.raises(RuntimeError) as refusal:
        interpreter.allocate_tensors()
    assert isinstance(refusal.value, nnexec.NnexecError)
    assert str(refusal.value) == (
        "<bytes>: operation 0 (RESHAPE): shape [4, 2, 3] cannot become [1, 6], "
        "the constant value of operand 1 'flatten/Const'"
    )
    interpreter.resize_tensor_input(0, [1, 2, 3])
    interpreter.allocate_tensors()
    assert_same(step(interpreter), first)


def test_a_resize_to_the_same_shape_does_no_work(opened):
    interpreter = opened("cnn.int8")
    outputs, (details,) = step(interpreter), interpreter.get_input_details()
    real, interpreter._main._engine = interpreter._engine, None
    interpreter.resize_tensor_input(details["index"], details["shape"])
    interpreter.allocate_tensors()
    interpreter._main._engine = real
    interpreter.invoke()
    indices = (each["index"] for each in interpreter.get_output_details())
    assert_same(list(map(interpreter.get_tensor, indices)), outputs)


@pytest.mark.parametrize("sizes", [[2**31 - 1] * 2, [1] * 17, [0, 2**31 - 1, 2**31 - 1]])
def test_a_vast_resize_is_refused(sizes):
    interpreter = Interpreter(model_content=TRIPLE)
    with pytest.raises(RuntimeError, match="the limit"):
        interpreter.resize_tensor_input(0, sizes) or interpreter.allocate_tensors()


@pytest.mark.filterwarnings("ignore:.* operators newer than")
def test_a_damaged_file_runs_or_raises_our_own_errors(rng):
    x, inner, y = Tensor((1, 2), np.float32, 0.5), Tensor((1, 2)), Tensor((1, 2))
    operators = (
        Operator("ADD", [x, constant([1], np.float32)], [inner]),
        Operator("ABS", [inner], [y]),
    )
    content, survivors = write_graphs(Graph(*operators, signature="only")), 0
    for _ in range(600):
        mutant = bytearray(content)
        mutant[rng.integers(len(mutant))] = rng.choice([0, 1, 2, 13, 127, 255])
        with contextlib.suppress(nnexec.NnexecError):
            interpreter = Interpreter(model_content=bytes(mutant))
            details, _ = interpreter.get_tensor_details(), interpreter._get_ops_details()
            if all(np.prod(each["shape"], dtype=float) < 2**16 for each in details):
                interpreter.allocate_tensors()
                interpreter.invoke()
                survivors += len([interpreter.get_tensor(each["index"]) for each in details]) > 0
    assert 0 < survivors < 600
