"""The options of the ordinary tensor operators."""

from nnexec.errors import UnsupportedError
from nnexec.ops.definitions.scattering import SEGMENTED
from nnexec.tflite.builtin import Builtin, Named, fields, fused_activation
from nnexec.tflite.flatbuffer import Table


def _axis(options: Table) -> Named:
    return {"axis": options.axis}


def _sum(options: Table) -> Named:
    return fused_activation(options) | {"by_shifts": options.pot_scale_int16}


def _reducer(entry: str = "") -> Builtin:
    return Builtin("ReducerOptions", fields(keep_dims="keep_dims"), "data axes", entry)


def _unfused(options: Table) -> Named:
    if options.fused_activation_function:
        raise UnsupportedError("a fused activation")
    return {}


def _boundaries(options: Table) -> Named:
    return {"boundaries": options.array("boundaries").tobytes()}


def _fake_quant(options: Table) -> Named:
    if options.narrow_range:
        raise UnsupportedError("a narrow range")
    return fields(low="min", high="max", bits="num_bits")(options)


_STRIDED_SLICE = fields(
    begin_mask="begin_mask",
    end_mask="end_mask",
    shrink_axis_mask="shrink_axis_mask",
    ellipsis_mask="ellipsis_mask",
    new_axis_mask="new_axis_mask",
    offset="offset",
)

BUILTINS = {
    "ADD": Builtin("AddOptions", _sum),
    "ARG_MAX": Builtin("ArgMaxOptions", fields(output_type="output_type"), "data axis", "ARGMAX"),
    "ARG_MIN": Builtin("ArgMinOptions", fields(output_type="output_type"), "data axis", "ARGMIN"),
    "BATCH_TO_SPACE_ND": Builtin(inputs="data block_shape paddings"),
    "BROADCAST_TO": Builtin(inputs="data shape"),
    "BUCKETIZE": Builtin("BucketizeOptions", _boundaries),
    "CONCATENATION": Builtin("ConcatenationOptions", lambda o: _unfused(o) | _axis(o)),
    "CUMSUM": Builtin(
        "CumsumOptions", fields(exclusive="exclusive", reverse="reverse"), "data axis"
    ),
    "DEPTH_TO_SPACE": Builtin("DepthToSpaceOptions", fields(block_size="block_size")),
    "DIV": Builtin("DivOptions", fused_activation),
    "ELU": Builtin(read=lambda _: {"alpha": 1.0}),
    "EXPAND_DIMS": Builtin(inputs="data axis"),
    "FAKE_QUANT": Builtin("FakeQuantOptions", _fake_quant),
    "FILL": Builtin(inputs="shape data"),
    "GATHER": Builtin("GatherOptions", fields(axis="axis", batch_axes="batch_dims")),
    "GELU": Builtin("GeluOptions", fields(approximate="approximate")),
    "L2_NORMALIZATION": Builtin("L2NormOptions", _unfused),
    "LEAKY_RELU": Builtin("LeakyReluOptions", fields(alpha="alpha")),
    "LOCAL_RESPONSE_NORMALIZATION": Builtin(
        "LocalResponseNormalizationOptions",
        fields(radius="radius", bias="bias", alpha="alpha", beta="beta"),
    ),
    "LOG_SOFTMAX": Builtin(read=lambda _: {"beta": 1.0}),
    "MEAN": _reducer(),
    "MIRROR_PAD": Builtin("MirrorPadOptions", fields(mode="mode"), "data paddings"),
    "MUL": Builtin("MulOptions", fused_activation),
    "ONE_HOT": Builtin("OneHotOptions", _axis, "data depth data data"),
    "PACK": Builtin("PackOptions", _axis),
    "PAD": Builtin(inputs="data paddings"),
    "PADV2": Builtin(inputs="data paddings data", entry="PAD"),
    **{f"REDUCE_{name}": _reducer() for name in ("ALL", "ANY", "MAX", "MIN", "PROD")},
    "RELU_N1_TO_1": Builtin(entry="RELU1"),
    "RESHAPE": Builtin("ReshapeOptions", lambda o: {"shape": o.new_shape}, "data shape"),
    "REVERSE_SEQUENCE": Builtin(
        "ReverseSequenceOptions", fields(batch_axis="batch_dim", axis="seq_dim")
    ),
    "REVERSE_V2": Builtin(inputs="data axis", entry="REVERSE"),
    "RFFT2D": Builtin(inputs="data lengths"),
    "SCATTER_ND": Builtin(inputs="data data shape"),
    "SHAPE": Builtin("ShapeOptions", fields(output_type="out_type")),
    "SLICE": Builtin(inputs="data begin size"),
    "SOFTMAX": Builtin("SoftmaxOptions", fields(beta="beta")),
    "SPACE_TO_BATCH_ND": Builtin(inputs="data block_shape paddings"),
    "SPACE_TO_DEPTH": Builtin("SpaceToDepthOptions", fields(block_size="block_size")),
    "SPARSE_TO_DENSE": Builtin(inputs="data shape data data"),
    "SPLIT": Builtin(inputs="axis data"),
    "SPLIT_V": Builtin(inputs="data sizes axis"),
    "SQUEEZE": Builtin("SqueezeOptions", lambda o: {"axes": o.squeeze_dims}),
    "STRIDED_SLICE": Builtin("StridedSliceOptions", _STRIDED_SLICE, "data begin end strides"),
    "SUB": Builtin("SubOptions", _sum),
    "SUM": _reducer("REDUCE_SUM"),
    "TILE": Builtin(inputs="data multiples"),
    "TOPK_V2": Builtin(inputs="data k"),
    "TRANSPOSE": Builtin(inputs="data permutation"),
    "UNPACK": Builtin("UnpackOptions", _axis),
    **dict.fromkeys(SEGMENTED, Builtin(inputs="data data count")),
}
