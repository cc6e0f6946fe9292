"""The peak resident memory of a process that loads a model and runs it once."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.suites import SUITES, path_of
from tests.support.writer import SAME, Graph, Operator, Tensor, constant, write_graphs

_OURS = """
import nnexec
model = nnexec.load(sys.argv[1], mapped={})
nnexec.compile(model).run(*[numpy.zeros(each.shape, each.dtype) for each in model.inputs])
"""
PROGRAMS = {
    "nnexec": _OURS.format(False),
    "nnexec, mapped": _OURS.format(True),
    "LiteRT": """
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1], num_threads=1)
interpreter.allocate_tensors()
for each in interpreter.get_input_details():
    interpreter.set_tensor(each["index"], numpy.zeros(each["shape"], each["dtype"]))
interpreter.invoke()
""",
}


# It keeps the compilation, so that what is resident at its end is the file and the packed weights.
KEEPING = """
import nnexec
model = nnexec.load({})
compilation = nnexec.compile(model)
compilation.run(*[numpy.zeros(each.shape, each.dtype) for each in model.inputs])
"""
SOURCES = {"a path": "sys.argv[1]", "bytes": "open(sys.argv[1], 'rb').read()"}
LAYER_MIB = int(os.environ.get("NNEXEC_LAYER_MIB", "48"))
SLACK_MIB = 8
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def resident(program, path):
    """The peak, and what is resident at the end, in MiB."""
    report = (
        "status = open('/proc/self/status').read()\n"
        "print(*(status.split(field)[1].split()[0] for field in ('VmHWM:', 'VmRSS:')))"
    )
    command = sys.executable, "-c", f"import sys, numpy\n{program}\n{report}", path
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return [int(each) / 1024 for each in output.split()]


def mebibytes(program, path):
    return resident(program, path)[0]


def compare_peaks(note, paths):
    rows = []
    for path in paths:
        ours, mapped, theirs = (mebibytes(each, path) for each in PROGRAMS.values())
        rows.append((ours / theirs, path.stem, ours, theirs, mapped / theirs))
    for ratio, name, ours, theirs, mapped in sorted(rows, reverse=True):
        note(f"  {name}: {ours:.1f} MiB, {ratio:.2f} of LiteRT's {theirs:.1f}, mapped {mapped:.2f}")


def test_peak_resident_memory(note, shared):
    note(f"Peak resident memory with NumPy alone: {mebibytes('', ''):.1f} MiB")
    compare_peaks(note, [path_of(name, shared) for suite in SUITES.values() for name in suite])


def large_layer(name, source, weights, source_type, weights_type, bias=0, spread=25):
    """None in a shape stands for the size that gives the weights LAYER_MIB."""
    size = (LAYER_MIB << 20) // np.dtype(weights_type).itemsize // math.prod(filter(None, weights))
    source, weights = (tuple(each or size for each in shape) for shape in (source, weights))
    channels = weights[-1 if name in ("DEPTHWISE_CONV_2D", "BATCH_MATMUL") else 0]
    middle = 120 if weights_type == np.uint8 else 0
    values = np.random.default_rng(0).normal(0, spread, 2**16 + 1).clip(-120, 127) + middle
    coding = () if weights_type == np.float32 else (0.001, middle)
    is_float = source_type == np.float32
    source = Tensor(source, source_type, None if is_float else 1.0)
    inputs = [source, constant(np.resize(values.astype(weights_type), weights), None, *coding)]
    if name != "BATCH_MATMUL":
        inputs.append(constant(np.full(channels, bias), np.float32 if is_float else np.int32))
    options = {"padding": SAME, "stride_h": 1, "stride_w": 1} if "CONV" in name else {}
    if name == "TRANSPOSE_CONV":
        shape = constant((1, 2 * source.shape[1], 2 * source.shape[2], channels), np.int32)
        inputs[:2] = shape, inputs[1], source
        options |= {"stride_h": 2, "stride_w": 2}
    options = options or ({"adj_y": False} if name == "BATCH_MATMUL" else {})
    return Operator(name, inputs, [Tensor((), source_type, source.scale)], **options)


DENSE, ONE_ROW, ROWS, MATRIX = "FULLY_CONNECTED", (1, 4096), (4, 4096), (None, 4096)
LAYERS = {
    "int8, one row": (DENSE, ONE_ROW, MATRIX, np.int8, np.int8),
    "int8": (DENSE, ROWS, MATRIX, np.int8, np.int8),
    "int8 whose sums are checked": (DENSE, ONE_ROW, MATRIX, np.int8, np.int8, 2**31 - 2**25),
    "int8 over its whole range": (DENSE, ROWS, MATRIX, np.int8, np.int8, 0, 100),
    "16x8": (DENSE, ROWS, MATRIX, np.int16, np.int8),
    "uint8": (DENSE, ROWS, MATRIX, np.uint8, np.uint8),
    "dynamic range": (DENSE, ROWS, MATRIX, np.float32, np.int8),
    "float": (DENSE, ROWS, MATRIX, np.float32, np.float32),
    "int8 convolution": ("CONV_2D", (1, 2, 2, 512), (None, 2, 2, 512), np.int8, np.int8),
    "float 5x5": ("CONV_2D", (1, 2, 2, 128), (None, 5, 5, 128), np.float32, np.float32),
    "float Winograd": ("CONV_2D", (1, 12, 12, 1024), (None, 3, 3, 1024), np.float32, np.float32),
    "int8 Winograd": ("CONV_2D", (1, 12, 12, 128), (None, 3, 3, 128), np.int8, np.int8),
    "depthwise": ("DEPTHWISE_CONV_2D", (1, 1, 1, None), (1, 21, 21, None), np.int8, np.int8),
    "transposed": ("TRANSPOSE_CONV", (1, 2, 2, 256), (None, 4, 4, 256), np.int8, np.int8),
    "batch matmul": ("BATCH_MATMUL", ROWS, (4096, None), np.int8, np.int8),
}
# The most that a packed form takes, over the weights' own size, where that is much more than 1.
PACKED_GROWTH = {"depthwise": 4.3}


@pytest.mark.parametrize(
    ("layer", "source"), [*((each, "a path") for each in LAYERS), ("int8", "bytes")]
)
def test_loading_holds_only_the_file_and_the_packed_weights(note, tmp_path, layer, source):
    path = tmp_path / "layer.tflite"
    path.write_bytes(write_graphs(Graph(large_layer(*LAYERS[layer])), data_start=2**12))
    empty = mebibytes("import nnexec", "")
    peak, kept = resident(KEEPING.format(SOURCES[source]), path)
    path.unlink()
    note(
        f"{layer}, {LAYER_MIB} MiB from {source}: the peak is {(peak - empty) / LAYER_MIB:.2f} "
        f"times the weights, and {(kept - empty) / LAYER_MIB:.2f} times stay"
    )
    assert peak <= kept + SLACK_MIB
    assert kept - empty <= (1 + PACKED_GROWTH.get(layer, 1.05)) * LAYER_MIB + 2 * SLACK_MIB
