"""Single layers of the shapes that mobile networks are made of."""

import numpy as np
import pytest

from tests.support.layers import activations, conv_2d, depthwise_conv_2d, fully_connected
from tests.support.writer import RELU6, write

LAYERS = {
    "first 3x3/2, 224x224, 3 to 32": (conv_2d, (1, 224, 224, 3), 32, 3, 2),
    "1x1, 56x56, 24 to 144": (conv_2d, (1, 56, 56, 24), 144),
    "1x1, 14x14, 576 to 96": (conv_2d, (1, 14, 14, 576), 96),
    "3x3, 56x56, 64 to 64": (conv_2d, (1, 56, 56, 64), 64, 3),
    "3x3, 7x7, 512 to 512": (conv_2d, (1, 7, 7, 512), 512, 3),
    "depthwise 3x3, 56x56x144": (depthwise_conv_2d, (1, 56, 56, 144), 3),
    "depthwise 3x3/2, 112x112x96": (depthwise_conv_2d, (1, 112, 112, 96), 3, 2),
    "depthwise 5x5, 14x14x672": (depthwise_conv_2d, (1, 14, 14, 672), 5),
    "fully connected, 1280 to 1000": (fully_connected, (1, 1280), 1000),
    "fully connected, 128 rows, 256 to 1024": (fully_connected, (128, 256), 1024),
}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float32])
@pytest.mark.parametrize("name", LAYERS)
def test_layer(race, tmp_path, name, dtype):
    make, shape, *arguments = LAYERS[name]
    layer = make(activations(shape, dtype), *arguments, activation=RELU6)
    (path := tmp_path / "layer.tflite").write_bytes(write(layer))
    race(f"{np.dtype(dtype)} layer", name, path)
