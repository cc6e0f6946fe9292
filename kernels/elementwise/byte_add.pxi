# ADD and SUB of 8-bit tensors.
#
# The reference rounds three times: each input to a common scale, and their sum to the output's.
# Where one rounding of a linear function gives the same bytes for all 65,536 pairs, that runs.

from libc.math cimport ldexp, lround
from libc.stdint cimport INT32_MAX, int32_t, uint8_t

cdef enum:
    ADD_HEADROOM = 20  # the bits by which the reference first shifts both inputs

cdef struct Plane:
    # (a * slopes[0] + b * slopes[1] + offset) >> shift, on unsigned inputs
    int32_t slopes[2]
    int32_t offset
    int shift

cdef struct ByteSum:
    Coding inputs[2]
    Coding output
    Scaling by[3]  # for a, for b and for their sum
    int sign  # of b
    bint rounds_once
    Plane plane

cdef struct ByteAddRecord:
    Rows rows
    ByteSum sum


cdef inline vec scale_addend(const ByteSum* sum, vec values, int which) noexcept nogil:
    return scale_lanes((values - sum.inputs[which].zero_point) << ADD_HEADROOM, sum.by[which])


cdef inline vec add_as_reference(const ByteSum* sum, vec a, vec b) noexcept nogil:
    """Steps above the output's zero point."""
    cdef vec total = scale_addend(sum, a, 0) + scale_addend(sum, b, 1) * sum.sign
    if sum.by[2].exponent > 0:
        total = clamp_lanes(total, -512, 512)
    return scale_lanes(total, sum.by[2])


cdef inline void add_bytes_in_rows(
    const ByteAddRecord* record, uint8_t** at, Py_ssize_t count, Py_ssize_t rows, bint rounds_once
) noexcept nogil:
    cdef Narrowing limits = narrowing_for(&record.sum.output)
    cdef Plane plane = record.sum.plane
    cdef vec flip = splat(record.sum.output.flip), shift = splat(plane.shift), x, y
    cdef vec steps[4]
    cdef vec repeated[2]
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], row, i
    cdef uint8_t* out
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef int j
    for row in range(rows):
        out = row_of(&record.rows, at, 0, row)
        a = loadable_row(row_of(&record.rows, at, 1, row), a_step, 1, repeated)
        b = loadable_row(row_of(&record.rows, at, 2, row), b_step, 1, repeated + 1)
        for i from 0 <= i < count by VECTOR_BYTES:
            for j in range(4):
                x = load_lanes(a + i * a_step + j * LANES) ^ flip
                y = load_lanes(b + i * b_step + j * LANES) ^ flip
                if rounds_once:
                    steps[j] = (x * plane.slopes[0] + y * plane.slopes[1] + plane.offset) >> shift
                else:
                    steps[j] = add_as_reference(&record.sum, x, y)
            store_up_to(out + i, narrow_steps(steps, &limits), count - i)


cdef inline Status byte_add_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const ByteAddRecord* record = <const ByteAddRecord*>data
    if record.sum.rounds_once:
        add_bytes_in_rows(record, at, count, rows, True)
    else:
        add_bytes_in_rows(record, at, count, rows, False)
    return OK


cdef Status run_byte_add_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return byte_add_rows(data, operands, row_length(data), 1)


cdef bint fit_plane(ByteSum* sum) except -1:
    """Looks for a plane that equals the reference on every pair, among those nearest the ideal."""
    cdef Plane* plane = &sum.plane
    cdef double slopes[2]
    cdef double farthest = 2  # from the zero point, in output steps
    cdef int which, attempt, zero_point, a, b
    for which in range(2):
        slopes[which] = ldexp(
            <double>sum.by[which].mantissa * sum.by[2].mantissa,
            sum.by[which].exponent + sum.by[2].exponent + ADD_HEADROOM - 62,
        )
        zero_point = sum.inputs[which].zero_point
        farthest += slopes[which] * max(zero_point, 255 - zero_point)
    plane.shift = 24
    while plane.shift and ldexp(farthest, plane.shift) >= INT32_MAX - 1024:
        plane.shift -= 1
    if plane.shift < 8:
        return False
    slopes[1] *= sum.sign

    cdef Owner temporary = Owner()
    cdef vec* expected = <vec*>temporary.allocate(4 * 65536)
    for a in range(256):
        for b from 0 <= b < 256 by LANES:
            expected[(a * 256 + b) // LANES] = add_as_reference(
                sum, splat(a), lane_numbers() + b
            )
    cdef int[3] nudges = [0, 1, -1]
    for attempt in range(9):
        for which in range(2):
            plane.slopes[which] = (
                lround(ldexp(slopes[which], plane.shift))
                + nudges[attempt // 3 if which else attempt % 3]
            )
        if fit_plane_offset(sum, expected):
            return True
    return False


cdef bint fit_plane_offset(ByteSum* sum, const vec* expected) noexcept nogil:
    """Each pair bounds the offset from both sides, or from one where the output is clamped."""
    cdef Plane* plane = &sum.plane
    cdef int32_t zero = (
        plane.slopes[0] * sum.inputs[0].zero_point
        + plane.slopes[1] * sum.inputs[1].zero_point
    )
    cdef vec low = splat(sum.output.low - sum.output.zero_point)
    cdef vec high = splat(sum.output.high - sum.output.zero_point)
    cdef vec least = splat(0), most = splat(0), steps, gap
    cdef int a, b
    for a in range(256):
        for b from 0 <= b < 256 by LANES:
            steps = expected[(a * 256 + b) // LANES]
            gap = (steps << plane.shift) - (
                (lane_numbers() + b) * plane.slopes[1] + (a * plane.slopes[0] - zero)
            )
            least = max_lanes(least, gap & is_less(low, steps))
            most = max_lanes(most, -gap & is_less(steps, high))
    plane.offset = max_of_lanes(least) - zero
    return max_of_lanes(least) + max_of_lanes(most) < 1 << plane.shift


@cython.final
cdef class ProvenSum:
    """The arithmetic of one ADD or SUB. Its proof is slow, so kernels of any shape copy it."""

    cdef ByteSum sum

    def __init__(self, Coding a, Coding b, Coding output, by, int sign):
        """`by` holds three Scalings: for a, for b and for their sum. `sign` is b's."""
        cdef ByteSum* sum = &self.sum
        sum.inputs[0], sum.inputs[1], sum.output, sum.sign = a, b, output, sign
        sum.by[0], sum.by[1], sum.by[2] = by
        sum.rounds_once = sum.by[2].exponent <= 0 and fit_plane(sum)


@cython.final
cdef class QuantizedAdd(Rowwise):
    """An input may repeat."""

    cdef readonly bint rounds_once

    def __init__(self, layout, ProvenSum proven not None):
        cdef ByteAddRecord* record = <ByteAddRecord*>self.new_rows(
            layout, sizeof(ByteAddRecord), byte_add_rows, run_byte_add_row
        )
        record.sum = proven.sum
        self.rounds_once = record.sum.rounds_once
