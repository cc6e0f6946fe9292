"""The parts of transformers, in the forms that converters write."""

import math
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from nnexec.drivers.native.layers import blocking
from tests.support.layers import random_inputs
from tests.support.writer import Operator, Tensor, constant, outputs_of, subbyte, write

_ACTIVATED = ("ADD", "SUB", "MUL", "DIV")


class Net:
    """Each method adds operators, and returns the last one's float32 output."""

    def __init__(self, seed=0):
        self.operators, self.rng, self.also_returned = [], np.random.default_rng(seed), []

    @property
    def content(self):
        outputs = dict.fromkeys([*outputs_of(*self.operators), *self.also_returned])
        return write(*self.operators, outputs=list(outputs))

    def inputs(self):
        return random_inputs(*self.operators)

    def noise(self, *shape):
        return constant(self.rng.standard_normal(shape), np.float32)

    def add(self, name, inputs, shape, **options):
        self.operators.append(Operator(name, inputs, [Tensor(tuple(shape))], **options))
        return self.operators[-1].outputs[0]

    def __call__(self, name, *inputs, **options):
        """An elementwise operation. A number becomes a constant."""
        inputs = [k if isinstance(k, Tensor) else constant(k, np.float32) for k in inputs]
        if name in _ACTIVATED:
            options.setdefault("fused_activation_function", 0)
        return self.add(name, inputs, np.broadcast_shapes(*(k.shape for k in inputs)), **options)

    def reshape(self, x, *shape):
        return self.add("RESHAPE", [x, constant(shape, np.int32)], shape)

    def transpose(self, x, *order):
        return self.add("TRANSPOSE", [x, constant(order, np.int32)], (x.shape[k] for k in order))

    def broadcast(self, x, *shape):
        return self.add("BROADCAST_TO", [x, constant(shape, np.int32)], shape)

    def columns(self, x, first, count):
        begin, shape = [0] * (len(x.shape) - 1) + [first], (*x.shape[:-1], count)
        return self.add("SLICE", [x, constant(begin, np.int32), constant(shape, np.int32)], shape)

    def join(self, parts, axis=-1):
        shape = list(parts[0].shape)
        shape[axis] = sum(each.shape[axis] for each in parts)
        return self.add("CONCATENATION", parts, shape, axis=axis)

    def mean(self, x, axes=(-1,), keep_dims=True):
        shape = np.zeros(x.shape).sum(axes, keepdims=keep_dims).shape
        return self.add("MEAN", [x, constant(axes, np.int32)], shape, keep_dims=keep_dims)

    def matmul(self, a, b, adj_y=False):
        shape = *np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1 - adj_y]
        return self.add("BATCH_MATMUL", [a, b], shape, adj_x=False, adj_y=adj_y)

    def dense(self, x, weights, bias=None, **options):
        shape = math.prod(x.shape[:-1]), weights.shape[0]
        return self.add("FULLY_CONNECTED", [x, weights, bias], shape, **options)

    def integer_weights(self, shape, bits=8, block=None, per_channel=True):
        values = self.rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)
        scales = self.rng.uniform(0.5, 2, shape[0] if per_channel else 1) / 2**bits
        if block:
            grid = self.rng.uniform(0.5, 2, (shape[0], shape[1] // block)) / 2**bits
            scales = constant(grid, np.float16)
        if bits == 8:
            return constant(values, np.int8, scales, block=block)
        return subbyte(values, f"INT{bits}", scales, block=block)


def rms_norm(net, shape=(1, 5, 40), square="MUL", reshaped=False):
    x = Tensor(shape)
    others = [net.reshape(x, 1, *shape)] if reshaped else {"MUL": [x], "POW": [2]}.get(square, [])
    squares = net(square, x, *others)
    variance = net("ADD", net.mean(squares, keep_dims=False), 1e-6)
    factor = net("RSQRT", net.reshape(variance, *shape[:-1], 1))
    return net("MUL", net("MUL", x, factor), net.noise(shape[-1]))


def shifted_norm(net, shape=(1, 11, 40)):
    """As litert-torch writes it."""
    x, axes = Tensor(shape), (0, len(shape) - 1) if shape[0] == 1 else (-1,)

    def column(values):
        return net.reshape(values, *shape[:-1], 1)

    mean = net.mean(x, axes, False)
    variance = net.mean(net("SQUARED_DIFFERENCE", x, column(mean)), axes, False)
    factor = net("RSQRT", net("ADD", variance, 1e-12))
    shift = net("SUB", 0, net("MUL", factor, mean))
    y = net("ADD", net("MUL", x, column(factor)), column(shift))
    return net("ADD", net("MUL", y, net.noise(shape[-1])), net.noise(shape[-1]))


def centered_norm(net, shape=(3, 3, 19)):
    x = Tensor(shape)
    centered = net("SUB", x, net.mean(x))
    factor = net("RSQRT", net("ADD", 1e-5, net.mean(net("MUL", centered, centered))))
    return net("ADD", net.noise(shape[-1]), net("MUL", factor, centered))


def folded_norm(net, shape=(9, 33)):
    """As Keras 2 writes it."""
    x = Tensor(shape)
    mean = net.mean(x)
    factor = net("RSQRT", net("ADD", net.mean(net("SQUARED_DIFFERENCE", x, mean)), 1e-3))
    scales = net("MUL", factor, net.noise(shape[-1]))
    shift = net("SUB", net.noise(shape[-1]), net("MUL", mean, scales))
    return net("ADD", net("MUL", x, scales), shift)


def gained_norm(net, shape=(1, 6, 21)):
    """As Keras 3 writes it."""
    x = Tensor(shape)
    mean = net.mean(x)
    factor = net("RSQRT", net("ADD", net.mean(net("SQUARED_DIFFERENCE", x, mean)), 1e-3))
    scaled = net("MUL", net("SUB", x, mean), net("MUL", factor, net.noise(shape[-1])))
    return net("ADD", scaled, net.noise(shape[-1]))


def _heads(net, shape):
    """[batch, heads, rows, depth], from some columns of a layer's output."""
    batch, heads, rows, depth = shape
    rows_first = net.columns(Tensor((batch, rows, heads * depth + 5)), 3, heads * depth)
    return net.transpose(net.reshape(rows_first, batch, rows, heads, depth), 0, 2, 1, 3)


def rotary_by_halves(net, shape=(2, 3, 5, 22)):
    rows, half = _heads(net, shape), shape[-1] // 2
    cos, sin = Tensor((shape[2], half)), Tensor((1, shape[2], half))
    x, y = net.columns(rows, 0, half), net.columns(rows, half, half)
    first = net("SUB", net("MUL", x, cos), net("MUL", y, sin))
    second = net("ADD", net("MUL", y, cos), net("MUL", sin, x))
    return net.transpose(net.join([first, second]), 0, 2, 1, 3)


def rotary_by_rows(net, shape=(1, 3, 4, 16), negate="MUL"):
    rows, half = _heads(net, shape), shape[-1] // 2
    cos, sin = Tensor((1, *shape[2:])), Tensor((1, *shape[2:]))
    x, y = net.columns(rows, 0, half), net.columns(rows, half, half)
    turned = net.join([net(negate, y, *[-1] * (negate == "MUL")), x])
    return net("ADD", net("MUL", rows, cos), net("MUL", turned, sin))


def gated(net, shape=(3, 700), curve="SILU", **options):
    x = Tensor(shape)
    gate = net("MUL", x, net("LOGISTIC", x)) if curve == "SILU" else net(curve, x, **options)
    return net("MUL", gate, Tensor(shape))


def scaled_residual(net, shape=(2, 3, 37)):
    return net("ADD", net("MUL", Tensor(shape), net.noise(shape[-1])), Tensor(shape))


def undone_transpose(net):
    planes = net.reshape(net.transpose(Tensor((1, 4, 5, 7)), 0, 3, 1, 2), 1, 7, 20)
    return net.transpose(net("GELU", planes, approximate=False), 0, 2, 1)


def three_projections(net):
    x = Tensor((5, 64))
    for bits in 8, 4, 8:
        last = net.dense(x, net.integer_weights((24, 64), bits), asymmetric_quantize_inputs=False)
    return last


# By name: the optimization, a word of the steps that it makes, and the function that adds it.
PATTERNS = {
    "rms": ("normalization", "rms_normalization", rms_norm),
    "rms_of_one_row": ("normalization", "rms_normalization", partial(rms_norm, shape=(1, 1, 7))),
    "rms_reshaped": ("normalization", "rms_", partial(rms_norm, shape=(6, 6), reshaped=True)),
    "rms_by_pow": ("normalization", "rms_normalization", partial(rms_norm, square="POW")),
    "rms_by_square": ("normalization", "rms_", partial(rms_norm, shape=(8, 8), square="SQUARE")),
    "shifted": ("normalization", "layer_normalization", shifted_norm),
    "shifted_square": ("normalization", "layer_", partial(shifted_norm, shape=(1, 16, 16))),
    "centered": ("normalization", "layer_normalization", centered_norm),
    "gained": ("normalization", "layer_normalization", gained_norm),
    "folded": ("normalization", "layer_normalization", folded_norm),
    "rotary_by_halves": ("rotary_embedding", "rotary", rotary_by_halves),
    "rotary_by_rows": ("rotary_embedding", "rotary", rotary_by_rows),
    "rotary_by_neg": ("rotary_embedding", "rotary", partial(rotary_by_rows, negate="NEG")),
    "rotary_of_one_row": (
        "rotary_embedding",
        "rotary",
        partial(rotary_by_rows, shape=(1, 1, 1, 6)),
    ),
    "rotary_of_a_long_row": (
        *("rotary_embedding", "rotary"),
        partial(rotary_by_halves, shape=(1, 1, 1, 2100)),
    ),
    "swiglu": ("gated_activations", "gated_silu", gated),
    "geglu": ("gated_activations", "gated_gelu", partial(gated, curve="GELU", approximate=True)),
    "glu": ("gated_activations", "gated", partial(gated, shape=(9,), curve="LOGISTIC")),
    "scaled_residual": ("multiply_add", "multiply_add", scaled_residual),
    "one_row_residual": ("multiply_add", "multiply_add", partial(scaled_residual, shape=(1, 33))),
    "undone_transpose": ("merged_transposes", "gelu", undone_transpose),
    "three_projections": ("shared_quantization", "dynamic_range", three_projections),
}


def built(add, *arguments, **options):
    net = Net()
    add(net, *arguments, **options)
    return net


class Shape(NamedTuple):
    batch: int = 1
    heads: int = 2  # of K and V
    group: int = 1  # the query heads of each
    rows: int = 20
    keys: int = 50
    depth: int = 16
    value_depth: int = 12


LAYOUTS = ("heads_first", "keys_first", "depth_first")  # of K and V
GROUPINGS = ("rows", "repeats", "broadcast")


def _matrices(net, shape, depth, layout, name):
    """[batch, heads, keys, depth], or with the last two swapped, and whether they are."""
    batch, heads, keys = shape.batch, shape.heads, shape.keys
    if layout == "keys_first":
        return net.transpose(Tensor((batch, keys, heads, depth), name=name), 0, 2, 1, 3), False
    swaps = layout == "depth_first"
    return Tensor((batch, heads, *(keys, depth)[:: -1 if swaps else 1]), name=name), swaps


def attention(net, shape, layouts=LAYOUTS[:2], grouping="rows", scaled="queries", mask=None):
    """`mask` is the shape of one that broadcasts to [batch, 1, rows, keys]. Inputs are named."""
    batch, heads, group, rows, keys, depth, value_depth = shape
    q = net.transpose(Tensor((batch, rows, heads * group, depth), name="q"), 0, 2, 1, 3)
    (k, k_swaps), (v, v_swaps) = (
        _matrices(net, shape, *each)
        for each in zip((depth, value_depth), layouts, "kv", strict=True)
    )
    mask = mask and Tensor(mask, name="mask")
    if scaled in ("queries", "both"):
        q = net("MUL", q, depth ** (-0.5 if scaled == "queries" else -0.25))
    if scaled == "both":
        k = net("MUL", depth**-0.25, k)
    if grouping == "rows":
        q = net.reshape(q, batch, heads, group * rows, depth)
        mask = net.join([mask] * group, -2) if mask and mask.shape[-2] > 1 else mask
    else:
        k, v = (net.reshape(each, batch, heads, 1, *each.shape[2:]) for each in (k, v))
    if grouping == "repeats":
        k, v = (net.broadcast(each, batch, heads, group, *each.shape[3:]) for each in (k, v))
        q, k, v = (net.reshape(each, batch * heads * group, *each.shape[-2:]) for each in (q, k, v))
    elif grouping == "broadcast":
        q = net.reshape(q, batch, heads, group, rows, depth)
    scores = products = net.matmul(q, k, adj_y=not k_swaps)
    if grouping != "rows":
        scores = net.reshape(scores, batch, heads * group, rows, keys)
    if scaled == "scores":
        scores = net("DIV", scores, depth**0.5)
    weights = net("SOFTMAX", net("ADD", scores, mask) if mask else scores, beta=1.0)
    mixed = net.matmul(net.reshape(weights, *products.shape), v, adj_y=v_swaps)
    mixed = net.transpose(net.reshape(mixed, batch, heads * group, rows, value_depth), 0, 2, 1, 3)
    return net.reshape(mixed, batch * rows, heads * group * value_depth)


def as_if_large():
    """Within this context, a small model's weights are read as those of a large one are, in
    several streams on any CPU."""
    return patch.multiple(blocking, CACHED_BYTES=0, SPREADS_READS=True)


def large_layer(net, rows, shape, form, bias=None, **quantization):
    """`form` is "float32", "float16", "dynamic" or "weight_only"."""
    if form == "float16":
        weights = constant(net.rng.standard_normal(shape), np.float16)
    else:
        weights = (
            net.noise(*shape) if form == "float32" else net.integer_weights(shape, **quantization)
        )
    if form in ("float16", "weight_only"):
        weights = net.add("DEQUANTIZE", [weights], shape)
    return net.dense(Tensor((rows, shape[1])), weights, bias, asymmetric_quantize_inputs=rows > 2)


def one_of_each():
    """Nets that between them reach every kernel for transformers, `as_if_large`."""
    yield from (built(add) for *_, add in PATTERNS.values())
    yield built(attention, Shape(), mask=(20, 50))
    yield from (built(large_layer, 2, (256, 256), form) for form in ("float16", "dynamic"))
