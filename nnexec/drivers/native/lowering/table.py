"""Which lowering takes an operation, and when it refuses.

A node goes to the first row that names its type and whose `when` holds. That row's `unless` decides
whether the driver refuses the node, but one on 16-bit floats is then tried in float32. Elementwise
functions of one 8-bit or int16 tensor never get here under their own type: a pass has made them
TABLE nodes.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nnexec.arithmetic.dynamic_range import is_dynamic_range
from nnexec.drivers.native.job import (
    ATTENTION,
    FAST_ELU,
    GATED,
    LAYER_NORMALIZATION,
    MULTIPLY_ADD,
    REQUANTIZE,
    ROTARY,
    SILU,
    TABLE,
    Job,
)
from nnexec.drivers.native.layers import (
    convolution,
    dynamic_range,
    embedding,
    matmul,
    tails,
    transposed,
    volumes,
)
from nnexec.drivers.native.lowering import (
    conversion,
    detection,
    elementwise,
    float_lstm,
    float_reduction,
    floats,
    halves,
    image,
    integer_lstm,
    movement,
    pairs,
    ranking,
    reduction,
    selection,
    spectral,
    transformer,
    window_reduction,
    windows,
    wrapping,
)
from nnexec.drivers.native.refusals import (
    Refusal,
    empty_input,
    not_float32,
    not_quant8,
    not_quantized,
)
from nnexec.drivers.native.target import Lowered, Lowering, Target
from nnexec.ops.definitions.ssd import POSTPROCESS
from nnexec.ops.node import AnyNode


def _always(node: AnyNode) -> bool:
    return True


def _on_float32(node: AnyNode) -> bool:
    return node.input.dtype == np.float32


def _on_complex64(node: AnyNode) -> bool:
    return node.input.dtype == np.complex64


def _with_dynamic_range(node: AnyNode) -> bool:
    return is_dynamic_range(*node.inputs[:2])


class Row(NamedTuple):
    types: str  # separated by spaces
    lowering: Lowering
    unless: Refusal = lambda node: None
    when: Callable[[AnyNode], bool] = _always


def _dynamic_range(layer: Row) -> Row:
    """The same layer with a float input, which is quantized first."""
    lowering = partial(dynamic_range.lower_around, layer.lowering)
    return layer._replace(lowering=lowering, when=_with_dynamic_range)


_LAYERS = (
    Row("CONV_2D", convolution.conv_2d, convolution.refusal),
    Row("DEPTHWISE_CONV_2D", convolution.depthwise_conv_2d, convolution.refusal),
    Row("FULLY_CONNECTED", convolution.fully_connected, convolution.refusal),
    Row("TRANSPOSE_CONV_2D", transposed.transpose_conv_2d, transposed.refusal),
    Row("BATCH_MATMUL", matmul.batch_matmul, matmul.refusal),
)
_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_REDUCTIONS = "MEAN REDUCE_SUM REDUCE_MAX REDUCE_MIN"
_NORMALIZATIONS = "SOFTMAX LOG_SOFTMAX L2_NORMALIZATION"
_SUPPRESSIONS = "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5"
_PAIRS = "ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD PRELU SQUARED_DIFFERENCE MAXIMUM MINIMUM"

ROWS = (
    # Layers
    *map(_dynamic_range, _LAYERS),
    *_LAYERS,
    Row("CONV_3D", volumes.conv_3d, volumes.refusal),
    Row("CONV_3D_TRANSPOSE", volumes.conv_3d_transpose, volumes.refusal),
    Row("EMBEDDING_LOOKUP", embedding.lookup, embedding.refusal),
    # Sequences
    Row("UNIDIRECTIONAL_SEQUENCE_LSTM", float_lstm.sequence_lstm, float_lstm.refusal),
    Row("QUANTIZED_SEQUENCE_LSTM", integer_lstm.sequence_lstm, integer_lstm.refusal),
    Row("RFFT2D", spectral.spectrum, spectral.spectrum_refusal),
    Row("HADAMARD_ROTATION", spectral.hadamard_rotation, not_float32),
    # Transformers
    Row(ATTENTION, transformer.attention),
    Row(ROTARY, transformer.rotary),
    Row(LAYER_NORMALIZATION, transformer.normalize),
    Row(GATED, floats.gated),
    Row(MULTIPLY_ADD, floats.multiply_add),
    # Functions of one tensor
    Row(TABLE, elementwise.table),
    Row(REQUANTIZE, conversion.requantize),
    Row("CAST", spectral.complex_part, spectral.part_refusal, when=_on_complex64),
    Row("REAL IMAG", spectral.complex_part, spectral.part_refusal),
    Row("COMPLEX_ABS", floats.curve, spectral.part_refusal),
    Row("CAST", conversion.cast, conversion.cast_refusal),
    Row("BITCAST", conversion.bitcast),
    Row("QUANTIZE", conversion.quantize, conversion.quantize_refusal),
    Row("DEQUANTIZE", conversion.dequantize, conversion.dequantize_refusal),
    Row("RELU RELU1 RELU6 RELU_0_TO_1 LEAKY_RELU HARD_SWISH", floats.curve, not_float32),
    Row(f"ELU {FAST_ELU}", floats.curve, not_float32),
    Row(f"LOGISTIC {SILU} TANH GELU EXP LOG SIN COS", floats.curve, not_float32),
    Row("ABS NEG SIGN", wrapping.unary, when=wrapping.wraps),
    Row("ABS NEG SIGN SQUARE SQRT RSQRT FLOOR CEIL ROUND", floats.curve, not_float32),
    # Functions of several tensors
    Row(_PAIRS, floats.pair, when=_on_float32),
    Row(_PAIRS, pairs.pair, pairs.pair_refusal),
    Row("SHIFTED_ADD SHIFTED_SUB BITWISE_XOR RIGHT_SHIFT", pairs.pair, pairs.pair_refusal),
    Row("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", pairs.pair, pairs.pair_refusal),
    Row("LOGICAL_OR LOGICAL_AND", pairs.pair, pairs.pair_refusal),
    Row("POW", floats.power, not_float32),
    Row("ATAN2", floats.pair, not_float32),
    Row("ADD_N STABLEHLO_ADD STABLEHLO_MULTIPLY", wrapping.fold, wrapping.sum_refusal),
    Row("SELECT SELECT_V2", selection.select, selection.select_refusal),
    Row("ONE_HOT", selection.one_hot, selection.select_refusal),
    # Images
    Row(_POOLS, float_reduction.pool, float_reduction.refusal, when=_on_float32),
    Row(_POOLS, image.pool, image.pool_refusal),
    Row("RESIZE_BILINEAR", image.resize_bilinear, float_reduction.refusal, when=_on_float32),
    Row("RESIZE_BILINEAR", image.resize_bilinear, not_quantized),
    Row("RESIZE_NEAREST_NEIGHBOR", image.resize_nearest),
    Row(POSTPROCESS, detection.postprocess, detection.postprocess_refusal),
    Row(_SUPPRESSIONS, detection.suppress, detection.suppression_refusal),
    # Along axes
    Row(f"{_REDUCTIONS} REDUCE_PROD", reduction.accumulate, empty_input, reduction.accumulates),
    Row(_REDUCTIONS, float_reduction.reduce, float_reduction.refusal, when=_on_float32),
    Row(_REDUCTIONS, reduction.reduce, reduction.reduce_refusal),
    Row("REDUCE_ANY REDUCE_ALL REDUCE_PROD", reduction.reduce, reduction.reduce_refusal),
    Row("CUMSUM", reduction.cumsum, reduction.cumsum_refusal),
    Row("ARGMAX ARGMIN", ranking.arg_extreme, ranking.arg_refusal),
    Row("TOPK_V2", ranking.top_k, ranking.refusal),
    Row("STABLEHLO_SORT", ranking.sort, ranking.sort_refusal),
    Row("STABLEHLO_REDUCE_WINDOW", window_reduction.reduce, window_reduction.refusal),
    Row(_NORMALIZATIONS, float_reduction.normalize, float_reduction.refusal, when=_on_float32),
    Row("LOCAL_RESPONSE_NORMALIZATION", float_reduction.normalize, float_reduction.refusal),
    Row("SOFTMAX", reduction.normalize, not_quantized),
    Row("LOG_SOFTMAX L2_NORMALIZATION", reduction.normalize, not_quant8),
    # Movement
    Row("TRANSPOSE", movement.permute),
    Row("RESHAPE SQUEEZE EXPAND_DIMS", movement.reshape),
    Row("READ_VARIABLE ASSIGN_VARIABLE", movement.access_variable),
    Row("SLICE STRIDED_SLICE", movement.strided_slice),
    Row("REVERSE", movement.reverse),
    Row("BROADCAST_TO", movement.broadcast_to),
    Row("FILL", movement.fill_output),
    Row("TILE", movement.tile),
    Row("CONCATENATION PACK", movement.join),
    Row("SPLIT SPLIT_V UNPACK", movement.split),
    Row("PAD", movement.pad),
    Row("MIRROR_PAD", movement.mirror_pad),
    Row("CHANNEL_SHUFFLE", movement.channel_shuffle),
    Row("DEPTH_TO_SPACE", movement.depth_to_space),
    Row("BATCH_TO_SPACE_ND", movement.batch_to_space),
    Row("SPACE_TO_DEPTH SPACE_TO_BATCH_ND", movement.from_space),
    Row("GATHER GATHER_ND", movement.gather),
    Row("DYNAMIC_UPDATE_SLICE", movement.dynamic_update_slice),
    Row("SCATTER_ND", windows.scatter_nd, wrapping.sum_refusal),
    Row("STABLEHLO_SCATTER", windows.scatter, windows.scatter_refusal),
    Row("STABLEHLO_GATHER", windows.gather),
    Row("STABLEHLO_PAD", window_reduction.pad),
)


def _by_type() -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {}
    for row in ROWS:
        for name in row.types.split():
            rows.setdefault(name, []).append(row)
    return rows


ROWS_BY_TYPE = _by_type()


def _row(node: AnyNode) -> Row:
    """Each type's last row has no `when`."""
    for row in ROWS_BY_TYPE[node.type]:
        if row.when(node):
            break
    return row


def refusal(node: AnyNode) -> str | None:
    if node.type not in ROWS_BY_TYPE:
        tensors = *node.inputs, *node.outputs
        return f"it has no kernel for {tensors[0].operand.type.label}" if tensors else "it has none"
    cause = _row(node).unless(node)
    return None if cause and halves.may_widen(node) and not refusal(halves.widened(node)) else cause


def lower(job: Job, target: Target) -> Lowered:
    if job.tail:
        return tails.lower_with_tail(lower, job, job.tail, target)
    row = _row(job.node)
    if halves.may_widen(job.node) and row.unless(job.node):
        return halves.lower_around(lower, job, target)
    return row.lowering(job, target)
