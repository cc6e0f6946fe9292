"""Hash tables, which are a context's state."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnexec
from nnexec.litert import Interpreter
from tests.support.calls import loop
from tests.support.checks import compiled
from tests.support.memory import tracing
from tests.support.text import Table, listed, strings, text, vocabulary
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

_WORDS = st.lists(
    st.sampled_from([b"", b"a", b"a\0", b"ab", b"\xff", b"A"]), min_size=6, max_size=6
)
_IDS = st.lists(st.sampled_from([0, 1, -1, 7, 2**63 - 1, -(2**63)]), min_size=6, max_size=6)
MISSING = constant(-1, np.int64)


def ids(*shape):
    return Tensor(shape, np.int64)


def test_the_shared_case(shared):
    content = (shared / "cases/vocab_lookup.tflite").read_bytes()
    runner = Interpreter(model_content=content).get_signature_runner()
    with np.load(shared / "cases/vocab_lookup.npz") as case:
        (found,) = runner(**dict.fromkeys(runner.get_input_details(), case["in0"])).values()
        assert listed([found, *compiled(content).run(case["in0"])]) == listed([case["out0"]] * 2)


@given(_WORDS, _IDS, _WORDS, _IDS, st.booleans(), st.sampled_from([(6,), (2, 3)]))
def test_lookups_equal_litert(oracle, words, numbers, other_words, other_numbers, inverse, shape):
    stored, asked = [text(*words), np.int64(numbers)], [text(*other_words), np.int64(other_numbers)]
    keys, values = stored[:: -1 if inverse else 1]
    content = vocabulary(keys, values, asked[not inverse][:1], shape)
    model, calls = compiled(content), [[each[inverse].reshape(shape)] for each in (asked, stored)]
    for call, expected in zip(calls, oracle.play(content, calls), strict=True):
        assert listed(model.run(*call)) == listed(expected)


def fed():
    """Takes keys, their values and an index. Gives the value of b"a" and of the indexed key."""
    operators, keys = [], strings(2)
    table = Table(operators)
    table.fill(keys, ids(2))
    table.find(constant(text(b"a")), MISSING)
    operators.append(
        Operator("GATHER", [table.find(keys, MISSING), Tensor((1,), np.int32)], [ids(1)])
    )
    return compiled(write(*operators))


def look_up(context, first, index=1):
    return np.concatenate(
        context.run(text("a", "b"), first + np.arange(2), np.int32([index]))
    ).tolist()


def test_a_table_is_filled_once_in_each_context():
    model = fed()
    assert [look_up(model, 5), look_up(model, 8), look_up(model.context(), 8)] == [
        [5, 6],
        [5, 6],
        [8, 9],
    ]
    assert look_up(pickle.loads(pickle.dumps(model)), 1) == [5, 6]
    model.reset()
    with pytest.raises(nnexec.ExecutionError, match="GATHER"):
        look_up(model, 3, index=2)
    assert look_up(model, 1) == [1, 2]


def test_the_numbers_around_a_lookup_stay_native():
    model = fed()
    assert [(step.driver, step.operations) for step in model.steps][-2:] == [
        ("reference", (3,)),
        ("native", (4,)),
    ]
    timed = model.profile(text("a", "b"), np.arange(2), np.int32([0]), repeats=1)
    assert [step.operations for step, _ in timed] == [(k,) for k in range(5)]


def test_a_lookup_does_not_go_through_the_table():
    count = 50_000
    keys = text(*(b"%d" % k for k in range(count)))
    model = compiled(vocabulary(keys, np.arange(count), -1, (1,)))
    for _ in range(2):
        model.run(text("0"))
    with tracing() as memory:
        assert listed(model.run(text("777"))) == [(np.int64, [777]), (np.int64, [count])]
    assert memory.peak < count


def test_a_handle_passes_through_a_loop():
    main, body, count = [], [], ids(1)
    table, inner = Table(main), Table([])
    table.fill(constant(text(b"step")), constant([4], np.int64))
    result, following = ids(1), ids(1)
    main.append(loop([count, table.handle], [result, Tensor((1,), "RESOURCE")], 1, 2))
    test = Operator("LESS", [count, constant([10], np.int64)], [Tensor((1,), bool)])
    step = ids(1)
    body += [
        Operator("HASHTABLE_FIND", [inner.handle, constant(text(b"step")), MISSING], [step]),
        Operator("ADD", [count, step], [following]),
    ]
    ends = [count, inner.handle]
    graphs = Graph(test, inputs=ends), Graph(*body, inputs=ends, outputs=[following, inner.handle])
    model = compiled(write_graphs(Graph(*main, outputs=[result]), *graphs))
    assert model.run(np.int64([1])) == [13]


def _unfilled(operators):
    Table(operators).find(constant(text(b"a")), MISSING)


def _reversed(operators):
    (table := Table(operators)).fill(constant([1], np.int64), constant(text(b"a")))
    table.size()


def _uneven(operators):
    (table := Table(operators)).fill(constant(text(b"a")), constant([1, 2], np.int64))
    table.size()


def _floats(operators):
    (table := Table(operators)).fill(constant(text(b"a")), constant([1], np.float32))
    table.size()


def _variable(operators):
    handle = Tensor((1,), "RESOURCE")
    operators.append(Operator("VAR_HANDLE", [], [handle], shared_name="v"))
    operators.append(Operator("HASHTABLE_SIZE", [handle], [ids(1)]))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (_unfilled, r"1 \(HASHTABLE_FIND\): its table, operand 0 't0', has not been filled"),
        (_reversed, "has strings for keys"),
        (_uneven, r"its keys have shape \[1\], but its values \[2\]"),
        (_floats, "resource and string and float32"),
        (_variable, "is no hash table"),
        (
            lambda k: Table(k).find(constant(text(b"a")), constant([], np.int64)),
            "default.* is empty",
        ),
        (lambda k: Table(k, np.int64, np.float32).size(), "must be string and int64"),
        (
            lambda k: k.append(Operator("HASHTABLE", [], [Tensor((1,), "RESOURCE")])),
            "must be string",
        ),
    ],
)
def test_refusals(build, words):
    build(operators := [])
    with pytest.raises(nnexec.NnexecError, match=words):
        compiled(write(*operators)).run()
