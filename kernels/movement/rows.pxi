# Walks the rows of strided and broadcast operands, for kernels that map rows to rows.
#
# Such a kernel's record begins with a `Rows`, and a RowsFunction does its work on a run of rows.
# `walk_rows` calls that for a range of units. A unit is a row or, if there is only one row, GRAIN
# of its items. One short row, which is what the body of a loop mostly has, needs no walk: each
# kernel has a function of its own for that case.

from libc.stdint cimport uint8_t

cdef enum:
    GRAIN = 1024
    ROW_OPERANDS = 4

# Maps `rows` rows of `count` items, along the inner loop. `at` holds each operand's first row.
ctypedef Status (*RowsFunction)(
    const void* record, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil

cdef struct Loop:
    Py_ssize_t count
    Py_ssize_t strides[ROW_OPERANDS]  # in bytes

cdef struct Rows:
    Py_ssize_t length
    Py_ssize_t loop_count
    # The bytes from one item of a row to the next. Some kernels let an input *repeat* one item
    # along each row, and then this is 0.
    Py_ssize_t steps[ROW_OPERANDS]
    Loop inner
    const Loop* outer  # the other loops, from the inside out
    # An operand starts at its lowest address, so under a negative stride its first row lies later.
    Py_ssize_t first_rows[ROW_OPERANDS]
    RowsFunction map_rows


cdef inline uint8_t* row_of(
    const Rows* rows, uint8_t** at, int operand, Py_ssize_t row
) noexcept nogil:
    return at[operand] + row * rows.inner.strides[operand]


cdef inline const uint8_t* loadable_row(
    const uint8_t* source, Py_ssize_t step, int item_bytes, vec* room
) noexcept nogil:
    """Where to load an input's vectors from. An item that repeats is spread over `room`."""
    if step:
        return source
    room[0] = repeat_item(source, item_bytes)
    return <const uint8_t*>room


cdef inline Py_ssize_t row_length(const void* record) noexcept nogil:
    return (<const Rows*>record).length


cdef inline bint is_one_short_row(const Rows* rows) noexcept nogil:
    return rows.loop_count == 0 and rows.length <= GRAIN


cdef Status walk_rows(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const Rows* rows = <const Rows*>record
    cdef uint8_t* at[ROW_OPERANDS]
    cdef int operand
    if rows.loop_count > 1:
        return walk_nested_loops(rows, operands, begin, end)
    if rows.loop_count == 1:
        for operand in range(ROW_OPERANDS):
            at[operand] = row_of(rows, operands, operand, begin) + rows.first_rows[operand]
        return rows.map_rows(record, at, rows.length, end - begin)
    for operand in range(ROW_OPERANDS):
        at[operand] = operands[operand] + begin * GRAIN * rows.steps[operand]
    return rows.map_rows(record, at, min(end * GRAIN, rows.length) - begin * GRAIN, 1)


cdef Status walk_nested_loops(
    const Rows* rows, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    cdef uint8_t* at[ROW_OPERANDS]
    cdef Py_ssize_t run = begin // rows.inner.count, first = begin % rows.inner.count
    cdef Py_ssize_t rest, count
    cdef const Loop* loop
    cdef Status status = OK
    cdef int operand
    while begin < end and status == OK:
        for operand in range(ROW_OPERANDS):
            at[operand] = row_of(rows, operands, operand, first) + rows.first_rows[operand]
        rest, loop = run, rows.outer
        while rest:
            for operand in range(ROW_OPERANDS):
                at[operand] += rest % loop.count * loop.strides[operand]
            rest, loop = rest // loop.count, loop + 1
        count = min(rows.inner.count - first, end - begin)
        status = rows.map_rows(rows, at, rows.length, count)
        begin, run, first = begin + count, run + 1, 0
    return status


cdef class Rowwise(Kernel):
    """The base of the kernels that take a `Layout`: the rows' length, and the loops around them."""

    cdef void* new_rows(
        self, layout, Py_ssize_t size, RowsFunction map_rows, KernelFunction run_short_row
    ) except NULL:
        """A record of `size` bytes, with the Rows at its start filled in."""
        cdef Rows* rows = <Rows*>self.new_record(size, walk_rows)
        cdef Loop* outer = NULL
        cdef Loop* loop
        cdef Py_ssize_t level, operand
        if len(layout.item_bytes) > ROW_OPERANDS:
            raise ValueError(f"{layout} has too many operands")
        rows.length, rows.loop_count = layout.length, len(layout.loops)
        self.link_function(&rows.map_rows, <void*>map_rows)
        if is_one_short_row(rows):
            self.function = run_short_row
        if rows.loop_count > 1:
            outer = <Loop*>self.allocate((rows.loop_count - 1) * sizeof(Loop))
            self.link(&rows.outer, outer)
        extents = [rows.length * step for step in layout.item_bytes]
        for operand, step in enumerate(layout.item_bytes):
            rows.steps[operand] = step
        self.units = 1 if rows.loop_count else divide_up(rows.length, GRAIN)
        for level, (count, strides) in enumerate(layout.loops):
            loop = outer + (level - 1) if level else &rows.inner
            loop.count = count
            self.units *= count
            for operand, stride in enumerate(strides):
                extents[operand] += (count - 1) * abs(stride)
                loop.strides[operand] = stride
                rows.first_rows[operand] += (count - 1) * max(-stride, 0)
        self.extents = tuple(extents)
        return rows
