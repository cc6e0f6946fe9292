"""Chains of operations that provoke the native driver's passes, in the forms that might fool them.

A link takes a tensor and returns operators; the last one's output goes on to the next link.
"""

import math
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from tests.support.layers import (
    activations,
    calibrated,
    conv_2d,
    depthwise_conv_2d,
    fully_connected,
    middle,
)
from tests.support.strategies.drawing import Case, Draw, dtype_of, like
from tests.support.writer import NONE, SAME, VALID, Operator, constant

_MAX_RANK = 6
_MAX_SIZE = 20_000


def _rescaled(draw, x, shape=None):
    """A tensor of the same type and of about the same range."""
    shape = x.shape if shape is None else shape
    return draw.tensor(shape, np.dtype(x.dtype).name, draw.scale(x.scale or 1, 1))


def _as_image(x):
    """Operators that give it four axes, and the result."""
    if len(x.shape) == 4:
        return [], x
    *outer, height, width, channels = (1, 1, 1, *x.shape)
    image = like(x, (math.prod(outer), height, width, channels))
    return [Operator("RESHAPE", [x, constant(image.shape, np.int32)], [image])], image


def _sometimes_fed(draw, layer):
    """At times its weights arrive at run time."""
    weights = layer.inputs[1]
    if draw.rng.random() < 0.15:
        layer.inputs[1] = draw.feed(replace(weights, value=None), weights.value)
    return layer


def _windowed(draw, image):
    kernel, stride, dilation = draw.choice(3, 1, 2), draw.choice(1, 1, 2), draw.choice(1, 1, 2)
    fits = min(image.shape[1:3]) > (kernel - 1) * dilation
    window = kernel, stride, dilation, draw.choice(VALID, SAME) if fits else SAME, draw.activation()
    if draw.one_in(2):
        layer = depthwise_conv_2d(image, *window, multiplier=draw.choice(1, 1, 2))
    else:
        layer = conv_2d(image, draw.integer(1, 40), *window)
    return _sometimes_fed(draw, layer)


def convolution(draw, x):
    reshape, image = _as_image(x)
    return [*reshape, _windowed(draw, image)]


def transposed_convolution(draw, x):
    reshape, image = _as_image(x)
    batch, height, width, depth = image.shape
    kernel, stride = draw.integer(1, 3), draw.choice(2, 1) if height * width < 200 else 1
    shape = batch, height * stride, width * stride, draw.integer(1, 20)
    weights, bias, output = calibrated(image, (shape[3], kernel, kernel, depth), 0, shape, NONE)
    inputs = [constant(shape, np.int32), weights, image, bias]
    options = {"padding": SAME, "stride_h": stride, "stride_w": stride}
    return [*reshape, _sometimes_fed(draw, Operator("TRANSPOSE_CONV", inputs, [output], **options))]


def dense(draw, x):
    layer = fully_connected(x, draw.integer(1, 40), draw.activation())
    if draw.one_in(2):
        layer.options["keep_num_dims"] = True
        layer.outputs = [like(layer.outputs[0], (*x.shape[:-1], layer.inputs[1].shape[0]))]
    return [_sometimes_fed(draw, layer)]


def matmul(draw, x):
    if x.dtype == np.uint8 or not 2 <= len(x.shape) <= 4:
        return dense(draw, x)
    columns = draw.integer(1, 40)
    axes = (1,) * draw.integer(0, 3)
    shape = (*np.broadcast_shapes(axes, x.shape[:-2]), x.shape[-2], columns)
    weights_shape = (*axes, x.shape[-1], columns)
    weights, _, output = calibrated(x, weights_shape, len(axes) + 1, shape, NONE, per_channel=False)
    weights = draw.feed(replace(weights, value=None), weights.value, constant=draw.one_in(2))
    return [Operator("BATCH_MATMUL", [x, weights], [output], adj_x=False)]


def product(draw, x):
    return draw.choice(transposed_convolution, convolution, dense, matmul)(draw, x)


def unary(draw, x):
    name = draw.choice("HARD_SWISH", "RELU", "RELU6", "QUANTIZE" if x.scale else "NEG")
    return [Operator(name, [x], [_rescaled(draw, x)])]


def _binary(draw, terms):
    shape = np.broadcast_shapes(*(each.shape for each in terms))
    output = _rescaled(draw, max(terms, key=lambda each: each.scale or 0), shape)
    name, order = draw.choice("MUL", "ADD", "SUB"), draw.choice(1, -1)
    return Operator(name, terms[::order], [output], fused_activation_function=draw.activation())


def with_one_number(draw, x):
    """The number often has more axes than the tensor, and gives them to the result."""
    rank = min(len(x.shape) + draw.choice(1, 2, 0, -len(x.shape)), _MAX_RANK)
    steps = draw.choice(20, -15, 7)
    value = np.full((1,) * rank, x.zero_point + steps if x.scale else steps / 16)
    if x.scale:
        value = value.clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return [_binary(draw, [x, replace(x, shape=value.shape, value=value.astype(x.dtype))])]


def elementwise(draw, x):
    return draw.choice(with_one_number, unary)(draw, x)


def fork(draw, x):
    """Two functions of one tensor, which may differ in rank, meet again."""
    left, right = elementwise(draw, x), elementwise(draw, x) if draw.one_in(2) else []
    return [*left, *right, _binary(draw, [left[0].outputs[0], right[0].outputs[0] if right else x])]


def silu(draw, x):
    gate = replace(x, scale=1 / 256, zero_point=middle(x.dtype) - 128) if x.scale else replace(x)
    factors = [x, gate][:: draw.choice(1, -1)]
    return [
        Operator("LOGISTIC", [x], [gate]),
        Operator("MUL", factors, [_rescaled(draw, x)], fused_activation_function=draw.activation()),
    ]


def padded_convolution(draw, x):
    """At times the padding is of other axes, or not of zeros, and must stay."""
    reshape, image = _as_image(x)
    margins = draw.rng.integers(0, 4, (4, 2), np.int32)
    margins[[0, 3]] *= draw.one_in(6)
    padded = like(image, (image.shape + margins.sum(1)).tolist())
    pad = Operator("PAD", [image, constant(margins)], [padded])
    if draw.one_in(6):
        value = replace(image, shape=(), value=np.array(9, image.dtype))
        pad = Operator("PADV2", [*pad.inputs, value], [padded])
    return [*reshape, pad, _windowed(draw, padded)]


def transpose(draw, x):
    order = draw.rng.permutation(len(x.shape))
    output = like(x, [x.shape[axis] for axis in order])
    return [Operator("TRANSPOSE", [x, constant(order, np.int32)], [output])]


_LINKS = (product, elementwise, fork, silu, padded_convolution, transpose)
BYTES, REAL = ("int8", "uint8"), ("int8", "uint8", "float32")
# For each pass, the types that it takes and links that provoke it.
PROVOKING = {
    "table_chains": (BYTES, [elementwise, fork]),
    "merged_silu": (("float32",), [with_one_number, silu]),
    "output_tables": (BYTES, [product, elementwise]),
    "absorbed_padding": (REAL, [padded_convolution, elementwise]),
    "merged_transposes": (REAL, [transpose, transpose]),
    "layer_tails": (("float32",), [convolution, unary, fork]),
    "unsigned_activations": (("int8",), [convolution, elementwise, dense]),
}


@st.composite
def chains(draw, optimization):
    """The links that provoke the pass, between others of any kind."""
    draw, (kinds, provoking) = Draw(draw, beyond_litert=True), PROVOKING[optimization]
    shape = draw.choice(1, 1, 2), draw.integer(1, 9), draw.integer(1, 9), draw.integer(1, 40)
    x, operators = draw.feed(activations(shape, dtype_of(draw.choice(*kinds)))), []
    before, after = ([draw.choice(*_LINKS) for _ in range(draw.integer(0, 2))] for _ in "ba")
    for link in *before, *provoking, *after:
        if math.prod(x.shape) <= _MAX_SIZE:
            operators += link(draw, x)
            (x,) = operators[-1].outputs
    return Case(operators, draw.fed)
