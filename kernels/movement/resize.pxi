# RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR. A unit is a row of output pixels.

cdef enum:
    BLEND_CHUNK = 2048  # values that are blended before they are narrowed

cdef struct Sample:
    int32_t lower
    int32_t upper
    int32_t weight  # the upper's: in 1024ths for a blend of integers, otherwise a float32's bits


cdef class Resize(Kernel):
    cdef Py_ssize_t height, width, pixel_bytes, out_height, out_width
    cdef const Sample* rows
    cdef const Sample* columns

    def __cinit__(self, shape, rows, columns, *_arguments):
        """`shape` ends in a pixel's bytes. `rows` and `columns` are int32 arrays of Samples."""
        batch, self.height, self.width, self.pixel_bytes = shape
        self.out_height, self.out_width = len(rows), len(columns)
        self.rows, self.columns = self.checked(rows, self.height), self.checked(columns, self.width)
        self.units = batch * self.out_height
        self.extents = (
            self.units * self.out_width * self.pixel_bytes,
            batch * self.height * self.width * self.pixel_bytes,
        )

    cdef const Sample* checked(self, array, Py_ssize_t size) except NULL:
        cdef const Sample* samples = <Sample*>self.borrow(array, len(array) * sizeof(Sample))
        cdef Py_ssize_t i
        for i in range(len(array)):
            if not (0 <= samples[i].lower < size and 0 <= samples[i].upper < size):
                raise BufferError(f"sample {i} lies outside an axis of {size}")
        return samples

    cdef inline const uint8_t* source_row(
        self, const uint8_t* source, Py_ssize_t unit, Py_ssize_t row
    ) noexcept nogil:
        return (
            source + (unit // self.out_height * self.height + row) * self.width * self.pixel_bytes
        )


@cython.final
cdef class ResizeNearest(Resize):
    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t size = self.pixel_bytes, line = self.out_width * size, unit, x
        cdef const uint8_t* source
        cdef const uint8_t* previous = NULL
        cdef uint8_t* out
        for unit in range(begin, end):
            out = operands[0] + unit * line
            source = self.source_row(operands[1], unit, self.rows[unit % self.out_height].lower)
            if source == previous:
                memcpy(out, out - line, line)
                continue
            previous = source
            for x in range(self.out_width):
                if size <= VECTOR_BYTES:
                    copy_short(out + x * size, source + self.columns[x].lower * size, size)
                else:
                    memcpy(out + x * size, source + self.columns[x].lower * size, size)
        return OK


cdef inline vec blend_lanes(vec lower, vec upper, int32_t weight) noexcept nogil:
    return (lower << 10) + (upper - lower) * weight


cdef inline vec blend_words(
    const uint8_t* top, const uint8_t* bottom, Py_ssize_t at, int32_t weight
) noexcept nogil:
    return blend_lanes(load_signed_words(top + at), load_signed_words(bottom + at), weight)


@cython.final
cdef class ResizeWords(Resize):
    """Bilinear, of int16. The total needs 36 bits, so its low ten are blended apart."""

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t size = self.pixel_bytes, unit, x, i
        cdef uint8_t* out = operands[0] + begin * self.out_width * size
        cdef const uint8_t* top
        cdef const uint8_t* bottom
        cdef Sample row, column
        cdef vec left, right, high, low
        for unit in range(begin, end):
            row = self.rows[unit % self.out_height]
            top = self.source_row(operands[1], unit, row.lower)
            bottom = self.source_row(operands[1], unit, row.upper)
            for x in range(self.out_width):
                column = self.columns[x]
                for i from 0 <= i < size by 2 * LANES:
                    left = blend_words(top, bottom, column.lower * size + i, row.weight)
                    right = blend_words(top, bottom, column.upper * size + i, row.weight)
                    high = blend_lanes(left >> 10, right >> 10, column.weight)
                    low = blend_lanes(left & 1023, right & 1023, column.weight)
                    low = low + ((high + (low >> 10)) >> 31)  # ties go away from zero
                    store_items(out + i, (high + (low >> 10) + 512) >> 10, 2, (size - i) // 2)
                out += size
        return OK


@cython.final
cdef class ResizeBilinear(Resize):
    """Weighs the two source rows once, then blends along them: a file's int8 in int32, and any
    other bytes in float32.
    """

    cdef int flip
    cdef bint in_integers
    cdef Py_ssize_t line_values, chunk_pixels

    def __init__(self, shape, rows, columns, int flip, bint in_integers):
        self.flip, self.in_integers = flip, in_integers
        self.line_values = round_up(self.width * self.pixel_bytes + LANES, LANES)
        self.chunk_pixels = divide_up(BLEND_CHUNK, self.pixel_bytes)
        self.scratch_bytes = 4 * (
            2 * self.line_values + self.chunk_pixels * self.pixel_bytes + VECTOR_BYTES
        )

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t unit
        for unit in range(begin, end):
            if self.in_integers:
                self.run_row(operands, unit, <int32_t*>scratch, True)
            else:
                self.run_row(operands, unit, <int32_t*>scratch, False)
        return OK

    cdef inline void run_row(
        self, uint8_t** operands, Py_ssize_t unit, int32_t* lines, bint in_integers
    ) noexcept nogil:
        cdef Py_ssize_t channels = self.pixel_bytes, first = 0, pixels, x, i
        cdef uint8_t* out = operands[0] + unit * self.out_width * channels
        cdef int32_t* blended = lines + 2 * self.line_values
        cdef vec flip = splat_bytes(self.flip), packed
        self.weigh_rows(lines, operands[1], unit, in_integers)
        while first < self.out_width:
            pixels = min(self.chunk_pixels, self.out_width - first)
            for x in range(pixels):
                blend_pixel(
                    blended + x * channels,
                    lines,
                    self.line_values,
                    self.columns[first + x],
                    channels,
                    in_integers,
                )
            for i from 0 <= i < pixels * channels by VECTOR_BYTES:
                packed = narrow(
                    load(blended + i),
                    load(blended + i + LANES),
                    load(blended + i + 2 * LANES),
                    load(blended + i + 3 * LANES),
                )
                store_up_to(out + i, packed ^ flip, pixels * channels - i)
            out += pixels * channels
            first += pixels

    cdef inline void weigh_rows(
        self, int32_t* lines, const uint8_t* source, Py_ssize_t unit, bint in_integers
    ) noexcept nogil:
        cdef Sample row = self.rows[unit % self.out_height]
        cdef const uint8_t* top = self.source_row(source, unit, row.lower)
        cdef const uint8_t* bottom = self.source_row(source, unit, row.upper)
        cdef vec_float weight = as_float(splat(row.weight))
        cdef Py_ssize_t below = self.line_values, i
        cdef vec flip = splat(self.flip), above, under
        for i from 0 <= i < below by LANES:
            above, under = load_lanes(top + i) ^ flip, load_lanes(bottom + i) ^ flip
            if in_integers:
                store(lines + i, (above << 10) + (under - above) * row.weight)
            else:
                store(lines + i, as_bits(to_float(above) * (splat_float(1) - weight)))
                store(lines + below + i, as_bits(to_float(under) * weight))


cdef inline void blend_pixel(
    int32_t* out,
    const int32_t* lines,
    Py_ssize_t below,
    Sample column,
    Py_ssize_t channels,
    bint in_integers,
) noexcept nogil:
    """Writes whole vectors of unsigned results; the next pixel overwrites the excess."""
    cdef const int32_t* left = lines + column.lower * channels
    cdef const int32_t* right = lines + column.upper * channels
    cdef vec_float far = as_float(splat(column.weight)), near = splat_float(1) - far, real
    cdef vec total
    cdef Py_ssize_t i
    for i from 0 <= i < channels by LANES:
        if in_integers:
            total = (load(left + i) << 10) + (load(right + i) - load(left + i)) * column.weight
            # Ties go away from int8's zero, which is 128 here.
            store(out + i, (total + (1 << 19) + is_less(total, splat(128 << 20))) >> 20)
        else:
            real = as_float(load(left + i)) * near + as_float(load(left + below + i)) * near
            real = real + as_float(load(right + i)) * far
            real = real + as_float(load(right + below + i)) * far
            store(out + i, truncate_to_int(real + splat_float(0.5)))
