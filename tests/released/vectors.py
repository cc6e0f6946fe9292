"""A file of test vectors that uses every key of the format."""

import base64
import json

import numpy as np


def _operand(kind, lifetime, values, **keys):
    data = base64.b64encode(values.tobytes()).decode()
    return {"type": kind, "dimensions": values.shape, "lifetime": lifetime, "data": data, **keys}


def _case(name, operands, **keys):
    graph = {
        "operands": operands,
        "operations": [{"type": "DEQUANTIZE", "inputs": [0], "outputs": [1]}],
        "inputs": [0],
        "outputs": [1],
    }
    return json.dumps({"name": name, "subgraphs": [graph], **keys}) + "\n"


def _result(*values, **keys):
    return _operand("TENSOR_FLOAT32", "SUBGRAPH_OUTPUT", np.float32([values]), **keys)


_BYTES = _operand(
    "TENSOR_QUANT8_ASYMM", "SUBGRAPH_INPUT", np.uint8([[3, 5]]), scale=0.5, zero_point=1
)
_CHANNELS = _operand(
    "TENSOR_QUANT8_SYMM_PER_CHANNEL",
    "SUBGRAPH_INPUT",
    np.int8([[3, 5]]),
    channel_scales=[1, 2],
    channel_dim=1,
)
# But for "plain", each case passes only if its optional keys are read.
PASSING = (
    _case("plain", [_BYTES, _result(1, 2)], min_version="V1_0", multinomial_tolerance=0)
    + _case("channels", [_CHANNELS, _result(3, 10)])
    + _case("relaxed", [_BYTES, _result(1, 2.001)], relaxed=True)
    + _case("ignored", [_BYTES, _result(7, 7, ignored=True)])
    + _case("refused", [_BYTES, _result(1, 2, 3)], expect_failure=True)
)
FAILING = _case("wrong", [_BYTES, _result(7, 7)])
MODES = [
    *("general", "dynamic-shape", "insufficient-size", "padded-pools"),
    *("device-buffers", "reuse", "coupling", "loop-timeout"),
]
