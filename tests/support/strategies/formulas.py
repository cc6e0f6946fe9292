"""Elementwise operators and reductions beyond those of 8-bit convolutional networks."""

from dataclasses import replace

import numpy as np

from tests.support.layers import middle
from tests.support.strategies.drawing import QUANT8, REAL, centered, family, like, rms
from tests.support.strategies.elementwise import broadcast_shapes, operands
from tests.support.writer import Operator, Tensor, constant, type_code

QUANTIZED = (*QUANT8, "quant16")
_SIGNED = ("float32", "int8", "quant16")
_WHOLE = ("int32", "int64")


def _reals(draw, tensor):
    return centered(tensor, draw.fed[tensor]) * (tensor.scale or 1)


def _fitted(draw, kind, reals):
    """An output that holds most of `reals`."""
    if kind not in QUANTIZED:
        return draw.tensor((), kind)
    spread = rms(np.nan_to_num(reals, posinf=0, neginf=0)) or 1
    return draw.tensor((), kind, draw.scale(spread / 40, octaves=1))


def _refed(draw, tensor, values):
    return draw.feed(like(tensor, tensor.shape), values, constant=tensor.value is not None)


def _pair(draw, kind):
    return [draw.input(shape, kind) for shape in broadcast_shapes(draw)]


@family("ADD", "SUB", "MUL", types=("quant16", "int64"))
@family("ADD", "MUL", types=("int16", "float16"))
@family("MUL", types=("uint32", "complex64"))
@family("SQUARED_DIFFERENCE", types=("float32", "int32", "int8"))
def arithmetic(draw, name, kind):
    a, b = _pair(draw, kind)
    options = {}
    if name != "SQUARED_DIFFERENCE" and kind not in ("complex64", "uint32"):
        options = {"fused_activation_function": draw.activation()}
    elif name == "MUL":
        options = {"fused_activation_function": 0}
    if kind not in QUANTIZED:
        return Operator(name, [a, b], [like(a)], **options)
    x, y = _reals(draw, a), _reals(draw, b)
    output = _fitted(draw, kind, {"ADD": x + y, "SUB": x - y, "MUL": x * y}.get(name, (x - y) ** 2))
    larger = max(a.scale, b.scale)
    least = {"MUL": a.scale * b.scale, "SQUARED_DIFFERENCE": larger**2 / 16}.get(name, larger / 16)
    output = replace(output, scale=max(output.scale, least))  # LiteRT aborts far below it
    if name in ("ADD", "SUB"):
        options["pot_scale_int16"] = False
    return Operator(name, [a, b], [output], **options)


@family("ADD", "SUB", types=["shifted16"])
def by_shifts(draw, name, _):
    shape, coarse = draw.shape(), 2.0 ** -draw.integer(8, 15)
    scales = [coarse, coarse / 2 ** draw.integer(0, 5)][:: draw.choice(1, -1)]
    inputs = [draw.feed(Tensor(shape, np.int16, scale)) for scale in scales]
    options = {"fused_activation_function": draw.activation(), "pot_scale_int16": True}
    return Operator(name, inputs, [Tensor((), np.int16, coarse)], **options)


@family("DIV", types=(*QUANTIZED, "int32"))
@family("FLOOR_MOD", types=("float32", "int16", *_WHOLE, "plain_int8"))
@family("FLOOR_DIV", types=("int16", "plain_int8"))
def division(draw, name, kind):
    a, b = _pair(draw, kind)
    divisors = draw.fed[b] >> draw.integer(0, 28) if kind == "int32" else draw.fed[b]
    b = _refed(
        draw,
        b,
        np.where(
            np.isin(divisors - float(b.zero_point), (0, -1)),
            3 + (b.zero_point in (3, 4)) * 4,
            divisors,
        ),
    )
    if name != "DIV":
        return Operator(name, [a, b], [like(a)])
    output = like(a)
    if kind in QUANTIZED:
        # LiteRT's last shift must lie from 0 to 31 bits, which small numerators break.
        far = 60 if kind in QUANT8 else 20_000
        aside = a.zero_point + (far if a.zero_point <= middle(a.dtype) * (kind in QUANT8) else -far)
        a = _refed(draw, a, np.where(abs(centered(a, draw.fed[a])) < far, aside, draw.fed[a]))
        ratio = draw.scale(16 if kind in QUANT8 else 8192, octaves=1)
        output = replace(draw.tensor((), kind), scale=float(np.float32(a.scale / b.scale / ratio)))
    return Operator(name, [a, b], [output], fused_activation_function=draw.activation())


@family("POW", types=("float32", "int32"))
def power(draw, name, kind):
    base, exponent = _pair(draw, kind)
    if kind == "int32":
        base = _refed(draw, base, draw.fed[base] % 19 - 9)
        exponent = _refed(draw, exponent, draw.fed[exponent] % 9)
    return Operator(name, [base, exponent], [like(base)])


@family("MAXIMUM", "MINIMUM", types=("float32", *QUANTIZED, *_WHOLE))
@family("LOGICAL_AND", "LOGICAL_OR", types=["bool"])
@family("BITWISE_XOR", "RIGHT_SHIFT", types=("plain_int8", "int32", "uint16", "uint32"))
def of_one_type(draw, name, kind):
    a, b = operands(draw, kind)
    if name == "RIGHT_SHIFT":
        b = _refed(draw, b, draw.rng.integers(-2, 40, b.shape))
    return Operator(name, [a, b], [like(a)])


@family("ATAN2", types=("float32", "float64"))
@family("ADD_N", types=("float32", "int32"))
def of_one_shape(draw, name, kind):
    shape, count = draw.shape(), 2 if name == "ATAN2" else draw.integer(2, 5)
    inputs = [draw.input(shape, kind) for _ in range(count)]
    return Operator(name, inputs, [like(inputs[0])])


@family("EQUAL", "NOT_EQUAL", types=("bool",))
@family(
    *("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
    types=("float32", *QUANTIZED, *_WHOLE),
)
def comparison(draw, name, kind):
    a, b = operands(draw, kind)
    if kind in QUANTIZED:  # LiteRT defines no result for a scale of 1 or more
        a, b = (draw.feed(replace(x, scale=min(x.scale, 0.5)), draw.fed[x]) for x in (a, b))
    return Operator(name, [a, b], [Tensor((), np.bool_)])


@family("PRELU", types=(*REAL, "quant16"))
def prelu(draw, name, kind):
    source = draw.input(draw.shape(), kind)
    shape = [draw.choice(size, 1) for size in source.shape[draw.integer(0, 2) :]]
    slopes = draw.tensor(shape, "int8" if kind == "quant16" else kind, draw.scale(0.005))
    scale = draw.scale(source.scale * (256 if kind == "quant16" else 1)) if source.scale else None
    slopes = draw.feed(slopes, constant=draw.one_in(2))
    return Operator(name, [source, slopes], [draw.tensor((), kind, scale)])


@family("SIN", "COS", "FLOOR", "CEIL", "ROUND", "SQUARE", types=["float32"])
@family("NEG", types=(*_SIGNED, *_WHOLE))
@family("SIGN", types=("float32", "float64", "int32"))
@family("LOGICAL_NOT", types=["bool"])
@family("ABS", types=(*_SIGNED, "int16", "int32"))
@family("ELU", types=("float32", "int8"))
@family("GELU", "LEAKY_RELU", types=(*REAL, "quant16"))
@family("RELU_0_TO_1", types=REAL)
@family("RELU", "RELU6", types=["quant16"])
def of_any_number(draw, name, kind):
    source = draw.input(draw.shape(), kind)
    if (name, kind) == ("GELU", "float32"):  # LiteRT's far tail has no relative accuracy
        draw.feed(source, np.maximum(draw.fed[source], -2.5))
    scale = source.scale and source.scale * (256 if kind == "quant16" else 1)
    output = draw.tensor((), kind, scale and draw.choice(draw.scale(scale), scale))
    options = {
        "GELU": {"approximate": draw.one_in(2)},
        "LEAKY_RELU": {"alpha": draw.choice(0.2, 0.01, 0.0, 1.5, -0.3, draw.scale(0.2))},
    }
    return Operator(name, [source], [output], **options.get(name, {}))


@family("EXP", "LOG", "RSQRT", types=_SIGNED)
@family("SQRT", types=_SIGNED[1:])
def of_some_numbers(draw, name, kind):
    source = draw.input(draw.shape(), kind, draw.scale(0.008) if name == "EXP" else None)
    if kind != "float32" and "SQRT" in name:  # LiteRT refuses negative ones
        values = draw.fed[source]
        source = _refed(draw, source, np.maximum(np.maximum(values, ~values), source.zero_point))
    with np.errstate(all="ignore"):
        x = _reals(draw, source)
        reals = {"EXP": np.exp(x), "LOG": np.log(x), "SQRT": x**0.5, "RSQRT": x**-0.5}[name]
    return Operator(name, [source], [_fitted(draw, kind, reals)])


@family("LOGISTIC", "TANH", types=["quant16"])
def sigmoid16(draw, name, kind):
    source = draw.input(draw.shape(), kind, draw.scale(0.06, draw.choice(2, 9)))
    return Operator(name, [source], [replace(like(source), scale=2**-15)])


@family("QUANTIZE", "DEQUANTIZE", types=["quant16"])
def convert16(draw, name, kind):
    pairs = [("float32", kind), (kind, kind), (kind, "int8"), ("int8", kind), ("uint8", kind)]
    kinds = (kind, "float32") if name == "DEQUANTIZE" else draw.choice(*pairs)
    return Operator(name, [draw.input(draw.shape(), kinds[0])], [draw.tensor((), kinds[1])])


@family("QUANTIZE", "DEQUANTIZE", types=["channels"])
def convert_channels(draw, name, _):
    shape = (draw.integer(2, 5), *draw.shape(empty=False))[:: draw.choice(1, -1)]
    axis = draw.choice(*(k for k, size in enumerate(shape) if size > 1))
    source = Tensor(shape, np.int8, draw.scale(np.full(shape[axis], 0.03)), 0, axis)
    if name == "QUANTIZE":
        return Operator(name, [draw.input(shape, "float32")], [source])
    return Operator(name, [draw.feed(source, constant=draw.one_in(2))], [Tensor(())])


@family("FAKE_QUANT", types=["float32"])
def fake_quant(draw, name, kind):
    source, (low, high) = draw.input(draw.shape(), kind), draw.scale(np.array([2, 2]))
    options = {"min": draw.choice(-low, 0.0), "max": high, "num_bits": draw.integer(2, 16)}
    return Operator(name, [source], [like(source)], **options)


@family("BUCKETIZE", types=("float32", "int32"))
def bucketize(draw, name, kind):
    source = draw.input(draw.shape(), kind)
    boundaries = np.sort(draw.rng.integers(-8, 9, draw.integer(1, 9))).astype(np.float32) / 2
    return Operator(name, [source], [Tensor((), np.int32)], boundaries=boundaries)


@family("CAST", types=("complex64", "float16", "float64", "uint16", "uint32"))
def cast(draw, name, kind):
    source, target = (kind, draw.choice("float32", "int32", "bool"))[:: draw.choice(1, -1)]
    tensor = draw.tensor(draw.shape(), source)
    values = draw.values(tensor)
    draw.feed(tensor, abs(values) if source == "float32" else values)
    return Operator(name, [tensor], [draw.tensor((), target)])


@family("REAL", "IMAG", "COMPLEX_ABS", types=("complex64", "complex128"))
def complex_part(draw, name, kind):
    source = draw.input(draw.shape(), kind)
    return Operator(name, [source], [Tensor((), draw.fed[source].real.dtype.type)])


@family("RFFT2D", types=["float32"])
def rfft2d(draw, name, kind):
    lengths = constant([2 ** draw.integer(0, 3), 2 ** draw.integer(1, 8)], np.int32)
    source = draw.input(draw.shape(2, 4, empty=False), kind)
    return Operator(name, [source, lengths], [Tensor((), np.complex64)])


@family("SOFTMAX", types=("quant16", "widened"))
@family("LOG_SOFTMAX", "L2_NORMALIZATION", types=REAL)
def normalization(draw, name, kind):
    kind = draw.choice(*QUANT8) if kind == "widened" else kind
    source = draw.input(draw.shape(1, 4, empty=False), kind, draw.scale(0.05, 4))
    if name == "SOFTMAX":
        output = Tensor((), np.int16, *((2**-15, 0) if kind == "quant16" else (2**-16, -(2**15))))
        return Operator(name, [source], [output], beta=draw.choice(1.0, draw.scale(1)))
    output = like(source)
    if kind in QUANT8:
        scale, offset = (1 / 16, 127) if name == "LOG_SOFTMAX" else (1 / 128, 0)
        output = replace(output, scale=scale, zero_point=middle(source.dtype) + offset)
    return Operator(name, [source], [output])


@family("LOCAL_RESPONSE_NORMALIZATION", types=["float32"])
def local_response(draw, name, kind):
    """The window spans every channel, since LiteRT's leaves its last one out."""
    source = draw.input(draw.shape(4, 4), kind)
    bias, alpha, beta = draw.scale(np.array([1, 0.01, 0.5]))
    options = {"radius": source.shape[-1], "bias": bias, "alpha": alpha, "beta": beta}
    return Operator(name, [source], [like(source)], **options)


@family("MEAN", types=("quant16", *_WHOLE))
@family("SUM", "REDUCE_MAX", "REDUCE_MIN", types=("float32", *QUANTIZED, *_WHOLE))
@family("REDUCE_PROD", types=(*_SIGNED, *_WHOLE, "plain_int8", "plain_uint8", "int16", "bool"))
@family("REDUCE_ANY", "REDUCE_ALL", types=["bool"])
def reduction(draw, name, kind):
    shape = draw.shape(max_rank=6, empty=False)
    if name == "REDUCE_PROD":
        shape = tuple(min(size, 3) for size in shape[:3])
    axes = [draw.axis(shape) for _ in range(draw.integer(0, 4) if shape else 0)]
    source = draw.input(shape, kind)
    output, reduced = like(source), tuple({axis % len(shape) for axis in axes})
    if kind == "float32":
        draw.feed(source, abs(draw.fed[source]))  # a sum that cancels has no relative accuracy
    elif name == "MEAN" and kind == "int64":
        draw.feed(source, draw.fed[source] >> 20)
    elif name in ("MEAN", "SUM", "REDUCE_PROD"):
        combine = {"MEAN": np.mean, "SUM": np.sum, "REDUCE_PROD": np.prod}[name]
        if name == "REDUCE_PROD" and kind in QUANTIZED:  # LiteRT needs a multiplier below 128
            draw.feed(source, draw.rng.integers(*_limits(source), shape))
        with np.errstate(all="ignore"):
            output = _fitted(draw, kind, combine(_reals(draw, source), reduced))
    return Operator(name, [source, constant(axes, np.int32)], [output], keep_dims=draw.one_in(2))


def _limits(tensor):
    return np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max


@family("CUMSUM", types=("float32", *_WHOLE))
def cumsum(draw, name, kind):
    source = draw.input(draw.shape(1, empty=False), kind)
    axis = constant(draw.axis(source.shape), np.int32)
    options = {"exclusive": draw.one_in(2), "reverse": draw.one_in(2)}
    return Operator(name, [source, axis], [like(source)], **options)


@family("ARG_MAX", "ARG_MIN", types=["bool"])
def arg_extreme(draw, name, kind):
    source = draw.input(draw.shape(1, empty=False), kind)
    inputs = [source, constant(draw.axis(source.shape), np.int32)]
    return Operator(name, inputs, [Tensor((), np.int32)], output_type=type_code(np.int32))


@family("TOPK_V2", types=("float32", *QUANTIZED, *_WHOLE))
def top_k(draw, name, kind):
    source = draw.spiked_input(draw.shape(1, empty=False), kind)
    k = constant(draw.integer(1, source.shape[-1]), draw.choice(np.int32, np.int16))
    return Operator(name, [source, k], [like(source), Tensor((), draw.choice(np.int32, np.int16))])
