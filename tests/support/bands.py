"""Makes the layers of a small network work in bands of rows."""

from contextlib import contextmanager
from unittest.mock import patch

from nnexec.drivers.native import bands
from nnexec.program import assembly
from tests.support.layers import activations, conv_2d, depthwise_conv_2d
from tests.support.writer import RELU6


@contextmanager
def low_bands(pixels=1):
    """A band has the fewest rows that hold so many pixels, and threads share every call."""
    settings = {"_SMALLEST": 0, "_WORKING_SET": 0, "_FEWEST_PIXELS": pixels, "_MOST_REPEATED": 1e3}
    with (
        patch.multiple(bands, **settings),
        patch.multiple(assembly, _CYCLES_WORTH_SHARING_IN_A_SHORT_RUN=0, _CYCLES_PER_TASK=100),
    ):
        yield


def bottleneck(shape, dtype, wide, stride=1):
    """MobileNetV2's three layers."""
    expand = conv_2d(activations(shape, dtype), wide, activation=RELU6)
    spatial = depthwise_conv_2d(*expand.outputs, stride=stride, activation=RELU6)
    return expand, spatial, conv_2d(*spatial.outputs, shape[3])
