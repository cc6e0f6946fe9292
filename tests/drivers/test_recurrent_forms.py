"""A file's rarer recurrent layers and lookups: where LiteRT errs, and what is refused."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

import nnexec
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.refusals import refusal_test
from tests.support.strategies import cases
from tests.support.writer import Operator, Tensor, constant, subbyte, write

few = settings(max_examples=settings().max_examples // 6)


def changed(operator, inputs=(), **changes):
    """`inputs` maps positions to other tensors."""
    sources = [dict(inputs).get(k, each) for k, each in enumerate(operator.inputs)]
    named = {"outputs": operator.outputs, "intermediates": operator.intermediates} | changes
    return Operator(operator.name, sources, **operator.options | named)


@pytest.mark.parametrize("kind", ["float32", "hybrid"])
def test_a_bidirectional_rnn_gives_the_same_in_either_layout(kind):
    """LiteRT is wrong in one layout or the other, in ways that docs/arithmetic.md lists."""

    @few
    @given(cases(f"BIDIRECTIONAL_SEQUENCE_RNN-{kind}", beyond_litert=True))
    def compare(case):
        (layer,) = case.operators
        swapped = [each.swapaxes(0, 1) for each in case.inputs]
        sources = zip((0, 9), (Tensor(each.shape) for each in swapped), strict=False)
        other = changed(layer, list(sources), time_major=not layer.options["time_major"])
        outputs = [each.swapaxes(0, 1) for each in compiled(write(other)).run(*swapped)]
        assert_same(outputs, compiled(case.content).run(*case.inputs), FLOAT_TOLERANCE)

    compare()


@few
@given(cases("LSTM-8x8_8", beyond_litert=True))
def test_the_8x8_8_output_gate_treats_its_state_as_it_treats_its_input(oracle, case):
    """LiteRT drops the state's product. So it is given that as the input's, and the input as 0."""
    (layer,) = case.operators
    source, state, inner = layer.inputs[0], layer.inputs[18], layer.intermediates
    silent = np.full_like(case.inputs[0], source.zero_point)
    muted = {
        k: replace(layer.inputs[k], value=np.zeros_like(layer.inputs[k].value)) for k in (6, 7)
    }
    ours = compiled(write(changed(layer, muted)))
    (first,), (second,) = ours.run(silent), ours.run(silent)
    zeros = {k: replace(muted[6]) for k in (2, 3, 6, 7, 8)}
    fed = {0: replace(state, is_variable=False), 4: layer.inputs[8]}
    twin = changed(layer, zeros | fed, intermediates=[*inner[:10], inner[11], inner[10]])
    calls = [[np.full_like(first, state.zero_point)], [first]]
    assert_same([first, second], [each for (each,) in oracle.play(write(twin), calls)])


def ints(values):
    return constant(values, np.int32)


def sparse_lookup(lookups=(1, 0, 1), indices=((1, 0), (0, 0), (1, 1)), shape=(3, 2), combiner=1):
    inputs = [*map(ints, (lookups, indices, shape)), Tensor((3,)), constant([[2], [6]], np.float32)]
    return Operator("EMBEDDING_LOOKUP_SPARSE", inputs, [Tensor(())], combiner=combiner)


def test_sparse_lookups_may_come_in_any_order():
    """LiteRT divides a row's sum again each time that it leaves the row."""
    outputs = compiled(write(sparse_lookup())).run(np.float32([2, 4, 8]))
    assert_same(outputs, [np.float32([[2], [6], [0]])])


def table_lookup(keys, values):
    outputs = [Tensor((), values.dtype), Tensor((), np.uint8)]
    return Operator("HASHTABLE_LOOKUP", [Tensor((3,), np.int32), ints(keys), values], outputs)


def test_a_table_of_strings_gives_an_empty_one_for_a_miss(oracle):
    content = write(table_lookup([2, 5], constant([b"two\0", b"five"], object)))
    lookups = np.int32([5, 3, 2])
    for words, hits in compiled(content).run(lookups), oracle.run(content, [lookups]):
        assert (words.tolist(), hits.tolist()) == ([b"five", b"", b"two\0"], [1, 0, 1])


def projection(seeds=(2, 3), items=(4,), **options):
    inputs = [Tensor(seeds), Tensor(items)]
    return Operator("LSH_PROJECTION", inputs, [Tensor((), np.int32)], **{"type": 1} | options)


def simplest(family):
    return find(
        cases(family), lambda _: True, settings=settings(phases=[Phase.generate])
    ).operators[0]


BASIC, NARROW, DIAGONAL = map(
    simplest, ["LSTM-basic_uint8", "LSTM-8x8_8", "UNIDIRECTIONAL_SEQUENCE_LSTM-diagonal"]
)
INTEGER = simplest("UNIDIRECTIONAL_SEQUENCE_LSTM-int8")
COARSE = replace(BASIC.outputs[1], scale=2**-10)

test_a_refusal_says_why = refusal_test(
    nnexec.NnexecError,
    (changed(BASIC, kernel_type=2), "LSTM with kernel type 2"),
    (changed(BASIC, {2: constant([[1]], np.uint8, 1.0)}), "has shape [1, 1], but needs [4, 2]"),
    (changed(BASIC, {3: ints([0] * 4)}), "needs a scale between 0 and 1"),
    (changed(BASIC, outputs=BASIC.outputs[:2]), "its outputs must be quantized uint8, quantized"),
    (changed(BASIC, outputs=[BASIC.outputs[0], COARSE, *BASIC.outputs[2:]]), "not 2**-11"),
    (changed(NARROW, dict.fromkeys([21, 22, 23])), "12 intermediates it needs forget_norm_weights"),
    (changed(NARROW, dict.fromkeys([10, 11], NARROW.inputs[21])), "cannot have cell_to_forget"),
    (changed(NARROW, {19: replace(NARROW.inputs[19], scale=0.5)}), "but needs 2**-15"),
    (changed(NARROW, intermediates=[Tensor((0,))] * 12), "its intermediates must be quantized"),
    (changed(DIAGONAL, {6: constant([1, 2], np.float32)}), "has shape [2], but needs [units]"),
    (changed(INTEGER, {6: constant([1], np.int8, 1.0)}), "has shape [1], but needs [units, units]"),
    (sparse_lookup(lookups=[0, 2, 0]), "has 2 at [1], but an index must be from 0 to 1"),
    (sparse_lookup(shape=[1, 2]), "has [1, 0] at [0], but it must start inside shape [1]"),
    (sparse_lookup(shape=[-1, 2]), "its shape must be 2 sizes, not [-1, 2]"),
    (sparse_lookup(shape=[2**30, 2]), "(Limits.tensor_bytes)"),
    (sparse_lookup(lookups=[0]), "but needs [lookups, rank] = [1, 2]"),
    (sparse_lookup(combiner=3), "its combiner must be 0, 1 or 2, not 3"),
    (table_lookup([5, 2], Tensor((2,))), "the keys must ascend"),
    (table_lookup([2], Tensor(())), "is a scalar"),
    (projection(type=3), "its type must be 1 (sparse) or 2 (dense), not 3"),
    (projection(seeds=(1, 33)), "make signatures of 33 bits"),
    (changed(projection(), {1: subbyte([1, 2], "INT4")}), "is int4, not whole bytes"),
    (projection(items=()), "its input, operand 1 't1', is a scalar"),
)
