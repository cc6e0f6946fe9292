"""Recurrent layers, whose states are variable tensors."""

from dataclasses import replace

import numpy as np

from tests.support.strategies.drawing import family, like
from tests.support.writer import NONE, RELU, RELU6, Operator, Tensor, constant

TANH, SIGN_BIT = 4, 5
_FLOATS = ("float32", "hybrid")


def _weights(draw, kind, *shape, dtype=np.int8):
    reals = draw.rng.normal(0, shape[-1] ** -0.5 if len(shape) > 1 else 0.5, shape)
    if kind == "float32":
        return constant(reals, np.float32)
    scale = float(np.float32(abs(reals).max() / np.iinfo(dtype).max))
    return constant((reals / scale).round(), dtype, scale)


def _bias(draw, kind, size, spread=3000):
    if kind == "int8":
        return constant(draw.rng.normal(0, spread, size).round(), np.int32, 1e-4)
    return _weights(draw, "float32", size)


def _source(draw, kind, *shape):
    if kind == "int8":
        return draw.input(shape, kind, draw.scale(0.01))
    return draw.feed(Tensor(shape), draw.rng.standard_normal(shape))


def _leading_axes(draw, name, kind):
    """The input's leading axes, its batch, and the options that go with them."""
    batch, time = draw.integer(1, 3), draw.integer(1, 6)
    options = {"asymmetric_quantize_inputs": kind == "hybrid" and draw.one_in(2)}
    if "SEQUENCE" not in name:
        return (batch,), batch, options
    options["time_major"] = draw.one_in(2)
    if name.startswith("BI"):
        options["merge_outputs"] = draw.one_in(2)
        if options["merge_outputs"] and not options["time_major"] and name.endswith("LSTM"):
            batch = 1  # with more, LiteRT steps past the end of the state
        if options["time_major"] and "RNN" in name and kind == "hybrid" and not draw.beyond_litert:
            # LiteRT sweeps once for each step, and may crash on a batch with merged outputs.
            time, batch = 1, 1 if options["merge_outputs"] else batch
    return (time, batch) if options["time_major"] else (batch, time), batch, options


def _outputs(name, options):
    return [Tensor(()) for _ in range(1 + (name[:2] == "BI" and not options["merge_outputs"]))]


def _lstm_cell(draw, kind, features, units, outputs, coupled):
    """The weights and biases. There is a projection if `outputs` is not None."""

    def gates(make, count=4):
        return [None if coupled else make(), *(make() for _ in range(count - 1))]

    # With a projection, LiteRT's integer peepholes cover as many units as there are outputs.
    peepholes = draw.one_in(3) and (kind != "int8" or outputs in (None, units))
    dtype = np.int16 if kind == "int8" else np.int8
    return [
        *gates(lambda: _weights(draw, kind, units, features)),
        *gates(lambda: _weights(draw, kind, units, outputs or units)),
        *gates(lambda: _weights(draw, kind, units, dtype=dtype) if peepholes else None, 3),
        *gates(lambda: _bias(draw, kind, units)),
        outputs and _weights(draw, kind, outputs, units),
        _bias(draw, kind, outputs) if outputs and draw.one_in(2) else None,
    ]


@family("BIDIRECTIONAL_SEQUENCE_LSTM", types=_FLOATS)
@family("UNIDIRECTIONAL_SEQUENCE_LSTM", types=["plain"])
@family("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", types=(*_FLOATS, "int8"))
def lstm(draw, name, kind):
    """The plain one is the int8 cell that Keras has, and the only one that TFLite Micro runs."""
    plain, kind = kind == "plain", kind.replace("plain", "int8")
    leading, batch, options = _leading_axes(draw, name, kind)
    features, units, coupled = draw.integer(1, 40), draw.integer(1, 36), draw.one_in(4)
    outputs = draw.choice(None, None, None, units, draw.integer(1, 20))
    options |= {
        "fused_activation_function": draw.choice(TANH, TANH, RELU),  # without one, LiteRT errs
        "cell_clip": draw.choice(0.0, 10.0, 0.6),
        "proj_clip": draw.choice(0.0, 0.3),
    }
    if plain:
        coupled, outputs, options["fused_activation_function"] = False, None, TANH
    source = _source(draw, kind, *leading, features)
    cell = _lstm_cell(draw, kind, features, units, outputs, coupled)
    if plain:
        cell[8:11] = [None] * 3
    results, inner = _outputs(name, options), []
    states = [Tensor((batch, size), is_variable=True) for size in [outputs or units, units] * 2]
    if name.startswith("BI"):
        backward = _lstm_cell(draw, kind, features, units, outputs, coupled)
        style = draw.choice("plain", "stacked", "parallel")
        aux = None if style == "plain" else _source(draw, kind, *leading, features)
        given = [style == "stacked" and not (coupled and k % 4 == 0) for k in range(8)]
        extra = [_weights(draw, kind, units, features) if each else None for each in given]
        return Operator(name, [source, *cell, *backward, *states, aux, *extra], results, **options)
    norms, normalized = [None] * 4, units > 4 and not plain and draw.one_in(4)
    for k in range(coupled, 4 * normalized):
        norms[k] = _weights(draw, "float32" if kind == "hybrid" else kind, units, dtype=np.int16)
    if kind == "int8":
        hidden = draw.tensor((0,), kind, draw.scale(0.005, octaves=1))
        result = draw.tensor((), kind, draw.scale(0.005, octaves=1)) if outputs else hidden
        results = [Tensor((), np.int8, result.scale, result.zero_point)]
        inner = [*(Tensor((0,), np.int16, float(draw.scale(2e-4))) for _ in range(4)), hidden]
        states = [
            Tensor(states[0].shape, np.int8, result.scale, result.zero_point, is_variable=True),
            Tensor(states[1].shape, np.int16, 2.0 ** -draw.integer(9, 15), is_variable=True),
        ]
    inputs = [source, *cell, *states[:2], *(norms if normalized or plain or draw.one_in(2) else [])]
    return Operator(name, inputs, results, intermediates=inner, **options)


@family("UNIDIRECTIONAL_SEQUENCE_LSTM", types=["diagonal", "hybrid_diagonal"])
def diagonal_lstm(draw, name, kind):
    """The diagonals are floats even among int8 weights. A projection must keep the width."""
    operator = lstm(draw, name, "float32" if kind == "diagonal" else "hybrid")
    (units, outputs), inputs = operator.inputs[8].shape, operator.inputs
    if units == outputs:
        inputs[5:9] = [each and _weights(draw, "float32", units) for each in inputs[5:9]]
        operator.options["diagonal_recurrent_tensors"] = draw.choice(True, False)
    return operator


@family("LSTM", types=["8x8_8"])
def narrow_lstm(draw, name, kind):
    batch, features, units, outputs = (draw.integer(2, high) for high in (3, 20, 36, 20))
    cell = _lstm_cell(draw, "int8", features, units, outputs, coupled=True)
    cell[8:11], cell[16] = [None] * 3, _bias(draw, "int8", outputs)
    if not draw.beyond_litert:  # it reads the multiplier of this product from outside its array
        cell[7] = constant(np.zeros((units, outputs)), np.int8, 1.0)
    result = draw.tensor((batch, outputs), "int8", draw.scale(0.004, octaves=1))
    inputs = [
        _source(draw, "int8", batch, features),
        *cell,
        replace(result, is_variable=True),
        Tensor((batch, units), np.int16, 2.0**-15, is_variable=True),
        None,
        *(_weights(draw, "int8", units, dtype=np.int16) for _ in range(3)),
    ]
    inner = [draw.tensor((0,), "int8", draw.scale(0.02 if k % 3 else 0.002)) for k in range(12)]
    clips = {"cell_clip": draw.choice(0.0, 10.0, 0.3), "proj_clip": draw.choice(0.0, 0.2)}
    options = clips | {"fused_activation_function": TANH}
    return Operator(name, inputs, [result], intermediates=inner, **options)


@family("LSTM", types=["basic", "basic_uint8"])
def basic_lstm(draw, name, kind):
    """Its states are variables, or else inputs of the model."""
    batch, features, units = draw.integer(1, 3), draw.integer(1, 30), draw.integer(1, 20)
    shape = 4 * units, features + units
    if kind == "basic":
        narrow = wide = Tensor((batch, units))
        weights, bias = _weights(draw, "float32", *shape), _bias(draw, "float32", 4 * units)
    else:
        narrow = Tensor((batch, units), np.uint8, 2**-7, 128)
        wide = Tensor((batch, units), np.int16, 2**-11)
        weights = draw.feed(draw.tensor(shape, "uint8", draw.scale(0.004)), constant=True)
        bias = constant(draw.rng.normal(0, 9000, 4 * units), np.int32, weights.scale / 128)
    source = draw.feed(like(narrow, (batch, features)))
    states = [replace(each, is_variable=True) for each in (narrow, wide)]
    if draw.one_in(2):
        states = [draw.feed(replace(each)) for each in (narrow, wide)]
    inputs = [source, states[0], weights, bias, states[1]]
    outputs = map(like, [narrow, wide] * 2)
    return Operator(name, inputs, outputs, kernel_type=1, fused_activation_function=TANH)


def _rnn_cell(draw, kind, batch, features):
    units = draw.integer(1, 36)
    return [
        *(_weights(draw, kind, units, depth) for depth in (features, units)),
        _bias(draw, kind, units),
        Tensor((batch, units), is_variable=True),
    ]


@family("RNN", "BIDIRECTIONAL_SEQUENCE_RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", types=_FLOATS)
def rnn(draw, name, kind):
    leading, batch, options = _leading_axes(draw, name, kind)
    features = draw.integer(1, 40)
    inputs = [_source(draw, kind, *leading, features), *_rnn_cell(draw, kind, batch, features)]
    if name.startswith("BI"):
        inputs += _rnn_cell(draw, kind, batch, features)
        # LiteRT reads a parallel input only if it is time-major, and seldom another width.
        is_time_major, is_any = options["time_major"], draw.beyond_litert
        style = draw.choice("plain", "stacked", *["parallel"] * (is_time_major or is_any))
        is_free = style == "stacked" and (is_any or (kind == "float32" and not is_time_major))
        depth = draw.integer(1, 20) if is_free else features
        inputs.append(None if style == "plain" else _source(draw, kind, *leading, depth))
        for bias in inputs[3], inputs[7]:
            inputs.append(_weights(draw, kind, *bias.shape, depth) if style == "stacked" else None)
    activation = draw.choice(TANH, RELU, RELU6, NONE, SIGN_BIT)
    outputs = _outputs(name, options)
    return Operator(name, inputs, outputs, fused_activation_function=activation, **options)


@family("SVDF", types=(*_FLOATS, "int8"))
def svdf(draw, name, kind):
    _, batch, options = _leading_axes(draw, name, kind)
    features, units, rank, memory = (draw.integer(1, high) for high in (40, 12, 3, 6))
    shape, is_integer = (batch, rank * units * memory), kind == "int8"
    inputs = [
        _source(draw, kind, batch, features),
        _weights(draw, kind, rank * units, features),
        _weights(draw, kind, rank * units, memory, dtype=np.int16 if is_integer else np.int8),
        None if draw.one_in(3) else _bias(draw, kind, units, spread=1e7),
        Tensor(shape, *((np.int16, 1e-3) if is_integer else ()), is_variable=True),
    ]
    output = draw.tensor((), kind) if is_integer else Tensor(())
    activation = RELU if is_integer else draw.choice(RELU, NONE, TANH)
    options |= {"rank": rank, "fused_activation_function": activation}
    return Operator(name, inputs, [output], **options)
