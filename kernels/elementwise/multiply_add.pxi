# a * b + c in float32, with the product rounded and clamped as a MUL's is.

from libc.stdint cimport uint8_t

cdef struct MultiplyAddRecord:
    Rows rows
    float bound  # of the product
    float low
    float high


cdef Status multiply_add_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const MultiplyAddRecord* record = <const MultiplyAddRecord*>data
    cdef vec_float low = splat_float(record.low), high = splat_float(record.high), product
    cdef vec_float bound = splat_float(record.bound)
    cdef float* starts[4]
    cdef Py_ssize_t row, i
    cdef int k
    for row in range(rows):
        for k in range(4):
            starts[k] = <float*>row_of(&record.rows, at, k, row)
        for i from 0 <= i < count by LANES:
            product = bounded(load_floats(starts[1] + i) * load_floats(starts[2] + i), bound)
            product = clamp_float(product + load_floats(starts[3] + i), low, high)
            store_lanes(starts[0] + i, product, count - i)
    return OK


cdef Status run_multiply_add_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return multiply_add_rows(data, operands, row_length(data), 1)


@cython.final
cdef class MultiplyAdd(Rowwise):
    def __init__(self, layout, float bound, float low, float high):
        cdef MultiplyAddRecord* record = <MultiplyAddRecord*>self.new_rows(
            layout, sizeof(MultiplyAddRecord), multiply_add_rows, run_multiply_add_row
        )
        record.bound, record.low, record.high = bound, low, high
