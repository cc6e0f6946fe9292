# Dynamic range: float32 inputs are quantized as they come, a row at a time, to meet int8 weights.

from libc.math cimport NAN, isfinite, round


cdef inline bint find_range(
    const uint8_t* row, Py_ssize_t length, float* low, float* high
) noexcept nogil:
    """The range includes 0. Returns whether every value is finite."""
    cdef vec below = splat(0), above = splat(0), bits
    cdef int32_t most[2]
    cdef Py_ssize_t i
    # Magnitudes order as their bits do.
    for i from 0 <= i < length by LANES:
        bits = load(row + 4 * i) & is_less(lane_numbers(), splat(min(length - i, LANES)))
        above, below = max_lanes(above, bits), max_lanes(below, bits ^ splat(INT32_MIN))
    most[0], most[1] = max_of_lanes(below) | INT32_MIN, max_of_lanes(above)
    memcpy(low, most, 4)
    memcpy(high, most + 1, 4)
    return isfinite(low[0]) and isfinite(high[0])


@cython.final
cdef class QuantizeRows(Kernel):
    """A unit is a row. Operand 0 takes its unsigned bytes, or its int16 steps above the zero
    point, and operand 2 its RowCoding."""

    cdef Py_ssize_t length, item_bytes
    cdef bint asymmetric

    def __init__(self, Py_ssize_t rows, Py_ssize_t length, Py_ssize_t item_bytes, bint asymmetric):
        self.units, self.length = rows, length
        self.item_bytes, self.asymmetric = item_bytes, asymmetric
        self.extents = rows * length * item_bytes, 4 * rows * length, rows * sizeof(RowCoding)
        self.scratch_bytes = round_up(length, VECTOR_BYTES) if item_bytes == 2 else 0

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t length = self.length, row, i
        cdef RowCoding* coding
        for row in range(begin, end):
            coding = <RowCoding*>operands[2] + row
            if self.item_bytes == 1:
                self.quantize(operands[0] + row * length, operands[1] + 4 * row * length, coding)
                continue
            self.quantize(scratch, operands[1] + 4 * row * length, coding)
            for i in range(length):
                (<int16_t*>operands[0])[row * length + i] = scratch[i] - coding.zero_point
            coding.zero_point = 0
        return OK

    cdef float choose_coding(self, float low, float high, RowCoding* coding) noexcept nogil:
        """Returns the steps in one unit. Each operation is the reference's, in its precision."""
        cdef float reach = 1 if low == high else max(-low, high), steps = 127
        if not self.asymmetric:
            coding[0] = RowCoding(scale=reach / steps, zero_point=128)
            return steps / reach
        cdef double scale = 1 if low == high else <float>(high - low) / 255.0
        cdef double below = low / scale, above = high / scale
        cdef double ideal = -128 - below if 128 - below < 127 + above else 127 - above
        coding[0] = RowCoding(scale=scale, zero_point=128 + <int>min(max(round(ideal), -128), 127))
        return <float>1 / coding.scale

    cdef void quantize(self, uint8_t* out, const uint8_t* row, RowCoding* coding) noexcept nogil:
        cdef Py_ssize_t length = self.length, i
        cdef float low, high, factor = 0
        coding[0] = RowCoding(scale=NAN, zero_point=0)
        if find_range(row, length, &low, &high):
            factor = self.choose_coding(low, high, coding)
        cdef Coding stored = Coding(
            item_bytes=1, flip=0, zero_point=coding.zero_point, low=not self.asymmetric, high=255
        )
        cdef Narrowing limits = narrowing_for(&stored)
        cdef vec steps[4]
        cdef int j
        for i from 0 <= i < length by VECTOR_BYTES:
            for j in range(4):
                steps[j] = load(row + 4 * min(i + j * LANES, length))
                steps[j] = round_float(as_float(steps[j]) * splat_float(factor))
            store_up_to(out + i, narrow_steps(steps, &limits), length - i)


@cython.final
cdef class HybridOutput(Output):
    """`terms` points at the RowCoding of the first row, or of the image."""

    cdef const float* scales
    cdef const float* bias
    cdef const int32_t* totals
    cdef bint scales_apart

    def __init__(self, constants, groups, bint per_pixel, bint scales_apart, float low, float high):
        """`constants` is rows of 32 bits for each channel, with room to overread: the weights'
        scales, the bias and the weights' totals."""
        self.divide(constants.shape[1] - PANEL, None, groups, 4, OTHER)
        self.scales = <float*>self.borrow(constants, 12 * constants.shape[1])
        self.bias = self.scales + self.channels + PANEL
        self.totals = <int32_t*>self.bias + self.channels + PANEL
        self.scales_apart, self.pixel_term_bytes = scales_apart, per_pixel * sizeof(RowCoding)
        self.image_term_bytes = sizeof(RowCoding) - self.pixel_term_bytes
        self.narrowing.low = as_bits(splat_float(low))
        self.narrowing.high = as_bits(splat_float(high))

    cdef void finish(self, const vec* sums, Py_ssize_t index, Destination to) noexcept nogil:
        cdef Py_ssize_t first = self.first_channel(index), row, at
        cdef int vectors = vectors_for(to.width), j
        cdef RowCoding coding
        cdef vec_float real, scales
        cdef vec low = self.narrowing.low, high = self.narrowing.high
        cdef vec results[2]
        for row in range(to.rows):
            coding = (<RowCoding*>(<uint8_t*>to.terms + row * self.pixel_term_bytes))[0]
            for j in range(vectors):
                at, scales = first + j * LANES, as_float(load(self.scales + first + j * LANES))
                real = to_float(
                    sums[row * vectors + j] - load(self.totals + at) * coding.zero_point
                )
                if self.scales_apart:
                    real = real * scales * splat_float(coding.scale)
                else:
                    real = real * (scales * splat_float(coding.scale))
                results[j] = as_bits(real + as_float(load(self.bias + at)))
            store_floats(to.start + row * to.stride, results, low, high, to.width, vectors)
