"""Dynamic range layers: the input is quantized, and the quantized layer runs on it."""

from dataclasses import replace

import numpy as np

from nnexec.drivers.native.job import Job, QuantizedInput
from nnexec.drivers.native.layers.epilogue import BY_ROW
from nnexec.drivers.native.layers.products import call_by_role
from nnexec.drivers.native.layers.weights import in_true_type, stays_narrow
from nnexec.drivers.native.target import Lowered, Lowering, Target
from nnexec.graph import Lifetime, Operand, OperandType, Quantization, Shape
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.types import I32, QS16, QU8

_MAX_ASYMMETRIC_DEPTH = 2**31 // 255**2
_SHORTEST_BLOCK = 32  # that the kernel scales
_STEPS = Quantization(np.ones(1, np.float32))


def depth_refusal(weights: Tensor, channels: int) -> str | None:
    """A zero point lets every weight be 255 steps on one side, so int32 sums overflow sooner."""
    overflows = weights.zero_point and weights.size > _MAX_ASYMMETRIC_DEPTH * channels
    return "its sums may overflow int32" if overflows else None


def blockwise_refusal(source: Tensor, weights: Tensor) -> str | None:
    by = weights.operand.quantization
    if source.dtype != np.float32 or weights.value is None or not stays_narrow(weights):
        return f"it multiplies {source.operand.label} by {weights.operand.label}"
    if not (by and by.block) or by.zero_points is not None:
        return "its weights have several zero points"
    is_whole = by.block[1] % _SHORTEST_BLOCK == 0 or by.block[1] >= weights.shape[1]
    return None if is_whole else f"its blocks are no multiple of {_SHORTEST_BLOCK} values"


def _temporary(kind: OperandType, shape: Shape) -> Tensor:
    operand = Operand(kind, shape, Lifetime.TEMPORARY_VARIABLE, quantization=_STEPS)
    return Tensor(None, operand, shape)


def quantized_input(node: AnyNode) -> QuantizedInput:
    source, weights = node.inputs[:2]
    rows = source.shape[0]
    if node.type in BY_ROW:
        rows = source.size // (weights if node.type == "FULLY_CONNECTED" else source).shape[-1]
    # The depthwise kernel's padding is fixed, so it takes steps above the zero point.
    steps = _temporary(QS16 if node.type == "DEPTHWISE_CONV_2D" else QU8, source.shape)
    return QuantizedInput(steps, _temporary(I32, (rows, 2)))


def on_quantized_input(job: Job, given: QuantizedInput) -> Job:
    _, weights, *bias = job.node.inputs
    layer = replace(job.node, inputs=(given.steps, in_true_type(weights), *bias))
    return replace(job, node=layer, row_codings=given.row_codings)


def lower_around(quantized: Lowering, job: Job, target: Target) -> Lowered:
    """Quantizes the input, then runs the layer that `quantized` lowers."""
    node, source = job.node, job.node.input
    steps, codings = given = job.quantizes_to or quantized_input(node)
    product, rows = quantized(on_quantized_input(job, given), target), codings.shape[0]
    how = node.params.asymmetric, node.type == "FULLY_CONNECTED" and node.params.rounds_last
    kernel = target.kernels.QuantizeRows(rows, source.size // rows, steps.dtype.itemsize, *how)
    first = call_by_role(kernel, source.size / 2, output=steps, input=source, row_codings=codings)
    return Lowered(f"dynamic_range_{product.name}", [first, *product.calls])
