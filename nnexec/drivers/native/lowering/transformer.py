"""Attention, rotary embedding and normalization. `fused.py` describes their nodes."""

import math

from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import Layout
from nnexec.drivers.native.target import Lowered, Target
from nnexec.ops.node import Activation, AnyNode
from nnexec.program.calls import Call


def _bound(node: AnyNode, clamps: bool = True) -> float:
    return node.bounds(Activation.NONE)[1] if clamps else math.inf


def attention(job: Job, target: Target) -> Lowered:
    node, params = job.node, job.node.params
    heads = [(count, strides) for count, strides in params.loops if any(strides[2:4])]
    rows = [(count, strides) for count, strides in params.loops if not any(strides[2:4])]
    # Rows with the same mask go together, so that a panel of them can skip the most keys.
    rows.sort(key=lambda loop: any(loop[1][4:]))
    form = params._asdict() | {"bound": _bound(node), "has_mask": len(node.inputs) > 3}
    for name in "key_steps", "value_steps":
        form[name] = dict(zip(("key", "depth"), form[name], strict=True))
    kernel = target.kernels.Attention(form, heads, rows)
    call = Call(kernel, (node.output, *node.inputs), node.macs / 12, params.starts)
    return Lowered("attention", [call])


def rotary(job: Job, target: Target) -> Lowered:
    node, params = job.node, job.node.params
    layout = Layout(params.half, (node.output.dtype.itemsize,) * 4, params.loops)
    bounds = _bound(node), _bound(node, params.clamps_negation)
    kernel = target.kernels.Rotary(layout, params.shares_angles, *bounds)
    call = Call(kernel, (node.output, *node.inputs), node.output.size / 2, params.starts)
    return Lowered("rotary", [call])


def normalize(job: Job, target: Target) -> Lowered:
    node, params, (source, *affine) = job.node, job.node.params, job.node.inputs
    count = node.output.shape[-1]
    bounds = _bound(node), _bound(node, params.clamps_squares)
    present = params.has_gains, params.has_offsets
    kernel = target.kernels.LayerNormalization(
        source.size // count, count, params.form, params.epsilon, *bounds, *present
    )
    operands = node.output, source, *(affine.pop(0) if each else None for each in present)
    name = "rms_normalization" if params.form == "RMS" else "layer_normalization"
    return Lowered(name, [Call(kernel, operands, source.size)])
