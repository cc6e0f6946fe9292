# From int32 sums to output bytes.
#
# The reference rounds twice, in integers. Where it can be proven to give the same bytes, a panel
# of channels takes a line instead: trunc(fma(float(sum), slope, offset)), rounding toward zero.
# A set with a rounding shift needs no proof: there the slope's bits are the mantissa and the
# offset's the exponent, and the line rounds twice too.

cdef enum:
    RESCALES_TILES = HAS_LINE_RESCALE | HAS_ROUNDING_SHIFT

cdef enum Form:
    POSITIVE_LINE  # the output never falls below its zero point, and has no table
    SIGNED_LINE  # the offset takes the sum's sign
    CLAMP  # of float32, between the bits in `low` and `high`
    FINE_LINE  # a SIGNED_LINE whose slope is the sum of two floats
    INTEGER
    FLOAT64  # FULLY_CONNECTED's arithmetic
    OTHER  # of the epilogues that store neither bytes nor clamped floats

cdef struct Narrowing:
    vec zero_point  # words; the rest are bytes
    vec low
    vec high
    vec flip
    vec headroom  # from the zero point up to `high`
    vec stored_zero

cdef struct Line:
    vec_float slope[2]
    vec_float offset[2]

cdef struct FineLine:
    Line line
    vec_float correction[2]

cdef struct FixedPoint:
    vec mantissa[2]
    vec exponent[2]

cdef union Rescale:  # of one panel, whose Form says which member it has
    Line line
    FineLine fine
    FixedPoint fixed
    double ratios[PANEL]


cdef inline Narrowing narrowing_for(const Coding* output) noexcept nogil:
    cdef Narrowing limits
    limits.zero_point, limits.flip = splat_words(output.zero_point), splat_bytes(output.flip)
    limits.low, limits.high = splat_bytes(output.low), splat_bytes(output.high)
    limits.headroom = splat_bytes(output.high - output.zero_point)
    limits.stored_zero = splat_bytes(output.zero_point ^ output.flip)
    return limits


cdef inline vec clamp_bytes(vec values, const Narrowing* to) noexcept nogil:
    return min_bytes(max_bytes(values, to.low), to.high) ^ to.flip


cdef inline vec narrow_steps(const vec* steps, const Narrowing* to) noexcept nogil:
    """Four vectors of steps above the zero point, as stored bytes."""
    return clamp_bytes(narrow_above(steps[0], steps[1], steps[2], steps[3], to.zero_point), to)


cdef inline vec follow_line(
    const vec* sums, const Line* line, const Narrowing* to, int vectors, Form form
) noexcept nogil:
    """Four vectors of sums, from rows of one or two vectors, as stored bytes."""
    cdef vec steps[4]
    cdef vec_float real, offset
    cdef int i
    for i in range(4):
        offset = line.offset[i % vectors]
        if HAS_ROUNDING_SHIFT:
            steps[i] = high_multiply(sums[i], as_bits(line.slope[i % vectors]))
            if form == SIGNED_LINE:
                steps[i] = steps[i] + (steps[i] >> 31)  # so that ties go away from zero
            steps[i] = rounding_shift(steps[i], as_bits(offset))
            continue
        real = as_float(sums[i])  # see `read_sums_as_floats`
        if form == SIGNED_LINE:
            real, offset = to_float(sums[i]), with_sign_of(offset, sums[i])
        steps[i] = truncate_to_int(multiply_add(real, line.slope[i % vectors], offset))
    if form == SIGNED_LINE:
        return narrow_steps(steps, to)
    cdef vec positive = narrow(steps[0], steps[1], steps[2], steps[3])
    return add_bytes(min_bytes(positive, to.headroom), to.stored_zero)


cdef inline vec follow_fine_line(vec sums, const FineLine* fine, int which) noexcept nogil:
    """Steps above the zero point."""
    cdef vec_float real = to_float(sums), offset = with_sign_of(fine.line.offset[which], sums)
    offset = multiply_add(real, fine.correction[which], offset)
    return truncate_to_int(multiply_add(real, fine.line.slope[which], offset))
