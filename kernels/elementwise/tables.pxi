# Functions that are given as tables: of one 8-bit or 16-bit tensor, or of two 8-bit tensors.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t

cdef struct LookUpRecord:
    Rows rows
    const uint8_t* table
    bint is_offset  # the table adds a constant, as between int8 and uint8 of one scale


cdef inline void look_up_items(
    Item* out, const uint8_t* indices, const Item* table, Py_ssize_t count, bint are_words
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = table[(<const uint16_t*>indices)[i] if are_words else indices[i]]


cdef inline void look_up_row_of_items(
    const LookUpRecord* record, uint8_t* out, const uint8_t* indices, Py_ssize_t count
) noexcept nogil:
    cdef const uint8_t* table = record.table
    cdef Py_ssize_t size = record.rows.steps[0], i
    cdef bint are_words = record.rows.steps[1] == 2
    cdef vec offset = splat_bytes(table[0])
    if record.is_offset:
        for i from 0 <= i < count by VECTOR_BYTES:
            store_up_to(out + i, add_bytes(load(indices + i), offset), count - i)
    elif size == 1 and not are_words:
        for i from 0 <= i < count by VECTOR_BYTES:
            store_up_to(out + i, look_up(load(indices + i), table), count - i)
    elif size == 1:
        look_up_items[int8_t](<int8_t*>out, indices, <int8_t*>table, count, True)
    elif size == 2:
        look_up_items[int16_t](<int16_t*>out, indices, <int16_t*>table, count, are_words)
    elif size == 4:
        look_up_items[int32_t](<int32_t*>out, indices, <int32_t*>table, count, are_words)
    else:
        look_up_items[int64_t](<int64_t*>out, indices, <int64_t*>table, count, are_words)


cdef inline Status look_up_each_row(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const LookUpRecord* record = <const LookUpRecord*>data
    cdef Py_ssize_t row
    for row in range(rows):
        look_up_row_of_items(
            record, row_of(&record.rows, at, 0, row), row_of(&record.rows, at, 1, row), count
        )
    return OK


cdef Status run_look_up_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return look_up_each_row(data, operands, row_length(data), 1)


@cython.final
cdef class LookUp(Rowwise):
    """Indexes entries of 1, 2, 4 or 8 bytes with the input's bytes or 16-bit words."""

    def __init__(self, layout, table):
        cdef LookUpRecord* record = <LookUpRecord*>self.new_rows(
            layout, sizeof(LookUpRecord), look_up_each_row, run_look_up_row
        )
        cdef Py_ssize_t entry_bytes = record.rows.steps[0], index_bytes = record.rows.steps[1], i
        self.link(&record.table, self.borrow(table, entry_bytes << 8 * index_bytes))
        record.is_offset = entry_bytes == index_bytes == 1
        for i in range(256):
            record.is_offset &= record.table[i] == <uint8_t>(record.table[0] + i)


cdef struct PairLookUpRecord:
    Rows rows
    const uint8_t* table


cdef Status look_up_pairs(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const PairLookUpRecord* record = <const PairLookUpRecord*>data
    cdef const uint8_t* table = record.table
    cdef Py_ssize_t a_step = record.rows.steps[1], b_step = record.rows.steps[2], row, i
    cdef uint8_t* out
    cdef const uint8_t* a
    cdef const uint8_t* b
    for row in range(rows):
        out = row_of(&record.rows, at, 0, row)
        a, b = row_of(&record.rows, at, 1, row), row_of(&record.rows, at, 2, row)
        for i in range(count):
            out[i] = table[a[i * a_step] << 8 | b[i * b_step]]
    return OK


cdef Status run_pair_look_up_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return look_up_pairs(data, operands, row_length(data), 1)


@cython.final
cdef class PairLookUp(Rowwise):
    """Any function from two bytes to one, as a table with a row for each a. An input may repeat."""

    def __init__(self, layout, table):
        cdef PairLookUpRecord* record = <PairLookUpRecord*>self.new_rows(
            layout, sizeof(PairLookUpRecord), look_up_pairs, run_pair_look_up_row
        )
        self.link(&record.table, self.borrow(table, 256 * 256))
