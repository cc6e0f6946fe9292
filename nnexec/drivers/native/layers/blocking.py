"""Chooses block sizes and algorithms from a layer's shape."""

from typing import NamedTuple

from nnexec._kernels import cpu
from nnexec.drivers.native.target import Target
from nnexec.ops.definitions.window import Axis, Window
from nnexec.ops.node import Tensor

_L1_BUDGET = 20 * 1024  # for a block's staged input and its output
_L2_BUDGET = 160 * 1024  # for a block's staged input
_L2_BYTES = 512 * 1024
CACHED_BYTES = 24 * 2**20  # of a model's weights; more are taken to come from memory in each run
FEWEST_STREAMED = 2**16  # weights of a layer
SPREADS_READS = not cpu.prefers_one_stream()  # of streamed weights; it changes no result
_FEWEST_PIXELS = 48  # a block reads all the weights, so it must use each often enough
_MOST_PIXELS = 384
_WIDEST_STRIP = 64
_STRIPS_BUDGET = 24 * 1024
_TALLEST_BLOCK = 64
_MOST_DOTTED_ROWS = 16
_FEWEST_OWN_ROWS = 3
_FEWEST_TASK_PANELS = 4
_FLOAT_BLOCK_BYTES = 64 * 1024
_MOST_TRANSFORMED = 300_000  # bytes
_EVERY_TILE = 24  # rows, which tiles of any height divide
_WIDEST_FLOAT_BLOCK = 128
_ROWS_BUDGET = 28 * 1024


class Blocking(NamedTuple):
    height: int
    width: int


def divide_up(value: int, divisor: int) -> int:
    return -(-value // divisor)


def reach(axis: Axis, outputs: int) -> int:
    return (outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1


def staged_bytes(target: Target, source: Tensor) -> int:
    """Of one element, in the form in which it is usually multiplied."""
    return int(max(source.dtype.itemsize, 4 // target.kernels.group))


def macs_per_cycle(target: Target, source: Tensor) -> float:
    """Roughly. Cycles here and below are those of AMD Zen 4; only their ratios matter."""
    if source.dtype.kind == "f":
        return 16
    return 64 / source.dtype.itemsize if target.kernels.group == 4 else 22


def _even_share(total: int, most: int, multiple: int = 1) -> int:
    """The size of the fewest equal pieces of about `most` that cover `total`."""
    size = divide_up(total, divide_up(total, most))
    return min(divide_up(size, multiple) * multiple, total)


def _for_threads(target: Target, total: int, most: int, fewest: int) -> int:
    """Lowers `most`, so that each thread has as many pieces, if those can have `fewest`.

    The next layer then finds a thread's pixels in that thread's cache, which it does not where
    threads divide a block's channels.
    """
    threads = target.options.threads
    pieces = divide_up(divide_up(total, most), threads) * threads
    return divide_up(total, pieces) if 1 < threads <= total // fewest else most


def most_tasks(target: Target, units: int, channels: int) -> int:
    """Tasks that share a block each prepare its input, so each should have several panels."""
    return units // min(divide_up(channels, target.panel), _FEWEST_TASK_PANELS)


def matrix_blocking(
    target: Target, window: Window, source: Tensor, depth: int, channels: int, widens: bool
) -> Blocking:
    """`depth` and `channels` are those of the input and of the output. If each block `widens` the
    weights anew, a larger one pays."""
    rows, columns = window
    staged = depth * staged_bytes(target, source) * min(rows.stride, rows.taps) * columns.stride
    pixels = min(
        max(_L1_BUDGET // (staged + channels * source.dtype.itemsize), _FEWEST_PIXELS), _MOST_PIXELS
    )
    if widens:
        pixels = max(pixels, min(_L2_BUDGET // staged, _MOST_PIXELS))
    pixels += pixels // 3
    total, tile = rows.outputs * columns.outputs, _EVERY_TILE
    if total * (depth + channels) >= depth * channels * rows.taps * columns.taps:  # few weights
        pixels = _for_threads(target, total, pixels, _EVERY_TILE)
        if target.options.threads > max(total // (4 * tile), 1):  # or the shares would be uneven
            tile = target.kernels.tile_rows
    if columns.outputs * 2 > pixels:
        return Blocking(1, _even_share(columns.outputs, pixels, tile))
    return Blocking(_even_share(rows.outputs, pixels // columns.outputs), columns.outputs)


def should_gather(window: Window, blocking: Blocking) -> bool:
    """Whether the block's windows, side by side, are smaller than the band that they lie in."""
    rows, columns = window
    windows = blocking.height * blocking.width * rows.taps * columns.taps
    return windows < reach(rows, blocking.height) * reach(columns, blocking.width)


def comes_from_memory(target: Target, weights: Tensor, growth: int = 1) -> bool:
    """Whether these are large weights of a model that is large, once its constants have grown."""
    return weights.size >= FEWEST_STREAMED and growth * target.options.constant_bytes > CACHED_BYTES


def suits_dot_products(rows: int, depth: int) -> bool:
    """Whether adding up the lanes of every output costs less than transposing the weights."""
    return rows <= min(2 + depth // 16, _MOST_DOTTED_ROWS)


def depthwise_blocking(target: Target, window: Window) -> Blocking:
    """Blocks stage again the rows that they share, so a tall window gets a tall block."""
    rows, columns = window
    width = _even_share(columns.outputs, max(_WIDEST_STRIP // columns.stride, 4), 4)
    strips = _STRIPS_BUDGET // (reach(columns, width) * 4 * target.panel)
    shared_rows = (reach(rows, 1) - 1) // rows.stride
    height = min(max(2 * strips // rows.stride, 6 * shared_rows, 1), _TALLEST_BLOCK)
    height = _for_threads(target, rows.outputs, height, _FEWEST_OWN_ROWS)
    return Blocking(_even_share(rows.outputs, height, min(2 * rows.dilation, height)), width)


def float_depthwise_blocking(target: Target, window: Window, channels: int) -> Blocking:
    """A block is so narrow that the rows under one output row stay in L1 for the next."""
    rows, columns = window
    column = 4 * channels * (rows.taps * columns.stride + 1)
    tile = target.kernels.float_depthwise_tile({"size": 0, **columns._asdict()})
    widest = max(min(_ROWS_BUDGET // column, _WIDEST_FLOAT_BLOCK) // tile, 1) * tile
    width = _even_share(columns.outputs, widest, tile)
    height = max(_FLOAT_BLOCK_BYTES // (4 * channels * width), reach(rows, 1) // rows.stride, 1)
    height = min(height, max(_TALLEST_BLOCK // rows.stride, 1))
    height = _for_threads(target, rows.outputs, height, _FEWEST_OWN_ROWS)
    return Blocking(_even_share(rows.outputs, height), width)


def suits_folding(target: Target, weights: Tensor, segments: int) -> bool:
    """Whether they are float32 for few channels, and each segment takes a few steps."""
    channels = weights.shape[0]
    fold, length = target.kernels.thin_fold(channels), weights.size // channels // segments
    # Two lanes for each channel gain the least, and lose it if the pixels must then be copied.
    shallowest = 24 if fold == 2 and channels % (target.kernels.lanes // 2) else 8
    return weights.dtype.kind == "f" and 1 < fold <= length and length * segments >= shallowest


class WinogradPlan(NamedTuple):
    cycles: float
    side: int
    blocks: int


def _transformed_bytes(weights: Tensor, side: int) -> int:
    return (side + 2) ** 2 * weights.size // 9 * max(weights.dtype.itemsize, 2)


def keeps_transforms(weights: Tensor, side: int) -> bool:
    """Winograd's are up to eight times the weights, so large ones are made as they are used."""
    return _transformed_bytes(weights, side) <= _MOST_TRANSFORMED


def winograd_plans(
    target: Target, window: Window, source: Tensor, weights: Tensor
) -> list[WinogradPlan]:
    """The tilings that should beat the direct product, best first."""
    if any(axis[:3] != (3, 1, 1) for axis in window):
        return []
    batch, depth, channels = source.shape[0], source.shape[3], weights.shape[0]
    lanes, tile = target.kernels.lanes, target.kernels.tile_rows
    if source.dtype.kind == "f" and 2 * channels <= lanes:
        return []  # a thin layer wastes no lanes
    vectors = divide_up(channels, lanes)
    # The elements in a lane, for the direct product and for the transformed one.
    group, pair = (1, 1) if source.dtype.kind == "f" else (target.kernels.group, 2)
    dot_cycles = lanes * group / macs_per_cycle(target, source)
    pixels = batch * window.rows.outputs * window.columns.outputs
    direct = pixels * vectors * 3 * divide_up(3 * depth, group) * dot_cycles
    plans = []
    for side in 2, 4:
        positions = (side + 2) ** 2
        tiles = (
            batch * divide_up(window.rows.outputs, side) * divide_up(window.columns.outputs, side)
        )
        weight_bytes = _transformed_bytes(weights, side)
        blocks, threads = divide_up(tiles, 8 * tile), target.options.threads
        # Threads that shared a block would each transform all its input, but split its weights.
        if tiles >= tile * threads and weight_bytes <= _L2_BYTES:
            blocks = min(divide_up(blocks, threads) * threads, divide_up(tiles, tile))
        products = tiles * positions * vectors * divide_up(depth, pair) * dot_cycles
        products *= target.kernels.word_cost if pair == 2 else 1
        transforms = (
            tiles
            * positions
            * (divide_up(depth, pair * lanes) + vectors)
            * lanes
            * (0.25 + 0.08 * side)
        )
        if not keeps_transforms(weights, side):
            transforms += blocks * positions * vectors * divide_up(depth, pair) * lanes * 0.4
            weight_bytes = weights.nbytes
        cycles = max(products + transforms, weight_bytes / 8) + weight_bytes / 16
        plans.append(WinogradPlan(cycles, side, blocks))
    return sorted(
        plan for plan in plans if plan.cycles < 0.95 * direct + 9 * depth * channels / 4 / group
    )
