"""Runs a model from Python and from its image, and compares the two."""

import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import nnexec
from nnexec._kernels.call import Run
from nnexec.drivers.native import isa
from nnexec.program.image import Image

MODELS = Path(__file__).absolute().parents[3] / "shared/models"


def run_recorded(compiled, inputs):
    """The executable that a run uses, and the bytes of its inputs and outputs, with variables."""
    before, record = compiled._state, {}
    outputs = compiled._invoke(compiled._main, inputs, None, Run(None, math.inf, record))
    ((executable, _),) = record.values()
    inputs = [*inputs, *(before.values[key].array for key in executable.loaded)]
    outputs += [compiled._state.values[key].array for key in executable.stored]
    return executable, *(b"".join(map(np.ndarray.tobytes, each)) for each in (inputs, outputs))


def image_of(executable):
    return Image([executable], [address for address, _ in isa.load(isa.select()).functions()])


def file_of(executable):
    """The image as run_image.c reads it."""
    image, page = image_of(executable), 2**16
    words, *links = vars(image.records).values()
    ports = [
        (port.space, port.offset, port.form.nbytes) if port else (0, 0, 0)
        for port in (*executable.inputs, *executable.outputs)
    ]
    counts = [executable.space_count, len(executable.inputs), len(executable.outputs)]
    header = [*image.programs, words.nbytes, executable.memory_bytes, *counts, *map(len, links)]
    table = np.array([*header, *np.ravel(ports), *np.concatenate(links)], np.uint64)
    parts = table.tobytes(), words.tobytes(), b"".join(image.constants())
    return b"".join(each + bytes(-len(each) % page) for each in parts)


def check_image(runner, compiled, inputs):
    """`runner` is a command, and `compiled` has two threads. Returns the executable."""
    executable, given, expected = run_recorded(compiled, inputs)
    with tempfile.NamedTemporaryFile() as file:
        file.write(file_of(executable))
        file.flush()
        for threads in "12":
            command = [*runner, file.name, threads]
            done = subprocess.run(command, input=given, capture_output=True, check=False)
            assert (done.returncode, done.stderr) == (0, b"")
            assert done.stdout == expected
    return executable


def _sample(operand, sign, rng):
    values = rng.integers(0, 100, operand.shape)
    if operand.dtype != np.int32:  # which may be an index
        values = sign * values / (64 if operand.dtype.kind == "f" else 1)
    return np.asarray(values % 256 if operand.dtype == np.uint8 else values).astype(operand.dtype)


def check_model(runner, name):
    """Twice, since the second run starts from the variables that the first one left."""
    model, rng = nnexec.load(MODELS / f"{name}.tflite"), np.random.default_rng(0)
    compiled = nnexec.compile(model, threads=2)
    for sign in 1, -1:  # which takes a branch both ways
        inputs = [_sample(operand, sign, rng) for operand in model.inputs]
        executable = check_image(runner, compiled, inputs)
    return executable
