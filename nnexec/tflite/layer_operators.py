"""The options of the operators that have weights or windows."""

import struct
from typing import Any

from nnexec.errors import ModelError, UnsupportedError
from nnexec.ops.definitions import ssd
from nnexec.ops.definitions.window import Padding
from nnexec.ops.node import Activation
from nnexec.tflite import schema
from nnexec.tflite.builtin import Builtin, Named, fused_activation
from nnexec.tflite.custom import CUSTOM, custom_type, flex_map


def _window(options: Any) -> Named:
    schemes = {schema.Padding.SAME: Padding.SAME, schema.Padding.VALID: Padding.VALID}
    if options.Padding() not in schemes:
        raise UnsupportedError(f"padding scheme {options.Padding()}")
    return fused_activation(options) | {
        "padding": int(schemes[options.Padding()]),
        "stride_width": options.StrideW(),
        "stride_height": options.StrideH(),
    }


def _convolution(options: Any) -> Named:
    return _window(options) | {
        "dilation_width": options.DilationWFactor(),
        "dilation_height": options.DilationHFactor(),
    }


def _sums(options: Any) -> Named:
    return {"narrow_sums": options.QuantizedBiasType() == schema.TensorType.INT32}


def _dynamic_range(options: Any) -> Named:
    return {"asymmetric": options.AsymmetricQuantizeInputs()}


def _batch_matmul(options: Any) -> Named:
    return _dynamic_range(options) | {"transpose_a": options.AdjX(), "transpose_b": options.AdjY()}


def _pool(options: Any) -> Named:
    return _window(options) | {
        "filter_width": options.FilterWidth(),
        "filter_height": options.FilterHeight(),
    }


def _fully_connected(options: Any) -> Named:
    if options.WeightsFormat():
        raise UnsupportedError("shuffled weights")
    shared = fused_activation(options) | _sums(options) | _dynamic_range(options)
    return shared | {"keep_dims": options.KeepNumDims()}


def _resize(options: Any) -> Named:
    return {
        "align_corners": options.AlignCorners(),
        "half_pixel_centers": options.HalfPixelCenters(),
    }


def _recurrent(options: Any) -> Named:
    return _dynamic_range(options) | {"activation": options.FusedActivationFunction()}


def _lstm(options: Any) -> Named:
    if hasattr(options, "KernelType") and options.KernelType() != schema.LSTMKernelType.FULL:
        raise UnsupportedError("the basic kernel")
    if hasattr(options, "DiagonalRecurrentTensors") and options.DiagonalRecurrentTensors():
        raise UnsupportedError("diagonal recurrent weights")
    clips = {"cell_clip": float(options.CellClip()), "projection_clip": float(options.ProjClip())}
    return _recurrent(options) | clips


def _sequence(options: Any) -> Named:
    merges = hasattr(options, "MergeOutputs") and options.MergeOutputs()
    return _recurrent(options) | {"time_major": options.TimeMajor(), "merge_outputs": merges}


def _detector(options: bytes) -> Named:
    given = flex_map(options)
    named: Named = {}
    for name, default in ssd.OPTIONS.items():
        value = default if given.get(name) is None else given[name]
        if not isinstance(value, int | float) or not abs(value) < 2**31:
            raise ModelError(f"the option {name} of {ssd.POSTPROCESS} cannot be {value!r:.40}")
        named[name] = type(default)(value)
    return named


def _transpose_bias(options: bytes) -> Named:
    """MediaPipe stores a C struct, whose padding has NNAPI's codes."""
    if len(options) < 12:
        raise ModelError(f"Convolution2DTransposeBias has {len(options)} bytes of options, not 12")
    fields = struct.unpack_from("<4i", options.ljust(16, b"\0"))
    if not Activation.NONE <= fields[3] <= Activation.RELU6:
        raise UnsupportedError(f"fused activation {fields[3]}")
    return dict(
        zip(["padding", "stride_width", "stride_height", "activation"], fields, strict=True)
    )


BUILTINS = {
    custom_type(ssd.POSTPROCESS): Builtin(CUSTOM, _detector, entry=ssd.POSTPROCESS),
    custom_type("Convolution2DTransposeBias"): Builtin(
        CUSTOM, _transpose_bias, entry="Convolution2DTransposeBias"
    ),
    "AVERAGE_POOL_2D": Builtin("Pool2DOptions", _pool),
    "BATCH_MATMUL": Builtin("BatchMatMulOptions", _batch_matmul),
    "BIDIRECTIONAL_SEQUENCE_LSTM": Builtin(
        "BidirectionalSequenceLSTMOptions", lambda o: _lstm(o) | _sequence(o)
    ),
    "CONV_2D": Builtin("Conv2DOptions", lambda o: _convolution(o) | _sums(o)),
    "DEPTHWISE_CONV_2D": Builtin("DepthwiseConv2DOptions", _convolution),
    "FULLY_CONNECTED": Builtin("FullyConnectedOptions", _fully_connected),
    "L2_POOL_2D": Builtin("Pool2DOptions", _pool),
    "LSTM": Builtin("LSTMOptions", _lstm),
    "MAX_POOL_2D": Builtin("Pool2DOptions", _pool),
    "RESIZE_BILINEAR": Builtin("ResizeBilinearOptions", _resize, "data size"),
    "RESIZE_NEAREST_NEIGHBOR": Builtin("ResizeNearestNeighborOptions", _resize, "data size"),
    "RNN": Builtin("RNNOptions", _recurrent),
    "SVDF": Builtin("SVDFOptions", lambda o: _recurrent(o) | {"rank": o.Rank()}),
    "TRANSPOSE_CONV": Builtin(
        "TransposeConvOptions",
        lambda o: _window(o) | _sums(o),
        "output_shape weights input bias",
        "TRANSPOSE_CONV_2D",
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Builtin(
        "UnidirectionalSequenceLSTMOptions", lambda o: _lstm(o) | _sequence(o)
    ),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Builtin("SequenceRNNOptions", _sequence),
}
