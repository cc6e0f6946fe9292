"""The float32 and dynamic-range sequence LSTM, whose products are FULLY_CONNECTED layers.

One layer multiplies the whole input. A loop over the steps then multiplies the last output, runs
the cell and any projection, and copies the new output to its place.
"""

import math
from dataclasses import replace

import numpy as np

from nnexec.arithmetic.dynamic_range import centered_weights, is_dynamic_range, weight_scales
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers import dynamic_range
from nnexec.drivers.native.layers.convolution import fully_connected
from nnexec.drivers.native.layers.weights import Stacked
from nnexec.drivers.native.layout import flat
from nnexec.drivers.native.refusals import not_float32
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import copy, view
from nnexec.graph import Array
from nnexec.ops.definitions.convolution import FullyConnected
from nnexec.ops.definitions.lstm import BIAS, INPUT, NORM, PEEPHOLE, RECURRENT
from nnexec.ops.node import Activation, AnyNode, Node, Tensor
from nnexec.ops.tensors import temporary
from nnexec.program.calls import Call, Repeat

_GATES = ("forget", "cell", "output", "input")  # in the kernel's order
_STATES = ("output_state", "cell_state")


def refusal(node: AnyNode) -> str | None:
    tensors = node.named(node.inputs)
    for name, tensor in tensors.items():
        if not tensor.size:
            return f"its {name} is empty"
        if tensor.value is None and name not in ("input", *_STATES):
            return f"its {name} is not a constant"
        if len(tensor.shape) == 2 and (
            reason := dynamic_range.depth_refusal(tensor, tensor.shape[0])
        ):
            return reason
    for part in INPUT, RECURRENT:
        if len({tensors[name].dtype for name in map(part.format, _GATES) if name in tensors}) > 1:
            return "its gates' weights differ in type"
    return not_float32(node)


def _multiply(job: Job, target: Target, *inputs: Tensor) -> tuple[Tensor, list[Call]]:
    """`inputs` are rows, weights and maybe a bias."""
    node, (source, weights, *_) = job.node, inputs
    output = temporary(node.output, (source.size // weights.shape[1], weights.shape[0]))
    params = FullyConnected(Activation.NONE, asymmetric=node.params.asymmetric)
    macs = source.size * weights.shape[0]
    layer = Node(
        node.index, "FULLY_CONNECTED", params, inputs, (output,), macs, (), node.arithmetic
    )
    job = replace(job, node=layer)
    if is_dynamic_range(source, weights):
        return output, dynamic_range.lower_around(fully_connected, job, target).calls
    return output, fully_connected(job, target).calls


def _multiply_gates(
    job: Job, target: Target, rows: Tensor, parts: list[Tensor]
) -> tuple[Tensor, list[Call]]:
    """The gates' products side by side. One layer has one zero point, so it may take several."""
    if len({each.zero_point for each in parts}) == 1:
        return _multiply(job, target, rows, Stacked(parts))
    units, depth = parts[0].shape
    output = temporary(job.node.output, (rows.size // depth, len(parts) * units))
    calls: list[Call] = []
    for k, weights in enumerate(parts):
        product, layer = _multiply(job, target, rows, weights)
        columns = view(output).sliced([slice(None), slice(k * units, (k + 1) * units)])
        calls += [*layer, copy(target, columns, view(product))]
    return output, calls


def _vector(tensor: Tensor | None, target: Target) -> Array | None:
    if tensor is None or tensor.value is None:
        return None
    reals = tensor.value
    if reals.dtype.kind != "f":
        reals = centered_weights(reals, tensor, np.float32) * weight_scales(tensor)
    return np.concatenate([reals, np.zeros(target.panel)], dtype=np.float32)


def _projection(job: Job, target: Target, hidden: Tensor, state: Tensor) -> list[Call]:
    tensors, limit = job.node.named(job.node.inputs), job.node.params.projection_clip or math.inf
    parts = [tensors[k] for k in ("projection_weights", "projection_bias") if k in tensors]
    projected, calls = _multiply(job, target, hidden, *parts)
    clamp = target.kernels.FloatUnary(flat(state, projected), "CLAMP", -limit, limit)
    return [*calls, Call(clamp, (state, projected), state.size / 4)]


def sequence_lstm(job: Job, target: Target) -> Lowered:
    node, params, tensors = job.node, job.node.params, job.node.named(job.node.inputs)
    gates = [gate for gate in _GATES if BIAS.format(gate) in tensors]
    given = [tensors[name] for name in _STATES]
    state, cell = given if params.in_place else [temporary(each, each.shape) for each in given]
    starts = zip((state, cell), given, strict=True)
    loads = [copy(target, own, view(start)) for own, start in starts if own is not start]

    def gate_products(part: str, rows: Tensor) -> tuple[Tensor, list[Call]]:
        return _multiply_gates(job, target, rows, [tensors[part.format(k)] for k in gates])

    direct, direct_calls = gate_products(INPUT, node.input)
    recurrent, recurrent_calls = gate_products(RECURRENT, state)
    projects = "projection_weights" in tensors
    hidden = temporary(cell, cell.shape) if projects else state
    projection = _projection(job, target, hidden, state) if projects else []
    order = (0, 1, 2) if params.time_major else (1, 0, 2)
    products = view(direct, (*node.input.shape[:2], direct.shape[1])).transposed(order)
    outputs = view(node.output).transposed(order)
    described = {
        "batch": cell.shape[0],
        "units": cell.shape[1],
        "gates": len(gates),
        "direct_stride": products.strides[1],
        "curve": params.activation,
        "limit": params.cell_clip or math.inf,
    }
    vectors = [
        [_vector(tensors.get(part.format(gate)), target) for part in (BIAS, PEEPHOLE, NORM)]
        for gate in gates
    ]
    kernel = target.kernels.FloatLstmStep(described, vectors)
    update = Call(kernel, (hidden, direct, recurrent, cell), 5 * cell.size)
    first_output = outputs._replace(shape=state.shape, strides=outputs.strides[1:])
    step = [
        *recurrent_calls,
        update._replace(strides=(0, products.strides[0], 0, 0)),
        *projection,
        copy(target, first_output, view(state))._replace(strides=(outputs.strides[0], 0, 0, 0)),
    ]
    finals = zip(node.outputs[1:], (state, cell), strict=False)
    stores = [copy(target, final, view(own)) for final, own in finals]
    return Lowered("lstm", [*loads, *direct_calls, Repeat(outputs.shape[0], step), *stores])
