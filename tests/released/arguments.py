"""A valid value for each argument of each of the builder's operations.

Data tensors are `Data`. Nearly every axis has size 2, so that the shapes of any operation agree.
"""

import re
from typing import NamedTuple

import numpy as np

import nnexec


class Data(NamedTuple):
    array: np.ndarray
    scale: float = 0.0
    zero_point: int = 0
    type: str = ""  # where the dtype does not say it


def reals(*shape):
    """Stands for floats that are drawn for each argument."""
    return lambda rng: Data(rng.uniform(0.1, 1, shape).astype(np.float32))


def stored(dtype, shape, scale, zero_point=0, type=""):
    return lambda rng: Data(rng.integers(1, 100, shape).astype(dtype), scale, zero_point, type)


def _subgraph(operation, *constants):
    builder = nnexec.Builder()
    return builder.finish(builder.operation(operation, builder.input((1,)), *constants))


IMAGE, MATRIX, VECTOR = reals(2, 2, 2, 2), reals(2, 2), reals(2)
INDICES, FLAGS = Data(np.int32([0, 1])), Data(np.array([True, False]))
BOXES = Data(np.float32([[0, 0, 1, 1], [0, 0, 2, 2]]))
SIZES = Data(np.float32([[8, 8], [8, 8]]))
# Patterns for an operation and its arguments' names. The first match counts; where there is
# none, an argument takes its default.
VALUES = {
    "QUANTIZED_16BIT_LSTM": {
        "input|output_state": stored(np.uint8, (2, 2), 2**-7, 128),
        ".*weights": stored(np.uint8, (2, 2), 2**-7, 50),
        ".*bias": stored(np.int32, 2, 2**-14),
        "cell_state": stored(np.int16, (2, 2), 2**-11),
    },
    "QUANTIZED_LSTM": {
        "input|output_state": stored(np.int8, (2, 2), 2**-7),
        "cell_to.*|.*norm_weights": stored(np.int16, 2, 2**-7),
        ".*weights": stored(np.int8, (2, 2), 2**-7, type="TENSOR_QUANT8_SYMM"),
        ".*bias": stored(np.int32, 2, 0.0),
        "cell_state": stored(np.int16, (2, 2), 2**-11),
        ".*clip": 0.0,
        ".*scale": 2**-7,
        "hidden_zero_point": 1,
    },
    "SVDF": {"state": reals(2, 4), "rank": 1},
    ".*SEQUENCE.*": {"(aux_)?input": reals(2, 2, 2)},
    ".*(LSTM|RNN)|SVDF|FULLY_CONNECTED": {
        ".*(cell_to_.*|norm_weights|bias)": VECTOR,
        ".*(input|weights|state)": MATRIX,
    },
    ".*RNN": {"activation": 1},
    "DEPTHWISE_CONV_2D": {"weights": reals(1, 2, 2, 2)},
    "GROUPED_CONV_2D": {"weights": reals(2, 2, 2, 1)},
    ".*CONV_2D": {"weights": IMAGE, "bias": VECTOR, "output_shape": [2, 2, 2, 2]},
    "AXIS_ALIGNED_BBOX_TRANSFORM": {"deltas": reals(2, 4)},
    "BATCH_TO_SPACE_ND|SPACE_TO_BATCH_ND": {"block_shape": [2, 1], "paddings": [[0, 2], [1, 0]]},
    "BOX_WITH_NMS_LIMIT": {"scores": MATRIX, "boxes": Data(np.tile(BOXES.array, 2))},
    "DENSIFY": {
        "values": VECTOR,
        "traversal_order|formats": [0],
        "block_map": None,
        "dimensions": [2],
        "metadata": (None, None),
    },
    "DEPTH_TO_SPACE": {"input": reals(1, 2, 2, 4)},
    "DEQUANTIZE": {"input": stored(np.uint8, 2, 0.5)},
    "DETECTION_POSTPROCESSING": {
        "scores": reals(1, 2, 2),
        "deltas": reals(1, 2, 4),
        "anchors": reals(2, 4),
        "scale_.*": 2.0,
        "max_detections": 2,
    },
    ".*_LOOKUP": {"lookups|keys": INDICES, "values": MATRIX},
    "FILL": {"shape": [2, 3], "value": Data(np.array(1.5, np.float32))},
    "GENERATE_PROPOSALS": {"scores": IMAGE, "deltas": reals(2, 2, 2, 8), "anchors": BOXES},
    "GENERATE_PROPOSALS|ROI_.*": {"stride_.*": 1.0, "output_.*": 2, "min_size": 0.5},
    "HEATMAP_MAX_KEYPOINT": {"heatmaps": IMAGE},
    "IF": {
        "condition": Data(np.array([True])),
        "then_branch": lambda rng: _subgraph("NEG"),
        "else_branch": lambda rng: _subgraph("EXP"),
    },
    "WHILE": {
        "condition": lambda rng: _subgraph("LESS", [5.0]),
        "body": lambda rng: _subgraph("MUL", [2.0]),
    },
    "IF|WHILE": {"arguments": (reals(1),)},
    ".*(INSTANCE|RESPONSE)_NORMALIZATION": {
        "gamma|bias": 2.0,
        "beta": 0.75,
        "epsilon|alpha": 0.5,
        "radius": 1,
    },
    "LOGICAL_.*|REDUCE_A..": {"a|b|input": FLAGS},
    "LSH_PROJECTION": {"seeds": MATRIX, "weights": VECTOR, "projection": 2},
    "PRELU": {"alpha": VECTOR},
    "RANDOM_MULTINOMIAL": {"logits": MATRIX, "samples": 3, "seeds": Data(np.int32([1, 2]))},
    "REVERSE": {"axis": [1]},
    "SELECT": {"condition": FLAGS, "a|b": VECTOR},
    "SQUEEZE": {"input": reals(1, 2, 1)},
    ".*": {
        "input|a|b|base|exponent": IMAGE,
        "inputs": (IMAGE, IMAGE),
        "boxes": BOXES,
        "(batch_)?indices": INDICES,
        "image_sizes": SIZES,
        "axis|padding|k|filter_width|width": 1,
        "groups|count|block_size|filter_height|height": 2,
        "axes": [0],
        "(nms_)?score_threshold": 0.125,
        "iou_threshold|value|width_scale": 0.5,
        "height_scale": 2.0,
        "paddings": [[0, 1]] * 4,
        "begin": [0, 0, 0, 1],
        "size|strides": [1, 1, 2, 1],
        "end|multiples": [1, 2, 2, 2],
        "permutation": [0, 2, 1, 3],
        "shape": [4, 4],
    },
}


def arguments_of(signature):
    """By name, in NNAPI's order. A variadic argument is a tuple."""
    rng = np.random.default_rng(0)
    patterns = [
        pair
        for operations, values in VALUES.items()
        if re.fullmatch(operations, signature.operation)
        for pair in values.items()
    ]

    def made(value):
        if type(value) is tuple:
            return tuple(map(made, value))
        return value(rng) if callable(value) else value

    def value_of(operand):
        matches = (value for names, value in patterns if re.fullmatch(names, operand.name))
        return made(next(matches, operand.default))

    arguments = {operand.name: value_of(operand) for operand in signature.inputs}
    if "merge_outputs" in arguments:
        arguments["merge_outputs"] = signature.outputs[0].name == "output"
    return arguments
