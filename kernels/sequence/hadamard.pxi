# The fast Walsh-Hadamard transform of float32 rows, with the reference's butterflies in its order.

from libc.stdint cimport uint8_t

cdef struct HadamardRecord:
    Py_ssize_t items
    Py_ssize_t length
    float factor


cdef inline vec_float butterflies_in_lanes(vec_float x, Py_ssize_t length) noexcept nogil:
    cdef vec_float partners
    cdef int distance = 1
    while distance < LANES and distance < length:
        partners = as_float(permute_lanes(as_bits(x), lane_numbers() ^ distance))
        x = choose_float(is_equal(lane_numbers() & distance, splat(0)), x + partners, partners - x)
        distance *= 2
    return x


cdef inline void transform_long_row(
    float* out, const float* row, Py_ssize_t length, vec_float factor
) noexcept nogil:
    cdef Py_ssize_t distance = LANES, first, i
    cdef vec_float x, y, scale
    for i from 0 <= i < length by LANES:
        store(out + i, as_bits(butterflies_in_lanes(load_floats(row + i), LANES)))
    while distance < length:
        scale = factor if 2 * distance == length else splat_float(1)
        for first from 0 <= first < length by 2 * distance:
            for i from first <= i < first + distance by LANES:
                x, y = load_floats(out + i), load_floats(out + i + distance)
                store(out + i, as_bits((x + y) * scale))
                store(out + i + distance, as_bits((x - y) * scale))
        distance *= 2


cdef Status run_hadamard(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const HadamardRecord* record = <const HadamardRecord*>data
    cdef Py_ssize_t length = record.length, unit, at
    cdef vec_float factor = splat_float(record.factor), x
    cdef float* out = <float*>operands[0]
    cdef const float* source = <const float*>operands[1]
    for unit in range(begin, end):
        at = unit * max(length, LANES)
        if length > LANES:
            transform_long_row(out + at, source + at, length, factor)
        else:
            x = butterflies_in_lanes(load_floats(source + at), length)
            store_lanes(out + at, x * factor, record.items - at)
    return OK


@cython.final
cdef class Hadamard(Kernel):
    """`length` is a power of two. A unit is a row, or as many as fill a vector."""

    def __init__(self, Py_ssize_t rows, Py_ssize_t length, float factor):
        cdef HadamardRecord* record = <HadamardRecord*>self.new_record(
            sizeof(HadamardRecord), run_hadamard
        )
        record[0] = HadamardRecord(rows * length, length, factor)
        self.units = divide_up(record.items, max(length, LANES))
        self.extents = 4 * record.items, 4 * record.items
