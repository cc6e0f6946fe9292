# Integers of 1, 2 or 4 bytes as int32 lanes, and the reference's rounding steps on them.
#
# A value's *steps* are its distance from its tensor's zero point.

from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

cdef struct Scaling:
    # mantissa * 2**(exponent - 31)
    int32_t mantissa
    int32_t exponent

ctypedef fused Item:
    int8_t
    int16_t
    int32_t
    int64_t


cdef inline vec load_items(const uint8_t* source, int item_bytes, int flip) noexcept nogil:
    if item_bytes == 1:
        return load_lanes(source) ^ flip
    return (load_signed_words(source) if item_bytes == 2 else load(source)) ^ flip


cdef inline int32_t read_item(
    const uint8_t* source, Py_ssize_t at, const Coding* coding
) noexcept nogil:
    if coding.item_bytes == 1:
        return source[at] ^ coding.flip
    return (<const int16_t*>source)[at] if coding.item_bytes == 2 else (<const int32_t*>source)[at]


cdef inline int64_t read_integer(const uint8_t* source, Py_ssize_t at, int size) noexcept nogil:
    """Of 2, 4 or 8 bytes."""
    if size == 4:
        return (<const int32_t*>source)[at]
    return (<const int64_t*>source)[at] if size == 8 else (<const int16_t*>source)[at]


cdef inline void store_indices(
    uint8_t* target, vec indices, int size, Py_ssize_t count
) noexcept nogil:
    """Up to `count` lanes, as int32 or int64."""
    cdef int i
    if size == 4:
        store_up_to(target, indices, 4 * count)
    elif count >= LANES:
        for i in range(LANES):
            (<int64_t*>target)[i] = lane(indices, i)
    else:
        for i in range(count):
            (<int64_t*>target)[i] = lane(indices, i)


cdef inline void copy_bytes(uint8_t* target, const uint8_t* source, Py_ssize_t size) noexcept nogil:
    if size <= VECTOR_BYTES:
        copy_short(target, source, size)
    else:
        memcpy(target, source, size)


cdef inline vec load_steps(const uint8_t* source, const Coding* coding) noexcept nogil:
    return load_items(source, coding.item_bytes, coding.flip) - coding.zero_point


cdef inline vec clamp_lanes(vec values, int32_t low, int32_t high) noexcept nogil:
    return min_lanes(max_lanes(values, splat(low)), splat(high))


cdef inline void store_steps(
    uint8_t* target, vec steps, const Coding* to, Py_ssize_t count
) noexcept nogil:
    steps = clamp_lanes(steps, to.low - to.zero_point, to.high - to.zero_point)
    store_items(target, (steps + to.zero_point) ^ to.flip, to.item_bytes, count)


cdef inline vec repeat_item(const uint8_t* source, Py_ssize_t item_bytes) noexcept nogil:
    if item_bytes == 1:
        return splat_bytes(source[0])
    cdef int16_t word  # a copy's two bytes may start anywhere
    memcpy(&word, source, 2)
    return splat_words(word) if item_bytes == 2 else load_splat(source)


cdef inline vec first_lanes(Py_ssize_t count) noexcept nogil:
    """A mask."""
    return is_less(lane_numbers(), splat(min(count, LANES)))


cdef inline vec first_bytes(Py_ssize_t count) noexcept nogil:
    """A mask."""
    cdef vec kept = splat(min(count, VECTOR_BYTES)) - lane_numbers() * 4
    return is_less(splat(3), kept) | ~(splat(-1) << clamp_lanes(kept, 0, 3) * 8)


cdef inline int32_t sum_of_lanes(vec values) noexcept nogil:
    cdef vec four[4]
    cdef int32_t sums[4]
    cdef int i
    for i in range(4):
        four[i] = values
    store_sums_of_lanes(sums, four)
    return sums[0]


cdef inline vec shift_lanes(vec values, int bits) noexcept nogil:
    """Right, by at least one bit. Ties go away from zero."""
    return (values + (values >> 31) + (1 << (bits - 1))) >> bits


cdef inline vec rescale_integer(vec sums, vec mantissa, vec exponent) noexcept nogil:
    """The reference's two roundings: ties up, then ties away from zero."""
    cdef vec left = max_lanes(exponent, splat(0))
    cdef vec right = left - exponent
    cdef vec product = high_multiply(sums << left, mantissa)
    if HAS_ROUNDING_SHIFT:
        return rounding_shift(product + ((product & -right) >> 31), -right)
    cdef vec mask = ~(splat(-1) << right)
    return (product >> right) - is_less((mask >> 1) - (product >> 31), product & mask)


cdef inline vec scale_lanes(vec values, Scaling by) noexcept nogil:
    return rescale_integer(values, splat(by.mantissa), splat(by.exponent))


cdef inline vec scale_saturating(vec values, Scaling by) noexcept nogil:
    """Where the left shift would wrap, the result is huge. The exponent is at most 30."""
    cdef int32_t limit = INT32_MAX >> max(by.exponent, 0)
    return scale_lanes(clamp_lanes(values, -limit, limit), by)


cdef inline vec reciprocals(vec halves) noexcept nogil:
    """`reciprocal`, in each lane."""
    cdef vec estimate = high_multiply(halves, splat(-1010580540)) + 1515870810
    for _ in range(3):
        estimate = (
            estimate + (high_multiply(estimate, (1 << 29) - high_multiply(halves, estimate)) << 2)
        )
    return choose(is_less(estimate, splat(1 << 30)), estimate << 1, splat(INT32_MAX))


cdef inline vec bit_lengths(vec values) noexcept nogil:
    """Of values from 0 to 2**24, which are exact as floats."""
    return max_lanes((as_bits(to_float(values)) >> 23) - 126, splat(0))


cdef void store_row(
    uint8_t* target, const int32_t* steps, const Coding* coding, Py_ssize_t count
) noexcept nogil:
    cdef Coding to = coding[0]
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        store_steps(target + i * to.item_bytes, load(steps + i), &to, count - i)
