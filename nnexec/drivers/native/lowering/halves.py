"""A file's operations on 16-bit floats, as their float32 forms between two casts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.lowering.conversion import cast_calls
from nnexec.drivers.native.target import Lowered, Lowering, Target
from nnexec.drivers.native.views import plain_constant, plain_temporary
from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.types import BF16, F16, F32

# Their references round each partial result to 16 bits.
_ROUNDED_STEPWISE = {
    *("ADD_N", "CUMSUM", "SQUARED_DIFFERENCE"),
    *("SCATTER_ND", "STABLEHLO_SCATTER", "STABLEHLO_REDUCE_WINDOW"),
}
_MOST_ITEMS = 2**29 - 1  # of float32, in the kernels' largest tensor


def _halves(node: AnyNode) -> list[Tensor]:
    tensors = dict.fromkeys((*node.inputs, *node.outputs))
    return [each for each in tensors if each.operand.type in (F16, BF16)]


def may_widen(node: AnyNode) -> bool:
    if node.is_nnapi or node.type in _ROUNDED_STEPWISE or not (halves := _halves(node)):
        return False
    return all(each.size <= _MOST_ITEMS for each in halves)


def widened(node: AnyNode, convert: Callable[[Array], Array] = lambda value: value) -> AnyNode:
    """Without `convert`, constants keep their 16-bit values, which is enough for a refusal."""
    wide = {
        each: plain_temporary(F32, each.shape)
        if each.value is None or each in node.outputs
        else plain_constant(F32, convert(each.value).reshape(each.shape))
        for each in _halves(node)
    }
    for narrow, real in wide.items():
        real.stored = None if real.value is None else narrow
    inputs, outputs = (tuple(wide.get(k, k) for k in each) for each in (node.inputs, node.outputs))
    return replace(node, inputs=inputs, outputs=outputs)


def lower_around(lowering: Lowering, job: Job, target: Target) -> Lowered:
    def convert(value: Array) -> Array:
        return shared(target, F32, [value], partial(value.astype, np.float32, "C"))

    node, wide = job.node, widened(job.node, convert)
    name, calls, _ = lowering(replace(job, node=wide), target)
    for narrow, real in dict(zip(node.inputs, wide.inputs, strict=True)).items():
        if real is not narrow and real.value is None and real.size:
            calls = cast_calls(target, real, narrow) + calls
    for narrow, real in zip(node.outputs, wide.outputs, strict=True):
        if real is not narrow and real.size:
            calls = calls + cast_calls(target, narrow, real)
    return Lowered(name, calls)
