# QUANTIZE from 32 bits, and DEQUANTIZE from 8 or 16 bits.

from libc.stdint cimport uint8_t

cdef struct QuantizeRecord:
    Rows rows
    float scale
    Coding output
    bint from_integers


cdef inline void quantize_to_words(
    const QuantizeRecord* record, uint8_t* out, const uint8_t* source, Py_ssize_t count
) noexcept nogil:
    cdef vec_float scale = splat_float(record.scale)
    cdef Coding output = record.output
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        store_steps(
            out + 2 * i, round_float(load_floats(source + 4 * i) / scale), &output, count - i
        )


cdef inline void quantize_to_bytes(
    const QuantizeRecord* record, uint8_t* out, const uint8_t* source, Py_ssize_t count
) noexcept nogil:
    cdef Narrowing limits = narrowing_for(&record.output)
    cdef vec_float scale = splat_float(record.scale)
    cdef bint from_integers = record.from_integers
    cdef vec steps[4]
    cdef vec bits
    cdef Py_ssize_t i
    cdef int j
    for i from 0 <= i < count by VECTOR_BYTES:
        for j in range(4):
            bits = load(source + 4 * min(i + j * LANES, count))  # or it would read too far
            steps[j] = round_float((to_float(bits) if from_integers else as_float(bits)) / scale)
        store_up_to(out + i, narrow_steps(steps, &limits), count - i)


cdef inline Status quantize_each_row(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const QuantizeRecord* record = <const QuantizeRecord*>data
    cdef uint8_t* out
    cdef const uint8_t* source
    cdef Py_ssize_t row
    for row in range(rows):
        out, source = row_of(&record.rows, at, 0, row), row_of(&record.rows, at, 1, row)
        if record.output.item_bytes == 2:
            quantize_to_words(record, out, source, count)
        else:
            quantize_to_bytes(record, out, source, count)
    return OK


cdef Status run_quantize_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return quantize_each_row(data, operands, row_length(data), 1)


@cython.final
cdef class Quantize(Rowwise):
    """Divides float32 values by `scale`, or int32 values once they are rounded to float32."""

    def __init__(self, layout, float scale, Coding output, bint from_integers=False):
        cdef QuantizeRecord* record = <QuantizeRecord*>self.new_rows(
            layout, sizeof(QuantizeRecord), quantize_each_row, run_quantize_row
        )
        record.scale, record.output, record.from_integers = scale, output, from_integers


cdef struct DequantizeRecord:
    Rows rows
    float scale
    Coding input


cdef inline Status dequantize_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const DequantizeRecord* record = <const DequantizeRecord*>data
    cdef vec_float scale = splat_float(record.scale)
    cdef vec flip = splat(record.input.flip), zero_point = splat(record.input.zero_point), steps
    cdef uint8_t* out
    cdef const uint8_t* source
    cdef Py_ssize_t row, i
    for row in range(rows):
        out, source = row_of(&record.rows, at, 0, row), row_of(&record.rows, at, 1, row)
        if record.input.item_bytes == 1:
            for i from 0 <= i < count by LANES:
                steps = (load_lanes(source + i) ^ flip) - zero_point
                store_lanes(out + 4 * i, to_float(steps) * scale, count - i)
        else:
            for i from 0 <= i < count by LANES:
                steps = load_signed_words(source + 2 * i) - zero_point
                store_lanes(out + 4 * i, to_float(steps) * scale, count - i)
    return OK


cdef Status run_dequantize_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return dequantize_rows(data, operands, row_length(data), 1)


@cython.final
cdef class Dequantize(Rowwise):
    def __init__(self, layout, float scale, Coding input):
        cdef DequantizeRecord* record = <DequantizeRecord*>self.new_rows(
            layout, sizeof(DequantizeRecord), dequantize_rows, run_dequantize_row
        )
        record.scale, record.input = scale, input
