"""Non-maximum suppression, by itself and at the end of an SSD detector."""

from functools import partial

import numpy as np

from nnexec.arithmetic.quantization import dequantize
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.lowering.ranking import highest_first
from nnexec.drivers.native.table_entries import every_value
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import copy, deal_out, plain_constant, plain_temporary, view
from nnexec.graph import Array
from nnexec.ops.definitions.ssd import Detector
from nnexec.ops.node import AnyNode, Node, Tensor
from nnexec.ops.types import F32
from nnexec.program.calls import Call


def _reals(stored: Array, tensor: Tensor) -> Array:
    if tensor.operand.quantization is None:
        return stored
    with np.errstate(all="ignore"):  # a huge scale overflows, as it does in the reference
        return dequantize(stored, tensor.operand.quantization)


def _byte_values(tensor: Tensor) -> Array | None:
    return _reals(every_value(tensor), tensor) if tensor.is_quant8 else None


def postprocess_refusal(node: AnyNode) -> str | None:
    """The reference driver reports an anchor whose size is negative."""
    _, scores, anchors = node.inputs
    for tensor in node.inputs:
        if tensor.dtype != np.float32 and not tensor.is_quant8:
            return f"it is on {tensor.operand.label}"
    if anchors.value is None or not anchors.size:
        return "it has no constant anchors"
    if (_reals(anchors.value, anchors)[:, 2:] < 0).any():
        return "an anchor's size is negative"
    values = _byte_values(scores)
    return None if values is None or len(set(values)) == 256 else "its scores overflow"


def postprocess(job: Job, target: Target) -> Lowered:
    node: Node[Detector] = job.node
    (deltas, scores, anchors), params = node.inputs, node.params
    if (stored := anchors.value) is not None and anchors.is_quant8:
        form = node.type, anchors.dtype, anchors.scale, anchors.zero_point
        reals = shared(target, form, [stored], partial(_reals, stored, anchors))
        anchors = plain_constant(F32, reals)
    detector = vars(params) | {
        "anchors": scores.shape[1],
        "encoding": deltas.shape[2],
        "labels": scores.shape[2],
        "max_per_class": params.max_per_class or 0,
    }
    tables = map(_byte_values, (deltas, scores))
    kernel = target.kernels.Detection(detector, highest_first(scores), *tables)
    rows = node.outputs[1].size
    results = plain_temporary(F32, (6 * rows + 1,))
    places = list(zip(node.outputs, (0, 4 * rows, 5 * rows, 6 * rows), strict=True))
    detect = Call(kernel, (results, deltas, scores, anchors), scores.nbytes / 8)
    return Lowered("detection", [detect, *deal_out(target, results, places)])


def _sigma(node: AnyNode) -> float | None:
    """None if it arrives at run time."""
    value = node.inputs[4].value if len(node.inputs) > 4 else np.zeros(())
    return None if value is None else float(value.item())


def suppression_refusal(node: AnyNode) -> str | None:
    """The reference driver reports a negative sigma."""
    sigma = _sigma(node)
    return "its sigma is negative, or is not constant" if sigma is None or sigma < 0 else None


def suppress(job: Job, target: Target) -> Lowered:
    node, (boxes, scores, *given), most = job.node, job.node.inputs[:4], job.node.output.size
    thresholds, results = plain_temporary(F32, (2,)), plain_temporary(F32, (2 * most + 1,))
    calls = [
        copy(target, view(thresholds).sliced([slice(k, k + 1)]), view(each, (1,)))
        for k, each in enumerate(given)
    ]
    kernel = target.kernels.Suppression(scores.size, most, _sigma(node))
    calls.append(Call(kernel, (results, boxes, scores, thresholds), 50 * scores.size))
    places = [*zip(node.outputs[:-1], (0, most), strict=False), (node.outputs[-1], 2 * most)]
    return Lowered("suppression", calls + deal_out(target, results, places))
