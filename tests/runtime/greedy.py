"""Small files that ask for much memory, and a measure of what they get. It needs Linux.

python -m tests.runtime.greedy FAMILY SEEDS

For each seed it draws a file, and prints a line of JSON. The measure is the peak of the address
space in a forked child, so it counts C's allocations and untouched pages too, and does not depend
on what else the machine is doing.
"""

import json
import os
import resource
import sys
import traceback
from dataclasses import replace
from pathlib import Path

import numpy as np

import nnexec
from tests.support import layers
from tests.support.writer import SAME, Graph, Operator, Tensor, constant, tensors_of, write_graphs

LIMITS = nnexec.Limits(tensor_bytes=2**21, arena_bytes=2**22, operations=2000)
_MOST_MACS = 10**9  # of a file that is also run
_CAP = 2**31  # spares the machine if a bound fails
FAMILIES = {}


def family(function):
    """Registers a function that draws the forms of operators, and returns a maker of one."""
    FAMILIES[function.__name__] = function


def _ints(*values):
    return constant(values, np.int32)


def _size(rng, least, most):
    """Any order of magnitude, but mostly a large one."""
    return int(least * (most / least) ** rng.beta(2, 1))


def _tensor(rng, *shape, dtypes=(np.int8, np.int16, np.float32)):
    dtype = dtypes[rng.integers(len(dtypes))]
    return Tensor(shape) if dtype == np.float32 else Tensor(shape, dtype, 0.05)


def _long_and_short(rng, most):
    return [int(each) for each in rng.permutation([_size(rng, 100, most), rng.integers(1, 3)])]


@family
def resize(rng):
    name = rng.choice(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
    x, size = _tensor(rng, 1, 2, 2, 1), _long_and_short(rng, 2**21)
    output = (1, *size, 1)
    return lambda: Operator(name, [x, _ints(*size)], [replace(x, shape=output)], align_corners=True)


@family
def tile(rng):
    x, times = _tensor(rng, 1, 2), _long_and_short(rng, 2**20)
    return lambda: Operator(
        "TILE", [x, _ints(*times)], [replace(x, shape=(times[0], 2 * times[1]))]
    )


@family
def pad(rng):
    x, after = _tensor(rng, 1, 1), _long_and_short(rng, 2**20)
    margins, shape = _ints([0, after[0]], [0, after[1]]), (after[0] + 1, after[1] + 1)
    return lambda: Operator("PAD", [x, margins], [replace(x, shape=shape)])


@family
def broadcast(rng):
    """Short rows tempt a lowering to write a constant out in full."""
    x = _tensor(rng, _size(rng, 1000, 2**18), 2)
    return lambda: Operator(
        "MUL", [x, replace(x, shape=(2,), value=np.ones(2, x.dtype))], [replace(x)]
    )


@family
def transposed_convolution(rng):
    """Each phase of the strides is a layer of its own."""
    stride, taps = _size(rng, 2, 40), int(rng.integers(1, 4))
    x = _tensor(rng, 1, 2, 2, int(rng.integers(1, 9)), dtypes=(np.int8, np.float32))
    shape = (1, 2 * stride, 2 * stride, _size(rng, 1, 128))
    weights, _, y = layers.calibrated(x, (shape[3], taps, taps, x.shape[3]), 0, shape, 0)
    options = {"padding": SAME, "stride_h": stride, "stride_w": stride}
    return lambda: Operator("TRANSPOSE_CONV", [_ints(*shape), weights, x], [replace(y)], **options)


@family
def one_hot(rng):
    x, depth, on = Tensor((1,), np.int32), _size(rng, 100, 2**19), constant(1, np.uint8)
    inputs = [x, constant(depth, np.int32), on, on]
    return lambda: Operator("ONE_HOT", inputs, [Tensor((1, depth), np.uint8)], axis=-1)


@family
def tables(rng):
    """Of every int16, or of every pair of bytes."""
    name = rng.choice(["ABS", "RELU", "DEQUANTIZE", "DIV", "LESS"])
    is_pair = name in ("DIV", "LESS")
    x = Tensor((4,), np.int8 if is_pair else np.int16, 0.05)
    y = {"LESS": Tensor((4,), bool), "DEQUANTIZE": Tensor((4,))}.get(name)
    return lambda: Operator(
        name, [x] * (1 + is_pair), [replace(y) if y else replace(x, scale=rng.uniform(0.1, 1))]
    )


@family
def convolution(rng):
    """Winograd's weights, panels that are mostly padding, and wide or dilated windows."""
    depth, channels = (_size(rng, 1, 64) for _ in "dc")
    height, width = (_size(rng, 2, 2**7 if rng.random() < 0.7 else 2**13) for _ in "hw")
    x = _tensor(rng, 1, height, width, depth, dtypes=(np.int8, np.float32))
    dilation = _size(rng, 1, 2**14) if rng.random() < 0.3 else 1
    form = rng.choice(["plain", "plain", "grouped", "depthwise"])
    if form == "depthwise":
        return lambda: layers.depthwise_conv_2d(x, 3, dilation=dilation)
    groups, channels = (depth, depth) if form == "grouped" else (1, channels)
    return lambda: layers.conv_2d(x, channels, 3, dilation=dilation, groups=groups)


@family
def narrow_layer(rng):
    """One output channel or one input, which packing pads to a whole panel or group."""
    depth, units = _long_and_short(rng, 2**14)
    x = _tensor(rng, int(rng.integers(1, 4)), depth, dtypes=(np.int8, np.float32))
    return lambda: layers.fully_connected(x, units, per_channel=False)


@family
def shared_weights(rng):
    """Layers that read one constant, and each need their own form of something."""
    depth, units = _size(rng, 1, 256), _size(rng, 16, 2**13)
    x = _tensor(rng, 2, depth, dtypes=(np.int8, np.float32))
    weights, bias, y = layers.calibrated(x, (units, depth), 0, (2, units), 0, per_channel=False)
    scale = lambda: y.scale and y.scale * rng.uniform(1, 2)  # noqa: E731
    return lambda: Operator("FULLY_CONNECTED", [x, weights, bias], [replace(y, scale=scale())])


@family
def runtime_weights(rng):
    """Each layer packs them for itself, in its first run."""
    x = _tensor(rng, 1, 1, 1, _size(rng, 256, 2**14), dtypes=(np.int8, np.float32))
    channels = _size(rng, 1, 32)
    weights, bias, y = layers.calibrated(x, (channels, *x.shape[1:]), 0, (1, 1, 1, channels), 0)
    weights = replace(weights, value=None)
    return lambda: layers.convolution("CONV_2D", [x, weights, bias, replace(y)])


@family
def lstm(rng):
    steps, units = _size(rng, 10, 2**17), int(rng.integers(1, 5))
    x, name = Tensor((1, steps, 1)), "UNIDIRECTIONAL_SEQUENCE_LSTM"
    shapes = [(units, 1)] * 4 + [(units, units)] * 4 + [None] * 3 + [units] * 4 + [None] * 2
    cell = [shape and constant(np.ones(shape, np.float32)) for shape in shapes]

    def make():
        states = [Tensor((1, units), is_variable=True) for _ in "hc"]
        y = Tensor((1, steps, units))
        return Operator(name, [x, *cell, *states], [y], fused_activation_function=4)

    return make


@family
def fft(rng):
    x, length = Tensor((1, 2)), 2 ** int(rng.integers(10, 18))
    shape = (1, length // 2 + 1)
    return lambda: Operator("RFFT2D", [x, _ints(1, length)], [Tensor(shape, np.complex64)])


@family
def folding(rng):
    """The operator's inputs are constants."""
    size = _size(rng, 2**12, 2**19)
    return lambda: Operator("FILL", [_ints(size), constant(1, np.float32)], [Tensor((size,))])


@family
def folded_weights(rng):
    """They are packed, but are no constants of the file."""
    x = Tensor((2, _size(rng, 2**8, 2**18)))

    def make():
        weights = Tensor((1, x.shape[1]))
        fill = Operator("FILL", [_ints(*weights.shape), constant(1, np.float32)], [weights])
        return fill, Operator("FULLY_CONNECTED", [x, weights, None], [Tensor((2, 1))])

    return make


def _with_small_output(made):
    """So that the arena holds one large tensor at a time."""
    operators = made if isinstance(made, tuple) else (made,)
    (whole,) = operators[-1].outputs
    rank = len(whole.shape)
    corner = replace(whole, shape=(1,) * rank)
    return *operators, Operator("SLICE", [whole, _ints(*[0] * rank), _ints(*[1] * rank)], [corner])


def draw(name, seed):
    """Many operators of one form: in one subgraph, in a signature each, or in a branch each."""
    rng = np.random.default_rng([seed, *name.encode()])
    make = FAMILIES[name](rng)
    parts = [_with_small_output(make()) for _ in range(_size(rng, 1, 300))]
    if seed % 3 == 0:
        return [Graph(*(operator for part in parts for operator in part))]
    if seed % 3 == 1:
        return [Graph(*part, signature=f"s{k}") for k, part in enumerate(parts)]
    arms, flag = [Graph(*part) for part in parts], Tensor((1,), bool)
    calls = [
        Operator(
            "IF",
            [flag, *arms[0].inputs],
            [replace(each) for each in arm.outputs],
            then_subgraph_index=k,
            else_subgraph_index=k,
        )
        for k, arm in enumerate(arms, 1)
    ]
    return [Graph(*calls), *arms]


def _status(key):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(f"{key}:"))


def _compile_and_run(model, inputs):
    """Returns whether a limit refused it."""
    try:
        compiled = nnexec.compile(model, limits=LIMITS, threads=1)
        if sum(step.macs for step in compiled.steps) < _MOST_MACS:
            for signature in model.signatures or [None]:
                compiled.run(*inputs, signature=signature)
    except nnexec.UnsupportedError as error:
        if "(Limits." not in str(error):
            raise
        return True
    return False


def measure(graphs):
    model = nnexec.load(write_graphs(*graphs))
    inputs = [np.ones(each.shape, each.dtype) for each in graphs[0].inputs]
    values = [each.value for graph in graphs for each in tensors_of(*graph.operators)]
    facts = {
        "constant_bytes": sum(value.nbytes for value in values if value is not None),
        "operations": sum(len(graph.operators) for graph in graphs),
    }
    if child := os.fork():  # which starts the child's peak afresh
        assert os.waitpid(child, 0)[1] == 0
        return
    try:
        np.ones((256, 256)) @ np.ones((256, 256))  # before NumPy 2.2, BLAS maps its buffer late
        before = _status("VmSize")
        resource.setrlimit(resource.RLIMIT_AS, (before + _CAP,) * 2)
        facts["is_refused"] = _compile_and_run(model, inputs)
        print(json.dumps(facts | {"peak_bytes": _status("VmPeak") - before}), flush=True)
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    for number in range(int(sys.argv[2])):
        measure(draw(sys.argv[1], number))
