"""Where programs match on the text of LiteRT's errors, ours has the same phrase."""

import numpy as np
import pytest

import nnexec.litert
from tests.litert.test_differential import SMALL
from tests.support.writer import Operator, Tensor, write

ROW = np.ones((1, 3), np.float32)


def custom(name):
    return write(Operator(name, [Tensor((1,))], [Tensor((1,))]))


CONSTRUCTORS = {
    "num_threads should >= 1": {"num_threads": 0},
    "type of num_threads should be int": {"num_threads": 4.2},
    "Unrecognized passed in op resolver type: test": {"experimental_op_resolver_type": "test"},
    "`model_path` or `model_content` must be specified.": {"model_content": None},
    "Can't both provide `model_path` and `model_content`": {"model_path": "a"},
    "The model is not a valid Flatbuffer buffer": {"model_content": b"short"},
    "Could not open 'absent'": {"model_content": None, "model_path": "absent"},
    "Encountered unresolved custom op: edgetpu-custom-op.": {
        "model_content": custom("edgetpu-custom-op")
    },
    "Select TensorFlow op(s), included in the given model, is(are) not supported": {
        "model_content": custom("FlexErf")
    },
}
BEFORE_ALLOCATION = {
    "Invoke called on model that is not ready.": lambda it: it.invoke(),
    "Tensor is unallocated. Try calling allocate_tensors() first": lambda it: it.set_tensor(0, ROW),
    "Tensor data is null. Run allocate_tensors() first": lambda it: it.get_tensor(0),
}
AFTER_ALLOCATION = {
    "Cannot set tensor: Got value of type FLOAT64 but expected type FLOAT32 for input 0, name:": (
        lambda it: it.set_tensor(0, np.ones((1, 3)))
    ),
    "Cannot set tensor: Dimension mismatch. Got 1 but expected 2 for input 0": (
        lambda it: it.set_tensor(0, ROW[0])
    ),
    "Dimension mismatch. Got 2 but expected 3 for dimension 1 of input 0": (
        lambda it: it.set_tensor(0, ROW[:, :2])
    ),
    "Invalid tensor index 9 exceeds max tensor index 4": lambda it: it.get_tensor(9),
    "Invalid subgraph index 1 exceeds max subgraph index 1": lambda it: it.get_tensor(0, 1),
    "subgraph_index is out of range: -1 for the model": lambda it: it.get_tensor_details(-1),
    "Invalid node index": lambda it: it._get_op_details(9),
    "Shape should be 1D instead of 2": lambda it: it.resize_tensor_input(0, [[1, 3]]),
    "ResizeInputTensorStrict only allows mutating unknown dimensions identified by -1": (
        lambda it: it.resize_tensor_input(0, [1, 4], strict=True)
    ),
    'Invalid signature_key provided: "a".': lambda it: it.get_signature_runner("a"),
    "Invalid number of inputs provided for running a SignatureDef, expected 1 vs provided 0": (
        lambda it: it.get_signature_runner()()
    ),
    "Invalid Input name (a) for SignatureDef": lambda it: it.get_signature_runner()(a=ROW),
}


def check(litert, phrase, mistake):
    errors = []
    for module in nnexec.litert, litert:
        with pytest.raises((ValueError, RuntimeError)) as caught:
            mistake(module)
        assert phrase in str(caught.value), module
        errors.append(caught.value)
    assert isinstance(errors[0], type(errors[1]))
    assert isinstance(errors[0], nnexec.NnexecError)


@pytest.mark.parametrize("phrase", CONSTRUCTORS)
def test_opening(litert, phrase):
    options = {"model_content": SMALL, **CONSTRUCTORS[phrase]}
    check(litert, phrase, lambda module: module.Interpreter(**options).allocate_tensors())


@pytest.mark.parametrize("phrase", BEFORE_ALLOCATION | AFTER_ALLOCATION)
def test_calls(litert, phrase):
    def mistake(module):
        interpreter = module.Interpreter(model_content=SMALL)
        if phrase in AFTER_ALLOCATION:
            interpreter.allocate_tensors()
        (BEFORE_ALLOCATION | AFTER_ALLOCATION)[phrase](interpreter)

    check(litert, phrase, mistake)


def test_a_signature_that_is_left_out(litert):
    def mistake(module):
        module.Interpreter(model_content=custom("RELU")).get_signature_runner()

    check(litert, "SignatureDef signature_key is None and model has 0 Signatures.", mistake)


def test_a_registerer(litert):
    def mistake(module):
        module.InterpreterWithCustomOps(["Absent"], model_content=SMALL)

    check(litert, "Looking up symbol 'Absent' failed", mistake)


def test_the_cause_follows_the_phrase():
    with pytest.raises(ValueError, match=r"Flatbuffer buffer: .* it is a gzip archive"):
        nnexec.litert.Interpreter(model_content=b"\x1f\x8b and so on")
    with pytest.raises(
        RuntimeError, match=r"op: Absent\. .*not supported: custom operator 'Absent'"
    ):
        nnexec.litert.Interpreter(model_content=custom("Absent")).allocate_tensors()


def test_litert_s_own_resolver_types_are_taken(litert):
    for resolver in litert.OpResolverType:
        ours = nnexec.litert.Interpreter(
            model_content=SMALL, experimental_op_resolver_type=resolver
        )
        is_reference = resolver is litert.OpResolverType.BUILTIN_REF
        assert ours._engine._arithmetic == ("litert" if is_reference else "accurate")
