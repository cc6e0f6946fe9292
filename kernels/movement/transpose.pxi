# TRANSPOSE, where it moves the last axis.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

cdef struct TransposeRecord:
    Rows rows
    Py_ssize_t step  # the bytes between the items of the input that make one row of the output


cdef inline void transpose_items(
    uint8_t* target,
    const uint8_t* source,
    Py_ssize_t length,
    Py_ssize_t rows,
    Py_ssize_t target_step,
    Py_ssize_t source_step,
    int size,
) noexcept nogil:
    """Item i of target row j is item j of source row i."""
    cdef uint8_t square[16 * 16]
    cdef Py_ssize_t side = 16 // size, top, left, i
    for top from 0 <= top < rows by side:
        for left from 0 <= left < length by side:
            for i in range(side):
                memcpy(
                    square + 16 * i,
                    source + min(left + i, length - 1) * source_step + top * size,
                    16,
                )
            transpose_square(square, size)
            if top + side <= rows and left + side <= length:
                for i in range(side):
                    memcpy(target + (top + i) * target_step + left * size, square + 16 * i, 16)
                continue
            for i in range(min(side, rows - top)):
                copy_short(
                    target + (top + i) * target_step + left * size,
                    square + 16 * i,
                    min(side, length - left) * size,
                )


cdef Status transpose_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const TransposeRecord* record = <const TransposeRecord*>data
    cdef Py_ssize_t size = record.rows.steps[0], out_step = record.rows.inner.strides[0]
    if size == 1:
        transpose_items(at[0], at[1], count, rows, out_step, record.step, 1)
    elif size == 2:
        transpose_items(at[0], at[1], count, rows, out_step, record.step, 2)
    else:
        transpose_items(at[0], at[1], count, rows, out_step, record.step, 4)
    return OK


@cython.final
cdef class Transpose(Rowwise):
    """The innermost loop steps by one item in the input, and a row's items by `step` bytes."""

    def __init__(self, layout, Py_ssize_t step):
        cdef TransposeRecord* record = <TransposeRecord*>self.new_rows(
            layout, sizeof(TransposeRecord), transpose_rows, walk_rows
        )
        record.step = step
        output_bytes, input_bytes = self.extents
        self.extents = (
            output_bytes, input_bytes + (record.rows.length - 1) * (step - record.rows.steps[1])
        )


cdef struct ShuffleRecord:
    Rows rows
    const int64_t* offsets
    const int32_t* lanes  # NULL, or the offsets in items, if those have 4 bytes and lie close
    Py_ssize_t span  # the bytes of the input that one row reads from


cdef inline void shuffle_lanes(
    const ShuffleRecord* record, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t out_step = record.rows.inner.strides[0], step = record.rows.inner.strides[1]
    cdef Py_ssize_t span = record.span, i
    cdef const int32_t* lanes = record.lanes
    cdef uint8_t* out = at[0]
    cdef const uint8_t* source = at[1]
    cdef vec wanted, picked
    cdef int k
    for _ in range(rows):
        for i from 0 <= i < count by LANES:
            wanted = load(lanes + i)
            picked = permute_lanes(load(source), wanted)
            for k in range(1, 4):
                if k * VECTOR_BYTES < span:
                    picked = choose(
                        is_less(wanted, splat(k * LANES)),
                        picked,
                        permute_lanes(load(source + k * VECTOR_BYTES), wanted),
                    )
            store_up_to(out + 4 * i, picked, 4 * (count - i))
        out, source = out + out_step, source + step


cdef inline void shuffle_items(
    const ShuffleRecord* record, uint8_t** at, Py_ssize_t count, Py_ssize_t rows, int size
) noexcept nogil:
    cdef const int64_t* offsets = record.offsets
    cdef uint8_t* out
    cdef const uint8_t* source
    cdef Py_ssize_t row, i
    for row in range(rows):
        out, source = row_of(&record.rows, at, 0, row), row_of(&record.rows, at, 1, row)
        for i in range(count):
            memcpy(out + i * size, source + offsets[i], size)


cdef Status shuffle_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const ShuffleRecord* record = <const ShuffleRecord*>data
    if HAS_WIDE_SHUFFLE and record.lanes:
        shuffle_lanes(record, at, count, rows)
    elif record.rows.steps[0] == 1:
        shuffle_items(record, at, count, rows, 1)
    elif record.rows.steps[0] == 2:
        shuffle_items(record, at, count, rows, 2)
    else:
        shuffle_items(record, at, count, rows, 4)
    return OK


@cython.final
cdef class Shuffle(Rowwise):
    """For axes too short to loop over: item i of a row lies `offsets[i]` bytes into its source."""

    def __init__(self, layout, offsets):
        cdef ShuffleRecord* record = <ShuffleRecord*>self.new_rows(
            layout, sizeof(ShuffleRecord), shuffle_rows, walk_rows
        )
        cdef Py_ssize_t length = record.rows.length, size = record.rows.steps[0], i
        cdef int32_t* lanes
        self.link(&record.offsets, self.borrow(offsets, 8 * length))
        if offsets.min() < 0:
            raise BufferError("an offset is negative")
        record.span = offsets.max() + size
        self.extents = self.extents[0], self.extents[1] + record.span
        if HAS_WIDE_SHUFFLE and size == 4 and record.span <= 4 * VECTOR_BYTES:
            lanes = <int32_t*>self.link(&record.lanes, self.allocate(4 * length))
            for i in range(length):
                lanes[i] = record.offsets[i] // 4
