# Functions of two integer tensors of up to 32 bits, by the reference's own steps in int32 lanes.

from libc.stdint cimport uint8_t

cdef enum IntegerOperation:
    SCALED_SUM
    SCALED_DIFFERENCE
    SQUARED_DIFFERENCE
    SCALED_PRODUCT
    SCALED_QUOTIENT
    PRELU
    MAXIMUM
    MINIMUM

cdef dict INTEGER_OPERATIONS = {
    "ADD": SCALED_SUM,
    "SUB": SCALED_DIFFERENCE,
    "SQUARED_DIFFERENCE": SQUARED_DIFFERENCE,
    "MUL": SCALED_PRODUCT,
    "DIV": SCALED_QUOTIENT,
    "PRELU": PRELU,
    "MAXIMUM": MAXIMUM,
    "MINIMUM": MINIMUM,
}

cdef struct Formula:
    Coding a
    Coding b
    Coding output
    Scaling by[3]  # a sum's three, PRELU's two, or the one of a product or a quotient
    int headroom  # the bits by which a sum first shifts both inputs

cdef struct IntegerBinaryRecord:
    Rows rows
    IntegerOperation operation
    Formula formula


cdef inline vec align_input(
    vec values, const Formula* f, int which, IntegerOperation operation
) noexcept nogil:
    """Sums and differences bring both inputs to one scale."""
    if operation <= SQUARED_DIFFERENCE:
        return scale_lanes(values << f.headroom, f.by[which])
    return values


cdef inline vec divide_lanes(vec a, vec b, Scaling by) noexcept nogil:
    """The numerator, shifted up as far as it goes, times the divisor's reciprocal."""
    cdef vec zero = splat(0), sign = b >> 31
    cdef vec numerator = (a ^ sign) - sign, divisor = max_lanes((b ^ sign) - sign, splat(1))
    cdef vec headroom = 31 - bit_lengths(numerator ^ numerator >> 31), bits = bit_lengths(divisor)
    cdef vec quotient = high_multiply(numerator << headroom, reciprocals(divisor << (31 - bits)))
    cdef vec exponent = splat(by.exponent + 1) - headroom - bits
    # With no shift at all, any quotient but 0 already saturates the output.
    quotient = rescale_integer(quotient, splat(by.mantissa), clamp_lanes(exponent, -31, 0))
    quotient = choose(is_less(exponent, splat(-31)), is_equal(a, zero) & 1, quotient)
    return choose(is_equal(b, zero), clamp_lanes(a, -1, 1) << 16, quotient)


cdef inline vec combine_integers(
    vec a, vec b, const Formula* f, IntegerOperation operation
) noexcept nogil:
    if operation == MAXIMUM:
        return max_lanes(a, b)
    if operation == MINIMUM:
        return min_lanes(a, b)
    if operation == SCALED_PRODUCT:
        return scale_lanes(a * b, f.by[0])
    if operation == SCALED_QUOTIENT:
        return divide_lanes(a, b, f.by[0])
    if operation == PRELU:
        return choose(a >> 31, scale_lanes(a * b, f.by[1]), scale_lanes(a, f.by[0]))
    a = a + b if operation == SCALED_SUM else a - b
    return scale_saturating(a * a if operation == SQUARED_DIFFERENCE else a, f.by[2])


cdef inline void combine_integer_rows(
    const IntegerBinaryRecord* record,
    uint8_t** at,
    Py_ssize_t count,
    Py_ssize_t rows,
    IntegerOperation operation,
) noexcept nogil:
    cdef Formula f = record.formula
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], row, i
    cdef vec repeated[2]
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef uint8_t* out
    cdef vec x, y = splat(0)
    for row in range(rows):
        out = row_of(&record.rows, at, 0, row)
        a = loadable_row(row_of(&record.rows, at, 1, row), a_step, f.a.item_bytes, repeated)
        b = loadable_row(row_of(&record.rows, at, 2, row), b_step, f.b.item_bytes, repeated + 1)
        for i from 0 <= i < count by LANES:
            x = align_input(load_steps(a + i * a_step, &f.a), &f, 0, operation)
            if b_step or i == 0:
                y = align_input(load_steps(b + i * b_step, &f.b), &f, 1, operation)
            x = combine_integers(x, y, &f, operation)
            store_steps(out + i * f.output.item_bytes, x, &f.output, count - i)


cdef Status integer_binary_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    """A loop for each of the common operations keeps its constants in registers."""
    cdef const IntegerBinaryRecord* record = <const IntegerBinaryRecord*>data
    if record.operation == SCALED_SUM:
        combine_integer_rows(record, at, count, rows, SCALED_SUM)
    elif record.operation == SCALED_PRODUCT:
        combine_integer_rows(record, at, count, rows, SCALED_PRODUCT)
    elif record.operation == SQUARED_DIFFERENCE:
        combine_integer_rows(record, at, count, rows, SQUARED_DIFFERENCE)
    else:
        combine_integer_rows(record, at, count, rows, record.operation)
    return OK


cdef Status run_integer_binary_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return integer_binary_rows(data, operands, row_length(data), 1)


@cython.final
cdef class IntegerBinary(Rowwise):
    """An input may repeat."""

    def __init__(self, layout, str name, Coding a, Coding b, Coding output, by=(), headroom=0):
        cdef IntegerBinaryRecord* record = <IntegerBinaryRecord*>self.new_rows(
            layout, sizeof(IntegerBinaryRecord), integer_binary_rows, run_integer_binary_row
        )
        record.operation, record.formula.headroom = INTEGER_OPERATIONS[name], headroom
        record.formula.a, record.formula.b, record.formula.output = a, b, output
        for index, scaling in enumerate(by[:3]):
            record.formula.by[index] = scaling
