# What the quantized kernels that normalize rows share, and L2_NORMALIZATION. A unit is a row.

from libc.stdint cimport int32_t, int64_t, uint8_t

cdef struct NormalizedRows:  # the start of each one's record
    Py_ssize_t count
    Coding input
    Coding output

ctypedef void (*NormalizeFunction)(
    const void* record, uint8_t* out, const uint8_t* row, int32_t* scratch
) noexcept nogil


cdef inline Status normalize_rows(
    const void* record,
    uint8_t** operands,
    Py_ssize_t begin,
    Py_ssize_t end,
    uint8_t* scratch,
    NormalizeFunction normalize,
) noexcept nogil:
    cdef const NormalizedRows* rows = <const NormalizedRows*>record
    cdef Py_ssize_t row
    for row in range(begin, end):
        normalize(
            record,
            operands[0] + row * rows.count * rows.output.item_bytes,
            operands[1] + row * rows.count * rows.input.item_bytes,
            <int32_t*>scratch,
        )
    return OK


cdef class Normalization(Kernel):
    """The base of those kernels. Their `rows` is the number of rows, and a NormalizedRows."""

    cdef void* new_normalization(self, rows, Py_ssize_t size, KernelFunction function) except NULL:
        """A record of `size` bytes, with the NormalizedRows at its start filled in."""
        cdef NormalizedRows* record = <NormalizedRows*>self.new_record(size, function)
        self.units, record[0] = rows
        cdef Py_ssize_t items = self.units * record.count
        self.extents = items * record.output.item_bytes, items * record.input.item_bytes
        self.scratch_bytes = 4 * round_up(record.count, VECTOR_BYTES)
        return record


cdef struct L2NormalizationRecord:
    NormalizedRows rows
    int multiplier_bits


cdef void l2_normalize_row(
    const void* data, uint8_t* out, const uint8_t* row, int32_t* scratch
) noexcept nogil:
    cdef const L2NormalizationRecord* record = <const L2NormalizationRecord*>data
    cdef Coding input = record.rows.input, output = record.rows.output
    cdef Py_ssize_t count = record.rows.count, i
    cdef int input_bits = 7 - record.multiplier_bits
    cdef int64_t squares = 0
    cdef int32_t step
    for i in range(count):
        step = (row[i] ^ input.flip) - input.zero_point
        squares += step * step
    cdef Scaling by = inverse_root(squares)
    by.exponent += record.multiplier_bits
    for i from 0 <= i < count by LANES:
        store_steps(
            out + i, scale_lanes(load_steps(row + i, &input) << input_bits, by), &output, count - i
        )


cdef Status run_l2_normalization(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return normalize_rows(data, operands, begin, end, scratch, l2_normalize_row)


@cython.final
cdef class L2Normalization(Normalization):
    """The output has 7 fractional bits. `multiplier_bits` of them come from the multiplier's
    exponent, and the rest from shifting the input, which rounds differently."""

    def __init__(self, rows, int multiplier_bits):
        cdef L2NormalizationRecord* record = <L2NormalizationRecord*>self.new_normalization(
            rows, sizeof(L2NormalizationRecord), run_l2_normalization
        )
        record.multiplier_bits = multiplier_bits
