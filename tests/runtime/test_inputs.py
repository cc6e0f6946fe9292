"""Inputs of unknown rank, and of 4 or 2 bits."""

import numpy as np
import pytest

import nnexec
from nnexec.litert import Interpreter
from tests.support.checks import assert_same, compiled
from tests.support.writer import Operator, Tensor, write

ARRAYS = [np.array(-1, np.float32), np.float32([-1, 2]), -np.ones((2, 1, 3), np.float32)]


def absolute(has_rank):
    x, y = (Tensor((), name=name, fields={"has_rank": has_rank}) for name in "xy")
    return write(Operator("ABS", [x], [y]), signature="main")


def test_an_unknown_rank_takes_any_array(oracle):
    model, interpreter = compiled(absolute(False)), Interpreter(model_content=absolute(False))
    for x in ARRAYS * 2:
        interpreter.resize_tensor_input(0, x.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, x)
        interpreter.invoke()
        out = np.empty_like(x)
        nnexec.Execution(model, [x], [out]).compute()
        results = [
            *model.run(x),
            *model.run(x=x, signature="main"),
            *model.run(x, out=[np.empty_like(x)]),
            out,
            interpreter.get_tensor(1),
            interpreter.get_signature_runner()(x=x)["y"],
        ]
        assert_same(results, oracle.play(absolute(False), [[x]])[0] * len(results))
    with pytest.raises(nnexec.InputError, match="float32 of any shape"):
        model.run(np.int32([1]))
    with pytest.raises(nnexec.InputError, match=r"float32 of shape \[\]"):
        compiled(absolute(True)).run(ARRAYS[1])


def test_a_pool_holds_a_scalar_unless_it_is_given_dimensions():
    """Files older than the field `has_rank` declare their scalars in the same way."""
    model = compiled(absolute(False))
    for x in ARRAYS[:2]:
        source, target = nnexec.Pool(bytearray(x.tobytes())), bytearray(x.nbytes)
        nnexec.Execution(model, [nnexec.Argument(source, x.shape)], [nnexec.Pool(target)]).compute()
        assert target == abs(x).tobytes()


@pytest.mark.parametrize(
    ("name", "low", "high"), [("INT4", -8, 7), ("UINT4", 0, 15), ("INT2", -2, 1)]
)
def test_a_narrow_input_must_lie_in_its_range(name, low, high):
    x = Tensor((2,), name, 0.5)
    content, dtype = write(inputs=[x], outputs=[x]), np.int8 if low else np.uint8
    model, interpreter = compiled(content), Interpreter(model_content=content)
    interpreter.allocate_tensors()
    inside = np.array([low, high], dtype)
    assert_same(model.run(inside), [inside])
    for take in model.run, lambda array: interpreter.set_tensor(0, array):
        for outside in inside - 1, inside + 1:
            with pytest.raises(ValueError, match=rf"{name.lower()}, .* lie in {low}\.\.{high}"):
                take(outside)
