# EMBEDDING_LOOKUP of quantized rows, which are read as the file packs them and become float32.

from libc.stdint cimport int32_t, uint8_t

cdef enum:  # the operands of DequantizeLookup
    LOOKUP_OUTPUT
    LOOKUP_TABLE
    LOOKUP_INDICES
    LOOKUP_SCALES

cdef struct LookupTable:
    Py_ssize_t rows, length
    Py_ssize_t block_rows, block_length  # that share a scale; a block starts on a byte
    int bits
    int flip  # makes a value unsigned
    int zero_point  # of the unsigned values


cdef inline void dequantize_block(
    float* target, const uint8_t* source, Py_ssize_t size, float scale, LookupTable table, int bits
) noexcept nogil:
    cdef Py_ssize_t k
    cdef int place
    for k in range(size):
        for place in range(8 // bits):
            target[k * (8 // bits) + place] = scale * <float>(
                (source[k] >> bits * place & (1 << bits) - 1 ^ table.flip) - table.zero_point
            )


cdef Status run_dequantize_lookup(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef LookupTable table = (<const LookupTable*>record)[0]
    cdef Py_ssize_t blocks = divide_up(table.length, table.block_length), unit, row, at, size
    cdef const float* scales
    cdef const uint8_t* source
    cdef float* target
    for unit in range(begin, end):
        row = (<const int32_t*>operands[LOOKUP_INDICES])[unit]
        if not 0 <= row < table.rows:
            return INDEX_OUT_OF_RANGE
        scales = <const float*>operands[LOOKUP_SCALES] + row // table.block_rows * blocks
        for at from 0 <= at < table.length by table.block_length:
            target = <float*>operands[LOOKUP_OUTPUT] + unit * table.length + at
            source = operands[LOOKUP_TABLE] + (row * table.length + at) * table.bits // 8
            size = min(table.length - at, table.block_length) * table.bits // 8
            if table.bits == 8:
                dequantize_block(target, source, size, scales[0], table, 8)
            elif table.bits == 4:
                dequantize_block(target, source, size, scales[0], table, 4)
            else:
                dequantize_block(target, source, size, scales[0], table, 2)
            scales += 1
    return OK


@cython.final
cdef class DequantizeLookup(Kernel):
    """A unit is one index."""

    def __init__(self, LookupTable table, Py_ssize_t count):
        (<LookupTable*>self.new_record(sizeof(LookupTable), run_dequantize_lookup))[0] = table
        self.units, self.exact_reads = count, 1 << LOOKUP_TABLE | 1 << LOOKUP_INDICES
        cdef Py_ssize_t blocks = divide_up(table.length, table.block_length)
        self.extents = (
            4 * count * table.length,
            table.rows * table.length * table.bits // 8,
            4 * count,
            4 * divide_up(table.rows, table.block_rows) * blocks,
        )
