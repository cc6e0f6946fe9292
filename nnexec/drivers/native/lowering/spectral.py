"""The Fourier and Hadamard transforms of float32 rows, and the parts of complex64 numbers."""

import math

import numpy as np

from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.layout import Layout
from nnexec.drivers.native.target import Lowered, Target
from nnexec.ops.node import AnyNode
from nnexec.program.calls import Call

_LONGEST = 2**16  # a thread's scratch grows with the length


def spectrum_refusal(node: AnyNode) -> str | None:
    height, length = node.params
    if height != 1 or node.input.shape[-2] != 1 or not node.input.size:
        return "it does not transform single rows"
    fits = 2 <= length <= _LONGEST and length.bit_count() == 1
    return None if fits else f"its length is not a power of two from 2 to {_LONGEST}"


def spectrum(job: Job, target: Target) -> Lowered:
    node, length, width = job.node, job.node.params[1], job.node.input.shape[-1]
    rows, step = node.input.size // width, -2j * np.pi / length
    twiddles = shared(target, (node.type, length), (), lambda: np.exp(np.arange(length) * step))
    kernel = target.kernels.RealSpectrum(rows, width, length, twiddles)
    cycles = rows * length * math.log2(length) / 2
    return Lowered("rfft", [Call(kernel, (node.output, node.input), cycles)])


def hadamard_rotation(job: Job, target: Target) -> Lowered:
    node, (length,) = job.node, job.node.params
    kernel = target.kernels.Hadamard(node.input.size // length, length, 1 / math.sqrt(length))
    cycles = node.input.size * length.bit_length() / 8
    return Lowered("hadamard", [Call(kernel, (node.output, node.input), cycles)])


def part_refusal(node: AnyNode) -> str | None:
    source, output = node.input.dtype, node.output.dtype
    fits = source == np.complex64 and output == np.float32
    return None if fits else f"it converts {source} to {output}"


def complex_part(job: Job, target: Target) -> Lowered:
    node, size = job.node, job.node.output.size
    kernel = target.kernels.Copy(Layout(1, (4, 4), [(size, (4, 8))]))
    offsets = 0, 4 * (node.type == "IMAG")
    return Lowered("complex_part", [Call(kernel, (node.output, node.input), size, offsets)])
