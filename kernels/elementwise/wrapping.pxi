# Arithmetic on int32 and int64 tensors that are not quantized. It wraps, and is then clamped.

from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint8_t

cdef enum Arithmetic:
    ADD
    SUB
    MUL
    FLOOR_DIV
    FLOOR_MOD

cdef dict ARITHMETIC = {
    "ADD": ADD, "SUB": SUB, "MUL": MUL, "FLOOR_DIV": FLOOR_DIV, "FLOOR_MOD": FLOOR_MOD
}

cdef struct WrappingRecord:
    Rows rows
    Arithmetic arithmetic
    int64_t low
    int64_t high


cdef inline int64_t floor_quotient(int64_t a, int64_t b, int item_bytes) noexcept nogil:
    if item_bytes == 4:  # exact, and on many CPUs far quicker than a division of int64
        return <int64_t>floor(<double>a / b)
    if b == -1:  # the division would trap on the least integer
        return -a
    return a // b - (a % b != 0 and (a ^ b) < 0)  # C's quotient is rounded toward zero


cdef inline Status wrap_items(
    const WrappingRecord* record, Item* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], i
    cdef Arithmetic arithmetic = record.arithmetic
    cdef Item low = record.low, high = record.high, x, y, value
    for i in range(count):
        x, y = (<const Item*>(a + i * a_step))[0], (<const Item*>(b + i * b_step))[0]
        if arithmetic < FLOOR_DIV:
            value = x + y if arithmetic == ADD else x - y if arithmetic == SUB else x * y
        elif y == 0:
            return DIVISION_BY_ZERO
        else:
            value = <Item>floor_quotient(x, y, sizeof(Item))
            value = x - value * y if arithmetic == FLOOR_MOD else value
        out[i] = max(min(value, high), low)
    return OK


cdef inline void wrap_lanes(
    const WrappingRecord* record, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
) noexcept nogil:
    """ADD, SUB or MUL of int32."""
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], i
    cdef Arithmetic arithmetic = record.arithmetic
    cdef int32_t low = record.low, high = record.high
    cdef vec repeated[2]
    cdef vec x, y
    a, b = loadable_row(a, a_step, 4, repeated), loadable_row(b, b_step, 4, repeated + 1)
    for i from 0 <= i < count by LANES:
        x, y = load(a + i * a_step), load(b + i * b_step)
        x = x + y if arithmetic == ADD else x - y if arithmetic == SUB else x * y
        store_up_to(out + 4 * i, clamp_lanes(x, low, high), 4 * (count - i))


cdef Status wrapping_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const WrappingRecord* record = <const WrappingRecord*>data
    cdef Status status = OK
    cdef Py_ssize_t row = 0
    cdef uint8_t* out
    cdef const uint8_t* a
    cdef const uint8_t* b
    while row < rows and status == OK:
        out = row_of(&record.rows, at, 0, row)
        a, b = row_of(&record.rows, at, 1, row), row_of(&record.rows, at, 2, row)
        if record.rows.steps[0] == 8:
            status = wrap_items[int64_t](record, <int64_t*>out, a, b, count)
        elif record.arithmetic >= FLOOR_DIV:
            status = wrap_items[int32_t](record, <int32_t*>out, a, b, count)
        else:
            wrap_lanes(record, out, a, b, count)
        row += 1
    return status


cdef Status run_wrapping_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const WrappingRecord* record = <const WrappingRecord*>data
    if record.rows.length > 1 or record.arithmetic >= FLOOR_DIV:
        return wrapping_rows(data, operands, record.rows.length, 1)
    # One item is likely a loop's counter.
    if record.rows.steps[0] == 8:
        return wrap_items[int64_t](record, <int64_t*>operands[0], operands[1], operands[2], 1)
    return wrap_items[int32_t](record, <int32_t*>operands[0], operands[1], operands[2], 1)


@cython.final
cdef class WrappingArithmetic(Rowwise):
    """An input may repeat."""

    def __init__(self, layout, str name, int64_t low, int64_t high):
        cdef WrappingRecord* record = <WrappingRecord*>self.new_rows(
            layout, sizeof(WrappingRecord), wrapping_rows, run_wrapping_row
        )
        record.arithmetic, record.low, record.high = ARITHMETIC[name], low, high
