# Arithmetic on two tensors.

from libc.math cimport floor, lround

cdef enum:
    ADD_HEADROOM = 20

cdef enum Arithmetic:
    ADD
    SUB
    MUL
    FLOOR_DIV
    FLOOR_MOD

cdef dict ARITHMETIC = {
    "ADD": ADD, "SUB": SUB, "MUL": MUL, "FLOOR_DIV": FLOOR_DIV, "FLOOR_MOD": FLOOR_MOD
}

cdef struct Plane:
    # (a * slopes[0] + b * slopes[1] + offset) >> shift, on unsigned inputs
    int32_t slopes[2]
    int32_t offset
    int shift


@cython.final
cdef class QuantizedAdd(Rowwise):
    """ADD or SUB. It rounds once if that is proven to equal the reference on all 65,536 pairs.

    An input may repeat.
    """

    cdef Coding inputs[2]
    cdef Coding output
    cdef int32_t mantissas[3]
    cdef int32_t exponents[3]
    cdef int sign
    cdef Plane plane
    cdef readonly bint rounds_once

    def __init__(self, layout, Coding a, Coding b, Coding output, multipliers, int sign):
        """`multipliers` holds mantissas and exponents: for a, for b and for their sum."""
        self.inputs[0], self.inputs[1], self.output, self.sign = a, b, output, sign
        self.mantissas = multipliers[0]
        self.exponents = multipliers[1]
        self.rounds_once = self.exponents[2] <= 0 and self.fit_plane()

    cdef inline vec rescale_input(self, vec values, int which) noexcept nogil:
        return rescale_integer(
            (values - self.inputs[which].zero_point) << ADD_HEADROOM,
            splat(self.mantissas[which]),
            splat(self.exponents[which]),
        )

    cdef inline vec reference_steps(self, vec a, vec b) noexcept nogil:
        cdef vec total = self.rescale_input(a, 0) + self.rescale_input(b, 1) * self.sign
        if self.exponents[2] > 0:
            total = min_lanes(max_lanes(total, splat(-512)), splat(512))
        return rescale_integer(total, splat(self.mantissas[2]), splat(self.exponents[2]))

    cdef bint fit_plane(self) except -1:
        cdef double slopes[2]
        cdef int which, attempt, a, b
        for which in range(2):
            slopes[which] = ldexp(
                <double>self.mantissas[which] * self.mantissas[2],
                self.exponents[which] + self.exponents[2] + ADD_HEADROOM - 62,
            )
        cdef double farthest = 2  # from the zero point, in output steps
        for which in range(2):
            a = self.inputs[which].zero_point
            farthest += slopes[which] * max(a, 255 - a)
        self.plane.shift = 24
        while self.plane.shift and ldexp(farthest, self.plane.shift) >= INT32_MAX - 1024:
            self.plane.shift -= 1
        if self.plane.shift < 8:
            return False
        slopes[1] *= self.sign

        cdef Owner temporary = Owner()
        cdef vec* expected = <vec*>temporary.allocate(4 * 65536)
        for a in range(256):
            for b from 0 <= b < 256 by LANES:
                expected[(a * 256 + b) // LANES] = self.reference_steps(
                    splat(a), lane_numbers() + b
                )
        cdef int[3] nudges = [0, 1, -1]
        for attempt in range(9):
            for which in range(2):
                self.plane.slopes[which] = (
                    lround(ldexp(slopes[which], self.plane.shift))
                    + nudges[attempt // 3 if which else attempt % 3]
                )
            if self.fit_offset(expected):
                return True
        return False

    cdef bint fit_offset(self, const vec* expected) noexcept nogil:
        """Each pair bounds the offset from both sides, or from one where the output is clamped."""
        cdef Plane* plane = &self.plane
        cdef int32_t zero = (
            plane.slopes[0] * self.inputs[0].zero_point
            + plane.slopes[1] * self.inputs[1].zero_point
        )
        cdef vec low = splat(self.output.low - self.output.zero_point)
        cdef vec high = splat(self.output.high - self.output.zero_point)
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

    cdef inline void add_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count, bint rounds_once
    ) noexcept nogil:
        cdef Narrowing limits = narrowing_for(&self.output)
        cdef Plane plane = self.plane
        cdef vec flip = splat(self.output.flip), shift = splat(plane.shift), x, y
        cdef vec steps[4]
        cdef vec repeated[2]
        cdef Py_ssize_t a_step = self.item_bytes[1], b_step = self.item_bytes[2], i
        cdef int j
        a, b = row_start(a, a_step, 1, repeated), row_start(b, b_step, 1, repeated + 1)
        for i from 0 <= i < count by VECTOR_BYTES:
            for j in range(4):
                x = load_lanes(a + i * a_step + j * LANES) ^ flip
                y = load_lanes(b + i * b_step + j * LANES) ^ flip
                if rounds_once:
                    steps[j] = (x * plane.slopes[0] + y * plane.slopes[1] + plane.offset) >> shift
                else:
                    steps[j] = self.reference_steps(x, y)
            store_up_to(out + i, narrow_steps(steps, &limits), count - i)

    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        if self.rounds_once:
            self.add_row(out, a, b, count, True)
        else:
            self.add_row(out, a, b, count, False)
        return OK


@cython.final
cdef class QuantizedMultiply(Rowwise):
    """An input may repeat."""

    cdef Coding inputs[2]
    cdef ByteEpilogue output

    def __init__(self, layout, Coding a, Coding b, ByteEpilogue output):
        """The epilogue has one full panel, with the same multiplier throughout."""
        self.inputs[0], self.inputs[1], self.output = a, b, output

    cdef inline void multiply_rows(
        self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows, Form form
    ) noexcept nogil:
        cdef Rescale by = self.output.data.rescales[0]
        cdef Narrowing limits = self.output.data.limits
        cdef vec flip = splat(self.inputs[0].flip)
        cdef vec a_zero = splat(self.inputs[0].zero_point)
        cdef vec b_zero = splat(self.inputs[1].zero_point)
        cdef vec products[4]
        cdef vec repeated[2]
        cdef uint8_t* out
        cdef const uint8_t* a
        cdef const uint8_t* b
        cdef Py_ssize_t a_step = self.item_bytes[1], b_step = self.item_bytes[2], row, i
        cdef int j
        for row in range(rows):
            out = at[0] + row * self.strides[0][0]
            a = row_start(at[1] + row * self.strides[0][1], a_step, 1, repeated)
            b = row_start(at[2] + row * self.strides[0][2], b_step, 1, repeated + 1)
            for i from 0 <= i < count by VECTOR_BYTES:
                for j in range(4):
                    products[j] = ((load_lanes(a + i * a_step + j * LANES) ^ flip) - a_zero) * (
                        (load_lanes(b + i * b_step + j * LANES) ^ flip) - b_zero
                    )
                store_up_to(out + i, requantize(products, &by, &limits, 1, form), count - i)

    cdef Status map_rows(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        cdef unsigned rounding = round_toward_zero()
        if self.output.data.forms[0] == INTEGER:
            self.multiply_rows(at, count, rows, INTEGER)
        else:
            self.multiply_rows(at, count, rows, SIGNED_LINE)
        restore_rounding(rounding)
        return OK


@cython.final
cdef class PlainArithmetic(Rowwise):
    """On int32, which wraps. Either input may repeat."""

    cdef Arithmetic arithmetic
    cdef int32_t low, high

    def __init__(self, layout, str name, int32_t low, int32_t high):
        self.arithmetic, self.low, self.high = ARITHMETIC[name], low, high

    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        cdef Py_ssize_t a_step = self.item_bytes[1], b_step = self.item_bytes[2], i
        cdef Arithmetic arithmetic = self.arithmetic
        cdef int32_t low = self.low, high = self.high, top, bottom, value
        cdef vec room[2]
        cdef vec x, y
        if arithmetic >= FLOOR_DIV:
            for i in range(count):
                top, bottom = (<int32_t*>(a + i * a_step))[0], (<int32_t*>(b + i * b_step))[0]
                if bottom == 0:
                    return DIVISION_BY_ZERO
                value = <int32_t><int64_t>floor(<double>top / bottom)
                value = top - value * bottom if arithmetic == FLOOR_MOD else value
                (<int32_t*>out)[i] = clip(value, low, high)
            return OK
        a, b = row_start(a, a_step, 4, room), row_start(b, b_step, 4, room + 1)
        for i from 0 <= i < count by LANES:
            x, y = load(a + i * a_step), load(b + i * b_step)
            x = x + y if arithmetic == ADD else x - y if arithmetic == SUB else x * y
            store_up_to(out + 4 * i, clamp_lanes(x, low, high), 4 * (count - i))
        return OK
