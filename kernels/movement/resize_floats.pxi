# RESIZE_BILINEAR of float32. A vector holds channels of one pixel or, if they are few, of several.

from libc.stdint cimport int32_t, uint8_t

cdef enum:
    LONGEST_NARROW_ROW = 4096  # floats; the table has an entry for each

cdef struct NarrowSamples:  # what one vector of an output row reads
    int32_t starts[2]  # where a vector of left and one of right neighbours lie in an input row
    int32_t lanes[2][LANES]  # which lane of those each output takes
    int32_t weights[LANES]  # the bits of the right neighbours' weights

cdef struct BilinearFloatsRecord:
    ResizeRecord resize
    const NarrowSamples* narrow


cdef inline vec blend_floats(const vec* corners, vec_float below, vec_float far) noexcept nogil:
    """The left corners come first, and the top ones. It keeps the reference's order."""
    cdef vec_float above = splat_float(1) - below, near = splat_float(1) - far
    cdef vec_float total = splat_float(0) + as_float(corners[0]) * above * near
    total = total + as_float(corners[1]) * below * near
    total = total + as_float(corners[2]) * above * far
    return as_bits(total + as_float(corners[3]) * below * far)


cdef void blend_float_row(const void* data, const BandRow* band, uint8_t* scratch) noexcept nogil:
    cdef const ResizeRecord* record = <const ResizeRecord*>data
    cdef BandRow row = band[0]
    cdef Py_ssize_t size = record.pixel_bytes, x, i, left, right
    cdef vec_float below = as_float(splat(row.weight)), far
    cdef vec corners[4]
    for x in range(row.count):
        left, right = row.columns[x].lower * size, row.columns[x].upper * size
        far = as_float(splat(row.columns[x].weight))
        for i from 0 <= i < size by VECTOR_BYTES:
            corners[0], corners[1] = load(row.top + left + i), load(row.bottom + left + i)
            corners[2], corners[3] = load(row.top + right + i), load(row.bottom + right + i)
            store_up_to(row.out + i, blend_floats(corners, below, far), size - i)
        row.out += size


cdef void blend_narrow_float_row(
    const void* data, const BandRow* band, uint8_t* scratch
) noexcept nogil:
    cdef const BilinearFloatsRecord* record = <const BilinearFloatsRecord*>data
    cdef const NarrowSamples* samples = record.narrow
    cdef BandRow row = band[0]
    cdef Py_ssize_t size = row.count * record.resize.pixel_bytes, i
    cdef vec_float below = as_float(splat(row.weight))
    cdef vec corners[4]
    cdef vec picks
    cdef int side
    for i from 0 <= i < size by VECTOR_BYTES:
        for side in range(2):
            picks = load(samples.lanes[side])
            corners[2 * side] = permute_lanes(load(row.top + samples.starts[side]), picks)
            corners[2 * side + 1] = permute_lanes(load(row.bottom + samples.starts[side]), picks)
        store_up_to(
            row.out + i, blend_floats(corners, below, load_floats(samples.weights)), size - i
        )
        samples += 1


cdef bint fill_narrow_samples(
    NarrowSamples* table, const Sample* columns, Py_ssize_t items, Py_ssize_t channels
) noexcept:
    """Returns whether each vector's neighbours on one side lie within a vector of the input."""
    cdef Py_ssize_t first, count, i, least = 0
    cdef Py_ssize_t places[LANES]
    cdef const Sample* column
    cdef int side
    for first from 0 <= first < items by LANES:
        count = min(items - first, LANES)
        for side in range(2):
            for i in range(count):
                column = columns + (first + i) // channels
                places[i] = (column.upper if side else column.lower) * channels
                places[i] += (first + i) % channels
                least = min(least, places[i]) if i else places[i]
                table.weights[i] = column.weight
            table.starts[side] = 4 * least
            for i in range(count):
                if places[i] - least >= LANES:
                    return False
                table.lanes[side][i] = places[i] - least
        table += 1
    return True


@cython.final
cdef class BilinearFloats(Resize):
    def __init__(self, sizes):
        cdef BilinearFloatsRecord* record = <BilinearFloatsRecord*>self.new_resize(
            sizes, SAMPLE_FLOAT, sizeof(BilinearFloatsRecord), blend_float_row
        )
        cdef Py_ssize_t channels = record.resize.pixel_bytes // 4
        cdef Py_ssize_t width = record.resize.columns.outputs, items = width * channels
        if 2 * channels > LANES or width > BAND_COLUMNS or items > LONGEST_NARROW_ROW:
            return
        cdef NarrowSamples* table = <NarrowSamples*>self.allocate(
            divide_up(items, LANES) * sizeof(NarrowSamples)
        )
        if fill_narrow_samples(table, record.resize.first_band, items, channels):
            self.link(&record.narrow, table)
            record.resize.resize_row = blend_narrow_float_row  # the base has linked this field
        else:
            self.shrink_newest(0)
