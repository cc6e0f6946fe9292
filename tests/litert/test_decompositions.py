"""The tensors inside composites, and what else a quantizer's calibration reads."""

import numpy as np
import pytest

import nnexec.litert
from tests.litert.test_processes import again
from tests.support.calls import composite
from tests.support.checks import FLOAT_TOLERANCE, assert_same
from tests.support.writer import Graph, Operator, Tensor, constant, write_graphs


def vectors(*names):
    return (Tensor((2,), name=name) for name in names)


def nested():
    """`twice` and `once` call subgraph 2, which adds 1 and calls subgraph 3, which doubles."""
    x, middle, y = vectors("x", "middle", "y")
    twice = Graph(composite([x], [middle], 2), composite([middle], [y], 2), signature="twice")
    once = Graph(composite([x], [y], 2), signature="once")
    a, more, b = vectors("a", "more", "b")
    outer = Graph(Operator("ADD", [a, constant(1, np.float32)], [more]), composite([more], [b], 3))
    c, doubled, d = vectors("c", "doubled", "d")
    inner = Graph(Operator("ADD", [c, c], [doubled]), Operator("NEG", [doubled], [d]))
    return write_graphs(twice, once, outer, inner)


def values(interpreter, *subgraphs):
    return {
        each["name"]: interpreter.get_tensor(each["index"], number)
        for number in subgraphs
        for each in interpreter.get_tensor_details(number)
        if each["name"] and each["shape"].all()
    }


def firsts(interpreter):
    found = values(interpreter, 2, 3)
    return [found[name][0] for name in ("a", "more", "c", "doubled", "d", "b")]


@pytest.mark.parametrize("preserve", [False, True])
def test_they_have_the_values_of_the_last_call(preserve):
    it = nnexec.litert.Interpreter(
        model_content=nested(), experimental_preserve_all_tensors=preserve
    )
    with pytest.raises(ValueError, match="nor a composite's whose inputs are known"):
        it.get_tensor(0, 2)
    it.get_signature_runner("once")(x=np.float32([1, 0]))
    assert firsts(it) == [1, 2, 2, 4, -4, -4]
    it.allocate_tensors()
    assert firsts(it) == [1, 2, 2, 4, -4, -4]
    for given, expected in (1, [-4, -3, -3, -6, 6, 6]), (2, [-6, -5, -5, -10, 10, 10]):
        it.set_tensor(0, np.float32([given, 0]))
        it.invoke()
        assert firsts(it) == firsts(again(it)) == expected
    it.get_signature_runner("once")(x=np.float32([5, 0]))
    assert firsts(it) == [5, 6, 6, 12, -12, -12]


@pytest.mark.parametrize(("name", "key"), [("smollm", "decode"), ("llama", "prefill_8")])
def test_they_equal_litert_s(litert, shared, name, key):
    path = shared / f"models/modern/{name}.f32.tflite"
    model = nnexec.load(path)
    entry = model.subgraphs[model.signatures[key].subgraph]
    callees = sorted({each.subgraph for each in entry.operands} - {None})
    assert callees

    def read(module):
        interpreter = module.Interpreter(
            path,
            experimental_preserve_all_tensors=True,
            experimental_op_resolver_type=module.OpResolverType.BUILTIN_REF,
        )
        runner = interpreter.get_signature_runner(key)
        runner(**np.load(path.with_name(f"{name}.{key}.npz")))
        return runner._subgraph_index, values(interpreter, runner._subgraph_index, *callees)

    (our_index, ours), (their_index, theirs) = read(nnexec.litert), read(litert)
    assert our_index == their_index
    assert_same([*ours.values()], [*map(theirs.get, ours)], FLOAT_TOLERANCE, [*ours])
