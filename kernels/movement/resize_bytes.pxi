# RESIZE_BILINEAR of 8-bit tensors. The two input rows are weighted once, into lines of 32-bit
# values, and pixels are then blended along those: a file's int8 in int32, and the rest in float32.

from libc.stdint cimport int32_t, uint8_t

cdef enum:
    BLEND_CHUNK = 2048  # values that are blended before they are narrowed

cdef struct BilinearBytesRecord:
    ResizeRecord resize
    int flip
    Py_ssize_t line_values  # the room for one line
    Py_ssize_t chunk_pixels


cdef inline void weigh_rows(
    const BilinearBytesRecord* record, const BandRow* band, int32_t* lines, bint in_integers
) noexcept nogil:
    """Fills the part of the lines that the band reads. Integers are summed into the first line."""
    cdef BandRow row = band[0]
    cdef Py_ssize_t channels = record.resize.pixel_bytes, below = record.line_values, i
    cdef Py_ssize_t first = row.columns[0].lower * channels
    cdef Py_ssize_t end = (row.columns[row.count - 1].upper + 1) * channels + LANES
    cdef vec_float weight = as_float(splat(row.weight))
    cdef vec flip = splat(record.flip), above, under
    for i from first <= i < end by LANES:
        above, under = load_lanes(row.top + i) ^ flip, load_lanes(row.bottom + i) ^ flip
        if in_integers:
            store(lines + i, blend_lanes(above, under, row.weight))
        else:
            store(lines + i, as_bits(to_float(above) * (splat_float(1) - weight)))
            store(lines + below + i, as_bits(to_float(under) * weight))


cdef inline void blend_pixels(
    int32_t* out,
    const int32_t* lines,
    Py_ssize_t below,
    const Sample* columns,
    Py_ssize_t pixels,
    Py_ssize_t channels,
    Py_ssize_t last,
    bint in_integers,
) noexcept nogil:
    """Of pixels between the same two columns. It writes unsigned results as whole vectors, from the
    one at `last` back, so that the next pixel overwrites the excess."""
    cdef const int32_t* left = lines + columns.lower * channels
    cdef const int32_t* right = lines + columns.upper * channels
    cdef vec_float far, near, real
    cdef vec corners[4]
    cdef vec total
    cdef Py_ssize_t x, i
    for i from last >= i >= 0 by LANES:
        corners[0], corners[1] = load(left + i), load(right + i)
        if not in_integers:
            corners[2], corners[3] = load(left + below + i), load(right + below + i)
        for x in range(pixels):
            if in_integers:
                total = blend_lanes(corners[0], corners[1], columns[x].weight)
                # Ties go away from int8's zero, which is 128 here.
                total = (total + (1 << 19) + is_less(total, splat(128 << 20))) >> 20
            else:
                far = as_float(splat(columns[x].weight))
                near = splat_float(1) - far
                real = as_float(corners[0]) * near + as_float(corners[2]) * near
                real = real + as_float(corners[1]) * far + as_float(corners[3]) * far
                total = truncate_to_int(real + splat_float(0.5))
            store(out + x * channels + i, total)


cdef inline Py_ssize_t count_alike(const Sample* columns, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t count = 1
    while (
        count < most
        and columns[count].lower == columns.lower
        and columns[count].upper == columns.upper
    ):
        count += 1
    return count


cdef inline void blend_bytes(
    const BilinearBytesRecord* record, const BandRow* band, int32_t* lines, bint in_integers
) noexcept nogil:
    cdef BandRow row = band[0]
    cdef Py_ssize_t channels = record.resize.pixel_bytes, below = record.line_values
    cdef Py_ssize_t first = 0, last = (channels - 1) & -LANES, pixels, count, x, i
    cdef bint widens = record.resize.columns.outputs >= 4 * record.resize.columns.size
    cdef int32_t* blended = lines + 2 * below
    cdef int32_t* out
    cdef const Sample* columns
    cdef vec flip = splat_bytes(record.flip), packed
    weigh_rows(record, band, lines, in_integers)
    while first < row.count:
        pixels = min(record.chunk_pixels, row.count - first)
        columns, x = row.columns + first, 0
        while x < pixels:
            out, count = blended + x * channels, 1
            if channels <= LANES:  # an image's few channels need no loop
                blend_pixels(out, lines, below, columns + x, 1, channels, 0, in_integers)
            elif not widens:
                blend_pixels(out, lines, below, columns + x, 1, channels, last, in_integers)
            else:
                count = count_alike(columns + x, pixels - x)
                blend_pixels(out, lines, below, columns + x, count, channels, last, in_integers)
            x += count
        for i from 0 <= i < pixels * channels by VECTOR_BYTES:
            packed = narrow(
                load(blended + i),
                load(blended + i + LANES),
                load(blended + i + 2 * LANES),
                load(blended + i + 3 * LANES),
            )
            store_up_to(row.out + i, packed ^ flip, pixels * channels - i)
        row.out += pixels * channels
        first += pixels


cdef void blend_byte_row(const void* data, const BandRow* band, uint8_t* scratch) noexcept nogil:
    cdef const BilinearBytesRecord* record = <const BilinearBytesRecord*>data
    if record.resize.columns.sampling == SAMPLE_FIXED_POINT:
        blend_bytes(record, band, <int32_t*>scratch, True)
    else:
        blend_bytes(record, band, <int32_t*>scratch, False)


@cython.final
cdef class BilinearBytes(Resize):
    def __init__(self, sizes, int flip, bint in_integers):
        cdef Sampling sampling = SAMPLE_FIXED_POINT if in_integers else SAMPLE_FLOAT
        cdef BilinearBytesRecord* record = <BilinearBytesRecord*>self.new_resize(
            sizes, sampling, sizeof(BilinearBytesRecord), blend_byte_row
        )
        cdef Py_ssize_t channels = record.resize.pixel_bytes
        record.flip, record.chunk_pixels = flip, divide_up(BLEND_CHUNK, channels)
        record.line_values = round_up(record.resize.columns.size * channels + 2 * LANES, LANES)
        self.scratch_bytes += 4 * (
            2 * record.line_values + record.chunk_pixels * channels + VECTOR_BYTES
        )
