"""The options of the ordinary tensor operators."""

from collections.abc import Callable
from typing import Any

from nnexec.errors import UnsupportedError
from nnexec.ops.definitions.scattering import SEGMENTED
from nnexec.tflite.builtin import Builtin, Named, fused_activation
from nnexec.tflite.tensors import integers


def _axis(options: Any) -> Named:
    return {"axis": options.Axis()}


def _fields(**getters: str) -> Callable[[Any], Named]:
    """Reads each parameter with the schema's accessor of the given name."""
    return lambda options: {name: getattr(options, getter)() for name, getter in getters.items()}


def _sum(options: Any) -> Named:
    return fused_activation(options) | {"by_shifts": options.PotScaleInt16()}


def _reducer(entry: str = "") -> Builtin:
    return Builtin("ReducerOptions", _fields(keep_dims="KeepDims"), "data axes", entry)


def _unfused(options: Any) -> Named:
    if options.FusedActivationFunction():
        raise UnsupportedError("a fused activation")
    return {}


def _boundaries(options: Any) -> Named:
    return {
        "boundaries": b"" if options.BoundariesIsNone() else options.BoundariesAsNumpy().tobytes()
    }


def _fake_quant(options: Any) -> Named:
    if options.NarrowRange():
        raise UnsupportedError("a narrow range")
    return _fields(low="Min", high="Max", bits="NumBits")(options)


_STRIDED_SLICE = _fields(
    begin_mask="BeginMask",
    end_mask="EndMask",
    shrink_axis_mask="ShrinkAxisMask",
    ellipsis_mask="EllipsisMask",
    new_axis_mask="NewAxisMask",
    offset="Offset",
)

BUILTINS = {
    "ADD": Builtin("AddOptions", _sum),
    "ARG_MAX": Builtin(inputs="data axis", entry="ARGMAX"),
    "ARG_MIN": Builtin(inputs="data axis", entry="ARGMIN"),
    "BATCH_TO_SPACE_ND": Builtin(inputs="data block_shape paddings"),
    "BROADCAST_TO": Builtin(inputs="data shape"),
    "BUCKETIZE": Builtin("BucketizeOptions", _boundaries),
    "CONCATENATION": Builtin("ConcatenationOptions", lambda o: _unfused(o) | _axis(o)),
    "CUMSUM": Builtin(
        "CumsumOptions", _fields(exclusive="Exclusive", reverse="Reverse"), "data axis"
    ),
    "DEPTH_TO_SPACE": Builtin("DepthToSpaceOptions", _fields(block_size="BlockSize")),
    "DIV": Builtin("DivOptions", fused_activation),
    "ELU": Builtin(read=lambda _: {"alpha": 1.0}),
    "EXPAND_DIMS": Builtin(inputs="data axis"),
    "FAKE_QUANT": Builtin("FakeQuantOptions", _fake_quant),
    "FILL": Builtin(inputs="shape data"),
    "GATHER": Builtin("GatherOptions", _fields(axis="Axis", batch_axes="BatchDims")),
    "GELU": Builtin("GeluOptions", _fields(approximate="Approximate")),
    "L2_NORMALIZATION": Builtin("L2NormOptions", _unfused),
    "LEAKY_RELU": Builtin("LeakyReluOptions", _fields(alpha="Alpha")),
    "LOCAL_RESPONSE_NORMALIZATION": Builtin(
        "LocalResponseNormalizationOptions",
        _fields(radius="Radius", bias="Bias", alpha="Alpha", beta="Beta"),
    ),
    "LOG_SOFTMAX": Builtin(read=lambda _: {"beta": 1.0}),
    "MEAN": _reducer(),
    "MIRROR_PAD": Builtin("MirrorPadOptions", _fields(mode="Mode"), "data paddings"),
    "MUL": Builtin("MulOptions", fused_activation),
    "ONE_HOT": Builtin("OneHotOptions", _axis, "data depth data data"),
    "PACK": Builtin("PackOptions", _axis),
    "PAD": Builtin(inputs="data paddings"),
    "PADV2": Builtin(inputs="data paddings data", entry="PAD"),
    **{f"REDUCE_{name}": _reducer() for name in ("ALL", "ANY", "MAX", "MIN", "PROD")},
    "RELU_N1_TO_1": Builtin(entry="RELU1"),
    "RESHAPE": Builtin(
        "ReshapeOptions", lambda o: {"shape": integers(o.NewShapeAsNumpy())}, "data shape"
    ),
    "REVERSE_SEQUENCE": Builtin(
        "ReverseSequenceOptions", _fields(batch_axis="BatchDim", axis="SeqDim")
    ),
    "REVERSE_V2": Builtin(inputs="data axis", entry="REVERSE"),
    "RFFT2D": Builtin(inputs="data lengths"),
    "SCATTER_ND": Builtin(inputs="data data shape"),
    "SLICE": Builtin(inputs="data begin size"),
    "SOFTMAX": Builtin("SoftmaxOptions", _fields(beta="Beta")),
    "SPACE_TO_BATCH_ND": Builtin(inputs="data block_shape paddings"),
    "SPACE_TO_DEPTH": Builtin("SpaceToDepthOptions", _fields(block_size="BlockSize")),
    "SPARSE_TO_DENSE": Builtin(inputs="data shape data data"),
    "SPLIT": Builtin(inputs="axis data"),
    "SPLIT_V": Builtin(inputs="data sizes axis"),
    "SQUEEZE": Builtin("SqueezeOptions", lambda o: {"axes": integers(o.SqueezeDimsAsNumpy())}),
    "STRIDED_SLICE": Builtin("StridedSliceOptions", _STRIDED_SLICE, "data begin end strides"),
    "SUB": Builtin("SubOptions", _sum),
    "SUM": _reducer("REDUCE_SUM"),
    "TILE": Builtin(inputs="data multiples"),
    "TOPK_V2": Builtin(inputs="data k"),
    "TRANSPOSE": Builtin(inputs="data permutation"),
    "UNPACK": Builtin("UnpackOptions", _axis),
    **dict.fromkeys(SEGMENTED, Builtin(inputs="data data count")),
}
