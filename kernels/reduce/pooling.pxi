# MAX_POOL_2D and AVERAGE_POOL_2D of 8-bit and 16-bit tensors.

from libc.math cimport copysign
from libc.stdint cimport int32_t, uint8_t

cdef enum:
    # Below this many cells, float32's error stays under the 1 / (2 * cells) that would matter.
    MAX_CELLS_FOR_FLOAT = 4096

cdef struct PoolingRecord:
    Image image
    Coding output
    bint average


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


cdef inline void pool_words(
    const PoolingRecord* record, uint8_t* out, const Patch* patch
) noexcept nogil:
    cdef Py_ssize_t cells = patch.height * patch.width, channel
    cdef vec pooled
    for channel from 0 <= channel < patch.across by 2 * LANES:
        if record.average:
            pooled = divide_exactly(fold_patch(patch, channel, 0, True), cells)
        else:
            pooled = fold_patch(patch, channel, 0, False)
        store_steps(out + channel, pooled, &record.output, (patch.across - channel) // 2)


cdef inline void pool_bytes(
    const PoolingRecord* record, uint8_t* out, const Patch* patch, const Narrowing* limits
) noexcept nogil:
    cdef Py_ssize_t cells = patch.height * patch.width, channel
    cdef vec sums[4]
    cdef vec pooled
    cdef int j
    for channel from 0 <= channel < patch.across by VECTOR_BYTES:
        if record.average:
            for j in range(4):
                sums[j] = splat(-cells * record.output.flip)
            sum_patch(patch, channel, record.output.flip, sums)
            for j in range(4):
                sums[j] = divide_rounding(sums[j], cells)
            pooled = narrow_steps(sums, limits)
        else:
            pooled = clamp_bytes(patch_maximum(patch, channel, limits.flip), limits)
        store_up_to(out + channel, pooled, patch.across - channel)


cdef Status run_pooling(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const PoolingRecord* record = <const PoolingRecord*>data
    cdef Axis rows = record.image.rows, columns = record.image.columns
    cdef Py_ssize_t size = record.image.pixel_bytes, unit, x, top, left
    cdef uint8_t* out = operands[0] + begin * columns.outputs * size
    cdef const uint8_t* line
    cdef Narrowing limits = narrowing_for(&record.output)
    cdef Patch patch
    patch.down, patch.across = columns.size * size, size
    for unit in range(begin, end):
        top = unit % rows.outputs * rows.stride - rows.before
        patch.height = min(top + rows.taps, rows.size) - max(top, 0)
        line = operands[1] + (unit // rows.outputs * rows.size + max(top, 0)) * patch.down
        for x in range(columns.outputs):
            left = x * columns.stride - columns.before
            patch.width = min(left + columns.taps, columns.size) - max(left, 0)
            patch.start = line + max(left, 0) * size
            if record.output.item_bytes == 1:
                pool_bytes(record, out, &patch, &limits)
            else:
                pool_words(record, out, &patch)
            out += size
    return OK


@cython.final
cdef class Pooling(Kernel):
    """A unit is a row of output pixels. A window's sum must fit int32."""

    def __init__(self, Image image, Coding output, bint average):
        cdef PoolingRecord* record = <PoolingRecord*>self.new_record(
            sizeof(PoolingRecord), run_pooling
        )
        record.image, record.output, record.average = image, output, average
        record.output.zero_point = output.flip  # raw values are pooled, so int8 rounds about 0
        self.units = image.batch * image.rows.outputs
        self.extents = image_extents(&image, image.pixel_bytes)
