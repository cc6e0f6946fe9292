# The reference's fixed-point functions of one value, which kernels call once for each row.

from libc.stdint cimport INT32_MAX, int32_t, int64_t

cdef extern from *:
    int count_leading_zeros "__builtin_clzll"(unsigned long long) nogil

cdef enum:  # with 31 fractional bits
    ROOT_HALF = 1518500250
    FOURTH_ROOT_HALF = 1805811301
    LOG_TWO = 1488522236


cdef inline int bit_length(int64_t value) noexcept nogil:
    return 64 - count_leading_zeros(value) if value else 0


cdef inline int64_t shift_left(int64_t value, int bits) noexcept nogil:
    """Right, if `bits` is negative."""
    return value << max(bits, 0) >> max(-bits, 0)


cdef inline int64_t normalized(int64_t value) noexcept nogil:
    """Shifted so that its top bit is bit 30."""
    return shift_left(value, 31 - bit_length(value))


cdef inline int64_t high_product(int64_t a, int64_t b) noexcept nogil:
    """The product of two numbers with 31 fractional bits. Ties go up."""
    return (a * b + (1 << 30)) >> 31


cdef inline int64_t shift_rounding(int64_t value, int bits) noexcept nogil:
    """Ties go away from zero."""
    return (2 * value + (<int64_t>1 << bits) - (value < 0)) >> (bits + 1)


cdef inline int64_t scale_value(int64_t value, int64_t mantissa, int exponent) noexcept nogil:
    value = high_product(<int32_t>(value << max(exponent, 0)), mantissa)
    return shift_rounding(value, max(-exponent, 0))


cdef inline int32_t reciprocal(int64_t half) noexcept nogil:
    """Three Newton steps on 1 / (2 * half)."""
    cdef int64_t estimate = 1515870810 + high_product(half, -1010580540)
    for _ in range(3):
        estimate += 4 * high_product(estimate, (1 << 29) - high_product(half, estimate))
    return min(2 * estimate, INT32_MAX)


cdef Scaling inverse_root(int64_t value) noexcept nogil:
    """1 / sqrt(value), by five Newton steps on numbers with 28 fractional bits. 0 counts as 1."""
    if value <= 1:
        return Scaling(mantissa=INT32_MAX, exponent=0)
    cdef int pairs = (29 - bit_length(value)) >> 1
    cdef int64_t half = shift_rounding(shift_left(value, 2 * pairs) >> 1, 1), x = 1 << 28, cube
    for _ in range(5):
        cube = min(high_product(high_product(x, x), x) << 6, INT32_MAX)
        x = (high_product(3 << 27, x) - high_product(half, cube)) << 3
    return Scaling(
        mantissa=high_product(x, ROOT_HALF) << max(pairs - 11, 0), exponent=min(pairs - 11, 0)
    )


cdef inline int64_t fraction(double real) noexcept nogil:
    """With 31 fractional bits."""
    return <int64_t>(real * 2147483648.0 + 0.5)


cdef int64_t logarithm(int64_t value) noexcept nogil:
    """From at least 1 with 19 fractional bits, to 26 fractional bits."""
    cdef double unit = 1.189207115002721  # the fourth root of 2
    cdef int lower = bit_length(high_product(value, ROOT_HALF))
    cdef int64_t rest = min(
        2 * high_product(normalized(value), ROOT_HALF), value << max(31 - lower, 0)
    )
    cdef int64_t power = <int64_t>max(4 * bit_length(value) - 79, 4 * lower - 77) << 23
    cdef int64_t mean = (rest + FOURTH_ROOT_HALF + 1) >> 1, distance = 2 * (rest - FOURTH_ROOT_HALF)
    cdef int64_t square = high_product(distance, distance)
    cdef int64_t cubic = high_product(high_product(distance, square), fraction(11.0 / 240 * unit))
    cdef int64_t numerator = shift_rounding(high_product(distance, rest) + cubic, 6)
    cdef int64_t series = (
        fraction(2 / unit - unit) + distance + high_product(square, fraction(unit / 20))
    )
    cdef int64_t excess = high_product(mean, series) + high_product(distance, fraction(unit / 4))
    cdef int64_t quotient = high_product(numerator, reciprocal((excess >> 1) + (1 << 30)))
    return 2 * (high_product(power, LOG_TWO) + quotient)
