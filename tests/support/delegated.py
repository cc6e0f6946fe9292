"""Default LiteRT, with its XNNPACK delegate, for the operators that the oracle lacks."""

import numpy as np


def run_delegated(content, inputs):
    """It runs in this process, so the model must be valid."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
        if array.size:
            interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [
        np.asarray(interpreter.get_tensor(each["index"]))
        if each["shape"].all()
        else np.empty(each["shape"], each["dtype"])
        for each in interpreter.get_output_details()
    ]
