"""The ratios and bounds of the integer LSTMs."""

import numpy as np

from nnexec.arithmetic.fixedmath import ONE
from nnexec.ops.definitions.lstm import GATES, INPUT, NORM, PEEPHOLE, RECURRENT, IntegerLstm
from nnexec.ops.node import Node, Tensor

GATE_SCALE = 2.0**-12  # that of Q3
LARGEST_RATIO = 2**17  # any larger saturates as much


def lstm_ratios(node: Node[IntegerLstm]) -> dict[str, float]:
    """What rescales the products with each of the weights, by slot name, and the "hidden" values.

    They are formed in float32.
    """
    params, scales = node.params, node.named([np.float32(each.scale) for each in node.inputs])
    sources = {
        INPUT: scales["input"],
        RECURRENT: scales["output_state"],
        PEEPHOLE: np.float32(2.0 ** (params.cell_bits - 15)),
    }
    ratios = {"hidden": np.float32(2.0**-30 / params.hidden_scale)}
    for gate in GATES:
        target = np.float32(params.gate_scales.get(gate, GATE_SCALE))
        for part, source in sources.items():
            if (name := part.format(gate)) in scales:
                ratios[name] = scales[name] * source / target
        if (name := NORM.format(gate)) in scales:
            ratios[name] = scales[name] / np.float32(GATE_SCALE)
    if (name := "projection_weights") in scales:
        ratios[name] = scales[name] * np.float32(params.hidden_scale) / scales["output_state"]
    return {name: float(ratio) for name, ratio in ratios.items()}


def clip_steps(limit: float, tensor: Tensor) -> int:
    """A clip in the tensor's steps."""
    return int(min(float(np.float32(limit) / np.float32(tensor.scale)), ONE))


def norm_guard(weights: Tensor) -> int:
    """What a file's layer norm takes for a variance of 0."""
    return int(np.float32(min(10_000 * weights.scale, 2**30)))
