"""The rarer forms of FULLY_CONNECTED."""

import numpy as np
from flatbuffers import flexbuffers

from tests.support.strategies.drawing import family
from tests.support.writer import Operator, Tensor, constant, subbyte


@family("FULLY_CONNECTED", types=["hybrid_microscaled"])
def microscaled(draw, name, kind):
    units, depth = draw.integer(2, 20), 32 * draw.integer(1, 4)
    weights = subbyte(draw.rng.integers(-2, 2, (units, depth)), "INT2", draw.scale(np.ones(units)))
    bias = None if draw.one_in(3) else draw.feed(Tensor((units,)), constant=True)
    spec = {
        "spec": f"{draw.choice('int2', 'cint2')}_fp32_int4_e8m0_drq",
        "act_dilation": draw.choice(0, 0.5, 1.5),
    }
    return Operator(
        name,
        [draw.input((draw.integer(1, 5), depth), "float32"), weights, bias],
        [Tensor(())],
        fused_activation_function=draw.activation(),
        quant_spec=bytes(flexbuffers.Dumps(spec)),
    )


@family("FULLY_CONNECTED", types=["shuffled"])
def shuffled(draw, name, kind):
    """With one row, LiteRT's workspace is in the input's order."""
    units, depth = 4 * draw.integer(1, 5), 16 * draw.integer(1, 5)
    source = draw.feed(Tensor((1, depth), np.uint8, draw.scale(), 128))
    weights = draw.feed(Tensor((units, depth), np.uint8, draw.scale(), 128), constant=True)
    unit = source.scale * weights.scale
    bias = constant(draw.rng.integers(-9999, 9999, units), np.int32, unit)
    outputs = [Tensor((), np.int16, draw.scale(4 * unit)), Tensor(source.shape, np.uint8)]
    options = {"weights_format": 1, "fused_activation_function": draw.activation()}
    return Operator(name, [source, weights, bias], outputs, **options)
