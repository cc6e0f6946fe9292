# TOPK_V2 on integers of up to four bytes.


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


@cython.final
cdef class TopK(Kernel):
    """A unit is a row. Its operands are the values, the input and the indices.

    A key holds a value above its index, whose bits are inverted if the first of equals wins.
    """

    cdef Py_ssize_t count, k, index_bytes
    cdef Coding input
    cdef uint32_t inversion

    def __init__(self, rows, count, k, Coding input, index_bytes, bint first_wins):
        if not 0 < k <= count:
            raise ValueError(f"cannot take {k} of {count} values")
        self.units, self.count, self.k, self.index_bytes = rows, count, k, index_bytes
        self.input, self.inversion, self.scratch_bytes = input, -first_wins, 8 * k
        self.extents = (
            rows * k * input.item_bytes, rows * count * input.item_bytes, rows * k * index_bytes
        )

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef int64_t* heap = <int64_t*>scratch
        cdef Py_ssize_t size = self.input.item_bytes, k = self.k, row, i
        cdef const uint8_t* source
        cdef int64_t key
        cdef uint32_t index
        for row in range(begin, end):
            source = operands[1] + row * self.count * size
            for i in range(k):
                heap[i] = INT64_MIN
            for i in range(self.count):
                key = (
                    <int64_t>read_item(source, i, &self.input) << 32 | <uint32_t>i ^ self.inversion
                )
                if key > heap[0]:
                    sift_down(heap, k, key)
            for i in range(k - 1, -1, -1):
                index = <uint32_t>heap[0] ^ self.inversion
                sift_down(heap, i, heap[i])
                copy_short(operands[0] + (row * k + i) * size, source + index * size, size)
                memcpy(operands[2] + (row * k + i) * self.index_bytes, &index, self.index_bytes)
        return OK
