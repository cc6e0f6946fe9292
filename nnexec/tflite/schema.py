"""The fields of the schema's tables: the one place that knows their numbers and types.

A table is a name, then its fields in order as `name:type` or `name:type=default`. `[type]` is a
vector, and `_` a field that the schema has withdrawn. An options table has its code in its union.

`~` marks a field that is not read, because it has no effect: it is a hint or a note, or repeats
what the tensors say. tests/tflite/test_schema.py checks all of this against LiteRT's own schema,
and that an operator reads every other field of its options.
"""

import re
from functools import cache
from typing import NamedTuple

_STRUCTURE = """
Model version:u32 operator_codes:[OperatorCode] subgraphs:[SubGraph] ~description:bytes
    buffers:[Buffer] ~metadata_buffer:[i32] metadata:[Metadata] signature_defs:[SignatureDef]
    ~external_buffer_groups:[ExternalBufferGroup] ~external_buffers:[ExternalBuffer]
OperatorCode deprecated_builtin_code:i8 custom_code:bytes version:i32=1 builtin_code:i32
SubGraph tensors:[Tensor] inputs:[i32] outputs:[i32] operators:[Operator] name:bytes
    ~debug_metadata_index:i32=-1
Operator opcode_index:u32 inputs:[i32] outputs:[i32] builtin_options_type:u8 builtin_options:union
    custom_options:bytes ~custom_options_format:i8 ~mutating_variable_inputs:[bool]
    intermediates:[i32] large_custom_options_offset:u64 large_custom_options_size:u64
    builtin_options_2_type:u8 builtin_options_2:union ~debug_metadata_index:i32=-1
Tensor shape:[i32] type:i8 buffer:u32 name:bytes quantization:QuantizationParameters
    is_variable:bool sparsity:SparsityParameters shape_signature:[i32] has_rank:bool
    ~variant_tensors:[VariantSubType] external_buffer:u32
Buffer data:bytes offset:u64 size:u64
QuantizationParameters ~min:[f32] ~max:[f32] scale:[f32] zero_point:[i64] details_type:u8
    details:union quantized_dimension:i32
BlockwiseQuantization scales:i32 zero_points:i32 block_size:i32 block_shape:[i32]
SparsityParameters traversal_order:[i32] block_map:[i32] dim_metadata:[DimensionMetadata]
DimensionMetadata format:i8 dense_size:i32 array_segments_type:u8 array_segments:union
    array_indices_type:u8 array_indices:union
Int32Vector values:[i32]
Uint16Vector values:[u16]
Uint8Vector values:[u8]
SignatureDef inputs:[TensorMap] outputs:[TensorMap] signature_key:bytes _ subgraph_index:u32
TensorMap name:bytes tensor_index:u32
Metadata name:bytes buffer:u32
"""
# These two are schemas of their own. Only their fields that are read have names here.
_TFLITE_METADATA = """
ModelMetadata name:bytes description:bytes version:bytes subgraph_metadata:[SubGraphMetadata]
    author:bytes license:bytes
SubGraphMetadata _ _ input_tensor_metadata:[TensorMetadata] output_tensor_metadata:[TensorMetadata]
TensorMetadata name:bytes description:bytes _ content:Content process_units:[ProcessUnit] _
    associated_files:[AssociatedFile]
Content content_properties_type:u8 content_properties:union
BoundingBoxProperties index:[u32] type:i8 coordinate_type:i8
AudioProperties sample_rate:u32 channels:u32
ProcessUnit options_type:u8 options:union
NormalizationOptions mean:[f32] std:[f32]
AssociatedFile name:bytes _ type:i8
"""
_LITERTLM = """
LiteRTLMMetaData _ section_metadata:SectionMetadata
SectionMetadata objects:[SectionObject]
SectionObject items:[KeyValuePair] begin_offset:u64 end_offset:u64 data_type:u8
KeyValuePair key:bytes value_type:u8 value:union
StringValue value:bytes
"""
_OPTIONS = """
Conv2DOptions=1 padding:i8 stride_w:i32 stride_h:i32 fused_activation_function:i8
    dilation_w_factor:i32=1 dilation_h_factor:i32=1 quantized_bias_type:i8
DepthwiseConv2DOptions=2 padding:i8 stride_w:i32 stride_h:i32 ~depth_multiplier:i32
    fused_activation_function:i8 dilation_w_factor:i32=1 dilation_h_factor:i32=1
LSHProjectionOptions=4 type:i8
Pool2DOptions=5 padding:i8 stride_w:i32 stride_h:i32 filter_width:i32 filter_height:i32
    fused_activation_function:i8
SVDFOptions=6 rank:i32 fused_activation_function:i8 asymmetric_quantize_inputs:bool
RNNOptions=7 fused_activation_function:i8 asymmetric_quantize_inputs:bool
FullyConnectedOptions=8 fused_activation_function:i8 weights_format:i8 keep_num_dims:bool
    asymmetric_quantize_inputs:bool quantized_bias_type:i8 quant_spec:bytes
SoftmaxOptions=9 beta:f32
ConcatenationOptions=10 axis:i32 fused_activation_function:i8
AddOptions=11 fused_activation_function:i8 pot_scale_int16:bool=1
L2NormOptions=12 fused_activation_function:i8
LocalResponseNormalizationOptions=13 radius:i32 bias:f32 alpha:f32 beta:f32
LSTMOptions=14 fused_activation_function:i8 cell_clip:f32 proj_clip:f32 kernel_type:i8
    asymmetric_quantize_inputs:bool
ResizeBilinearOptions=15 _ _ align_corners:bool half_pixel_centers:bool
ReshapeOptions=17 new_shape:[i32]
SkipGramOptions=18 ngram_size:i32 max_skip_size:i32 include_all_ngrams:bool
SpaceToDepthOptions=19 block_size:i32
EmbeddingLookupSparseOptions=20 combiner:i8
MulOptions=21 fused_activation_function:i8
GatherOptions=23 axis:i32 batch_dims:i32
ReducerOptions=27 keep_dims:bool
SubOptions=28 fused_activation_function:i8 pot_scale_int16:bool=1
DivOptions=29 fused_activation_function:i8
SqueezeOptions=30 squeeze_dims:[i32]
SequenceRNNOptions=31 time_major:bool fused_activation_function:i8 asymmetric_quantize_inputs:bool
StridedSliceOptions=32 begin_mask:i32 end_mask:i32 ellipsis_mask:i32 new_axis_mask:i32
    shrink_axis_mask:i32 offset:bool
SplitOptions=35 ~num_splits:i32
CastOptions=37 ~in_data_type:i8 ~out_data_type:i8
ArgMaxOptions=40 output_type:i8
TransposeConvOptions=49 padding:i8 stride_w:i32 stride_h:i32 fused_activation_function:i8
    quantized_bias_type:i8
SparseToDenseOptions=50 ~validate_indices:bool
ShapeOptions=55 out_type:i8
ArgMinOptions=57 output_type:i8
FakeQuantOptions=58 min:f32 max:f32 num_bits:i32 narrow_range:bool
PackOptions=59 ~values_count:i32 axis:i32
OneHotOptions=61 axis:i32
UnpackOptions=64 ~num:i32 axis:i32
BidirectionalSequenceLSTMOptions=69 fused_activation_function:i8 cell_clip:f32 proj_clip:f32
    merge_outputs:bool time_major:bool=1 asymmetric_quantize_inputs:bool
BidirectionalSequenceRNNOptions=70 time_major:bool fused_activation_function:i8 merge_outputs:bool
    asymmetric_quantize_inputs:bool
UnidirectionalSequenceLSTMOptions=71 fused_activation_function:i8 cell_clip:f32 proj_clip:f32
    time_major:bool asymmetric_quantize_inputs:bool ~diagonal_recurrent_tensors:bool
ResizeNearestNeighborOptions=74 align_corners:bool half_pixel_centers:bool
LeakyReluOptions=75 alpha:f32
MirrorPadOptions=77 mode:i8
SplitVOptions=79 ~num_splits:i32
UniqueOptions=80 ~idx_out_type:i8=2
ReverseSequenceOptions=87 seq_dim:i32 batch_dim:i32
IfOptions=92 then_subgraph_index:i32 else_subgraph_index:i32
WhileOptions=93 cond_subgraph_index:i32 body_subgraph_index:i32
DepthToSpaceOptions=94 block_size:i32
BatchMatMulOptions=101 adj_x:bool adj_y:bool asymmetric_quantize_inputs:bool
CumsumOptions=102 exclusive:bool reverse:bool
CallOnceOptions=103 init_subgraph_index:i32
Conv3DOptions=106 padding:i8 stride_d:i32 stride_w:i32 stride_h:i32 fused_activation_function:i8
    dilation_d_factor:i32=1 dilation_w_factor:i32=1 dilation_h_factor:i32=1
HashtableOptions=107 table_id:i32 key_dtype:i8 value_dtype:i8
VarHandleOptions=111 container:bytes shared_name:bytes
RandomOptions=114 seed:i64 seed2:i64
BucketizeOptions=115 boundaries:[f32]
GeluOptions=116 approximate:bool
"""
_OPTIONS_2 = """
StablehloScatterOptions=7 ~indices_are_sorted:bool update_window_dims:[i64]
    inserted_window_dims:[i64] scatter_dims_to_operand_dims:[i64] index_vector_dim:i64
    ~unique_indices:bool update_computation_subgraph_index:i32
StablehloCompareOptions=8 comparison_direction:u32 compare_type:u32
StablehloPadOptions=10 edge_padding_low:[i64] edge_padding_high:[i64] interior_padding:[i64]
StablehloReduceWindowOptions=13 window_dimensions:[i64] window_strides:[i64] base_dilations:[i64]
    window_dilations:[i64] padding:[i64] body_subgraph_index:i32
StablehloSortOptions=14 dimension:i64 ~is_stable:bool comparator_subgraph_index:i32
StablehloGatherOptions=16 offset_dims:[i64] collapsed_slice_dims:[i64] start_index_map:[i64]
    index_vector_dim:i64 slice_sizes:[i64] ~indices_are_sorted:bool
StablehloRngBitGeneratorOptions=19 algorithm:i8
ReduceWindowOptions=20 reduce_function:i32
StableHLOCompositeOptions=21 name:bytes decomposition_subgraph_index:i32 composite_attributes:bytes
    composite_attributes_format:i8 version:i32
StablehloCaseOptions=23 branch_subgraph_indices:[i32]
"""


class Field(NamedTuple):
    number: int
    type: str
    default: int
    has_effect: bool


class Layout(NamedTuple):
    """An options table lies in the field `union` of an operator, if that has its `code`."""

    fields: dict[str, Field]
    union: str
    code: int


def _layouts(text: str, union: str = "") -> dict[str, Layout]:
    layouts = {}
    for table in re.split(r"\n(?=\S)", text.strip()):
        head, *words = table.split()
        fields = {}
        for number, word in enumerate(words):
            name, _, rest = word.lstrip("~").partition(":")
            kind, _, default = rest.partition("=")
            if kind:
                fields[name] = Field(number, kind, int(default or 0), word[0] != "~")
        name, _, code = head.partition("=")
        layouts[name] = Layout(fields, union, int(code or 0))
    return layouts


_STRUCTURE_LAYOUTS = _layouts(_STRUCTURE)


@cache
def tables() -> dict[str, Layout]:
    options = _layouts(_OPTIONS, "builtin_options") | _layouts(_OPTIONS_2, "builtin_options_2")
    return _STRUCTURE_LAYOUTS | options


@cache
def _all_tables() -> dict[str, Layout]:
    return tables() | _layouts(_TFLITE_METADATA) | _layouts(_LITERTLM)


def layout(table: str) -> Layout:
    """A warm start wants no options, and so does not parse them."""
    return _STRUCTURE_LAYOUTS.get(table) or _all_tables()[table]
