"""Functions of one tensor: tables and conversions."""

import numpy as np

from nnexec.drivers.native.descriptions import coding
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import flat
from nnexec.drivers.native.target import Call, Lowered, Target
from nnexec.drivers.native.tensors import every_value
from nnexec.ops.node import AnyNode

_PLAIN = {"SQRT": "SquareRoot", "CAST": "IntegerToFloat"}


def table(job: Job, target: Target) -> Lowered:
    source, output, entries = job.node.input, job.node.output, job.node.params
    if source.value is None and entries.tobytes() == every_value(source).tobytes():
        return Lowered("view", [])
    kernel = target.kernels.LookUp(flat(output, source), entries)
    cycles = output.size / 3 if source.nbytes == output.nbytes == output.size else output.size
    return Lowered("table", [Call(kernel, (output, source), cycles)])


def conversion_refusal(node: AnyNode) -> str | None:
    source, output = node.input.dtype, node.output.dtype
    if node.type == "CAST":
        fits = source == np.int32 and output == np.float32
    else:
        fits = source == np.float32 and (output == np.float32 or node.output.is_quantized)
    return None if fits else f"it converts {source} to {output}"


def convert(job: Job, target: Target) -> Lowered:
    """From 32 bits. From fewer they are tables."""
    node, kernels = job.node, target.kernels
    layout = flat(node.output, node.input)
    if node.type == "QUANTIZE":
        kernel = kernels.Quantize(layout, node.output.scale, coding(node.output))
    else:
        kernel = getattr(kernels, _PLAIN[node.type])(layout)
    return Lowered(node.type.lower(), [Call(kernel, (node.output, node.input), node.output.size)])


def requantize(job: Job, target: Target) -> Lowered:
    """The parameter is how many units of the int32 input make one step of the output."""
    source, output = job.node.input, job.node.output
    kernel = target.kernels.Quantize(flat(output, source), job.node.params, coding(output), True)
    return Lowered("requantize", [Call(kernel, (output, source), output.size / 2)])
