# Rotary embedding. A row's halves are x and y, and become x cos - y sin and y cos + x sin.
#
# Each product and sum is rounded and clamped, as in the operations that this stands for.

from libc.stdint cimport uint8_t

cdef enum:  # the operands of Rotary
    ROTATED
    UNROTATED
    COSINES
    SINES

cdef struct RotaryRecord:
    Rows rows  # of the first halves
    Py_ssize_t second_angles  # the items from the first half's angles to the second's
    float bound
    float negated_bound  # of -y


cdef Status rotate_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const RotaryRecord* record = <const RotaryRecord*>data
    cdef Py_ssize_t half = record.rows.length, second = record.second_angles, row, i
    cdef vec_float bound = splat_float(record.bound), negated = splat_float(record.negated_bound)
    cdef vec_float x, y, low, high
    cdef const float* source
    cdef const float* cosines
    cdef const float* sines
    cdef float* out
    for row in range(rows):
        out = <float*>row_of(&record.rows, at, ROTATED, row)
        source = <float*>row_of(&record.rows, at, UNROTATED, row)
        cosines = <float*>row_of(&record.rows, at, COSINES, row)
        sines = <float*>row_of(&record.rows, at, SINES, row)
        for i from 0 <= i < count by LANES:
            x, y = load_floats(source + i), load_floats(source + half + i)
            low = bounded(x * load_floats(cosines + i), bound)
            low = low - bounded(bounded(y, negated) * load_floats(sines + i), bound)
            high = bounded(y * load_floats(cosines + second + i), bound)
            high = high + bounded(x * load_floats(sines + second + i), bound)
            store_lanes(out + i, bounded(low, bound), count - i)
            store_lanes(out + half + i, bounded(high, bound), count - i)
    return OK


cdef Status run_rotary_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return rotate_rows(data, operands, row_length(data), 1)


@cython.final
cdef class Rotary(Rowwise):
    """`layout` is that of the rows' first halves. The halves may `share` their angles."""

    def __init__(self, layout, bint share, float bound, float negated_bound):
        cdef RotaryRecord* record = <RotaryRecord*>self.new_rows(
            layout, sizeof(RotaryRecord), rotate_rows, run_rotary_row
        )
        record.second_angles = 0 if share else layout.length
        record.bound, record.negated_bound = bound, negated_bound
        seconds = 2 * [layout.length] + 2 * [record.second_angles]
        self.extents = tuple([size + 4 * more for size, more in zip(self.extents, seconds)])
