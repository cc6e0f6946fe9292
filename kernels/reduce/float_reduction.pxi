# Pools, reductions and SOFTMAX of float32. Sums are float64, as in the reference.

cdef struct Tally:
    bint sums  # or else it takes the largest of the values xor `flip`
    double divisor
    int32_t flip
    int32_t keeps_nan  # -1 if a NaN wins, 0 if it never does
    float start  # the largest of no values
    float low
    float high


cdef inline vec_float take_larger(vec_float kept, vec bits, const Tally* tally) noexcept nogil:
    cdef vec_float rival = as_float(bits ^ tally.flip)
    return choose_float(is_less_float(kept, rival) | is_nan(rival) & tally.keeps_nan, rival, kept)


cdef inline void tally_channels(
    float* out,
    const Patch* patch,
    Py_ssize_t channel,
    Py_ssize_t count,
    const Tally* tally,
    int vectors,
) noexcept nogil:
    cdef vec_double sums[4]
    cdef vec_float results[2]
    cdef vec_double divisor = splat_double(tally.divisor)
    cdef const uint8_t* cell
    cdef Py_ssize_t y, x
    cdef int j
    for j in range(2 * vectors):
        sums[j] = splat_double(0)
        results[j // 2] = splat_float(tally.start)
    for y in range(patch.height):
        for x in range(patch.width):
            cell = patch.start + y * patch.down + x * patch.across + 4 * channel
            if tally.sums:
                for j in range(2 * vectors):
                    sums[j] = sums[j] + widen_half(load_floats(cell + j // 2 * VECTOR_BYTES), j % 2)
            else:
                for j in range(vectors):
                    results[j] = take_larger(results[j], load(cell + j * VECTOR_BYTES), tally)
    for j in range(vectors):
        if tally.sums:
            results[j] = round_doubles(sums[2 * j] / divisor, sums[2 * j + 1] / divisor)
        else:
            results[j] = as_float(as_bits(results[j]) ^ tally.flip)
        results[j] = clamp_float(results[j], splat_float(tally.low), splat_float(tally.high))
        store_lanes(out + channel + j * LANES, results[j], count - channel - j * LANES)


cdef inline void tally_patch(
    float* out, const Patch* patch, Py_ssize_t first, Py_ssize_t end, const Tally* tally
) noexcept nogil:
    """Over its cells, for a range of channels."""
    while first + LANES < end:
        tally_channels(out, patch, first, end, tally, 2)
        first += PANEL
    if first < end:
        tally_channels(out, patch, first, end, tally, 1)


cdef inline double sum_floats(const float* row, Py_ssize_t count) noexcept nogil:
    cdef vec_double low = splat_double(0), high = splat_double(0)
    cdef Py_ssize_t whole = count // LANES * LANES, i
    for i from 0 <= i < whole by LANES:
        low = low + widen_half(load_floats(row + i), 0)
        high = high + widen_half(load_floats(row + i), 1)
    cdef double total = total_of_doubles(low + high) if whole else 0
    for i in range(whole, count):
        total += row[i]
    return total


cdef inline float largest_float(
    const float* row, Py_ssize_t count, const Tally* tally
) noexcept nogil:
    cdef vec_float best = splat_float(tally.start)
    cdef vec beyond = as_bits(best) ^ tally.flip
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        best = take_larger(best, choose(first_lanes(count - i), load(row + i), beyond), tally)
    # Bits order as their floats do, once a negative one's magnitude is inverted.
    cdef vec keys = as_bits(best) ^ (as_bits(best) >> 31 & INT32_MAX)
    cdef int32_t key = max_of_lanes(choose(is_nan(best), splat(INT32_MAX), keys))
    key ^= (key >> 31 & INT32_MAX) ^ tally.flip
    cdef float result
    memcpy(&result, &key, 4)
    return result


@cython.final
cdef class FloatPooling(Kernel):
    """A unit is a row of output pixels."""

    cdef Image image
    cdef bint average
    cdef float low, high

    def __init__(self, Image image, bint average, float low, float high):
        self.image, self.average, self.low, self.high = image, average, low, high
        self.units = image.batch * image.rows.outputs
        self.extents = image_extents(&image, image.pixel_bytes)

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t unit
        for unit in range(begin, end):
            if self.average:
                self.pool_row(operands, unit, True)
            else:
                self.pool_row(operands, unit, False)
        return OK

    cdef inline void pool_row(self, uint8_t** operands, Py_ssize_t unit, bint sums) noexcept nogil:
        cdef Axis rows = self.image.rows, columns = self.image.columns
        cdef Py_ssize_t size = self.image.pixel_bytes, x, left
        cdef Py_ssize_t top = unit % rows.outputs * rows.stride - rows.before
        cdef uint8_t* out = operands[0] + unit * columns.outputs * size
        cdef Tally tally = Tally(sums, 1, 0, 0, -INFINITY, self.low, self.high)
        cdef Patch patch
        patch.down, patch.across = columns.size * size, size
        patch.height = max(min(top + rows.taps, rows.size) - max(top, 0), 0)
        cdef const uint8_t* line = (
            operands[1] + (unit // rows.outputs * rows.size + max(top, 0)) * patch.down
        )
        for x in range(columns.outputs):
            left = x * columns.stride - columns.before
            patch.width = max(min(left + columns.taps, columns.size) - max(left, 0), 0)
            patch.start, tally.divisor = line + max(left, 0) * size, patch.height * patch.width
            tally_patch(<float*>(out + x * size), &patch, 0, size // 4, &tally)


@cython.final
cdef class FloatReduce(Kernel):
    """Along the middle axis of [outer, count, inner]. A unit is up to a panel of outputs."""

    cdef Reduced shape
    cdef Tally tally

    def __init__(
        self, Reduced shape, double divisor, bint least=False, float start=0, bint keeps_nan=False
    ):
        """With a divisor it sums; otherwise it finds an extreme, from `start` or its negative."""
        self.shape = shape
        self.tally = Tally(
            divisor > 0, divisor, INT32_MIN * least, -keeps_nan, start, -INFINITY, INFINITY
        )
        self.units = shape.outer * divide_up(shape.inner, PANEL)
        self.extents = 4 * shape.outer * shape.inner, 4 * shape.outer * shape.count * shape.inner

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t count = self.shape.count, inner = self.shape.inner, unit, first
        cdef Py_ssize_t pieces = divide_up(inner, PANEL)
        cdef Patch patch = Patch(start=NULL, height=1, width=count, down=0, across=4 * inner)
        cdef Tally tally = self.tally
        cdef float* out = <float*>operands[0]
        cdef const float* source = <float*>operands[1]
        for unit in range(begin, end):
            if inner > 1:
                patch.start = <uint8_t*>(source + unit // pieces * count * inner)
                first = unit % pieces * PANEL
                tally_patch(
                    out + unit // pieces * inner, &patch, first, min(first + PANEL, inner), &tally
                )
            elif tally.sums:
                out[unit] = sum_floats(source + unit * count, count) / tally.divisor
            else:
                out[unit] = largest_float(source + unit * count, count, &tally)
        return OK


@cython.final
cdef class FloatSoftmax(Kernel):
    """A unit is a row. `beta` is positive."""

    cdef Py_ssize_t count
    cdef float beta

    def __init__(self, Py_ssize_t rows, Py_ssize_t count, float beta):
        self.units, self.count, self.beta = rows, count, beta
        self.extents = 4 * rows * count, 4 * rows * count
        self.scratch_bytes = 4 * round_up(count, LANES)

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t count = self.count, row, i
        cdef Tally tally = Tally(False, 1, 0, 0, -INFINITY, -INFINITY, INFINITY)
        cdef vec_float beta = splat_float(self.beta), peak, share
        cdef float* powers = <float*>scratch
        cdef const float* logits
        for row in range(begin, end):
            logits = <float*>operands[1] + row * count
            peak = splat_float(largest_float(logits, count, &tally))
            for i from 0 <= i < count by LANES:
                share = decay((load_floats(logits + i) - peak) * beta)
                store(powers + i, as_bits(share) & first_lanes(count - i))
            share = splat_float(1 / sum_floats(powers, round_up(count, LANES)))
            for i from 0 <= i < count by LANES:
                store_lanes(
                    operands[0] + 4 * (row * count + i), load_floats(powers + i) * share, count - i
                )
        return OK
