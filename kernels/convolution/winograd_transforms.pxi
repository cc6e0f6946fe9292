# The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), for inputs and for sums.
#
# On float32, F(4x4) evaluates at 0, 3/4, 3/2, their negatives and infinity, which loses a quarter
# as much to rounding as whole numbers do.

from libc.stdint cimport uint8_t

cdef enum:
    MAX_SPAN = 6  # inputs along a tile's side

cdef extern from *:
    const float NEAR "0.75f"
    const float FAR "1.5f"
    const float FAR_WEIGHT "2.5f"

ctypedef fused Pixels:
    vec_words
    vec_float

ctypedef fused Sums:
    vec
    vec_float


cdef inline vec_float add_times(vec_float base, float factor, vec_float value) noexcept nogil:
    return multiply_add(value, splat_float(factor), base)


cdef inline void transform_float_pixels(
    const vec_float* d, vec_float* out, Py_ssize_t step
) noexcept nogil:
    cdef float near = NEAR * NEAR, far = FAR * FAR
    cdef vec_float even = add_times(d[4], -far, d[2]), odd = add_times(d[3], -far, d[1])
    out[0] = add_times(add_times(d[4], -near - far, d[2]), near * far, d[0])
    out[step] = add_times(even, NEAR, odd)
    out[2 * step] = add_times(even, -NEAR, odd)
    even, odd = add_times(d[4], -near, d[2]), add_times(d[3], -near, d[1])
    out[3 * step] = add_times(even, FAR, odd)
    out[4 * step] = add_times(even, -FAR, odd)
    out[5 * step] = add_times(add_times(d[5], -near - far, d[3]), near * far, d[1])


cdef inline void transform_float_sums(
    const vec_float* m, Py_ssize_t step, vec_float* out
) noexcept nogil:
    """FAR is twice NEAR."""
    cdef vec_float near_sum = m[step] + m[2 * step], near_difference = m[step] - m[2 * step]
    cdef vec_float far_sum = m[3 * step] + m[4 * step], far_difference = m[3 * step] - m[4 * step]
    out[0] = m[0] + near_sum + far_sum
    out[1] = add_times(near_difference, 2, far_difference) * splat_float(NEAR)
    out[2] = add_times(near_sum, 4, far_sum) * splat_float(NEAR * NEAR)
    out[3] = add_times(
        m[5 * step], NEAR * NEAR * NEAR, add_times(near_difference, 8, far_difference)
    )


cdef inline vec_float weigh_squares(
    vec_float total, const vec_float* v, int row, int side
) noexcept nogil:
    """Adds a row of a transformed tile. Errors at the FAR points grow most on their way out."""
    cdef vec_float part = multiply_add(v[2], v[2], multiply_add(v[1], v[1], v[0] * v[0]))
    part = multiply_add(v[side + 1], v[side + 1], part)
    if side == 4:
        part = add_times(part, FAR_WEIGHT, multiply_add(v[4], v[4], v[3] * v[3]))
    return add_times(total, FAR_WEIGHT if side == 4 and 3 <= row <= 4 else 1, part)


cdef inline void transform_pixels(
    const Pixels* d, Pixels* out, Py_ssize_t step, int side
) noexcept nogil:
    """On words, twice over, it multiplies a magnitude of 255 by at most 100, which fits."""
    cdef Pixels even, odd, outer, inner
    if side == 2:
        out[0] = d[0] - d[2]
        out[step] = d[1] + d[2]
        out[2 * step] = d[2] - d[1]
        out[3 * step] = d[1] - d[3]
    elif Pixels is vec_float:
        transform_float_pixels(d, out, step)
    else:
        even = d[4] - d[2] * 4
        odd = d[3] - d[1] * 4
        outer, inner = d[4] - d[2], d[3] - d[1]
        out[0] = (d[0] - d[2]) * 4 + outer
        out[step] = even + odd
        out[2 * step] = even - odd
        out[3 * step] = outer + inner * 2
        out[4 * step] = outer - inner * 2
        out[5 * step] = d[5] - d[3] - inner * 4


cdef inline void transform_sums(const Sums* m, Py_ssize_t step, Sums* out, int side) noexcept nogil:
    cdef Sums near_sum = m[step] + m[2 * step], near_difference = m[step] - m[2 * step]
    cdef Sums far_sum, far_difference
    if side == 2:
        out[0] = m[0] + near_sum
        out[1] = near_difference - m[3 * step]
    elif Sums is vec_float:
        transform_float_sums(m, step, out)
    else:
        far_sum = m[3 * step] + m[4 * step]
        far_difference = (m[3 * step] - m[4 * step]) * 2
        out[0] = m[0] + near_sum + far_sum
        out[1] = near_difference + far_difference
        out[2] = near_sum + far_sum * 4
        out[3] = near_difference + (far_difference + m[5 * step]) * 4


cdef inline vec_float transform_tile(
    Pixels* target, Py_ssize_t plane, const uint8_t** pixels, Py_ssize_t at, int flip, int side
) noexcept nogil:
    """One vector of channels, from `at` bytes into each of the tile's pixels.

    For floats it returns each channel's `weigh_squares` over the transformed tile.
    """
    cdef Pixels line[MAX_SPAN]
    cdef Pixels half[MAX_SPAN * MAX_SPAN]
    cdef vec_float squares = splat_float(0)
    cdef int i, j
    for j in range(side + 2):
        for i in range(side + 2):
            if Pixels is vec_words:
                line[i] = load_words(pixels[i * MAX_SPAN + j] + at) ^ as_words(splat_words(flip))
            else:
                line[i] = as_float(load(pixels[i * MAX_SPAN + j] + at))
        transform_pixels(line, &half[j], MAX_SPAN, side)
    for i in range(side + 2):
        transform_pixels(&half[i * MAX_SPAN], line, 1, side)
        for j in range(side + 2):
            target[(i * (side + 2) + j) * plane] = line[j]
        if Pixels is vec_float:
            squares = weigh_squares(squares, line, i, side)
    return squares
