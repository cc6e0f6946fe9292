"""Convolutions of volumes."""

import numpy as np

from tests.support.strategies.drawing import family
from tests.support.writer import SAME, VALID, Operator, Tensor, constant


@family("CONV_3D", "CONV_3D_TRANSPOSE", types=["float32"])
def convolution_3d(draw, name, kind):
    """`large` has the sizes that the windows slide over, and `small` the numbers of windows."""
    padding = draw.choice(SAME, VALID)
    options = {"padding": padding, "fused_activation_function": draw.activation()}
    taps, large, small = [], [], []
    for axis in "dhw":
        stride, dilation = draw.choice(1, 1, 2, 3), draw.choice(1, 1, 1, 2, 3)
        options |= {f"stride_{axis}": stride, f"dilation_{axis}_factor": dilation}
        taps.append(draw.choice(3, 1, 2, 4))
        places = draw.integer(1, 7)
        large.append(places + (taps[-1] - 1) * dilation * (padding == VALID))
        small.append(-(-places // stride))
    batch, depth, channels = draw.choice(1, 1, 2), draw.integer(1, 10), draw.integer(1, 20)
    is_forward = name == "CONV_3D"
    volume = draw.input((batch, *(large if is_forward else small), depth), kind)
    shape = (*taps, depth, channels) if is_forward else (*taps, channels, depth)
    reals = draw.rng.normal(0, (np.prod(taps) * depth) ** -0.5, shape)
    weights = draw.feed(Tensor(shape), reals, constant=not draw.one_in(6))
    bias = None if draw.one_in(3) else draw.feed(Tensor((channels,)), constant=not draw.one_in(6))
    inputs = [volume, weights]
    if not is_forward:
        inputs = [constant([batch, *large, channels], np.int32), weights, volume]
    return Operator(name, [*inputs, bias], [Tensor(())], **options)
