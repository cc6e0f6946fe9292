# MUL of 8-bit tensors.

from libc.stdint cimport uint8_t

cdef struct ByteMultiplyRecord:
    Rows rows
    Coding inputs[2]
    Scaling by
    const Epilogue* epilogue  # its one panel may hold a line that is proven to equal `by`


cdef inline void multiply_bytes_in_rows(
    const ByteMultiplyRecord* record, uint8_t** at, Py_ssize_t count, Py_ssize_t rows, Form form
) noexcept nogil:
    cdef Scaling by = record.by
    cdef Line line = record.epilogue.rescales[0].line
    cdef Narrowing limits = record.epilogue.limits
    cdef vec flip = splat(record.inputs[0].flip)
    cdef vec a_zero = splat(record.inputs[0].zero_point)
    cdef vec b_zero = splat(record.inputs[1].zero_point)
    cdef vec products[4]
    cdef vec repeated[2]
    cdef vec packed
    cdef uint8_t* out
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], row, i
    cdef int j
    for row in range(rows):
        out = row_of(&record.rows, at, 0, row)
        a = loadable_row(row_of(&record.rows, at, 1, row), a_step, 1, repeated)
        b = loadable_row(row_of(&record.rows, at, 2, row), b_step, 1, repeated + 1)
        for i from 0 <= i < count by VECTOR_BYTES:
            for j in range(4):
                products[j] = ((load_lanes(a + i * a_step + j * LANES) ^ flip) - a_zero) * (
                    (load_lanes(b + i * b_step + j * LANES) ^ flip) - b_zero
                )
                if form == INTEGER:
                    products[j] = scale_lanes(products[j], by)
            if form == INTEGER:
                packed = narrow_steps(products, &limits)
            else:
                packed = follow_line(products, &line, &limits, 1, form)
            store_up_to(out + i, packed, count - i)


cdef inline Status byte_multiply_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    """A line needs another rounding mode, and for one vector that costs more than it saves."""
    cdef const ByteMultiplyRecord* record = <const ByteMultiplyRecord*>data
    if record.epilogue.forms[0] != SIGNED_LINE or count * rows <= VECTOR_BYTES:
        multiply_bytes_in_rows(record, at, count, rows, INTEGER)
        return OK
    cdef unsigned rounding = round_toward_zero()
    multiply_bytes_in_rows(record, at, count, rows, SIGNED_LINE)
    restore_rounding(rounding)
    return OK


cdef Status run_byte_multiply_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return byte_multiply_rows(data, operands, row_length(data), 1)


@cython.final
cdef class QuantizedMultiply(Rowwise):
    """An input may repeat."""

    def __init__(self, layout, Coding a, Coding b, Scaling by, ByteEpilogue epilogue):
        """The epilogue has one full panel, whose multiplier is `by` throughout."""
        cdef ByteMultiplyRecord* record = <ByteMultiplyRecord*>self.new_rows(
            layout, sizeof(ByteMultiplyRecord), byte_multiply_rows, run_byte_multiply_row
        )
        record.inputs[0], record.inputs[1], record.by = a, b, by
        self.parts.append(epilogue)
        self.link(&record.epilogue, epilogue.data)
