# TRANSPOSE, where it moves the last axis.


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


@cython.final
cdef class Transpose(Rowwise):
    """The innermost loop steps by one item in the input, and a row's items by `step` bytes."""

    cdef Py_ssize_t step

    def __init__(self, layout, Py_ssize_t step):
        self.step = step
        self.extents = (
            self.extents[0], self.extents[1] + (self.length - 1) * (step - self.item_bytes[1])
        )

    cdef Status map_rows(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        if self.item_bytes[0] == 1:
            transpose_items(at[0], at[1], count, rows, self.strides[0][0], self.step, 1)
        elif self.item_bytes[0] == 2:
            transpose_items(at[0], at[1], count, rows, self.strides[0][0], self.step, 2)
        else:
            transpose_items(at[0], at[1], count, rows, self.strides[0][0], self.step, 4)
        return OK


@cython.final
cdef class Shuffle(Rowwise):
    """For axes too short to loop over: item i of a row lies `offsets[i]` bytes into its source."""

    cdef const int64_t* offsets
    cdef int32_t* lanes  # the offsets in items, if they have 4 bytes and lie in a few vectors
    cdef Py_ssize_t span

    def __init__(self, layout, offsets):
        self.offsets = <int64_t*>self.borrow(offsets, 8 * self.length)
        if offsets.min() < 0:
            raise BufferError("an offset is negative")
        self.span = offsets.max() + self.item_bytes[0]
        self.extents = self.extents[0], self.extents[1] + self.span
        cdef Py_ssize_t i
        if HAS_WIDE_SHUFFLE and self.item_bytes[0] == 4 and self.span <= 4 * VECTOR_BYTES:
            self.lanes = <int32_t*>self.allocate(4 * self.length)
            for i in range(self.length):
                self.lanes[i] = self.offsets[i] // 4

    cdef inline void permute(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        cdef Py_ssize_t span = self.span, out_step = self.strides[0][0], step = self.strides[0][1]
        cdef Py_ssize_t row, i
        cdef const int32_t* lanes = self.lanes
        cdef uint8_t* out = at[0]
        cdef const uint8_t* source = at[1]
        cdef vec wanted, picked
        cdef int k
        for row in range(rows):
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

    cdef inline void pick(
        self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows, int size
    ) noexcept nogil:
        cdef const int64_t* offsets = self.offsets
        cdef uint8_t* out
        cdef const uint8_t* source
        cdef Py_ssize_t row, i
        for row in range(rows):
            out, source = at[0] + row * self.strides[0][0], at[1] + row * self.strides[0][1]
            for i in range(count):
                memcpy(out + i * size, source + offsets[i], size)

    cdef Status map_rows(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        if HAS_WIDE_SHUFFLE and self.lanes:
            self.permute(at, count, rows)
        elif self.item_bytes[0] == 1:
            self.pick(at, count, rows, 1)
        elif self.item_bytes[0] == 2:
            self.pick(at, count, rows, 2)
        else:
            self.pick(at, count, rows, 4)
        return OK
