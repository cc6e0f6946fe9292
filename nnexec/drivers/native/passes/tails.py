"""A float32 convolution takes over the elementwise operations that follow it. No bit changes."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from nnexec.drivers.native.job import CONVOLUTIONS, SILU, Job, Tail
from nnexec.drivers.native.layers.runtime_weights import needs_repacking
from nnexec.ops.node import Activation, AnyNode, Tensor

_CLAMPS = {"RELU": Activation.RELU, "RELU1": Activation.RELU1, "RELU6": Activation.RELU6}
_CURVES = ("HARD_SWISH", "LOGISTIC", SILU)
_FOLLOWERS = {*_CLAMPS, *_CURVES, "PRELU", "LEAKY_RELU", "ADD"}


def _is_curve(node: AnyNode) -> bool:
    if node.type == "LEAKY_RELU":  # with another slope, a zero would come out unlike PRELU's
        return bool(0 < node.params < math.inf)
    if node.type == "PRELU":
        slopes = node.inputs[1]
        return slopes.value is not None and math.prod(slopes.shape[:-1]) == 1
    return node.type in _CURVES


def _pads_channels(job: Job) -> bool:
    """Whether it only appends channels of zeros."""
    node = job.node
    if node.type != "PAD" or len(node.inputs) > 1 or not node.input.size:
        return False
    *others, (before, after) = node.params
    return bool(after) and not before and not any(map(any, others))


def _clamped(layer: Job, job: Job) -> Job | None:
    """The clamp becomes the activation of the layer, or of its sum, if that has none."""
    activation, tail, covers = _CLAMPS[job.node.type], layer.tail, layer.covers + job.covers
    if not tail:
        if layer.node.params.activation:
            return None
        params = replace(layer.node.params, activation=activation)
        return Job(replace(layer.node, params=params, outputs=job.outputs), covers)
    *earlier, last = tail.jobs
    if last.node.type != "ADD" or last.node.params:
        return None
    last = replace(last, node=replace(last.node, params=activation, outputs=job.outputs))
    return replace(layer, covers=covers, tail=tail._replace(jobs=(*earlier, last)))


def _extended(layer: Job, job: Job, padding: dict[Tensor, Job]) -> Job | None:
    node, tail, (source,) = job.node, layer.tail or Tail(), layer.outputs
    if node.output.shape != source.shape or node.output.dtype != np.float32:
        return None
    if node.type in _CLAMPS:
        return _clamped(layer, job)
    jobs, residual = [job], tail.residual
    if node.type == "ADD":
        (other,) = (each for each in node.inputs if each is not source)
        if residual or other.shape != source.shape:
            return None
        jobs[:0] = [padding[other]] if other in padding else []
        residual = jobs[0].node.input if other in padding else other
    elif not _is_curve(node) or any(_is_curve(each.node) for each in tail.jobs):
        return None
    covers = layer.covers + tuple(covered for each in jobs for covered in each.covers)
    return replace(layer, covers=covers, tail=Tail((*tail.jobs, *jobs), residual))


def _is_float_layer(job: Job) -> bool:
    node = job.node
    is_layer = node.type in CONVOLUTIONS and node.input.dtype == node.output.dtype == np.float32
    return is_layer and not needs_repacking(job)


def attach_tails(jobs: list[Job], keep: Collection[Tensor]) -> list[Job]:
    """A merged job takes the last's place."""
    if not any(map(_is_float_layer, jobs)):
        return jobs
    reads = Counter(tensor for job in jobs for tensor in job.inputs)
    # Those that write a tensor which is read just once.
    layers: dict[Tensor, Job] = {}
    padding: dict[Tensor, Job] = {}
    result: dict[Job, None] = {}
    for job in jobs:
        is_layer = _is_float_layer(job)
        for source in job.inputs[::-1] if job.node.type in _FOLLOWERS else ():
            if source in layers and (merged := _extended(layers[source], job, padding)):
                for each in layers[source], *(merged.tail.jobs if merged.tail else ()):
                    result.pop(each, None)
                job, is_layer = merged, True
                break
        result[job] = None
        if job.outputs and reads[job.outputs[0]] == 1 and job.outputs[0] not in keep:
            if is_layer:
                layers[job.outputs[0]] = job
            elif _pads_channels(job):
                padding[job.outputs[0]] = job
    return list(result)
