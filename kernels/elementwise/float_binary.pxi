# Functions of two float32 tensors. Each takes the reference's steps, in its order.

from libc.math cimport INFINITY, atan2, copysign, fabs, floor, fmod, pow, trunc
from libc.stdint cimport INT32_MAX, uint8_t

cdef enum FloatOperation:
    FLOAT_ADD
    FLOAT_SUB
    FLOAT_MUL
    FLOAT_DIV
    FLOAT_PRELU
    FLOAT_SQUARED_DIFFERENCE
    FLOAT_MAXIMUM
    FLOAT_MINIMUM
    FLOAT_POW
    FLOAT_FLOOR_DIV  # this and the rest take one item at a time
    FLOAT_FLOOR_MOD
    FLOAT_ATAN2

cdef list FLOAT_OPERATIONS = """
    ADD SUB MUL DIV PRELU SQUARED_DIFFERENCE MAXIMUM MINIMUM POW FLOOR_DIV FLOOR_MOD ATAN2
""".split()

cdef struct FloatBinaryRecord:
    Rows rows
    FloatOperation operation
    float low
    float high
    bint keeps_nan


cdef vec_float power_lanes(vec_float bases, vec_float exponents, Py_ssize_t count) noexcept nogil:
    """libm takes the special cases, and the whole exponents, whose results may be exact ties."""
    cdef vec_float magic = splat_float(8388608), size = as_float(as_bits(exponents) & INT32_MAX)
    cdef vec whole = is_equal(as_bits(size + magic - magic), as_bits(size))
    cdef vec plain = is_positive_finite(bases) & is_less_float(size, magic) & ~whole
    cdef vec_float powers = round_doubles(
        exp_plus(log_positive(widen_half(bases, 0)) * widen_half(exponents, 0), 0),
        exp_plus(log_positive(widen_half(bases, 1)) * widen_half(exponents, 1), 0),
    )
    cdef int i
    for i in range(min(count, LANES) if max_of_lanes(plain + 1) else 0):
        if not lane(plain, i):
            (<float*>&powers)[i] = pow((<float*>&bases)[i], (<float*>&exponents)[i])
    return powers


cdef inline vec_float combine_floats(
    vec_float a, vec_float b, FloatOperation operation, vec keeps_nan, Py_ssize_t count
) noexcept nogil:
    if operation == FLOAT_ADD:
        return a + b
    elif operation == FLOAT_SUB:
        return a - b
    elif operation == FLOAT_MUL:
        return a * b
    elif operation == FLOAT_DIV:
        return a / b
    elif operation == FLOAT_PRELU:
        return choose_float(is_negative(a), a * b, a)
    elif operation == FLOAT_SQUARED_DIFFERENCE:
        return (a - b) * (a - b)
    elif operation == FLOAT_MAXIMUM:
        return choose_float(is_less_float(b, a) | is_nan(a) & keeps_nan, a, b)
    elif operation == FLOAT_MINIMUM:
        return choose_float(is_less_float(a, b) | is_nan(a) & keeps_nan, a, b)
    return power_lanes(a, b, count)


cdef inline void combine_float_rows(
    const FloatBinaryRecord* record,
    uint8_t** at,
    Py_ssize_t count,
    Py_ssize_t rows,
    FloatOperation operation,
) noexcept nogil:
    cdef vec_float low = splat_float(record.low), high = splat_float(record.high), x, y
    cdef vec keeps_nan = splat(-record.keeps_nan)
    cdef vec repeated[2]
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], row, i
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef float* out
    for row in range(rows):
        out = <float*>row_of(&record.rows, at, 0, row)
        a = loadable_row(row_of(&record.rows, at, 1, row), a_step, 4, repeated)
        b = loadable_row(row_of(&record.rows, at, 2, row), b_step, 4, repeated + 1)
        for i from 0 <= i < count by LANES:
            x, y = load_floats(a + i * a_step), load_floats(b + i * b_step)
            x = combine_floats(x, y, operation, keeps_nan, count - i)
            store_lanes(out + i, clamp_float(x, low, high), count - i)


cdef inline float floor_remainder(double a, double b) noexcept nogil:
    """Of two float32 values. With a quotient of up to 24 bits, each step is exact in float64."""
    cdef double quotient = trunc(a / b)
    cdef bint is_exact = fabs(quotient) < 1 << 24 and fabs(b) < INFINITY
    cdef float rest = copysign(a - quotient * b, a) if is_exact else fmod(a, b)
    return rest + <float>b if rest != 0 and (b < 0) != (rest < 0) else rest


cdef Status combine_float_items(
    const FloatBinaryRecord* record, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], row, i
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef float* out
    cdef double x, y
    for row in range(rows):
        out = <float*>row_of(&record.rows, at, 0, row)
        a, b = row_of(&record.rows, at, 1, row), row_of(&record.rows, at, 2, row)
        for i in range(count):
            x, y = (<const float*>(a + i * a_step))[0], (<const float*>(b + i * b_step))[0]
            if record.operation == FLOAT_FLOOR_MOD:
                out[i] = floor_remainder(x, y)
            elif record.operation == FLOAT_ATAN2:
                out[i] = atan2(x, y)
            elif y == 0:
                return DIVISION_BY_ZERO
            else:
                out[i] = floor(x / y)
    return OK


cdef Status float_binary_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    """The commonest operations have loops of their own."""
    cdef const FloatBinaryRecord* record = <const FloatBinaryRecord*>data
    if record.operation == FLOAT_ADD:
        combine_float_rows(record, at, count, rows, FLOAT_ADD)
    elif record.operation == FLOAT_MUL:
        combine_float_rows(record, at, count, rows, FLOAT_MUL)
    elif record.operation == FLOAT_SUB:
        combine_float_rows(record, at, count, rows, FLOAT_SUB)
    elif record.operation == FLOAT_PRELU:
        combine_float_rows(record, at, count, rows, FLOAT_PRELU)
    elif record.operation >= FLOAT_FLOOR_DIV:
        return combine_float_items(record, at, count, rows)
    else:
        combine_float_rows(record, at, count, rows, record.operation)
    return OK


cdef Status run_float_binary_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const FloatBinaryRecord* record = <const FloatBinaryRecord*>data
    if record.operation == FLOAT_ADD:
        combine_float_rows(record, operands, record.rows.length, 1, FLOAT_ADD)
    elif record.operation == FLOAT_MUL:
        combine_float_rows(record, operands, record.rows.length, 1, FLOAT_MUL)
    elif record.operation == FLOAT_SUB:
        combine_float_rows(record, operands, record.rows.length, 1, FLOAT_SUB)
    else:
        return float_binary_rows(data, operands, record.rows.length, 1)
    return OK


@cython.final
cdef class FloatBinary(Rowwise):
    """An input may repeat. With `keeps_nan`, a NaN on the left wins a maximum or a minimum."""

    def __init__(self, layout, str name, float low, float high, bint keeps_nan):
        cdef FloatBinaryRecord* record = <FloatBinaryRecord*>self.new_rows(
            layout, sizeof(FloatBinaryRecord), float_binary_rows, run_float_binary_row
        )
        record.operation = <FloatOperation><int>FLOAT_OPERATIONS.index(name)
        record.low, record.high, record.keeps_nan = low, high, keeps_nan
