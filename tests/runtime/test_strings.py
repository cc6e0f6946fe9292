"""Strings as inputs, outputs, constants and temporaries, and SKIP_GRAM."""

import pickle
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnexec
from nnexec.drivers.reference.driver import FUNCTIONS
from nnexec.litert import Interpreter
from nnexec.ops.entry import CUSTOM_ENTRIES
from nnexec.tflite.custom import custom_type
from tests.support.calls import branch, loop
from tests.support.checks import compiled
from tests.support.text import listed, skip_gram, strings, text
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

WORDS = text(b"fir", b"", b"a\0b", "é".encode())


def echo(*shape, **graph):
    x = strings(*shape, name="x")
    return write(inputs=[x], outputs=[x], **graph)


@pytest.mark.parametrize(
    "given",
    [
        WORDS,
        WORDS.astype("S"),
        np.array(["fir", "", "a\0b", "é"]),
        np.array(["fir", "", "a\0b", "é"], ">U5"),
        text("fir", np.bytes_(b""), np.str_("a\0b"), "é"),
        np.repeat(WORDS, 2)[::2],
    ],
)
def test_strings_go_in_and_come_out_as_in_litert(oracle, given):
    content = echo(4, signature="main")
    model, interpreter = compiled(content), Interpreter(model_content=content)
    interpreter.allocate_tensors()
    for _ in range(2):
        interpreter.set_tensor(0, given)
        interpreter.invoke()
    out = np.empty(4, object)
    nnexec.Execution(model, [given], [out]).compute()
    results = [
        *oracle.run(content, [given]),
        *model.run(given),
        *model.run(x=given, signature="main"),
        *model.run(given, out=[np.empty(4, object)]),
        out,
        interpreter.get_tensor(0),
        pickle.loads(pickle.dumps(interpreter)).get_tensor(0),
        interpreter.get_signature_runner()(x=given)["x"],
    ]
    assert listed(results) == listed([WORDS] * len(results))
    assert all(each.flags.writeable and not np.shares_memory(each, given) for each in results)
    assert {type(item) for each in results for item in each} == {bytes}


def test_a_string_of_rank_0_comes_out_as_an_array():
    interpreter = Interpreter(model_content=echo())
    interpreter.allocate_tensors()
    assert listed([interpreter.get_tensor(0)]) == [(object, b"")]
    interpreter.set_tensor(0, np.array("oak"))
    interpreter.invoke()
    assert listed([interpreter.get_tensor(0)]) == [(object, b"oak")]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (text(b"a", 1), "holds a int"),
        (text(b"a", "\ud800"), "not valid Unicode"),
        (np.int64([1, 2]), "int64"),
    ],
)
def test_what_is_no_string_is_refused(given, words):
    with pytest.raises(nnexec.InputError, match=words):
        compiled(echo(2)).run(given)
    interpreter = Interpreter(model_content=echo(2))
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match=words):
        interpreter.set_tensor(0, given)


def test_a_view_takes_only_strings():
    interpreter = Interpreter(model_content=write(skip_gram(1)))
    interpreter.allocate_tensors()
    view = interpreter.tensor(0)()
    view[0] = "a b"
    interpreter.invoke()
    assert interpreter.get_tensor(1).tolist() == [b"a", b"b"]
    view[0] = None
    with pytest.raises(RuntimeError, match="holds a NoneType"):
        interpreter.invoke()


def test_strings_never_lie_in_raw_memory():
    model, pool = compiled(echo(4)), nnexec.Pool(bytearray(b"\1" * 32))
    for ends in ([pool], [WORDS.copy()]), ([WORDS], [pool]):
        with pytest.raises(nnexec.InputError, match="cannot lie in a pool"):
            nnexec.Execution(model, *ends)
    with pytest.raises(nnexec.InputError, match="cannot hold strings"):
        nnexec.DeviceBuffer([nnexec.Role(model, "input", 0)])
    with pytest.raises(nnexec.InputError, match="must be a NumPy array, object"):
        model.run(WORDS, out=[np.empty(4, "S1")])


def test_constants_fold_and_numbers_stay_native():
    sentence, x = constant(text(b"a b c")), Tensor((2,))
    content = write(Operator("ABS", [x], [Tensor((2,))]), skip_gram(2, sentence=sentence))
    model = compiled(content)
    assert [step.driver for step in model.steps] == ["native"]
    assert listed(model.run(np.float32([-1, 2]))) == [
        (np.float32, [1, 2]),
        (object, [b"a b", b"b c"]),
    ]
    with pytest.raises(nnexec.UnsupportedError, match=r"SKIP_GRAM.*only the reference driver"):
        compiled(write(skip_gram(2)), drivers=["native"])


def test_numbers_and_strings_take_turns(oracle):
    """Scores choose a label, whose shape and whose match with a word go on as numbers."""
    best, label, shape = Tensor((2,), np.int32), strings(2), Tensor((1,), np.int32)
    matches, counts = Tensor((2,), bool), Tensor((2,))
    content = write(
        Operator("ARG_MAX", [Tensor((2, 4)), constant(1, np.int32)], [best], output_type=2),
        Operator("GATHER", [constant(WORDS), best], [label]),
        Operator("EQUAL", [label, strings(1)], [matches]),
        Operator("CAST", [matches], [counts]),
        Operator("SHAPE", [label], [shape], out_type=2),
        Operator("RESHAPE", [counts, shape], [result := Tensor((2,))]),
        outputs=[label, result],
    )
    model, inputs = compiled(content), [np.eye(4, dtype=np.float32)[[2, 0]], text("fir")]
    assert listed(model.run(*inputs)) == listed(oracle.run(content, inputs))
    timed = model.profile(*inputs, repeats=1)
    assert [step.operations for step, _ in timed if step.driver != "native"] == [(1,), (2,), (4,)]


def test_strings_pass_through_a_branch(oracle):
    main = Graph(branch([Tensor((1,), bool), strings(1)], [strings(1)], 1, 2))
    content = write_graphs(main, Graph(skip_gram(1)), Graph(skip_gram(2)))
    for flag in True, False:
        inputs = [np.array([flag]), text(b"a b c")]
        assert listed(compiled(content).run(*inputs)) == listed(oracle.run(content, inputs))


def test_an_omitted_argument_is_no_string():
    main = Graph(branch([Tensor((1,), bool), None], [strings(1)], 1, 1))
    with pytest.raises(nnexec.ModelError, match=r"then_branch takes \['string'\]"):
        compiled(write_graphs(main, Graph(skip_gram(1))))


def test_a_loop_carries_strings():
    """Each of two iterations keeps the pairs of words in the first string."""
    count, more, x, y = Tensor((1,), np.int32), Tensor((1,), np.int32), strings(1), strings(1)
    main = Graph(loop([constant([0], np.int32), x], [more, y], 1, 2))
    test = Operator("LESS", [count, constant([2], np.int32)], [Tensor((1,), bool)])
    body = Graph(Operator("ADD", [count, constant([1], np.int32)], [more]), skip_gram(2))
    model = compiled(write_graphs(main, Graph(test, inputs=[count, x]), body))
    assert listed(model.run(text("a b c"))) == [(np.int32, [2]), (object, [b"a b"])]


def test_a_variable_holds_strings_beside_one_that_holds_numbers():
    def access(name, value):
        handle, result = Tensor((), "RESOURCE"), Tensor(value.shape, value.dtype, name=name)
        opening = Operator("VAR_HANDLE", [], [handle], shared_name=name)
        reading = Operator("READ_VARIABLE", [handle], [result])
        return [opening, Operator("ASSIGN_VARIABLE", [handle, value], [])], [opening, reading]

    (words, read_words), (number, read_number) = access("a", strings(4)), access("b", Tensor(()))
    graphs = Graph(*words, *number), Graph(*read_words, *read_number, signature="read")
    model = compiled(write_graphs(*graphs))
    with pytest.raises(nnexec.ExecutionError, match="has not been assigned"):
        model.run(signature="read")
    for k in range(3):
        model.run(np.roll(WORDS, k), np.float32(k))
        copy = pickle.loads(pickle.dumps(model))
        assert listed(copy.run(signature="read")) == listed([np.roll(WORDS, k), np.float32(k)])


def test_a_custom_operator_may_take_and_give_strings():
    nnexec.custom_operator("Shout")(lambda _, x: text(*(k.decode().upper() or None for k in x)))
    try:
        model = compiled(write(Operator("Shout", [strings(1)], [strings(1)])))
        assert listed(model.run(text("é"))) == [(object, ["É".encode()])]
        with pytest.raises(nnexec.ExecutionError, match=r"Shout.*holds a NoneType"):
            model.run(text(""))
    finally:
        del CUSTOM_ENTRIES[custom_type("Shout")], FUNCTIONS[custom_type("Shout")]


@given(
    st.lists(st.sampled_from([b" ", b" ", b"\t", b"\n", b"a", b"bc", b"\xff", b"\0"]), max_size=24),
    st.integers(-1, 4),
    st.integers(-2, 3),
    st.booleans(),
)
def test_skip_gram_equals_litert(oracle, parts, size, skip, has_shorter):
    content, inputs = write(skip_gram(size, skip, has_shorter)), [text(b"".join(parts))]
    (expected,) = oracle.run(content, inputs)
    assert compiled(content).run(*inputs)[0].tolist() == expected.tolist()
    if expected.size > 1:
        most = sum(len(each) + 49 for each in expected)
        compiled(content, limits=nnexec.Limits(tensor_bytes=most)).run(*inputs)
        with pytest.raises(nnexec.UnsupportedError, match=f"SKIP_GRAM.* at least {most} bytes"):
            compiled(content, limits=nnexec.Limits(tensor_bytes=most - 1)).run(*inputs)


def test_skip_gram_takes_time_in_proportion_to_its_result():
    sentence = text(b"w " * 200)
    assert compiled(write(skip_gram(199, 2**31 - 1))).run(sentence)[0].size == comb(200, 199)
    with pytest.raises(nnexec.UnsupportedError, match="n-grams take at least"):
        compiled(write(skip_gram(100, 2**31 - 1))).run(sentence)
    with pytest.raises(nnexec.ExecutionError, match="holds no string"):
        compiled(write(skip_gram(1, sentence=strings(0)))).run(text())


def test_skip_gram_without_options_gives_nothing(oracle):
    content, inputs = write(Operator("SKIP_GRAM", [strings(1)], [strings(1)])), [text(b"a b")]
    assert compiled(content).run(*inputs)[0].shape == oracle.run(content, inputs)[0].shape == (0,)
