# Lists every function that an instruction or a record may point to. An image of a program holds
# their numbers in place of addresses, and an exported library their symbols.

cdef extern from "core/published.h":
    ctypedef struct Published:
        size_t address
        const char* symbol
    Published publish(...)


def functions():
    """The address and the symbol of each, by number."""
    cdef Published* listed = [
        # gemm
        publish(run_dot_products),
        publish(run_quantize_rows),
        publish(run_matrix_vector),
        publish(run_float_matrix_vector),
        publish(run_wide_matmul),
        publish(run_streamed_product),
        publish(run_subbyte_product),
        publish(run_dequantize_lookup),
        # convolution
        publish(run_blocks),
        publish(run_bands),
        publish(compute_block),
        publish(compute_thin_block),
        publish(compute_depthwise_block),
        publish(compute_float_depthwise_block),
        publish(run_winograd),
        publish(run_winograd_repair),
        # movement
        publish(copy_rows),
        publish(run_copy_row),
        publish(run_copy_unless_in_place),
        publish(run_update_slice),
        publish(run_gather),
        publish(run_gather_windows),
        publish(run_scatter_windows),
        publish(run_resize),
        publish(pick_nearest_row),
        publish(blend_word_row),
        publish(blend_float_row),
        publish(blend_narrow_float_row),
        publish(blend_byte_row),
        publish(walk_rows),
        publish(transpose_rows),
        publish(shuffle_rows),
        # elementwise
        publish(byte_add_rows),
        publish(run_byte_add_row),
        publish(byte_multiply_rows),
        publish(run_byte_multiply_row),
        publish(compare_rows),
        publish(run_compare_row),
        publish(select_rows),
        publish(run_select_row),
        publish(quantize_each_row),
        publish(run_quantize_row),
        publish(dequantize_rows),
        publish(run_dequantize_row),
        publish(cast_rows),
        publish(run_cast_row),
        publish(float_binary_rows),
        publish(run_float_binary_row),
        publish(float_unary_rows),
        publish(run_float_unary_row),
        publish(gate_rows),
        publish(run_gated_row),
        publish(multiply_add_rows),
        publish(run_multiply_add_row),
        publish(integer_binary_rows),
        publish(run_integer_binary_row),
        publish(look_up_each_row),
        publish(run_look_up_row),
        publish(look_up_pairs),
        publish(run_pair_look_up_row),
        publish(wrapping_rows),
        publish(run_wrapping_row),
        # reduce
        publish(run_arg_max_bytes),
        publish(run_arg_max_wide),
        publish(run_arg_max_int64),
        publish(run_accumulate),
        publish(run_cumulative_sum),
        publish(run_suppression),
        publish(run_detection),
        publish(run_float_l2_normalization),
        publish(run_layer_normalization),
        publish(run_local_response),
        publish(run_float_pooling),
        publish(run_float_reduce),
        publish(run_float_softmax),
        publish(run_l2_normalization),
        publish(run_pooling),
        publish(run_reduce),
        publish(run_reduce_product),
        publish(run_softmax),
        publish(run_column_softmax),
        publish(run_top_k),
        publish(run_widening_softmax),
        publish(run_softmax16),
        # sequence
        publish(run_float_lstm_step),
        publish(run_integer_lstm),
        publish(run_spectrum),
        publish(run_hadamard),
        # attention
        publish(run_attention),
        publish(rotate_rows),
        publish(run_rotary_row),
        Published(0, NULL),
    ]
    found = []
    while listed.address:
        found.append((listed.address, listed.symbol.decode()))
        listed += 1
    return found
