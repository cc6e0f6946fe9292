# RESIZE_NEAREST_NEIGHBOR, and RESIZE_BILINEAR of int16. A unit is a row of pixels.
#
# The output is computed in bands of columns, so that the table of their samples stays small however
# wide it is. The first band's table is made with the kernel, and any other's in scratch.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

cdef enum:
    BAND_COLUMNS = 2048

cdef struct BandRow:  # the part of one output row that lies in a band
    uint8_t* out
    const uint8_t* top  # the two rows of the input that it reads
    const uint8_t* bottom
    int32_t weight  # the bottom's
    const Sample* columns
    Py_ssize_t count
    bint repeats_above  # it has the same top as the row above, which is already computed

ctypedef void (*BandRowFunction)(
    const void* record, const BandRow* row, uint8_t* scratch
) noexcept nogil

cdef struct ResizeRecord:
    ResizedAxis rows
    ResizedAxis columns
    Py_ssize_t pixel_bytes
    const Sample* first_band
    Py_ssize_t table_bytes  # at the start of scratch
    BandRowFunction resize_row  # inlined in the loops around it, its own loops would spill


cdef Status run_resize(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const ResizeRecord* record = <const ResizeRecord*>data
    cdef Py_ssize_t width = record.columns.outputs, line = record.columns.size * record.pixel_bytes
    cdef Py_ssize_t first, unit
    cdef const uint8_t* image
    cdef Sample sample
    cdef BandRow row
    for first from 0 <= first < width by BAND_COLUMNS:
        row.columns, row.count, row.top = record.first_band, min(width - first, BAND_COLUMNS), NULL
        if first:
            row.columns = <Sample*>scratch
            fill_samples(<Sample*>scratch, &record.columns, first, row.count)
        for unit in range(begin, end):
            sample = sample_at(&record.rows, unit % record.rows.outputs)
            image = operands[1] + unit // record.rows.outputs * record.rows.size * line
            row.out = operands[0] + (unit * width + first) * record.pixel_bytes
            row.repeats_above = row.top == image + sample.lower * line
            row.top, row.bottom = image + sample.lower * line, image + sample.upper * line
            row.weight = sample.weight
            record.resize_row(record, &row, scratch + record.table_bytes)
    return OK


cdef class Resize(Kernel):
    """The base of the resizes. Their `sizes` has the input's `shape`, which ends in a pixel's
    bytes, the `output`'s height and width, `align_corners` and `half_pixel_centers`."""

    cdef void* new_resize(
        self, sizes, Sampling sampling, Py_ssize_t size, BandRowFunction resize_row
    ) except NULL:
        """A record of `size` bytes, with the ResizeRecord at its start filled in."""
        cdef ResizeRecord* record = <ResizeRecord*>self.new_record(size, run_resize)
        self.link_function(&record.resize_row, <void*>resize_row)
        cdef bint corners = sizes.align_corners, centers = sizes.half_pixel_centers
        batch, height, width, record.pixel_bytes = sizes.shape
        record.rows = resized_axis(height, sizes.output[0], sampling, corners, centers)
        record.columns = resized_axis(width, sizes.output[1], sampling, corners, centers)
        cdef Py_ssize_t count = min(record.columns.outputs, BAND_COLUMNS)
        cdef Sample* samples = <Sample*>self.allocate(count * sizeof(Sample))
        fill_samples(samples, &record.columns, 0, count)
        self.link(&record.first_band, samples)
        record.table_bytes = BAND_COLUMNS * sizeof(Sample) if record.columns.outputs > count else 0
        self.units, self.scratch_bytes = batch * record.rows.outputs, record.table_bytes
        self.extents = (
            self.units * record.columns.outputs * record.pixel_bytes,
            batch * height * width * record.pixel_bytes,
        )
        return record


cdef void pick_nearest_row(const void* data, const BandRow* band, uint8_t* scratch) noexcept nogil:
    cdef const ResizeRecord* record = <const ResizeRecord*>data
    cdef BandRow row = band[0]
    cdef Py_ssize_t size = record.pixel_bytes, x
    if row.repeats_above:
        memcpy(row.out, row.out - record.columns.outputs * size, row.count * size)
        return
    for x in range(row.count):
        copy_bytes(row.out + x * size, row.top + row.columns[x].lower * size, size)


@cython.final
cdef class ResizeNearest(Resize):
    def __init__(self, sizes):
        cdef Sampling sampling = SAMPLE_NEAREST if sizes.align_corners else SAMPLE_BELOW
        self.new_resize(sizes, sampling, sizeof(ResizeRecord), pick_nearest_row)


cdef inline vec blend_lanes(vec lower, vec upper, int32_t weight) noexcept nogil:
    return (lower << 10) + (upper - lower) * weight


cdef inline vec blend_words(
    const uint8_t* top, const uint8_t* bottom, Py_ssize_t at, int32_t weight
) noexcept nogil:
    return blend_lanes(load_signed_words(top + at), load_signed_words(bottom + at), weight)


cdef void blend_word_row(const void* data, const BandRow* band, uint8_t* scratch) noexcept nogil:
    """The total needs 36 bits, so its low ten are blended apart."""
    cdef const ResizeRecord* record = <const ResizeRecord*>data
    cdef BandRow row = band[0]
    cdef Py_ssize_t size = record.pixel_bytes, x, i
    cdef Sample column
    cdef vec left, right, high, low
    for x in range(row.count):
        column = row.columns[x]
        for i from 0 <= i < size by 2 * LANES:
            left = blend_words(row.top, row.bottom, column.lower * size + i, row.weight)
            right = blend_words(row.top, row.bottom, column.upper * size + i, row.weight)
            high = blend_lanes(left >> 10, right >> 10, column.weight)
            low = blend_lanes(left & 1023, right & 1023, column.weight)
            low = low + ((high + (low >> 10)) >> 31)  # ties go away from zero
            store_items(row.out + i, (high + (low >> 10) + 512) >> 10, 2, (size - i) // 2)
        row.out += size


@cython.final
cdef class BilinearWords(Resize):
    def __init__(self, sizes):
        self.new_resize(sizes, SAMPLE_FIXED_POINT, sizeof(ResizeRecord), blend_word_row)
