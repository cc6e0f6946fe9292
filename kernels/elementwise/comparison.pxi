# The comparisons of float32 and of integers wider than a byte, and SELECT.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

cdef struct Verdicts:  # a comparison's result, 0 or 1, for each way in which a can stand to b
    int32_t less
    int32_t equal
    int32_t greater
    int32_t unordered  # one of them is NaN

cdef struct CompareRecord:
    Rows rows
    Verdicts verdicts
    int item_bytes
    bint are_floats


cdef inline vec compare_lanes(vec a, vec b, const Verdicts* to, bint are_floats) noexcept nogil:
    cdef vec less = is_less(a, b), greater = is_less(b, a), neither = splat(to.equal)
    if are_floats:
        less = is_less_float(as_float(a), as_float(b))
        greater = is_less_float(as_float(b), as_float(a))
        neither = choose(is_nan(as_float(a)) | is_nan(as_float(b)), splat(to.unordered), neither)
    return choose(less, splat(to.less), choose(greater, splat(to.greater), neither))


cdef inline void compare_vectors(
    const CompareRecord* record,
    uint8_t* out,
    const uint8_t* a,
    const uint8_t* b,
    Py_ssize_t count,
    int size,
    bint are_floats,
) noexcept nogil:
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], i
    cdef Verdicts verdicts = record.verdicts
    cdef vec repeated[2]
    cdef vec x, y
    a, b = loadable_row(a, a_step, size, repeated), loadable_row(b, b_step, size, repeated + 1)
    for i from 0 <= i < count by LANES:
        x, y = load_items(a + i * a_step, size, 0), load_items(b + i * b_step, size, 0)
        store_items(out + i, compare_lanes(x, y, &verdicts, are_floats), 1, count - i)


cdef inline void compare_integers(
    const CompareRecord* record, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], i
    cdef Verdicts to = record.verdicts
    cdef int size = record.item_bytes
    cdef int64_t x, y
    for i in range(count):
        x, y = read_integer(a + i * a_step, 0, size), read_integer(b + i * b_step, 0, size)
        out[i] = (x < y) & to.less | (x == y) & to.equal | (x > y) & to.greater


cdef Status compare_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const CompareRecord* record = <const CompareRecord*>data
    cdef Py_ssize_t row
    cdef uint8_t* out
    cdef const uint8_t* a
    cdef const uint8_t* b
    for row in range(rows):
        out = row_of(&record.rows, at, 0, row)
        a, b = row_of(&record.rows, at, 1, row), row_of(&record.rows, at, 2, row)
        if record.are_floats:
            compare_vectors(record, out, a, b, count, 4, True)
        elif record.item_bytes == 8:
            compare_integers(record, out, a, b, count)
        elif record.item_bytes == 4:
            compare_vectors(record, out, a, b, count, 4, False)
        else:
            compare_vectors(record, out, a, b, count, 2, False)
    return OK


cdef Status run_compare_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const CompareRecord* record = <const CompareRecord*>data
    if record.rows.length > 1 or record.are_floats:
        return compare_rows(data, operands, record.rows.length, 1)
    compare_integers(record, operands[0], operands[1], operands[2], 1)  # a loop's condition
    return OK


@cython.final
cdef class Compare(Rowwise):
    """An input may repeat."""

    def __init__(self, layout, verdicts, int item_bytes, bint are_floats):
        """`verdicts` holds the four fields of a Verdicts, in order."""
        cdef CompareRecord* record = <CompareRecord*>self.new_rows(
            layout, sizeof(CompareRecord), compare_rows, run_compare_row
        )
        less, equal, greater, unordered = verdicts
        record.verdicts = Verdicts(less, equal, greater, unordered)
        record.item_bytes, record.are_floats = item_bytes, are_floats


cdef enum:  # the operands of Select
    SELECT_OUTPUT
    SELECT_CONDITION
    SELECT_IF_TRUE
    SELECT_IF_FALSE


cdef inline void select_row(
    Item* out, const uint8_t* wanted, const Item* a, const Item* b, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = b[i] ^ (a[i] ^ b[i]) & -<Item>(wanted[i] != 0)


cdef Status select_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const Rows* layout = <const Rows*>data
    cdef Py_ssize_t size = layout.steps[0], row
    cdef uint8_t* out
    cdef const uint8_t* wanted
    cdef const uint8_t* a
    cdef const uint8_t* b
    for row in range(rows):
        out = row_of(layout, at, SELECT_OUTPUT, row)
        wanted = row_of(layout, at, SELECT_CONDITION, row)
        a, b = row_of(layout, at, SELECT_IF_TRUE, row), row_of(layout, at, SELECT_IF_FALSE, row)
        if size == 1:
            select_row[int8_t](<int8_t*>out, wanted, <int8_t*>a, <int8_t*>b, count)
        elif size == 2:
            select_row[int16_t](<int16_t*>out, wanted, <int16_t*>a, <int16_t*>b, count)
        elif size == 4:
            select_row[int32_t](<int32_t*>out, wanted, <int32_t*>a, <int32_t*>b, count)
        else:
            select_row[int64_t](<int64_t*>out, wanted, <int64_t*>a, <int64_t*>b, count)
    return OK


cdef Status run_select_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return select_rows(data, operands, row_length(data), 1)


@cython.final
cdef class Select(Rowwise):
    def __init__(self, layout):
        self.new_rows(layout, sizeof(Rows), select_rows, run_select_row)
