# SOFTMAX from 8 bits to 8 bits.
#
# The four bytes of a lane go to that lane of four vectors of exponentials, so nothing is shuffled.

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

cdef enum:
    SUMMABLE_POWERS = 2048  # so many exponentials, with 19 fractional bits, fit int32

cdef struct Exponentials:
    int32_t values[256]  # by distance below the maximum
    uint8_t planes[4][256]  # each byte of them

cdef struct SoftmaxRecord:
    NormalizedRows rows
    Exponentials table


cdef int read_exponentials(Exponentials* table, array) except -1:
    memcpy(table.values, address(array, sizeof(table.values)), sizeof(table.values))
    cdef int i
    for i in range(4 * 256):
        table.planes[i % 4][i // 4] = table.values[i // 4] >> i % 4 * 8
    return 0


cdef inline void exchange(vec* a, vec* b, int bits, int32_t mask) noexcept nogil:
    """Swaps the fields of b under `mask` with those that lie `bits` higher in a."""
    cdef vec change = (a[0] >> bits ^ b[0]) & mask
    a[0] = a[0] ^ change << bits
    b[0] = b[0] ^ change


cdef inline void exponentiate(const Exponentials* table, vec distances, vec* powers) noexcept nogil:
    cdef uint8_t indices[VECTOR_BYTES]
    cdef int i
    if HAS_WIDE_SHUFFLE:
        for i in range(4):
            powers[i] = look_up(distances, table.planes[i])
        for i in range(2):
            exchange(powers + 2 * i, powers + 2 * i + 1, 8, 0x00FF00FF)
        for i in range(2):
            exchange(powers + i, powers + i + 2, 16, 0xFFFF)
    else:
        store(indices, distances)
        for i in range(VECTOR_BYTES):
            (<int32_t*>powers)[i % 4 * LANES + i // 4] = table.values[indices[i]]


cdef inline vec probabilities(
    const vec* powers, const vec* scales, const vec* shifts
) noexcept nogil:
    """Four vectors of exponentials, as unsigned bytes."""
    cdef vec packed = splat(0), steps
    cdef int j
    for j in range(4):
        steps = ((high_multiply(powers[j], scales[j]) >> shifts[j]) + 1) >> 1
        packed = packed | min_lanes(steps, splat(255)) << 8 * j
    return packed


cdef void softmax_row(
    const void* data, uint8_t* out, const uint8_t* row, int32_t* scratch
) noexcept nogil:
    cdef const SoftmaxRecord* record = <const SoftmaxRecord*>data
    cdef Py_ssize_t count = record.rows.count, i
    cdef int flip = record.rows.input.flip, j
    cdef vec above = splat_bytes(row_maximum(row, count, 1, flip) + 1), sums = splat(0)
    cdef vec powers[4]
    cdef int64_t total = 0
    for i from 0 <= i < count by VECTOR_BYTES:
        exponentiate(&record.table, add_bytes(load(row + i) ^ splat_bytes(~flip), above), powers)
        for j in range(4):
            if count - i < VECTOR_BYTES:
                powers[j] = powers[j] & first_lanes((count - i - j + 3) >> 2)
            store(scratch + i + j * LANES, powers[j])
            sums = sums + (((powers[j] >> 11) + 1) >> 1)
        if i + VECTOR_BYTES >= count or (i + VECTOR_BYTES) % SUMMABLE_POWERS == 0:
            total += sum_of_lanes(sums)
            sums = splat(0)

    cdef vec scales[4]
    cdef vec shifts[4]
    cdef int32_t scale = reciprocal(normalized(total))
    for j in range(4):
        scales[j] = splat(scale)
        shifts[j] = splat(min(bit_length(total) + 2, 31))
    for i from 0 <= i < count by VECTOR_BYTES:
        store_up_to(
            out + i,
            probabilities(<vec*>(scratch + i), scales, shifts) ^ splat_bytes(flip),
            count - i,
        )


cdef Status run_softmax(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return normalize_rows(data, operands, begin, end, scratch, softmax_row)


@cython.final
cdef class Softmax(Normalization):
    def __init__(self, rows, exponentials):
        cdef SoftmaxRecord* record = <SoftmaxRecord*>self.new_normalization(
            rows, sizeof(SoftmaxRecord), run_softmax
        )
        read_exponentials(&record.table, exponentials)


cdef struct ColumnSoftmaxRecord:
    Reduced shape
    int flip
    Exponentials table


cdef Status run_column_softmax(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const ColumnSoftmaxRecord* record = <const ColumnSoftmaxRecord*>data
    cdef Py_ssize_t count = record.shape.count, inner = record.shape.inner, unit, first, column, i
    cdef Patch patch = Patch(start=NULL, height=1, width=count, down=0, across=inner)
    cdef vec flip = splat_bytes(record.flip), above, bits
    cdef vec* kept = <vec*>scratch
    cdef vec powers[4]
    cdef vec sums[4]
    cdef vec shifts[4]
    cdef int j
    for unit in range(begin, end):
        column = unit % divide_up(inner, VECTOR_BYTES) * VECTOR_BYTES
        first = unit // divide_up(inner, VECTOR_BYTES) * count * inner + column
        patch.start = operands[1] + first
        above = add_bytes(patch_maximum(&patch, 0, flip), splat_bytes(1))
        for j in range(4):
            sums[j] = splat(0)
        for i in range(count):
            exponentiate(
                &record.table, add_bytes(load(patch.start + i * inner) ^ ~flip, above), powers
            )
            for j in range(4):
                kept[4 * i + j] = powers[j]
                sums[j] = sums[j] + (((powers[j] >> 11) + 1) >> 1)
        for j in range(4):
            # A sum has 20 to 31 bits. Without its low eight, it is exact as a float.
            bits = (as_bits(to_float(sums[j] >> 8)) >> 23) - 126 + 8
            sums[j] = reciprocals(sums[j] << (31 - bits))
            shifts[j] = min_lanes(bits + 2, splat(31))
        for i in range(count):
            store_up_to(
                operands[0] + first + i * inner,
                probabilities(kept + 4 * i, sums, shifts) ^ flip,
                inner - column,
            )
    return OK


@cython.final
cdef class ColumnSoftmax(Kernel):
    """Along a middle axis of up to SUMMABLE_POWERS. A unit is a vector of columns."""

    def __init__(self, Reduced shape, int flip, exponentials):
        cdef ColumnSoftmaxRecord* record = <ColumnSoftmaxRecord*>self.new_record(
            sizeof(ColumnSoftmaxRecord), run_column_softmax
        )
        record.shape, record.flip = shape, flip
        read_exponentials(&record.table, exponentials)
        self.units = shape.outer * divide_up(shape.inner, VECTOR_BYTES)
        self.scratch_bytes = 4 * VECTOR_BYTES * shape.count
        self.extents = (shape.outer * shape.count * shape.inner,) * 2
