# Arithmetic on signed integers that are not quantized. It wraps, and is then clamped.

from libc.math cimport floor
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

cdef enum Arithmetic:
    ADD
    SUB
    MUL
    LARGER
    SMALLER
    XOR
    DISTANCE_SQUARED  # this and the rest take one item at a time
    RIGHT_SHIFT
    NEG  # this and the next two ignore the second input
    ABS
    SIGN
    DIV  # toward zero; this and the rest fail on a divisor of 0
    FLOOR_DIV
    FLOOR_MOD

cdef list ARITHMETIC = """
    ADD SUB MUL MAXIMUM MINIMUM BITWISE_XOR SQUARED_DIFFERENCE RIGHT_SHIFT NEG ABS SIGN
    DIV FLOOR_DIV FLOOR_MOD
""".split()

cdef struct WrappingRecord:
    Rows rows
    Arithmetic arithmetic
    int64_t low
    int64_t high


cdef inline int64_t floor_quotient(int64_t a, int64_t b, int item_bytes) noexcept nogil:
    if item_bytes <= 4:  # exact, and on many CPUs far quicker than a division of int64
        return <int64_t>floor(<double>a / b)
    if b == -1:  # the division would trap on the least integer
        return -a
    return a // b - (a % b != 0 and (a ^ b) < 0)  # C's quotient is rounded toward zero


cdef int64_t combine_items(
    int64_t x, int64_t y, Arithmetic arithmetic, int item_bytes
) noexcept nogil:
    """Any but ADD, SUB and MUL."""
    if arithmetic == LARGER:
        return max(x, y)
    elif arithmetic == SMALLER:
        return min(x, y)
    elif arithmetic == XOR:
        return x ^ y
    elif arithmetic == DISTANCE_SQUARED:
        return (x - y) * (x - y)
    elif arithmetic == RIGHT_SHIFT:
        return x >> clip(y, 0, 63)
    elif arithmetic == NEG:
        return -x
    elif arithmetic == ABS:
        return -x if x < 0 else x
    elif arithmetic == SIGN:
        return clip(x, -1, 1)
    cdef int64_t quotient = floor_quotient(x, y, item_bytes), rest = x - quotient * y
    if arithmetic == DIV:
        return quotient + (rest != 0 and quotient < 0)
    return rest if arithmetic == FLOOR_MOD else quotient


cdef inline Status wrap_items(
    const WrappingRecord* record, Item* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], i
    cdef Arithmetic arithmetic = record.arithmetic
    cdef Item low = record.low, high = record.high, x, y, value
    for i in range(count):
        x, y = (<const Item*>(a + i * a_step))[0], (<const Item*>(b + i * b_step))[0]
        if arithmetic <= MUL:
            value = x + y if arithmetic == ADD else x - y if arithmetic == SUB else x * y
        elif arithmetic >= DIV and y == 0:
            return DIVISION_BY_ZERO
        else:
            value = <Item>combine_items(x, y, arithmetic, sizeof(Item))
        out[i] = max(min(value, high), low)
    return OK


cdef inline void wrap_lanes(
    const WrappingRecord* record, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
) noexcept nogil:
    """Of int32."""
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], i
    cdef Arithmetic arithmetic = record.arithmetic
    cdef int32_t low = record.low, high = record.high
    cdef vec repeated[2]
    cdef vec x, y
    a, b = loadable_row(a, a_step, 4, repeated), loadable_row(b, b_step, 4, repeated + 1)
    for i from 0 <= i < count by LANES:
        x, y = load(a + i * a_step), load(b + i * b_step)
        if arithmetic <= MUL:
            x = x + y if arithmetic == ADD else x - y if arithmetic == SUB else x * y
        elif arithmetic == XOR:
            x = x ^ y
        else:
            x = max_lanes(x, y) if arithmetic == LARGER else min_lanes(x, y)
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
        elif record.rows.steps[0] == 2:
            status = wrap_items[int16_t](record, <int16_t*>out, a, b, count)
        elif record.rows.steps[0] == 1:
            status = wrap_items[int8_t](record, <int8_t*>out, a, b, count)
        elif record.arithmetic >= DISTANCE_SQUARED:
            status = wrap_items[int32_t](record, <int32_t*>out, a, b, count)
        else:
            wrap_lanes(record, out, a, b, count)
        row += 1
    return status


cdef Status run_wrapping_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const WrappingRecord* record = <const WrappingRecord*>data
    if record.rows.length > 1 or record.arithmetic > MUL or record.rows.steps[0] < 4:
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
        record.arithmetic = <Arithmetic><int>ARITHMETIC.index(name)
        record.low, record.high = low, high
