"""Compares a layer for each copy of the products' loops with the reference driver.

python -m tests.emulation.layers BUILD

It is for an emulator that is too slow for the property tests. It fails unless BUILD is the one that
nnexec chooses by itself.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np

from tests.support import transformers
from tests.support.bands import bottleneck, low_bands
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.layers import (
    activations,
    conv_2d,
    depthwise_conv_2d,
    fully_connected,
    random_inputs,
)
from tests.support.writer import NONE, RELU6, Operator, write

CHANNELS = 37  # which leaves a last panel of one vector, partly filled, on every build
WINDOWS = [
    (3, 1),
    (3, 2),
    ((6, 3), 1),
    (5, 1),
    (5, 2),
    (7, 1),
    ((1, 9), 2),
    (3, 1, 2),
    (2, 3),
]  # taps, stride, dilation


def layers():
    for dtype, activation in product([np.float32, np.int8, np.uint8], [NONE, RELU6]):
        image = activations((1, 7, 9, CHANNELS), dtype)  # 63 pixels take tiles of every height
        yield conv_2d(image, CHANNELS, activation=activation)
        yield fully_connected(activations((1, 43), dtype), CHANNELS, activation)
        for window in WINDOWS:
            yield depthwise_conv_2d(image, *window, activation=activation)
    for channels in 1, 2, 3, 7, 16, 21:  # thin layers of every fold
        yield conv_2d(activations((1, 7, 9, 3), np.float32), channels, 3)
    yield conv_2d(activations((1, 7, 9, CHANNELS)), 61)  # a pair of whole panels
    for shape in (1, 18, 17, CHANNELS), (1, 6, 6, 160):  # Winograd's two tiles
        yield conv_2d(activations(shape, np.float32), 69, 3, activation=RELU6)


def networks():
    """They work in bands, if those are low. The float one has a tail too."""
    for dtype in np.float32, np.int8:
        layers = bottleneck((2, 7, 9, 8), dtype, CHANNELS)
        terms = [layers[0].inputs[0], *layers[-1].outputs]
        yield *layers, Operator("ADD", terms, [replace(terms[0])])


def transformer_parts():
    yield from transformers.one_of_each()
    layouts = transformers.LAYOUTS
    for rows, pair in product([1, 3, 45, 70], [layouts[:2], layouts[::-2], layouts[::2]]):
        shape = transformers.Shape(heads=1, group=2, rows=rows, keys=107, depth=21, value_depth=37)
        yield transformers.built(transformers.attention, shape, pair, mask=(rows, shape.keys))
    forms = [("float32", {}), ("float16", {})]
    forms += [(form, {"bits": k}) for form in ("dynamic", "weight_only") for k in (8, 4, 2)]
    forms += [(form, {"bits": 4, "block": 32}) for form in ("dynamic", "weight_only")]
    for k, (form, how) in enumerate(forms):
        yield transformers.built(transformers.large_layer, 1 + k % 4, (229, 288), form, **how)


def check(build):
    for net in transformer_parts():
        with transformers.as_if_large():
            native, inputs = compiled(net.content, drivers=["native"]), net.inputs()
        if "attention" in native.steps[0].name:  # a causal mask, so that keys are skipped
            inputs = [
                np.where(np.tri(*k.shape, 20), k, -1e30) if k.ndim == 2 else k for k in inputs
            ]
        expected = compiled(net.content, drivers=["reference"]).run(*inputs)
        assert_same(native.run(*inputs), expected, FLOAT_TOLERANCE)
        print(f"{native.steps[0].name} is right", flush=True)
    for operators in networks():
        content, inputs = write(*operators), random_inputs(*operators)
        with low_bands():
            native = compiled(content, drivers=["native"])
        expected = compiled(content, drivers=["reference"]).run(*inputs)
        assert_same(native.run(*inputs), expected, FLOAT_TOLERANCE)
        print(f"{native.steps[0].name} is right", flush=True)
    for layer in layers():
        content, (source,) = write(layer), random_inputs(layer)
        native = compiled(content, drivers=["native"])
        assert native.isa == build, native.isa
        if "winograd" in native.steps[0].name:
            source[0, 3, 2, 0] = 1e6  # so that some tiles are repaired
        expected = compiled(content, drivers=["reference"]).run(source)
        assert_same(native.run(source), expected, FLOAT_TOLERANCE)
        print(f"{native.steps[0].name} is right", flush=True)


if __name__ == "__main__":
    check(sys.argv[1])
