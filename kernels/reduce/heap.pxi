# Ranks values with a binary heap, whose least entry is first.
#
# An entry holds a value's int32 key above a tag, which is its index, with the bits inverted if the
# first of equal values ranks higher. An int64 value has no such key, so it is looked up by its tag.

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t

cdef struct Ranking:
    int item_bytes
    int32_t flip  # of a byte
    int32_t reversal  # -1 if the least value ranks highest, or 0
    bint are_floats  # in IEEE's total order, but for what the next two say
    bint equal_zeros
    int32_t nan_key  # that of every NaN, or 0 if each has its own
    uint32_t inversion  # of the tags


cdef inline int64_t entry_of(int32_t key, uint32_t tag) noexcept nogil:
    return <int64_t>key << 32 | tag


cdef inline vec load_keys(const Ranking* by, const uint8_t* row, Py_ssize_t at) noexcept nogil:
    cdef vec values = load_items(row + at * by.item_bytes, by.item_bytes, by.flip)
    cdef vec keys = values, sign = values >> 31
    if by.are_floats:
        keys = (values ^ sign & INT32_MAX) + (sign & by.equal_zeros)
        if by.nan_key:
            keys = choose(is_nan(as_float(values)), splat(by.nan_key), keys)
    return keys ^ by.reversal


cdef inline bint ranks_lower(
    int64_t a, int64_t b, const Ranking* by, const int64_t* wide
) noexcept nogil:
    """`wide` is the values if they are int64, and otherwise NULL."""
    if not wide:
        return a < b
    cdef int64_t x = wide[<uint32_t>a ^ by.inversion] ^ by.reversal
    cdef int64_t y = wide[<uint32_t>b ^ by.inversion] ^ by.reversal
    return x < y or (x == y and a < b)


cdef void sift_down(
    int64_t* heap,
    Py_ssize_t size,
    Py_ssize_t at,
    int64_t entry,
    const Ranking* by,
    const int64_t* wide,
) noexcept nogil:
    """Replaces the entry at `at`."""
    cdef Py_ssize_t child = 2 * at + 1
    while child < size:
        child += child + 1 < size and ranks_lower(heap[child + 1], heap[child], by, wide)
        if not ranks_lower(heap[child], entry, by, wide):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = entry


cdef inline void make_heap(
    int64_t* heap, Py_ssize_t size, const Ranking* by, const int64_t* wide
) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(size // 2 - 1, -1, -1):
        sift_down(heap, size, at, heap[at], by, wide)


cdef inline int64_t pop_least(
    int64_t* heap, Py_ssize_t size, const Ranking* by, const int64_t* wide
) noexcept nogil:
    cdef int64_t least = heap[0]
    sift_down(heap, size - 1, 0, heap[size - 1], by, wide)
    return least


cdef inline void sort_heap(
    int64_t* heap, Py_ssize_t size, const Ranking* by, const int64_t* wide
) noexcept nogil:
    """Puts the highest first."""
    for size in range(size, 0, -1):
        heap[size - 1] = pop_least(heap, size, by, wide)


cdef void rank_highest(
    int64_t* heap, Py_ssize_t k, const uint8_t* row, Py_ssize_t count, const Ranking* ranking
) noexcept nogil:
    """Leaves the entries of the row's `k` highest values in order. `k` is from 1 to `count`."""
    cdef Ranking by = ranking[0]
    cdef const int64_t* wide = <const int64_t*>row if by.item_bytes == 8 else NULL
    cdef int32_t keys[LANES]
    cdef vec block = splat(0)
    cdef Py_ssize_t first, i
    cdef int64_t entry
    for first from 0 <= first < count by LANES:
        if not wide:
            block = load_keys(&by, row, first)
            if first >= k and max_of_lanes(block) < heap[0] >> 32:
                continue
        store(keys, block)
        for i in range(first, min(first + LANES, count)):
            entry = entry_of(keys[i - first], <uint32_t>i ^ by.inversion)
            if i < k:
                heap[i] = entry
                if i == k - 1:
                    make_heap(heap, k, ranking, wide)
            elif ranks_lower(heap[0], entry, ranking, wide):
                sift_down(heap, k, 0, entry, ranking, wide)
    sort_heap(heap, k, ranking, wide)
