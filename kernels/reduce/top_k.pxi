# TOPK_V2 on integers of up to four bytes, with a heap of the k largest keys.
#
# A key holds a value above its index, whose bits are inverted if the first of equal values wins.

from libc.stdint cimport INT64_MIN, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

cdef enum:  # the operands of TopK
    TOP_VALUES
    TOP_INPUT
    TOP_INDICES  # a second output

cdef struct TopKRecord:
    Py_ssize_t count
    Py_ssize_t k
    Py_ssize_t index_bytes
    Coding input
    uint32_t inversion


cdef inline void sift_down(int64_t* heap, Py_ssize_t size, int64_t key) noexcept nogil:
    """Replaces the least key, which is first."""
    cdef Py_ssize_t at = 0, child = 1
    while child < size:
        child += child + 1 < size and heap[child + 1] < heap[child]
        if key <= heap[child]:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key


cdef Status run_top_k(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const TopKRecord* record = <const TopKRecord*>data
    cdef Py_ssize_t size = record.input.item_bytes, index_bytes = record.index_bytes
    cdef Py_ssize_t count = record.count, k = record.k, row, i
    cdef uint8_t* values = operands[TOP_VALUES]
    cdef uint8_t* indices = operands[TOP_INDICES]
    cdef int64_t* heap = <int64_t*>scratch
    cdef const uint8_t* source
    cdef int64_t key
    cdef uint32_t index
    for row in range(begin, end):
        source = operands[TOP_INPUT] + row * count * size
        for i in range(k):
            heap[i] = INT64_MIN
        for i in range(count):
            key = read_item(source, i, &record.input)
            key = key << 32 | <uint32_t>i ^ record.inversion
            if key > heap[0]:
                sift_down(heap, k, key)
        for i in range(k - 1, -1, -1):
            index = <uint32_t>heap[0] ^ record.inversion
            sift_down(heap, i, heap[i])
            copy_short(values + (row * k + i) * size, source + index * size, size)
            memcpy(indices + (row * k + i) * index_bytes, &index, index_bytes)
    return OK


@cython.final
cdef class TopK(Kernel):
    """A unit is a row."""

    def __init__(self, rows, count, k, Coding input, index_bytes, bint first_wins):
        if not 0 < k <= count:
            raise ValueError(f"cannot take {k} of {count} values")
        cdef TopKRecord* record = <TopKRecord*>self.new_record(sizeof(TopKRecord), run_top_k)
        record.count, record.k, record.index_bytes = count, k, index_bytes
        record.input, record.inversion = input, -first_wins
        self.units, self.scratch_bytes = rows, 8 * k
        self.extents = (
            rows * k * input.item_bytes, rows * count * input.item_bytes, rows * k * index_bytes
        )
