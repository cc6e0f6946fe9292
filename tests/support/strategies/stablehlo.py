"""The StableHLO operators, with DILATE and REDUCE_WINDOW."""

import numpy as np

from tests.support.comparators import comparator
from tests.support.strategies.drawing import dtype_of, family, like
from tests.support.writer import Graph, Operator, Tensor, constant

_SIGNED = ("plain_int8", "int16", "int32")
_INTEGERS = (*_SIGNED, "int64", "plain_uint8", "uint16", "uint32", "uint64", "int8", "bool")
_ORDERED = (*_INTEGERS, "float16", "float32", "float64")
_REDUCED = (*_SIGNED, "int64", "plain_uint8", "int8", "bool", "float32", "float64")
_COPIED = ("float32", "float16", "int64", "int8", "uint32", "bool", "complex64")
_ARITHMETIC = ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MINIMUM", "STABLEHLO_MAXIMUM")
_BODIES = (*_ARITHMETIC, "ADD", "MUL", "MINIMUM", "MAXIMUM", "LOGICAL_AND", "LOGICAL_OR")


def body(name, dtype=np.float32, **options):
    """Without a name, it gives its second argument."""
    old, new = Tensor((), dtype), Tensor((), dtype)
    if name is None:
        return Graph(inputs=[old, new], outputs=[new])
    return Graph(Operator(name, [old, new], [Tensor((), dtype)], **options))


def _source(draw, kind, smallest=1, most=5):
    shape = [draw.integer(smallest, most) for _ in range(draw.integer(1, 4))]
    return draw.input(shape, kind)


def _value(draw, source):
    return draw.feed(like(source), constant=draw.one_in(2))


def _spiked(draw, values):
    with np.errstate(over="ignore"):  # in float16, a huge spike is an infinity
        return draw.spiked(values)


def _each(draw, count, *options):
    return np.int64([draw.choice(*options) for _ in range(count)])


@family(*_ARITHMETIC, types=_ORDERED)
@family("STABLEHLO_AND", types=_INTEGERS)
@family("STABLEHLO_SHIFT_LEFT", types=_SIGNED)
def binary(draw, name, kind):
    a = draw.tensor(draw.shape(min_rank=1), kind)
    first, second = (_spiked(draw, draw.values(a)) for _ in range(2))
    if name.endswith("SHIFT_LEFT"):  # C++ leaves other shifts undefined
        second = draw.rng.integers(0, 32, a.shape)
    return Operator(name, [draw.feed(a, first), draw.feed(like(a, a.shape), second)], [like(a)])


@family("STABLEHLO_PAD", types=_COPIED)
def pad(draw, name, kind):
    source = _source(draw, kind)
    rank, margins = len(source.shape), draw.choice((0, 1, 3), (0, 2, -1, -2, -4))
    gaps = _each(draw, rank, *draw.choice((0, 1, 2), (0,)))
    low, high = _each(draw, rank, *margins), _each(draw, rank, *margins)
    # LiteRT empties every axis if one is empty.
    high = np.maximum(high, -low - (np.array(source.shape) - 1) * (gaps + 1))
    options = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": gaps}
    return Operator(name, [source, _value(draw, source)], [like(source)], **options)


@family("DILATE", types=_COPIED)
def dilate(draw, name, kind):
    source = _source(draw, kind, smallest=2)
    steps = _each(draw, len(source.shape), 2, 1, 3)
    dilations = draw.feed(Tensor(steps.shape, np.int32), steps, constant=not draw.one_in(4))
    return Operator(name, [source, dilations, _value(draw, source)], [like(source)])


@family("REDUCE_WINDOW", "STABLEHLO_REDUCE_WINDOW", types=_REDUCED)
def reduce_window(draw, name, kind):
    source = _source(draw, kind, smallest=3, most=7)
    rank = len(source.shape)
    sizes, strides = _each(draw, rank, 2, 1, 3), _each(draw, rank, 1, 2, 3)
    dilations = _each(draw, rank, 1, 1, 2)
    # LiteRT adds bools as bytes, and products of many floats overflow.
    functions = [k for k in _BODIES if not (kind == "bool" and k.endswith("ADD"))]
    function = draw.choice(*functions)
    if draw.one_in(5):
        source, sizes[0] = draw.input((draw.integer(40, 90), *source.shape[1:]), kind), 35
    if "MUL" in function and "float" in kind:
        draw.feed(source, draw.rng.uniform(0.8, 1.25, source.shape))
    inputs = [source, _value(draw, source)]
    if name == "REDUCE_WINDOW":
        codes = ("AD", "MU", "MI", "MA", "AN", "OR")
        code = 1 + codes.index(function.split("_")[-1][:2])
        inputs += map(constant, (sizes, strides, dilations))
        return Operator(name, inputs, [like(source)], reduce_function=code)
    options = {
        "window_strides": strides,
        "window_dilations": dilations,
        "base_dilations": _each(draw, rank, 1, 1, 2),
        "padding": _each(draw, 2 * rank, 0, 1, 2, -1),
    }
    options = {key: value for key, value in options.items() if not draw.one_in(5)}
    options |= {"window_dimensions": sizes, "body_subgraph_index": body(function, source.dtype)}
    return Operator(name, inputs, [like(source)], **options)


def _windows(draw, source):
    """The indices, the windows' sizes and their whole shape, and the four ways to name axes."""
    rank, rng = len(source.shape), draw.rng
    collapsed = np.flatnonzero(rng.random(rank) < 0.4)
    sizes = rng.integers(1, np.array(source.shape) + 1)
    sizes[collapsed] = 1
    starts = rng.permutation(rank)[: draw.integer(1, rank)]
    batch = [draw.integer(1, 4) for _ in range(draw.choice(1, 2, 0))]
    index_axis = draw.integer(0, len(batch))
    values = np.stack([rng.integers(-1, source.shape[k] + 1, batch) for k in starts], index_axis)
    indices = Tensor(values.shape, draw.choice(np.int32, np.int64))
    spans = np.delete(sizes, collapsed).tolist()
    window = np.sort(rng.permutation(len(batch) + len(spans))[: len(spans)])
    shape = [(spans if k in window else batch).pop(0) for k in range(len(batch) + len(spans))]
    indices = draw.feed(indices, values, constant=draw.one_in(4))
    return indices, sizes, shape, (window, collapsed, starts, index_axis)


@family("STABLEHLO_GATHER", types=_COPIED)
def gather(draw, name, kind):
    source = _source(draw, kind)
    indices, sizes, shape, axes = _windows(draw, source)
    keys = "offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim"
    options = dict(zip(keys, axes, strict=True))
    return Operator(name, [source, indices], [like(source, shape)], slice_sizes=sizes, **options)


@family("STABLEHLO_SCATTER", types=_ORDERED)
def scatter(draw, name, kind):
    source = _source(draw, kind)
    indices, _, shape, axes = _windows(draw, source)
    keys = "update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"
    options = dict(zip([*keys, "index_vector_dim"], axes, strict=True))
    options["update_computation_subgraph_index"] = body(
        draw.choice(None, *_ARITHMETIC), source.dtype
    )
    updates = draw.feed(like(source, shape))
    return Operator(name, [source, indices, updates], [like(source)], **options)


@family("STABLEHLO_RNG_BIT_GENERATOR", types=["int32", "uint32", "int64", "uint64"])
def rng_bit_generator(draw, name, kind):
    algorithm = draw.integer(0, 2)
    words = draw.rng.integers(2**64, size=2 if algorithm == 2 else draw.choice(2, 3), dtype="u8")
    words[1] = draw.choice(words[1], 2**32 - 2, 2**64 - 2)  # the counter carries, and wraps
    seed = draw.feed(Tensor(words.shape, np.uint64), words)
    outputs = [like(seed, seed.shape), Tensor(draw.shape(max_rank=3), dtype_of(kind))]
    return Operator(name, [seed], outputs, algorithm=algorithm)


@family("STABLEHLO_SORT", types=["float32", "float16", "int32", "uint64", "bool"])
def sort(draw, name, kind):
    """The operator's `keys` says whether each of the first inputs descends. NaNs are greatest."""
    shape = draw.shape(min_rank=1, max_rank=3)
    kinds = [kind, *(draw.choice("int32", "float32") for _ in range(draw.integer(0, 2)))]
    inputs = []
    for tensor in (draw.tensor(shape, each) for each in kinds):
        values = draw.rng.choice(draw.values(like(tensor, (draw.choice(3, 50),))), shape)
        inputs.append(draw.feed(tensor, _spiked(draw, values)))
    keys = [draw.one_in(2) for _ in range(draw.integer(1, len(inputs)))]
    style = draw.choice("converted", "canonical", "builtin", "plain")
    region = comparator([each.dtype for each in inputs], keys, style)
    options = {"dimension": draw.axis(shape), "comparator_subgraph_index": region}
    operator = Operator(name, inputs, map(like, inputs), **options)
    operator.keys = keys
    return operator
