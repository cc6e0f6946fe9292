"""Convolutions and matrix products."""

import math
from dataclasses import replace

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from tests.support.layers import convolution, window
from tests.support.strategies.drawing import REAL, centered, family
from tests.support.writer import SAME, VALID, Operator, Tensor, constant, subbyte

_TYPES = (*REAL, "per_channel", "16x8", "hybrid")
_MAX_MACS = 20_000_000


def _input(draw, shape, kind):
    if kind in ("16x8", "16x16"):
        return draw.feed(Tensor(shape, np.int16, float(draw.scale(1e-4))))
    if kind == "hybrid":  # of one sign too, and with rows of zeros
        values = draw.values(Tensor(shape))
        values = draw.choice(values, values, abs(values), -abs(values), values + 3)
        kept = draw.rng.random((*shape[:-1], 1)) < draw.choice(1, 1, 1, 0.5)
        return draw.feed(Tensor(shape), values * kept)
    return draw.input(shape, "int8" if kind == "per_channel" else kind)


def _symmetric(draw, shape, axis, dtype=np.int8, per_channel=True):
    """Constant weights with one scale, or with one for each channel."""
    limit = np.iinfo(dtype).max
    scales = draw.scale(np.full(shape[axis] if per_channel else 1, 0.008))
    values = draw.values(Tensor(shape, dtype)).clip(-limit, limit)
    return constant(values, dtype, scales, 0, axis)


def _wide_operands(draw, kind, source, shape, axis, output_shape, narrow):
    """For an int16 input. With `narrow`, the bias and the sums are int32."""
    dtype = np.int16 if kind == "16x16" else np.int8
    weights = _symmetric(draw, shape, axis, dtype, kind == "16x8" and not draw.one_in(4))
    rows = np.moveaxis(weights.value, axis, 0).reshape(shape[axis], -1).astype(float)
    biases, spread = _biases(draw, source, rows)
    ratio = 2.0 ** draw.integer(-30, 3) if draw.one_in(8) else 8000 / max(spread.mean(), 2000)
    scale = draw.scale(source.scale * np.mean(weights.scale) / ratio, octaves=1)
    if biases is not None:
        stored = biases.clip(-(2**31), 2**31 - 1) if narrow else biases
        biases = constant(stored, np.int32 if narrow else np.int64, weights.scale * source.scale)
    return weights, biases, Tensor(output_shape, np.int16, float(scale))


def _sums(draw, kind):
    """The option that gives int16 inputs an int32 bias."""
    narrow = kind == "16x8" and draw.one_in(3)
    return {"quantized_bias_type": TensorType.INT32} if narrow else {}


def _biases(draw, source, rows):
    """Biases for these centered rows of weights, and how far the sums then spread."""
    inputs = centered(source, draw.fed[source]) if draw.fed[source].size else np.zeros(1)
    offsets, spread = inputs.mean() * rows.sum(1), inputs.std() * np.linalg.norm(rows, axis=1)
    style = draw.pick({"centering": 4, "none": 1, "huge": 1})
    if style == "none":
        return None, spread + abs(offsets)
    if style == "huge":
        limit = 2**31 - 1 - (0 if draw.beyond_litert else 255 * int(abs(rows).sum(1).max()))
        biases = np.clip(draw.rng.normal(0, 2.0 ** draw.integer(20, 31), len(rows)), -limit, limit)
    else:
        biases = draw.rng.normal(-offsets, spread / 2 + 1)
    return biases.round(), spread + abs(offsets + biases)


def _operands(draw, kind, source, shape, axis, output_shape, narrow=False, per_channel=False):
    """Weights, bias and output, with scales fitted to the sums."""
    if source.dtype == np.int16:
        return _wide_operands(draw, kind, source, shape, axis, output_shape, narrow)
    if source.scale is None:
        bias = None if draw.one_in(5) else draw.feed(Tensor((shape[axis],)), constant=True)
        if kind == "hybrid":
            weights = _symmetric(draw, shape, axis, np.int8, per_channel or not draw.one_in(3))
            return weights, bias, Tensor(output_shape)
        weights = draw.rng.normal(0, math.sqrt(shape[axis] / math.prod(shape)), shape)
        return constant(weights, np.float32), bias, Tensor(output_shape)
    asymmetric = kind == "uint8" or (kind == "int8" and len(shape) == 2 and draw.one_in(4))
    zero_point = draw.zero_point(source.dtype) if asymmetric else 0
    weights = draw.feed(Tensor(shape, source.dtype, None, zero_point, axis), constant=True)
    rows = np.moveaxis(centered(weights, weights.value), axis, 0).reshape(shape[axis], -1)
    biases, spread = _biases(draw, source, rows)
    highest = 8 if draw.beyond_litert else min(8, 26 - math.ceil(math.log2(spread.max() + 1)))
    ratio = draw.ratio(spread if kind == "per_channel" else spread.mean(), highest=highest)
    output = draw.tensor(output_shape, np.dtype(source.dtype).name)
    scales = draw.scale(ratio * output.scale / source.scale, octaves=1)
    bias = None if biases is None else constant(biases, np.int32, scales * source.scale)
    return replace(weights, scale=scales), bias, output


def _geometry(draw):
    """Kernel, stride and dilation: mostly the square ones that networks use."""
    if draw.one_in(3):
        return [(draw.integer(1, high), draw.integer(1, high)) for high in (7, 4, 3)]
    sizes = draw.choice(3, 3, 1, 5), draw.choice(1, 1, 2), draw.choice(1, 1, 1, 1, 2)
    return [(size, size) for size in sizes]


@family("CONV_2D", "DEPTHWISE_CONV_2D", types=_TYPES)
def convolutions(draw, name, kind):
    kernel, stride, dilation = _geometry(draw)
    padding, depth = draw.choice(SAME, SAME, VALID), draw.channels()
    if name == "CONV_2D":
        groups = draw.choice(1, 1, 1, 1, 1, 1, 2, 3)
        depth, channels = -(-depth // groups) * groups, -(-draw.channels() // groups) * groups
        shape, axis = (channels, *kernel, depth // groups), 0
    else:
        shape, axis = (1, *kernel, depth * draw.choice(1, 1, 1, 1, 1, 2, 3, 8)), 3
    batch, height, width, _ = draw.image_shape(depth)
    affordable = _MAX_MACS // (math.prod(shape) * max(batch, 1))
    height, width = min(height, affordable // width + 1), min(width, affordable + 1)
    if padding == VALID:
        height, width = (
            height + (kernel[0] - 1) * dilation[0],
            width + (kernel[1] - 1) * dilation[1],
        )
    batch = max(batch, int(kind == "hybrid"))  # LiteRT refuses to quantize an empty batch
    image = _input(draw, (batch, height, width, depth), kind)
    pixels, _ = window(image, kernel, stride, dilation, padding)
    sums = _sums(draw, kind) if name == "CONV_2D" else {}
    # LiteRT reads a scale for each channel of hybrid weights that are grouped or depthwise.
    per_channel, target = axis or shape[3] != depth, (*pixels, shape[axis])
    weights, bias, output = _operands(draw, kind, image, shape, axis, target, sums, per_channel)
    if bias is None and (name == "CONV_2D" or kind == "hybrid") and not draw.beyond_litert:
        scale = image.scale and weights.scale * image.scale
        dtype = np.int64 if kind == "16x8" and not sums else np.int32
        bias = constant(np.zeros(shape[axis]), np.float32 if scale is None else dtype, scale)
    tensors = [image, weights, *filter(None, [bias]), output]
    operator = convolution(name, tensors, stride, dilation, padding, draw.activation())
    operator.options |= sums
    return operator


@family("TRANSPOSE_CONV", types=_TYPES)
def transposed(draw, name, kind):
    kernel, stride, _ = _geometry(draw)
    padding, depth, channels = draw.choice(SAME, VALID), draw.channels(), draw.integer(1, 40)
    size = [draw.integer(1, 12) + (taps - 1) * (padding == VALID) for taps in kernel]
    target = (draw.choice(1, 1, 2), *size, channels)
    pixels, options = window(Tensor(target), kernel, stride, padding=padding)
    image, sums = _input(draw, (*pixels, depth), kind), _sums(draw, kind)
    shape = (channels, *kernel, depth)
    weights, bias, output = _operands(draw, kind, image, shape, 0, target, bool(sums))
    wanted = draw.feed(Tensor((4,), np.int32), target, draw.beyond_litert or not draw.one_in(4))
    inputs = [wanted, weights, image, *filter(None, [bias])]
    options |= sums | {"fused_activation_function": draw.activation()}
    return Operator(name, inputs, [output], **options)


@family("FULLY_CONNECTED", types=(*_TYPES, "16x16"))
def fully_connected(draw, name, kind):
    depth = draw.integer(500, 1300) if draw.one_in(6) else draw.channels()
    units, keep_dims = draw.channels(), draw.one_in(3)
    rows = draw.choice((1,), (), (draw.integer(0, 40),), (2, draw.integer(1, 9)), (2, 1, 2, 1, 3))
    folded = not keep_dims and depth % 2 == 0 and draw.one_in(3)
    source = _input(draw, (*rows, 2, depth // 2) if folded else (*rows, depth), kind)
    options = _sums(draw, kind)
    weights, bias, output = _operands(draw, kind, source, (units, depth), 0, (), bool(options))
    options |= {"fused_activation_function": draw.activation(), "keep_num_dims": keep_dims}
    options["asymmetric_quantize_inputs"] = kind == "hybrid" and not draw.one_in(3)
    return Operator(name, [source, weights, bias], [output], **options)


@family("BATCH_MATMUL", types=("float32", "int8", "16x16", "16x8", "hybrid", "to_int32"))
def batch_matmul(draw, name, kind):
    rows, depth, columns = draw.integer(1, 20), draw.channels(), draw.channels()
    # With more batch axes, LiteRT's hybrid form takes the scales of the wrong rows.
    rank = draw.integer(0, 1 if kind == "hybrid" and not draw.beyond_litert else 3)
    batch, flips = [draw.integer(1, 3) for _ in range(rank)], []

    def stack(*matrix):
        flips.append(draw.one_in(3))
        axes = [1 if draw.one_in(4) else size for size in batch[draw.choice(0, 0, 0, 1, 2) :]]
        return (*axes, *(matrix[::-1] if flips[-1] else matrix))

    source = "int8" if kind == "to_int32" else kind
    a, shape = _input(draw, stack(rows, depth), source), stack(depth, columns)
    if kind in ("hybrid", "16x8"):
        per_channel = kind == "hybrid" and draw.one_in(2)
        b = _symmetric(draw, shape, len(shape) - 1 - flips[1], per_channel=per_channel)
    else:
        b = _input(draw, shape, source)
    if a.scale is None or kind == "to_int32":
        output = Tensor((), np.int32 if kind == "to_int32" else np.float32)
    else:
        spread = depth**0.5 * np.iinfo(a.dtype).max * np.iinfo(b.dtype).max / 3
        ratio = draw.ratio(spread, lowest=-30, highest=2) * (200 if a.dtype == np.int16 else 1)
        scale = float(draw.scale(a.scale * np.mean(b.scale) / min(ratio, 4), octaves=1))
        output = draw.tensor((), "int8", scale) if kind == "int8" else Tensor((), np.int16, scale)
    options = {"adj_x": flips[0], "adj_y": flips[1], "asymmetric_quantize_inputs": draw.one_in(2)}
    return Operator(name, [a, b], [output], **options)


@family("Convolution2DTransposeBias", types=["float32"])
def mediapipe_transposed(draw, name, kind):
    stride = draw.integer(1, 3), draw.integer(1, 3)
    kernel, padding = [step + draw.integer(0, 2) for step in stride], draw.choice(SAME, VALID)
    size = [draw.integer(1, 12) + (taps - 1) * (padding == VALID) for taps in kernel]
    output, depth = Tensor((draw.choice(1, 2), *size, draw.integer(1, 20))), draw.channels()
    pixels, _ = window(output, tuple(kernel), stride, padding=padding)
    shapes = (output.shape[3], *kernel, depth), output.shape[3:]
    weights, bias = (draw.feed(Tensor(shape), constant=True) for shape in shapes)
    options = np.int32([1 if padding == SAME else 2, *stride[::-1]]).tobytes()
    inputs = [draw.input((*pixels, depth), kind), weights, bias]
    return Operator(name, inputs, [output], custom=options)


def _narrowed(draw, weights, kind):
    """Symmetric int8 weights as "int4" or "int2" ones."""
    half = 2 ** (int(kind[-1]) - 1)
    values = draw.rng.integers(-half, half, weights.shape)
    return subbyte(values, kind[-4:].upper(), weights.scale * 127 / half, 0, weights.axis)


@family("CONV_2D", "FULLY_CONNECTED", types=("hybrid_int4", "hybrid_int2"))
def subbyte_layers(draw, name, kind):
    operator = (convolutions if name == "CONV_2D" else fully_connected)(draw, name, "hybrid")
    if name == "CONV_2D" and not draw.beyond_litert:  # LiteRT reads int2 weights there as floats
        kind = "int4"
    operator.inputs[1] = _narrowed(draw, operator.inputs[1], kind)
    return operator


def _blockwise(draw, shape, is_plain, dtypes):
    """Plain blocks are runs of a multiple of 32 values with no zero point, as tools write them."""
    dtype = draw.choice(*dtypes)
    bits = int(dtype[-1]) if isinstance(dtype, str) else 8
    low = 0 if dtype in ("UINT4", np.uint8) else -(2 ** (bits - 1))
    block = draw.choice(1, 1, 1, 3), draw.choice(32, 32, 64, 256)
    if not is_plain:
        block = block[0], draw.choice(1, 3, 16, 48)
    grid = [-(-size // extent) for size, extent in zip(shape, block, strict=True)]
    scales = draw.scale(np.full(grid, 2.0**-bits)).astype(draw.choice(np.float16, np.float32))
    zero_points = 0
    if low == 0 or not is_plain:
        zero_points = draw.rng.integers(low, low + 2**bits, () if is_plain else grid)
        zero_points = constant(np.broadcast_to(zero_points, grid), np.int32)
    values = draw.rng.integers(low, low + 2**bits, shape)
    make = subbyte if isinstance(dtype, str) else constant
    return make(values, dtype, constant(scales), zero_points, block=block)


@family("FULLY_CONNECTED", types=("hybrid_blocks", "hybrid_any_blocks", "int8_blocks"))
def blockwise_layers(draw, name, kind):
    depth = draw.choice(32 * draw.integer(1, 40), draw.channels())
    rows = draw.choice(1, draw.integer(2, 20), draw.integer(60, 140))
    is_plain, units = kind == "hybrid_blocks", draw.channels()
    dtypes = "INT4", "INT2", "UINT4", *(() if is_plain else (np.int8, np.uint8))
    weights = _blockwise(draw, (units, depth), is_plain, dtypes)
    source = _input(draw, (rows, depth), kind.split("_")[0])
    bias, output = draw.feed(Tensor((units,)), constant=True), Tensor(())
    if source.scale:
        output = draw.tensor((), "int8", draw.scale(source.scale * depth**0.5))
        scales = draw.scale(np.full(draw.choice(1, units), output.scale / 100))
        bias = constant(draw.rng.integers(-2000, 2000, units), np.int32, scales)
    return Operator(
        name,
        [source, weights, None if draw.one_in(3) else bias],
        [output],
        fused_activation_function=draw.activation(),
        asymmetric_quantize_inputs=draw.one_in(2),
    )


@family("EMBEDDING_LOOKUP", types=["float32", "int8", "hybrid", "int4", "int2", "blocks"])
def embedding_lookup(draw, name, kind):
    shape, output = (draw.integer(1, 30), *draw.shape(1, 3, empty=False)), Tensor(())
    if kind == "blocks":
        dtypes = "INT4", "INT2", "UINT4", np.int8
        values = _blockwise(draw, (shape[0], 32 * draw.integer(1, 9)), True, dtypes)
    elif kind in ("float32", "int8"):
        values = draw.input(shape, kind)
        output = replace(values, shape=())
    else:
        if kind != "hybrid" and not draw.beyond_litert:  # LiteRT starts every row on a byte
            shape = (*shape[:-1], 4 * shape[-1])
        values = _symmetric(draw, shape, 0, per_channel=draw.one_in(2))
        values = values if kind == "hybrid" else _narrowed(draw, values, kind)
    rows = draw.rng.integers(shape[0], size=draw.integer(1, 9))
    return Operator(name, [draw.feed(Tensor(rows.shape, np.int32), rows), values], [output])
