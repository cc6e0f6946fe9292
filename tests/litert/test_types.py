"""What the interpreter says of the rarer types of tensor, and how it takes and gives them."""

import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

from nnexec.litert import Interpreter
from tests.support.text import listed, text
from tests.support.writer import Operator, Tensor, constant, subbyte, write

_ROW, _HALVES = [[1, -2, 0, 1]], constant([[1, 2]], np.float16)
CONSTANTS = {
    "blockwise": subbyte(_ROW, "INT4", _HALVES, block=2),
    "one block": subbyte(_ROW, "INT4", constant([[3]], np.float16), block=4),
    "zero points": subbyte(_ROW, "INT4", _HALVES, constant([[1, 2]], np.int32), 1, block=2),
    "equal zero points": constant(_ROW, np.int8, _HALVES, constant([[1, 1]], np.int32), block=2),
    "block shape": subbyte(_ROW, "INT4", _HALVES, block=(1, 2)),
    "int4": subbyte(_ROW * 2, "INT4", [0.5, 2]),
    "int2": subbyte(_ROW, "INT2", 0.5),
    "uint4": subbyte([1, 15, 3], "UINT4", 0.5, 3),
    "bfloat16": constant([1, -2.5], ml_dtypes.bfloat16),
    "float8_e4m3fn": constant([1, -2.5], ml_dtypes.float8_e4m3fn),
    "float8_e5m2": constant([1, -2.5], ml_dtypes.float8_e5m2),
    "string": constant(text(b"a", b"")),
}


def both(content):
    reference = litert.OpResolverType.BUILTIN_REF
    theirs = litert.Interpreter(model_content=content, experimental_op_resolver_type=reference)
    return Interpreter(model_content=content), theirs


@pytest.mark.parametrize("name", CONSTANTS)
def test_a_constant_is_described_and_given_as_in_litert(name):
    ours, theirs = both(write(Operator("RANK", [CONSTANTS[name]], [Tensor((), np.int32)])))
    assert repr(ours.get_tensor_details()) == repr(theirs.get_tensor_details())
    assert listed([ours.get_tensor(0)]) == listed([theirs.get_tensor(0)])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("INT4", np.int8([-8, 7, 1])),
        ("UINT4", np.uint8([0, 15, 1])),
        ("BFLOAT16", np.array([1, -2, 100], ml_dtypes.bfloat16)),
        ("FLOAT8_E4M3FN", np.int8([1, -2, 100])),
        ("FLOAT8_E5M2", np.uint8([1, 254, 100])),
    ],
)
def test_an_input_is_taken_and_given_as_in_litert(name, value):
    x, seen = Tensor((3,), name, name="x"), []
    for interpreter in both(write(inputs=[x], outputs=[x], signature="main")):
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, value)
        interpreter.invoke()
        arrays = [interpreter.get_tensor(0), interpreter.get_signature_runner()(x=value)["x"]]
        seen.append(
            (repr(interpreter.get_input_details()), listed(arrays), interpreter.tensor(0)().dtype)
        )
        with pytest.raises(ValueError, match="annot set"):
            interpreter.set_tensor(0, value.astype(np.float32))
    assert seen[0] == seen[1]


def test_a_lone_string_keeps_the_nuls_at_its_end():
    x, data = Tensor((), object), b"abcd" + bytes(16)
    for interpreter in both(write(inputs=[x], outputs=[x])):
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.array(data))
        assert interpreter.get_tensor(0).item() == data
