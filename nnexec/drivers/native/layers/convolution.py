"""CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED."""

from typing import Any

import numpy as np

from nnexec.arithmetic.dynamic_range import is_dynamic_range
from nnexec.arithmetic.requantization import output_ratios
from nnexec.drivers.native.descriptions import coding, describe_image
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers import blocking, packing
from nnexec.drivers.native.layers.dynamic_range import depth_refusal
from nnexec.drivers.native.layers.epilogue import output_stage, quantized_at_run_time
from nnexec.drivers.native.target import Call, Lowered, Target
from nnexec.drivers.native.tensors import temporary
from nnexec.drivers.native.views import copy, view
from nnexec.graph import Shape
from nnexec.ops.definitions.window import Axis, Window
from nnexec.ops.node import AnyNode

WINOGRAD = "winograd"
_MAX_DEPTHWISE_AREA = 2**18  # of a window with its gaps; the strips in scratch grow with it
_MAX_WIDE_TAPS = 510  # whose products of int16 and int8 fit int32
_MAX_WIDE_RATIO = 2**7


def type_refusal(node: AnyNode) -> str | None:
    source, weights = node.inputs[:2]
    if node.output.dtype != source.dtype:
        return f"its output is {node.output.operand.type.label}"
    if source.dtype == np.int16:
        if source.zero_point or node.output.zero_point or weights.zero_point:
            return "it has a zero point"
        return (
            "its multiplier is too large" if output_ratios(node).max() >= _MAX_WIDE_RATIO else None
        )
    if is_dynamic_range(source, weights):
        if weights.dtype.itemsize != 1 or not source.size:
            return "its dynamic range form needs 8-bit weights and an input that is not empty"
        return depth_refusal(weights, node.output.shape[-1])
    if source.is_quant8 or source.dtype == weights.dtype == np.float32:
        return None
    return f"it multiplies {source.operand.type.label} by {weights.operand.type.label}"


def refusal(node: AnyNode) -> str | None:
    weights = node.inputs[1]
    if node.type == "FULLY_CONNECTED" and weights.dtype == np.int16:
        return "its weights are int16"
    if node.type == "DEPTHWISE_CONV_2D":
        rows, columns = node.params.window
        if rows.taps * rows.dilation * blocking.reach(columns, 4) > _MAX_DEPTHWISE_AREA:
            return "its window is spread too wide"
        in_words = node.input.dtype == np.int16 or is_dynamic_range(node.input, weights)
        if in_words and rows.taps * columns.taps > _MAX_WIDE_TAPS:
            return "its window has too many taps"
    # Padding is multiplied, which would turn an infinite weight into NaN.
    at_risk = weights.dtype.kind == "f" and weights.shape[1:-1] not in ((), (1, 1))
    if at_risk and (weights.value is None or not np.isfinite(weights.value).all()):
        return "its weights may not be finite"
    return type_refusal(node)


def as_one_row(pixels: int, depth: int, batch: int = 1) -> tuple[Shape, Window]:
    return (batch, 1, pixels, depth), Window(Axis(1, 1, 1, 0, 1), Axis(1, 1, 1, 0, pixels))


def _call(job: Job, kernel: object, product_cycles: float) -> Call:
    return Call(kernel, (job.outputs[0], job.node.input), product_cycles + job.node.output.size / 4)


def _matrix_vector(job: Job, target: Target) -> Lowered:
    packed = packing.pack_vector(target, job)
    output = output_stage(target, job, packed.totals)
    kernel = target.kernels.MatrixVector(coding(job.node.input), packed.weights, output)
    return Lowered("gemv", [_call(job, kernel, job.node.macs / 16)])


def multiply(
    job: Job, target: Target, shape: Shape, window: Window, weights: Any, output: Any
) -> Lowered:
    node = job.node
    size = blocking.matrix_blocking(target, window, node.input, shape[3], node.output.shape[-1])
    kernel = target.kernels.Convolution(
        describe_image(node.input, shape, window),
        coding(node.input),
        weights,
        output,
        size._asdict(),
        blocking.should_gather(window, size),
    )
    cycles = max(node.macs / blocking.macs_per_cycle(target, node.input), node.inputs[1].nbytes / 8)
    return Lowered(f"gemm_{target.kernels.tile_rows}x{target.panel}", [_call(job, kernel, cycles)])


def _matrix(job: Job, target: Target, shape: Shape, window: Window, groups: int) -> Lowered:
    rows, columns = window
    if groups == 1 and job.node.input.is_quant8 and (shape, window) == as_one_row(1, shape[3]):
        return _matrix_vector(job, target)
    # A row of taps is one run of the staged input, unless there are gaps or other groups in it.
    segments = rows.taps * (1 if columns.dilation == groups == 1 else columns.taps)
    packed = packing.pack_matrix(target, job, segments, groups)
    output = output_stage(target, job, packed.totals, groups)
    return multiply(job, target, shape, window, packed.weights, output)


def _with_repair(call: Call, target: Target) -> list[Call]:
    """Float Winograd surveys its tiles, and a second call computes the doubtful ones again."""
    survey = temporary(call.operands[0], (call.kernel.extents[2] // 4,))
    operands = (*call.operands, survey)
    repair = target.kernels.WinogradRepair(call.kernel)
    return [call._replace(operands=operands), Call(repair, operands, 4 * survey.size)]


def _winograd(job: Job, target: Target) -> Lowered | None:
    node, window, kernels = job.node, job.node.params.window, target.kernels
    for plan in blocking.winograd_plans(target, window, node.input, node.output.shape[3]):
        if packed := packing.pack_winograd(target, job, plan.side):
            image = describe_image(node.input, node.input.shape, window)
            output = output_stage(target, job, packed.totals)
            arguments = image, coding(node.input), output, plan.side, plan.blocks, packed.weights
            if node.input.is_quant8:
                calls = [_call(job, kernels.IntegerWinograd(*arguments), plan.cycles)]
            else:
                first = _call(job, kernels.FloatWinograd(*arguments), plan.cycles)
                calls = _with_repair(first, target)
            return Lowered(f"winograd_{plan.side}x{plan.side}", calls)
    return None


def conv_2d(job: Job, target: Target) -> Lowered:
    node = job.node
    shape, window, groups = node.input.shape, node.params.window, node.params.groups
    if window == tuple(Axis(1, 1, 1, 0, size) for size in shape[1:3]):
        images = shape[0] if quantized_at_run_time(node) else 1  # each has a scale of its own
        shape, window = as_one_row(node.input.size // shape[3] // images, shape[3], images)
    may_transform = groups == 1 and (node.output.is_quant8 or node.input.dtype == np.float32)
    if (
        may_transform
        and WINOGRAD not in target.options.without
        and (fast := _winograd(job, target))
    ):
        return fast
    return _matrix(job, target, shape, window, groups)


def fully_connected(job: Job, target: Target) -> Lowered:
    depth = job.node.inputs[1].shape[1]
    return _matrix(job, target, *as_one_row(job.node.input.size // depth, depth), groups=1)


def depthwise_conv_2d(job: Job, target: Target) -> Lowered:
    node, window, calls = job.node, job.node.params.window, []
    image, channels = node.input, node.output.shape[3]
    if (multiplier := channels // image.shape[3]) > 1:
        image = temporary(image, (*image.shape[:3], channels))
        if image.size:
            column = view(node.input, (node.input.size, 1))
            calls.append(copy(target, image, column.broadcast((node.input.size, multiplier))))
    packed = packing.pack_depthwise(target, job)
    kernel = target.kernels.Depthwise(
        describe_image(image, image.shape, window),
        coding(image),
        packed.weights,
        output_stage(target, job, packed.totals),
        blocking.depthwise_blocking(target, window)._asdict(),
    )
    cycles = node.macs * 2.5 / blocking.macs_per_cycle(target, image)
    calls.append(Call(kernel, (job.outputs[0], image), cycles))
    return Lowered(f"depthwise_{window.rows.taps}x{window.columns.taps}", calls)
