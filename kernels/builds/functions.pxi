# Numbers every function that an instruction or a record may point to. An image of a program holds
# these numbers in place of addresses.


cdef void* numbered_function(Py_ssize_t number) noexcept nogil:
    """NULL if no function has this number."""
    cdef void** functions = [
        # gemm
        <void*>run_dot_products,
        <void*>run_quantize_rows,
        <void*>run_matrix_vector,
        <void*>run_float_matrix_vector,
        <void*>run_wide_matmul,
        <void*>run_streamed_product,
        <void*>run_subbyte_product,
        <void*>run_dequantize_lookup,
        # convolution
        <void*>run_convolution,
        <void*>run_depthwise,
        <void*>run_winograd,
        <void*>run_winograd_repair,
        # movement
        <void*>copy_rows,
        <void*>run_copy_row,
        <void*>run_copy_unless_in_place,
        <void*>run_update_slice,
        <void*>run_gather,
        <void*>run_gather_windows,
        <void*>run_scatter_windows,
        <void*>run_resize,
        <void*>pick_nearest_row,
        <void*>blend_word_row,
        <void*>blend_float_row,
        <void*>blend_narrow_float_row,
        <void*>blend_byte_row,
        <void*>walk_rows,
        <void*>transpose_rows,
        <void*>shuffle_rows,
        # elementwise
        <void*>byte_add_rows,
        <void*>run_byte_add_row,
        <void*>byte_multiply_rows,
        <void*>run_byte_multiply_row,
        <void*>compare_rows,
        <void*>run_compare_row,
        <void*>select_rows,
        <void*>run_select_row,
        <void*>quantize_each_row,
        <void*>run_quantize_row,
        <void*>dequantize_rows,
        <void*>run_dequantize_row,
        <void*>cast_rows,
        <void*>run_cast_row,
        <void*>float_binary_rows,
        <void*>run_float_binary_row,
        <void*>float_unary_rows,
        <void*>run_float_unary_row,
        <void*>gate_rows,
        <void*>run_gated_row,
        <void*>multiply_add_rows,
        <void*>run_multiply_add_row,
        <void*>integer_binary_rows,
        <void*>run_integer_binary_row,
        <void*>look_up_each_row,
        <void*>run_look_up_row,
        <void*>look_up_pairs,
        <void*>run_pair_look_up_row,
        <void*>wrapping_rows,
        <void*>run_wrapping_row,
        # reduce
        <void*>run_arg_max_bytes,
        <void*>run_arg_max_wide,
        <void*>run_arg_max_int64,
        <void*>run_accumulate,
        <void*>run_cumulative_sum,
        <void*>run_suppression,
        <void*>run_detection,
        <void*>run_float_l2_normalization,
        <void*>run_layer_normalization,
        <void*>run_local_response,
        <void*>run_float_pooling,
        <void*>run_float_reduce,
        <void*>run_float_softmax,
        <void*>run_l2_normalization,
        <void*>run_pooling,
        <void*>run_reduce,
        <void*>run_reduce_product,
        <void*>run_softmax,
        <void*>run_column_softmax,
        <void*>run_top_k,
        <void*>run_widening_softmax,
        <void*>run_softmax16,
        # sequence
        <void*>run_float_lstm_step,
        <void*>run_integer_lstm,
        <void*>run_spectrum,
        <void*>run_hadamard,
        # attention
        <void*>run_attention,
        <void*>rotate_rows,
        <void*>run_rotary_row,
        NULL,
    ]
    cdef Py_ssize_t k = 0
    while functions[k] and k != number:
        k += 1
    return functions[k]


def function_numbers():
    """By address."""
    cdef dict numbers = {}
    cdef Py_ssize_t number = 0
    while numbered_function(number):
        numbers[<size_t>numbered_function(number)] = number
        number += 1
    return numbers
