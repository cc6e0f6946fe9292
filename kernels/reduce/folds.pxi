# Sums and maxima of 8-bit and 16-bit values: along a row, or for each channel over a patch.

from libc.stdint cimport INT32_MIN, int32_t, uint8_t

cdef struct Reduced:  # a tensor seen as three axes, of which the middle one is reduced
    Py_ssize_t outer
    Py_ssize_t count
    Py_ssize_t inner

cdef struct Patch:  # a rectangle of pixels
    const uint8_t* start
    Py_ssize_t height
    Py_ssize_t width
    Py_ssize_t down  # the bytes from one row to the next
    Py_ssize_t across  # and from one pixel to the next


cdef inline vec patch_maximum(const Patch* patch, Py_ssize_t channel, vec flip) noexcept nogil:
    """The largest unsigned values of VECTOR_BYTES channels."""
    cdef vec peak = splat(0)
    cdef Py_ssize_t y, x
    for y in range(patch.height):
        for x in range(patch.width):
            peak = max_bytes(
                peak, load(patch.start + y * patch.down + x * patch.across + channel) ^ flip
            )
    return peak


cdef inline void sum_patch(
    const Patch* patch, Py_ssize_t channel, int flip, vec* sums
) noexcept nogil:
    """Adds the unsigned values of VECTOR_BYTES channels to four vectors of sums."""
    cdef const uint8_t* source
    cdef Py_ssize_t y, x
    cdef int j
    for y in range(patch.height):
        for x in range(patch.width):
            source = patch.start + y * patch.down + x * patch.across + channel
            for j in range(4):
                sums[j] = sums[j] + (load_lanes(source + j * LANES) ^ flip)


cdef inline vec fold_patch(
    const Patch* patch, Py_ssize_t channel, int flip, bint adds
) noexcept nogil:
    """The sums, or else the maxima, of LANES channels of int16 values."""
    cdef vec total = splat(0 if adds else INT32_MIN), values
    cdef Py_ssize_t y, x
    for y in range(patch.height):
        for x in range(patch.width):
            values = load_items(patch.start + y * patch.down + x * patch.across + channel, 2, flip)
            total = total + values if adds else max_lanes(total, values)
    return total


cdef inline int32_t row_maximum(
    const uint8_t* row, Py_ssize_t count, int item_bytes, int flip
) noexcept nogil:
    cdef Py_ssize_t step = VECTOR_BYTES if item_bytes == 1 else LANES
    cdef Py_ssize_t last = (count - 1) // step * step, i
    cdef vec peak
    if item_bytes == 2:
        peak = choose(
            first_lanes(count - last), load_items(row + 2 * last, 2, flip), splat(INT32_MIN)
        )
        for i from 0 <= i < last by LANES:
            peak = max_lanes(peak, load_items(row + 2 * i, 2, flip))
        return max_of_lanes(peak)
    peak = (load(row + last) ^ splat_bytes(flip)) & first_bytes(count - last)
    for i from 0 <= i < last by VECTOR_BYTES:
        peak = max_bytes(peak, load(row + i) ^ splat_bytes(flip))
    peak = max_bytes(peak, peak >> 16)
    return max_of_lanes(max_bytes(peak, peak >> 8) & 255)


cdef inline int32_t row_sum(
    const uint8_t* row, Py_ssize_t count, int item_bytes, int flip
) noexcept nogil:
    cdef Py_ssize_t size = count * item_bytes, last = (size - 1) // VECTOR_BYTES * VECTOR_BYTES, i
    cdef vec ones = splat_bytes(1) if item_bytes == 1 else splat_words(1), sums = splat(0), weights
    cdef vec last_ones = ones & first_bytes(size - last)
    for i from 0 <= i <= last by VECTOR_BYTES:
        weights = last_ones if i == last else ones
        if item_bytes == 1:
            sums = dot_full_bytes(sums, load(row + i) ^ splat_bytes(flip ^ STAGED_CENTER), weights)
        else:
            sums = dot_words(sums, load(row + i), weights)
    return sum_of_lanes(sums) + (STAGED_CENTER * count if item_bytes == 1 else 0)
