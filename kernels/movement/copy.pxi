# Strided copies, which serve most operations that only move elements, and DYNAMIC_UPDATE_SLICE.

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

cdef enum:
    LONGEST_INLINE_COPY = 512  # bytes; memcpy is faster on longer rows


cdef inline void copy_items(
    uint8_t* out,
    Py_ssize_t out_step,
    const uint8_t* source,
    Py_ssize_t step,
    Py_ssize_t count,
    int size,
) noexcept nogil:
    cdef vec repeated = repeat_item(source, size)
    cdef Py_ssize_t i
    if step == 0 and out_step == size:
        for i from 0 <= i < count * size by VECTOR_BYTES:
            store_up_to(out + i, repeated, count * size - i)
    else:
        for i in range(count):
            memcpy(out + i * out_step, source + i * step, size)


cdef inline Status copy_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const Rows* layout = <const Rows*>data
    cdef Py_ssize_t size = count * layout.steps[0], row, done
    cdef Py_ssize_t out_step = layout.inner.strides[0], step = layout.inner.strides[1]
    cdef uint8_t* out = at[0]
    cdef const uint8_t* source = at[1]
    if size > LONGEST_INLINE_COPY:
        for row in range(rows):
            memcpy(out + row * out_step, source + row * step, size)
    elif size > VECTOR_BYTES:
        for row in range(rows):
            done = 0
            while done < size - VECTOR_BYTES:
                store(out + done, load(source + done))
                done += VECTOR_BYTES
            store(out + size - VECTOR_BYTES, load(source + size - VECTOR_BYTES))
            out += out_step
            source += step
    elif size == 4:
        copy_items(out, out_step, source, step, rows, 4)
    elif size == 2:
        copy_items(out, out_step, source, step, rows, 2)
    elif size == 1:
        copy_items(out, out_step, source, step, rows, 1)
    else:
        for row in range(rows):
            copy_short(out + row * out_step, source + row * step, size)
    return OK


cdef Status run_copy_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return copy_rows(data, operands, row_length(data), 1)


cdef inline Status run_copy(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    if is_one_short_row(<const Rows*>data):
        return run_copy_row(data, operands, begin, end, scratch)
    return walk_rows(data, operands, begin, end, scratch)


cdef Status run_copy_unless_in_place(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return OK if operands[0] == operands[1] else run_copy(data, operands, begin, end, scratch)


@cython.final
cdef class Copy(Rowwise):
    def __init__(self, layout, bint may_be_in_place=False):
        """With `may_be_in_place`, it does nothing when both operands have the same address."""
        self.new_rows(layout, sizeof(Rows), copy_rows, run_copy_row)
        if may_be_in_place:
            self.function = run_copy_unless_in_place


cdef enum:  # the operands of UpdateSlice
    UPDATE_OUTPUT
    UPDATE_VALUES
    UPDATE_STARTS

cdef struct UpdatedAxis:
    Py_ssize_t last_start  # the largest at which the update still fits
    Py_ssize_t stride  # in the output, in bytes

cdef struct UpdateSliceRecord:
    Rows rows
    Py_ssize_t rank
    int index_bytes
    const UpdatedAxis* axes


cdef Py_ssize_t link_axes(Owner owner, void* field, axes) except -1:
    """Stores UpdatedAxis pairs, and returns the largest offset that they allow."""
    cdef UpdatedAxis* updated = <UpdatedAxis*>owner.allocate(len(axes) * sizeof(UpdatedAxis))
    owner.link(field, updated)
    farthest = 0
    for axis, (last_start, stride) in enumerate(axes):
        if last_start < 0 or stride < 0:
            raise BufferError(f"the window does not fit along axis {axis}")
        updated[axis] = UpdatedAxis(last_start=last_start, stride=stride)
        farthest += last_start * stride
    return farthest


cdef Status run_update_slice(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const UpdateSliceRecord* record = <const UpdateSliceRecord*>data
    cdef uint8_t* moved[ROW_OPERANDS]
    cdef Py_ssize_t axis
    cdef int64_t start
    memcpy(moved, operands, sizeof(moved))
    for axis in range(record.rank):
        start = read_integer(operands[UPDATE_STARTS], axis, record.index_bytes)
        start = clip(start, 0, record.axes[axis].last_start)
        moved[UPDATE_OUTPUT] += start * record.axes[axis].stride
    return run_copy(data, moved, begin, end, scratch)


@cython.final
cdef class UpdateSlice(Rowwise):
    """Copies an update into the output, at starts that are read at run time and clamped."""

    def __init__(self, layout, axes, int index_bytes):
        """`layout` is that of the copy when every start is 0. `axes` lists UpdatedAxis pairs."""
        cdef UpdateSliceRecord* record = <UpdateSliceRecord*>self.new_rows(
            layout, sizeof(UpdateSliceRecord), copy_rows, run_copy_row
        )
        self.function = run_update_slice
        record.rank, record.index_bytes = len(axes), index_bytes
        output_bytes, update_bytes = self.extents
        output_bytes += link_axes(self, &record.axes, axes)
        self.extents = output_bytes, update_bytes, record.rank * index_bytes
