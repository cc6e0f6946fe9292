# TOPK_V2.

from libc.stdint cimport int64_t, uint8_t, uint32_t

cdef enum:  # the operands of TopK
    TOP_VALUES
    TOP_INPUT
    TOP_INDICES  # a second output

cdef struct TopKRecord:
    Py_ssize_t count
    Py_ssize_t k
    Py_ssize_t index_bytes
    Ranking ranking


cdef Status run_top_k(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const TopKRecord* record = <const TopKRecord*>data
    cdef Py_ssize_t size = record.ranking.item_bytes, index_bytes = record.index_bytes
    cdef Py_ssize_t count = record.count, k = record.k, row, i
    cdef uint8_t* values = operands[TOP_VALUES]
    cdef uint8_t* indices = operands[TOP_INDICES]
    cdef int64_t* heap = <int64_t*>scratch
    cdef const uint8_t* source
    cdef int64_t index
    for row in range(begin, end):
        source = operands[TOP_INPUT] + row * count * size
        rank_highest(heap, k, source, count, &record.ranking)
        for i in range(k):
            index = <uint32_t>heap[i] ^ record.ranking.inversion
            copy_short(values + (row * k + i) * size, source + index * size, size)
            copy_short(indices + (row * k + i) * index_bytes, <uint8_t*>&index, min(index_bytes, 8))
    return OK


@cython.final
cdef class TopK(Kernel):
    """A unit is a row."""

    def __init__(self, rows, count, k, Ranking ranking, index_bytes):
        if not 0 < k <= count:
            raise ValueError(f"cannot take {k} of {count} values")
        cdef TopKRecord* record = <TopKRecord*>self.new_record(sizeof(TopKRecord), run_top_k)
        record[0] = TopKRecord(count, k, index_bytes, ranking)
        self.units, self.scratch_bytes = rows, 8 * k
        self.extents = (
            rows * k * ranking.item_bytes, rows * count * ranking.item_bytes, rows * k * index_bytes
        )
