"""The dictionaries of `nnexec.litert`, and the ways to put it in LiteRT's place."""

import subprocess
import sys

import numpy as np
import pytest

from nnexec.litert import Interpreter, OpResolverType
from tests.released.compatibility import missing_keys

TENSOR = {
    "name": str,
    "index": int,
    "shape": np.ndarray,
    "shape_signature": np.ndarray,
    "dtype": type,
    "quantization": tuple,
    "quantization_parameters": {
        "scales": np.ndarray,
        "zero_points": np.ndarray,
        "quantized_dimension": int,
    },
    "sparsity_parameters": dict,
}
OPERATION = {
    "index": int,
    "op_name": str,
    "inputs": np.ndarray,
    "outputs": np.ndarray,
    "operand_types": list,
    "result_types": list,
}
RESOLVERS = {"AUTO": 0, "BUILTIN": 1, "BUILTIN_REF": 2, "BUILTIN_WITHOUT_DEFAULT_DELEGATES": 3}
PROGRAM = """
import ai_edge_litert.interpreter, tflite_runtime.interpreter, nnexec.litert
for module in ai_edge_litert.interpreter, tflite_runtime.interpreter:
    print(module.Interpreter is nnexec.litert.Interpreter)
"""


def test_resolver_types():
    assert {name: OpResolverType[name].value for name in RESOLVERS} == RESOLVERS


def test_details(folder):
    interpreter = Interpreter("digits.tflite")
    runner = interpreter.get_signature_runner()
    tensors = [*interpreter.get_tensor_details(), interpreter._get_tensor_details(0)]
    tensors += interpreter.get_input_details() + interpreter.get_output_details()
    tensors += [*runner.get_input_details().values(), *runner.get_output_details().values()]
    assert missing_keys(tensors, [TENSOR]) == []
    operations = [*interpreter._get_ops_details(), interpreter._get_op_details(0)]
    assert missing_keys(operations, [OPERATION]) == []
    brief, full = interpreter.get_signature_list(), interpreter._get_full_signature_list()
    for signatures, kind in (brief, list), (full, dict):
        keys = {"serving_default": {"inputs": kind, "outputs": kind}}
        assert missing_keys(signatures, keys) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "nnexec.litert", "program.py"],
        ["-m", "nnexec.litert", "-m", "program"],
        ["-c", "import nnexec.litert; nnexec.litert.install(); import program"],
    ],
    ids=["script", "module", "install"],
)
def test_ways_to_switch(folder, arguments):
    (folder / "program.py").write_text(PROGRAM)
    assert subprocess.check_output([sys.executable, *arguments], text=True) == "True\nTrue\n"
