# MAX_POOL_2D and AVERAGE_POOL_2D.

cdef enum:
    # Below this many cells, float32's error stays under the 1 / (2 * cells) that would matter.
    MAX_CELLS_FOR_FLOAT = 4096

cdef struct Patch:
    const uint8_t* start
    Py_ssize_t height
    Py_ssize_t width
    Py_ssize_t down
    Py_ssize_t across


cdef inline vec patch_maximum(const Patch* patch, Py_ssize_t channel, vec flip) noexcept nogil:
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


cdef inline vec divide_exactly(vec sums, Py_ssize_t cells) noexcept nogil:
    """Ties go away from zero."""
    cdef int32_t values[LANES]
    cdef double half = cells // 2 + 0.5, share = 1.0 / cells
    cdef int i
    store(values, sums)
    for i in range(LANES):
        values[i] = <int32_t>((values[i] + copysign(half, values[i])) * share)
    return load(values)


cdef inline vec divide_rounding(vec sums, Py_ssize_t cells) noexcept nogil:
    """The same for sums of bytes."""
    if cells >= MAX_CELLS_FOR_FLOAT:
        return divide_exactly(sums, cells)
    return truncate_to_int(
        (to_float(sums) + with_sign_of(splat_float(cells // 2 + 0.5), sums))
        * splat_float(1.0 / cells)
    )


@cython.final
cdef class Pooling(Kernel):
    """A unit is a row of output pixels. A window's sum must fit int32."""

    cdef Image image
    cdef Coding output
    cdef bint average

    def __init__(self, Image image, Coding output, bint average):
        self.image, self.output, self.average = image, output, average
        self.output.zero_point = output.flip  # raw values are pooled, so int8 rounds about 0
        self.units = image.batch * image.rows.outputs
        self.extents = image_extents(&image, image.pixel_bytes)

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Axis rows = self.image.rows, columns = self.image.columns
        cdef Py_ssize_t channels = self.image.pixel_bytes, unit, x, top, left
        cdef uint8_t* out = operands[0] + begin * columns.outputs * channels
        cdef const uint8_t* line
        cdef Narrowing limits = narrowing_for(&self.output)
        cdef Patch patch
        patch.down, patch.across = columns.size * channels, channels
        for unit in range(begin, end):
            top = unit % rows.outputs * rows.stride - rows.before
            patch.height = min(top + rows.taps, rows.size) - max(top, 0)
            line = operands[1] + (unit // rows.outputs * rows.size + max(top, 0)) * patch.down
            for x in range(columns.outputs):
                left = x * columns.stride - columns.before
                patch.width = min(left + columns.taps, columns.size) - max(left, 0)
                patch.start = line + max(left, 0) * channels
                if self.output.item_bytes == 1:
                    self.pool_pixel(out, &patch, &limits)
                else:
                    self.pool_words(out, &patch)
                out += channels
        return OK

    cdef inline void pool_words(self, uint8_t* out, const Patch* patch) noexcept nogil:
        cdef Py_ssize_t channel
        cdef vec pooled
        for channel from 0 <= channel < patch.across by 2 * LANES:
            if self.average:
                pooled = divide_exactly(
                    fold_patch(patch, channel, 0, True), patch.height * patch.width
                )
            else:
                pooled = fold_patch(patch, channel, 0, False)
            store_steps(out + channel, pooled, &self.output, (patch.across - channel) // 2)

    cdef inline void pool_pixel(
        self, uint8_t* out, const Patch* patch, const Narrowing* limits
    ) noexcept nogil:
        cdef Py_ssize_t cells = patch.height * patch.width, channel
        cdef vec sums[4]
        cdef vec pooled
        cdef int j
        for channel from 0 <= channel < patch.across by VECTOR_BYTES:
            if self.average:
                for j in range(4):
                    sums[j] = splat(-cells * self.output.flip)
                sum_patch(patch, channel, self.output.flip, sums)
                for j in range(4):
                    sums[j] = divide_rounding(sums[j], cells)
                pooled = narrow_steps(sums, limits)
            else:
                pooled = clamp_bytes(patch_maximum(patch, channel, limits.flip), limits)
            store_up_to(out + channel, pooled, patch.across - channel)
