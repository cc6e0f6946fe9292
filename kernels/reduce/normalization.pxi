# The other kinds of SOFTMAX, LOG_SOFTMAX and L2_NORMALIZATION, along the last axis.


@cython.final
cdef class FineSoftmax(Normalization):
    """From 8 bits to 16 or, if there are `arguments`, to the logarithm. Both tables are int32."""

    cdef const int32_t* exponentials
    cdef const int32_t* arguments  # with 26 fractional bits; positive where they would not fit

    def __init__(self, rows, count, input, output, exponentials, arguments=None):
        self.exponentials = <int32_t*>self.borrow(exponentials, 4 * 256)
        self.arguments = NULL if arguments is None else <int32_t*>self.borrow(arguments, 4 * 256)

    cdef void run_row(self, uint8_t* out, const uint8_t* row, int32_t* steps) noexcept nogil:
        cdef int flip = self.input.flip, peak = row_maximum(row, self.count, 1, flip), distance
        cdef int64_t total = 0, argument
        cdef Py_ssize_t i
        for i in range(self.count):
            total += shift_rounding(self.exponentials[peak - (row[i] ^ flip)], 12)
        cdef int64_t common = logarithm(total) if self.arguments else reciprocal(normalized(total))
        for i in range(self.count):
            distance = peak - (row[i] ^ flip)
            if self.arguments:
                argument = self.arguments[distance]
                steps[i] = shift_rounding(argument - common, 22) if argument <= 0 else -255
            else:
                argument = high_product(common, self.exponentials[distance])
                steps[i] = shift_rounding(argument, bit_length(total) - 5) - 32768
        store_row(out, steps, &self.output, self.count)


cdef inline int32_t interpolate(const int16_t* knots, int32_t value) noexcept nogil:
    """`value` saturates to int16, which 513 knots span."""
    value = min(max(value, -32768), 32767)
    knots += (value >> 7) + 256
    return knots[0] + ((<int16_t>(knots[1] - knots[0]) * (value & 127) + 64) >> 7)


@cython.final
cdef class Softmax16(Normalization):
    cdef const int16_t* exponentials
    cdef const int16_t* inverses
    cdef Scaling by

    def __init__(self, rows, count, input, output, exponentials, inverses, Scaling by):
        self.exponentials = <int16_t*>self.borrow(exponentials, 2 * 513)
        self.inverses = <int16_t*>self.borrow(inverses, 2 * 513)
        self.by = Scaling(mantissa=by.mantissa, exponent=min(by.exponent, 30))

    cdef void run_row(self, uint8_t* out, const uint8_t* row, int32_t* powers) noexcept nogil:
        cdef Py_ssize_t count = self.count, i
        cdef int32_t peak = row_maximum(row, count, 2, 0)
        cdef const int16_t* exponentials = self.exponentials
        cdef int64_t total = 0
        for i from 0 <= i < count by LANES:
            store(powers + i, scale_saturating(load_signed_words(row + 2 * i) - peak, self.by))
        for i in range(count):
            powers[i] = interpolate(exponentials, min(powers[i], 0) + 32767)
            total += powers[i]
        cdef int64_t factor = interpolate(
            self.inverses, shift_rounding(normalized(total), 14) - 3 * 32768
        )
        cdef int bits = bit_length(total) - 1
        for i in range(count):
            powers[i] = shift_rounding(powers[i] * factor, bits)
        store_row(out, powers, &self.output, count)


@cython.final
cdef class UnitLength(Normalization):
    """L2_NORMALIZATION. Of the factor of 128, `late_bits` go into the multiplier."""

    cdef int late_bits

    def __init__(self, rows, count, input, output, int late_bits):
        self.late_bits = late_bits

    cdef void run_row(self, uint8_t* out, const uint8_t* row, int32_t* scratch) noexcept nogil:
        cdef Coding input = self.input, output = self.output
        cdef Py_ssize_t count = self.count, i
        cdef int64_t squares = 0
        cdef int32_t step
        for i in range(count):
            step = (row[i] ^ input.flip) - input.zero_point
            squares += step * step
        cdef Scaling by = inverse_root(squares)
        by.exponent += self.late_bits
        for i from 0 <= i < count by LANES:
            store_steps(
                out + i,
                scale_lanes(load_steps(row + i, &input) << (7 - self.late_bits), by),
                &output,
                count - i,
            )
