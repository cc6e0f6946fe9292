# SOFTMAX with a 16-bit output, and LOG_SOFTMAX, along the last axis.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

cdef struct WideningSoftmaxRecord:
    NormalizedRows rows
    # Both are indexed by the distance below the row's maximum.
    const int32_t* exponentials
    const int32_t* arguments  # NULL, or with 26 fractional bits; positive where they would not fit


cdef void widening_softmax_row(
    const void* data, uint8_t* out, const uint8_t* row, int32_t* steps
) noexcept nogil:
    cdef const WideningSoftmaxRecord* record = <const WideningSoftmaxRecord*>data
    cdef const int32_t* exponentials = record.exponentials
    cdef const int32_t* arguments = record.arguments
    cdef Py_ssize_t count = record.rows.count, i
    cdef int flip = record.rows.input.flip, peak = row_maximum(row, count, 1, flip), distance
    cdef int64_t total = 0, argument
    for i in range(count):
        total += shift_rounding(exponentials[peak - (row[i] ^ flip)], 12)
    cdef int64_t common = logarithm(total) if arguments else reciprocal(normalized(total))
    for i in range(count):
        distance = peak - (row[i] ^ flip)
        if arguments:
            argument = arguments[distance]
            steps[i] = shift_rounding(argument - common, 22) if argument <= 0 else -255
        else:
            argument = high_product(common, exponentials[distance])
            steps[i] = shift_rounding(argument, bit_length(total) - 5) - 32768
    store_row(out, steps, &record.rows.output, count)


cdef Status run_widening_softmax(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return normalize_rows(data, operands, begin, end, scratch, widening_softmax_row)


@cython.final
cdef class WideningSoftmax(Normalization):
    """From 8 bits to 16 or, if there are `arguments`, to the logarithm. Both tables are int32."""

    def __init__(self, rows, exponentials, arguments=None):
        cdef WideningSoftmaxRecord* record = <WideningSoftmaxRecord*>self.new_normalization(
            rows, sizeof(WideningSoftmaxRecord), run_widening_softmax
        )
        self.link(&record.exponentials, self.borrow(exponentials, 4 * 256))
        if arguments is not None:
            self.link(&record.arguments, self.borrow(arguments, 4 * 256))


cdef struct Softmax16Record:
    NormalizedRows rows
    const int16_t* exponentials
    const int16_t* inverses
    Scaling by


cdef inline int32_t interpolate(const int16_t* knots, int32_t value) noexcept nogil:
    """`value` saturates to int16, which 513 knots span."""
    value = min(max(value, -32768), 32767)
    knots += (value >> 7) + 256
    return knots[0] + ((<int16_t>(knots[1] - knots[0]) * (value & 127) + 64) >> 7)


cdef void softmax16_row(
    const void* data, uint8_t* out, const uint8_t* row, int32_t* powers
) noexcept nogil:
    cdef const Softmax16Record* record = <const Softmax16Record*>data
    cdef Py_ssize_t count = record.rows.count, i
    cdef int32_t peak = row_maximum(row, count, 2, 0)
    cdef const int16_t* exponentials = record.exponentials
    cdef int64_t total = 0
    for i from 0 <= i < count by LANES:
        store(powers + i, scale_saturating(load_signed_words(row + 2 * i) - peak, record.by))
    for i in range(count):
        powers[i] = interpolate(exponentials, min(powers[i], 0) + 32767)
        total += powers[i]
    cdef int64_t factor = interpolate(
        record.inverses, shift_rounding(normalized(total), 14) - 3 * 32768
    )
    cdef int bits = bit_length(total) - 1
    for i in range(count):
        powers[i] = shift_rounding(powers[i] * factor, bits)
    store_row(out, powers, &record.rows.output, count)


cdef Status run_softmax16(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return normalize_rows(data, operands, begin, end, scratch, softmax16_row)


@cython.final
cdef class Softmax16(Normalization):
    """From 16 bits to 16. Both tables are the knots of a function that is linear between them."""

    def __init__(self, rows, exponentials, inverses, Scaling by):
        cdef Softmax16Record* record = <Softmax16Record*>self.new_normalization(
            rows, sizeof(Softmax16Record), run_softmax16
        )
        self.link(&record.exponentials, self.borrow(exponentials, 2 * 513))
        self.link(&record.inverses, self.borrow(inverses, 2 * 513))
        record.by = Scaling(mantissa=by.mantissa, exponent=min(by.exponent, 30))
