"""CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED."""

from weakref import WeakKeyDictionary

import numpy as np

from nnexec.arithmetic.dynamic_range import is_dynamic_range
from nnexec.arithmetic.requantization import output_ratios
from nnexec.drivers.native import isa
from nnexec.drivers.native.descriptions import describe_image, read_coding
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers import blocking, packing
from nnexec.drivers.native.layers.dynamic_range import blockwise_refusal, depth_refusal
from nnexec.drivers.native.layers.epilogue import shared_epilogue
from nnexec.drivers.native.layers.products import (
    as_one_row,
    block_call,
    by_constant,
    by_operand,
    layer_call,
)
from nnexec.drivers.native.layers.weights import constant_parts
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import copy, view
from nnexec.graph import Array, Operand
from nnexec.ops.definitions.window import Axis
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.tensors import temporary
from nnexec.ops.types import GROUPED

WINOGRAD = "winograd"
_MAX_DEPTHWISE_AREA = 2**18  # of a window with its gaps; the strips in scratch grow with it
_MAX_WIDE_RATIO = 2**7
_FINITE: WeakKeyDictionary[Operand, bool] = WeakKeyDictionary()


def _scan_is_finite(values: Array) -> bool:
    with np.errstate(invalid="ignore"):
        return bool(np.isfinite([values.min(), values.max()]).all())


def is_finite(weights: Tensor) -> bool:
    """Every plan asks, but a constant is scanned once."""
    if (values := weights.value) is None:
        return False
    if weights.operand not in _FINITE:
        _FINITE[weights.operand] = _scan_is_finite(values)
    return _FINITE[weights.operand]


def type_refusal(node: AnyNode) -> str | None:
    source, weights = node.inputs[:2]
    if node.output.dtype != source.dtype:
        return f"its output is {node.output.operand.type.label}"
    if weights.operand.type in GROUPED and (reason := blockwise_refusal(source, weights)):
        return reason
    if source.dtype == np.int16:
        if weights.dtype == np.int16 and node.type != "BATCH_MATMUL":
            return "its weights are int16"
        if source.zero_point or node.output.zero_point or weights.zero_point:
            return "it has a zero point"
        return (
            "its multiplier is too large" if output_ratios(node).max() >= _MAX_WIDE_RATIO else None
        )
    if is_dynamic_range(source, weights):
        if weights.dtype.itemsize != 1 or source.dtype != np.float32 or not source.size:
            return "its dynamic range form needs 8-bit weights and float32 input that is not empty"
        return depth_refusal(weights, node.output.shape[-1])
    if source.is_quant8 or source.dtype == weights.dtype == np.float32:
        return None
    return f"it multiplies {source.operand.type.label} by {weights.operand.type.label}"


def refusal(node: AnyNode) -> str | None:
    weights = node.inputs[1]
    if node.type == "DEPTHWISE_CONV_2D":
        rows, columns = node.params.window
        if rows.taps * rows.dilation * blocking.reach(columns, 4) > _MAX_DEPTHWISE_AREA:
            return "its window is spread too wide"
        in_words = node.input.dtype == np.int16 or is_dynamic_range(node.input, weights)
        if in_words and rows.taps * columns.taps > isa.load(isa.select()).most_wide_products:
            return "its window has too many taps"
    # Padding is multiplied, which would turn an infinite weight into NaN.
    at_risk = weights.dtype.kind == "f" and weights.shape[1:-1] not in ((), (1, 1))
    if at_risk and not is_finite(weights):
        return "its weights may not be finite"
    return type_refusal(node)


def _winograd(job: Job, target: Target) -> Lowered | None:
    node, window, kernels = job.node, job.node.params.window, target.kernels
    for plan in blocking.winograd_plans(target, window, *node.inputs[:2]):
        if not (packed := packing.pack_winograd(target, node, plan.side)):
            continue
        kernel = kernels.Winograd(
            describe_image(node.input, node.input.shape, window),
            read_coding(node.input),
            packed.weights,
            shared_epilogue(target, job, packed),
            plan.blocks,
        )
        name, cycles = f"winograd_{plan.side}x{plan.side}", plan.cycles + node.output.size / 4
        if node.input.is_quant8:
            return Lowered(name, [block_call(job, target, kernel, cycles)])
        # On floats it surveys its tiles, and a second call computes the doubtful ones again.
        survey = temporary(node.output, (kernel.survey_floats,))
        repair = layer_call(job, kernels.WinogradRepair(kernel), 4 * survey.size, survey=survey)
        return Lowered(name, [block_call(job, target, kernel, cycles, survey=survey), repair])
    return None


def conv_2d(job: Job, target: Target) -> Lowered:
    node = job.node
    shape, window, groups = node.input.shape, node.params.window, node.params.groups
    if window == tuple(Axis(1, 1, 1, 0, size) for size in shape[1:3]):
        images = shape[0] if job.row_codings else 1  # each has a scale of its own
        shape, window = as_one_row(node.input.size // shape[3] // images, shape[3], images)
    may_transform = groups == 1 and (node.output.is_quant8 or node.input.dtype == np.float32)
    if (
        may_transform
        and WINOGRAD not in target.options.without
        and (fast := _winograd(job, target))
    ):
        return fast
    return by_constant(job, target, shape, window, groups)


def fully_connected(job: Job, target: Target) -> Lowered:
    """On float32, the weights and the bias may each arrive at run time."""
    source, weights = job.node.inputs[:2]
    depth = weights.shape[1]
    if not constant_parts(weights):
        return by_operand(job, target, 1, depth, by_channel=True)
    return by_constant(job, target, *as_one_row(source.size // depth, depth))


def depthwise_conv_2d(job: Job, target: Target) -> Lowered:
    node, window, calls = job.node, job.node.params.window, []
    image, channels = node.input, node.output.shape[3]
    if (multiplier := channels // image.shape[3]) > 1:
        image = temporary(image, (*image.shape[:3], channels))
        if image.size:
            column = view(node.input, (node.input.size, 1))
            calls.append(copy(target, image, column.broadcast((node.input.size, multiplier))))
    packed = packing.pack_depthwise(target, node)
    described = describe_image(image, image.shape, window)
    parts = packed.weights, shared_epilogue(target, job, packed)
    if image.dtype == np.float32:
        size = blocking.float_depthwise_blocking(target, window, channels)
        kernel = target.kernels.FloatDepthwise(described, *parts, size._asdict())
    else:
        size = blocking.depthwise_blocking(target, window)
        kernel = target.kernels.Depthwise(described, read_coding(image), *parts, size._asdict())
    cycles = node.macs * 2.5 / blocking.macs_per_cycle(target, image)
    name = f"depthwise_{window.rows.taps}x{window.columns.taps}"
    return Lowered(name, [*calls, layer_call(job, kernel, cycles, input=image)])
