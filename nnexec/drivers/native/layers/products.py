"""The calls of the matrix product, for any layer that can be written as one."""

from typing import Any

from nnexec.drivers.native.descriptions import describe_image, read_coding
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers import blocking, packing
from nnexec.drivers.native.layers.epilogue import new_epilogue, shared_epilogue
from nnexec.drivers.native.layers.narrow_floats import is_faster_narrow, pack_narrow
from nnexec.drivers.native.layers.weights import stays_narrow
from nnexec.drivers.native.target import Lowered, Target
from nnexec.graph import Shape
from nnexec.ops.definitions.window import Axis, Window
from nnexec.ops.node import Tensor
from nnexec.ops.types import GROUPED
from nnexec.program.calls import Call


def call_by_role(kernel: Any, cycles: float, **tensors: Tensor | None) -> Call:
    """The kernel takes those of `tensors` that it has a role for."""
    return Call(kernel, tuple([role and tensors[role] for role in kernel.roles]), cycles)


def layer_call(job: Job, kernel: Any, cycles: float, **others: Tensor) -> Call:
    """On the job's own tensors, but for the roles in `others`."""
    tensors = dict(zip(("input", "weights", "bias"), job.node.inputs, strict=False)) | others
    return call_by_role(
        kernel, cycles, output=job.outputs[0], row_codings=job.row_codings, **tensors
    )


def block_call(job: Job, target: Target, kernel: Any, cycles: float, **others: Tensor) -> Call:
    """Of a kernel whose units are the panels of its blocks."""
    most = blocking.most_tasks(target, kernel.units, job.node.output.shape[-1])
    return layer_call(job, kernel, cycles, **others)._replace(most_tasks=max(most, 1))


def as_one_row(pixels: int, depth: int, batch: int = 1) -> tuple[Shape, Window]:
    """An image and a 1x1 window that make a convolution a plain product of matrices."""
    return (batch, 1, pixels, depth), Window(Axis(1, 1, 1, 0, 1), Axis(1, 1, 1, 0, pixels))


def _cycles(job: Job, target: Target) -> float:
    node = job.node
    products = node.macs / blocking.macs_per_cycle(target, node.input)
    return max(products, node.inputs[1].nbytes / 8) + node.output.size / 4


def _in_blocks(
    kind: Any, job: Job, target: Target, shape: Shape, window: Window, *parts: Any, widens: bool
) -> list[Call]:
    """`parts` are the weights and the epilogue of a kernel of this kind."""
    source, channels = job.node.input, job.node.output.shape[-1]
    size = blocking.matrix_blocking(target, window, source, shape[3], channels, widens)
    image, gathers = describe_image(source, shape, window), blocking.should_gather(window, size)
    kernel = kind(image, read_coding(source), *parts, size._asdict(), gathers)
    return [block_call(job, target, kernel, _cycles(job, target))]


def _tiled(
    job: Job, target: Target, shape: Shape, window: Window, weights: Any, epilogue: Any
) -> Lowered:
    kind, widens = target.kernels.Convolution, weights.is_narrowed
    calls = _in_blocks(kind, job, target, shape, window, weights, epilogue, widens=widens)
    return Lowered(f"gemm_{target.kernels.tile_rows}x{target.panel}", calls)


def _thin(job: Job, target: Target, shape: Shape, window: Window, segments: int) -> Lowered:
    kind, packed = target.kernels.ThinConvolution, packing.pack_thin(target, job.node, segments)
    parts = packed.weights, shared_epilogue(target, job, packed)
    return Lowered("thin_gemm", _in_blocks(kind, job, target, shape, window, *parts, widens=False))


def _matrix_vector(job: Job, target: Target) -> Lowered:
    node, packed = job.node, packing.pack_vector(target, job.node)
    epilogue = shared_epilogue(target, job, packed)
    kernel = target.kernels.MatrixVector(read_coding(node.input), packed.weights, epilogue)
    cycles = node.macs / 16 + node.output.size / 4 if node.input.is_quant8 else _cycles(job, target)
    return Lowered("gemv", [layer_call(job, kernel, cycles)])


def _should_stream(job: Job, target: Target, rows: int) -> bool:
    """The tile is faster on several rows of float32."""
    weights = job.node.inputs[1]
    if rows > target.kernels.streamed_rows or not packing.may_stream(job.node):
        return False
    if weights.dtype.kind != "f" or is_faster_narrow(target, weights):
        return True
    return rows == 1 and blocking.comes_from_memory(target, weights)


def _streamed(job: Job, target: Target, rows: int) -> Lowered:
    node, weights, name = job.node, job.node.inputs[1], "streamed_gemm"
    if is_faster_narrow(target, weights):
        panels, epilogue = pack_narrow(target, weights), new_epilogue(target, job)
        name = f"narrow_{name}"
    else:
        packed = packing.pack_vector(target, node)
        panels, epilogue = packed.weights, shared_epilogue(target, job, packed)
    kernel = target.kernels.StreamedProduct(rows, panels, epilogue, blocking.SPREADS_READS)
    return Lowered(name, [layer_call(job, kernel, _cycles(job, target))])


def _subbyte(job: Job, target: Target) -> Lowered:
    source, weights = job.node.inputs[:2]
    packed = packing.pack_matrix(target, job.node, 1, 1)
    epilogue = shared_epilogue(target, job, packed)
    kernel = target.kernels.SubbyteProduct(
        source.size // weights.shape[1],
        packed.weights,
        epilogue,
        blocking.SPREADS_READS and blocking.comes_from_memory(target, weights),
    )
    name = f"{'blockwise_' * (weights.operand.type in GROUPED)}int{weights.operand.bits}_gemm"
    return Lowered(name, [layer_call(job, kernel, _cycles(job, target))])


def by_constant(job: Job, target: Target, shape: Shape, window: Window, groups: int = 1) -> Lowered:
    """The input is taken to have `shape`. The weights' first axis is that of the channels."""
    rows, columns = window
    is_matrix = groups == 1 and (shape, window) == as_one_row(shape[2], shape[3])
    if stays_narrow(job.node.inputs[1]):
        if job.node.type == "FULLY_CONNECTED":
            return _subbyte(job, target)
    elif is_matrix and _should_stream(job, target, shape[2]):
        return _streamed(job, target, shape[2])
    elif is_matrix and shape[2] == 1 and job.node.input.dtype.itemsize != 2:
        return _matrix_vector(job, target)
    # A row of taps is one run of the staged input, unless there are gaps or other groups in it.
    segments = rows.taps * (1 if columns.dilation == groups == 1 else columns.taps)
    is_plain = groups == 1 and job.node.type == "CONV_2D"
    if is_plain and blocking.suits_folding(target, job.node.inputs[1], segments):
        return _thin(job, target, shape, window, segments)
    packed = packing.pack_matrix(target, job.node, segments, groups)
    epilogue = shared_epilogue(target, job, packed, groups)
    return _tiled(job, target, shape, window, packed.weights, epilogue)


def by_operand(job: Job, target: Target, images: int, depth: int, by_channel: bool) -> Lowered:
    """Each image has run-time weights of [depth, channels], or float32 ones `by_channel`."""
    node, kernels, epilogue = job.node, target.kernels, new_epilogue(target, job)
    source, matrices = node.inputs[:2]
    rows = source.size // images // depth
    if matrices.dtype.itemsize == 2:
        kernel = kernels.WideMatmul(images, rows, depth, epilogue)
        return Lowered("wide_matmul", [layer_call(job, kernel, node.macs / 4)])
    if by_channel and blocking.suits_dot_products(rows, depth):
        kernel = kernels.DotProducts(images, rows, depth, epilogue)
        return Lowered("dot_products", [layer_call(job, kernel, _cycles(job, target))])
    given, channels = read_coding(source), node.output.shape[-1]
    weights = kernels.RuntimeWeights(
        depth, channels, read_coding(matrices), given["zero_point"], by_channel
    )
    if rows == 1 and source.dtype.kind == "f":
        kernel = kernels.MatrixVector(given, weights, epilogue, images)
        return Lowered("batch_gemv", [layer_call(job, kernel, _cycles(job, target))])
    tiled = _tiled(job, target, *as_one_row(rows, depth, images), weights, epilogue)
    return tiled._replace(name=f"batch_{tiled.name}")
