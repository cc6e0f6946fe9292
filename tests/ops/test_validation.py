"""Faults in a graph as a whole: what it needs, how it is wired, how large it is."""

import numpy as np
import pytest

import nnexec
from tests.support.checks import compiled
from tests.support.writer import Operator, Tensor, constant, write

X, Y, Z = (Tensor((2,), name=name) for name in "xyz")


def relu(source, target):
    return Operator("RELU", [source], [target])


def test_one_message_lists_every_lack():
    content = write(
        Operator("Mystery", [X], [Y]),
        Operator("Mystery", [Y], [Z]),
        Operator("CONCAT_EMBEDDINGS", [Z], [Tensor((2,), "VARIANT")]),
        Operator("SQRT", [Tensor((2,), np.int32)], [Tensor((2,), np.int32)]),
        Operator("ADD", [X, X], [Tensor((2,))], fused_activation_function=4),
    )
    with pytest.raises(nnexec.UnsupportedError) as refusal:
        compiled(content)
    assert str(refusal.value) == (
        "<bytes>: not supported: custom operator 'Mystery' (2 times); CONCAT_EMBEDDINGS; "
        "SQRT from int32 to int32; ADD with fused activation 4; tensors of variant"
    )


@pytest.mark.parametrize(
    ("operators", "ends", "message"),
    [
        ([relu(Y, Z), relu(X, Y)], {}, "reads operand 0 'y' before it has a value"),
        ([relu(X, Y), relu(X, Y)], {}, "writes operand 1 'y', which already has a value"),
        ([relu(X, Y)], {"outputs": [Z]}, "operand 2 'z', is never written"),
        ([relu(X, Y)], {"outputs": []}, "it has no outputs"),
        ([relu(X, Y)], {"inputs": [X, X]}, "repeat an operand"),
        ([Operator("ADD", [X], [Y])], {}, "has 1 inputs, but takes a, b"),
        ([Operator("RELU", [X], [Y, Z])], {}, "it has 2 outputs, not 1"),
    ],
)
def test_bad_wiring(operators, ends, message):
    with pytest.raises(nnexec.ModelError, match=message):
        compiled(write(*operators, **ends))


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (relu(Tensor((1,) * 17), Y), "has rank 17; the limit is 16"),
        (relu(Tensor((0, 2**20, 2**20)), Y), "the limit is 2147483647 bytes"),
        (Operator("PAD", [X, constant([[0, 2**30]], np.int32)], [Y]), "the limit is 2147483647"),
    ],
)
def test_limits(operator, message):
    with pytest.raises(nnexec.UnsupportedError, match=message):
        compiled(write(operator))
