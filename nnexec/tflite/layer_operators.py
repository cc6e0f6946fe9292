"""The options of the operators that have weights or windows."""

import math
import struct

from nnexec.errors import ModelError, UnsupportedError
from nnexec.ops.definitions import dense_forms, ssd
from nnexec.ops.definitions.window import Padding
from nnexec.ops.node import Activation
from nnexec.tflite.builtin import Builtin, Named, fields, fused_activation, own_options
from nnexec.tflite.codes import TensorType
from nnexec.tflite.custom import CUSTOM, custom_type, flex_map, flex_numbers
from nnexec.tflite.flatbuffer import Table

_SHUFFLED_FORMAT = 1
_MICROSCALED_SPECS = "int2_fp32_int4_e8m0_drq", "cint2_fp32_int4_e8m0_drq"
_BASIC_KERNEL = 1


def window(options: Table) -> Named:
    schemes = {0: Padding.SAME, 1: Padding.VALID}
    if options.padding not in schemes:
        raise UnsupportedError(f"padding scheme {options.padding}")
    return fused_activation(options) | {
        "padding": int(schemes[options.padding]),
        "stride_width": options.stride_w,
        "stride_height": options.stride_h,
    }


def _convolution(options: Table) -> Named:
    return window(options) | {
        "dilation_width": options.dilation_w_factor,
        "dilation_height": options.dilation_h_factor,
    }


def _convolution_3d(options: Table) -> Named:
    depth = {"stride_depth": options.stride_d, "dilation_depth": options.dilation_d_factor}
    return _convolution(options) | depth


def _sums(options: Table) -> Named:
    return {"narrow_sums": options.quantized_bias_type == TensorType.INT32}


def _dynamic_range(options: Table) -> Named:
    return {"asymmetric": options.asymmetric_quantize_inputs}


def _batch_matmul(options: Table) -> Named:
    return _dynamic_range(options) | {"transpose_a": options.adj_x, "transpose_b": options.adj_y}


def _pool(options: Table) -> Named:
    return window(options) | {
        "filter_width": options.filter_width,
        "filter_height": options.filter_height,
    }


def _fully_connected(options: Table) -> Named:
    if options.weights_format not in (0, 0 if options.quant_spec else _SHUFFLED_FORMAT):
        raise UnsupportedError(f"weights format {options.weights_format}")
    shared = fused_activation(options) | _sums(options) | _dynamic_range(options)
    return shared | {"keep_dims": options.keep_num_dims} | _quant_spec(options.quant_spec)


def _quant_spec(stored: bytes) -> Named:
    if not stored:
        return {}
    spec = flex_map(stored)
    if (name := spec.get("spec")) not in _MICROSCALED_SPECS:
        raise UnsupportedError(f"the quant_spec {name!r:.80}")
    (dilation,) = flex_numbers(spec, {"act_dilation": math.nan}).values()  # it has no default
    return {"dilation": dilation, "is_centered": name == _MICROSCALED_SPECS[1]}


def _dense_form(operator: Table) -> Builtin | None:
    options = own_options(operator, "FullyConnectedOptions")
    if not (options and (options.quant_spec or options.weights_format)):
        return None
    entry = dense_forms.SHUFFLED if options.weights_format else dense_forms.MICROSCALED
    return Builtin("FullyConnectedOptions", _fully_connected, entry=entry)


def _resize(options: Table) -> Named:
    return {
        "align_corners": options.align_corners,
        "half_pixel_centers": options.half_pixel_centers,
    }


def _recurrent(options: Table) -> Named:
    return _dynamic_range(options) | {"activation": options.fused_activation_function}


def _lstm(options: Table) -> Named:
    if "kernel_type" in options.fields and options.kernel_type:
        raise UnsupportedError(f"kernel type {options.kernel_type}")
    clips = {"cell_clip": options.cell_clip, "projection_clip": options.proj_clip}
    return _recurrent(options) | clips


def _basic_lstm(operator: Table) -> Builtin | None:
    """As in LiteRT, the basic kernel has tanh and no clips, whatever the other options say."""
    options = own_options(operator, "LSTMOptions")
    return Builtin(entry="BASIC_LSTM") if options and options.kernel_type == _BASIC_KERNEL else None


def _sequence(options: Table) -> Named:
    merges = "merge_outputs" in options.fields and options.merge_outputs
    return _recurrent(options) | {"time_major": options.time_major, "merge_outputs": merges}


def _detector(options: bytes) -> Named:
    try:
        return dict(flex_numbers(flex_map(options), ssd.OPTIONS))
    except ModelError as error:
        raise error._within(ssd.POSTPROCESS) from None


def _transpose_bias(options: bytes) -> Named:
    """MediaPipe stores a C struct, whose padding has NNAPI's codes."""
    if len(options) < 12:
        raise ModelError(f"Convolution2DTransposeBias has {len(options)} bytes of options, not 12")
    numbers = struct.unpack_from("<4i", options.ljust(16, b"\0"))
    if not Activation.NONE <= numbers[3] <= Activation.RELU6:
        raise UnsupportedError(f"fused activation {numbers[3]}")
    return dict(
        zip(["padding", "stride_width", "stride_height", "activation"], numbers, strict=True)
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
    "BIDIRECTIONAL_SEQUENCE_RNN": Builtin("BidirectionalSequenceRNNOptions", _sequence),
    "CONV_2D": Builtin("Conv2DOptions", lambda o: _convolution(o) | _sums(o)),
    "CONV_3D": Builtin("Conv3DOptions", _convolution_3d),
    "CONV_3D_TRANSPOSE": Builtin(
        "Conv3DOptions", _convolution_3d, "output_shape weights input bias"
    ),
    "DEPTHWISE_CONV_2D": Builtin("DepthwiseConv2DOptions", _convolution),
    "EMBEDDING_LOOKUP_SPARSE": Builtin(
        "EmbeddingLookupSparseOptions", fields(combiner="combiner"), "data data shape data data"
    ),
    "FULLY_CONNECTED": Builtin("FullyConnectedOptions", _fully_connected, variant=_dense_form),
    "L2_POOL_2D": Builtin("Pool2DOptions", _pool),
    "LSH_PROJECTION": Builtin("LSHProjectionOptions", fields(type="type")),
    "LSTM": Builtin("LSTMOptions", _lstm, variant=_basic_lstm),
    "MAX_POOL_2D": Builtin("Pool2DOptions", _pool),
    "NON_MAX_SUPPRESSION_V4": Builtin(inputs="data data max_output_size data data"),
    "NON_MAX_SUPPRESSION_V5": Builtin(inputs="data data max_output_size data data data"),
    "RESIZE_BILINEAR": Builtin("ResizeBilinearOptions", _resize, "data size"),
    "RESIZE_NEAREST_NEIGHBOR": Builtin("ResizeNearestNeighborOptions", _resize, "data size"),
    "RNN": Builtin("RNNOptions", _recurrent),
    "SVDF": Builtin("SVDFOptions", lambda o: _recurrent(o) | {"rank": o.rank}),
    "TRANSPOSE_CONV": Builtin(
        "TransposeConvOptions",
        lambda o: window(o) | _sums(o),
        "output_shape weights input bias",
        "TRANSPOSE_CONV_2D",
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Builtin(
        "UnidirectionalSequenceLSTMOptions", lambda o: _lstm(o) | _sequence(o)
    ),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Builtin("SequenceRNNOptions", _sequence),
}
