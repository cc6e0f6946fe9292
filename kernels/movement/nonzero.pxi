# WHERE. Its output's size depends on its data, so it is in no program, and Python calls it.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t
from libc.string cimport memcpy

cdef enum:
    MAX_COORDINATES = 64


cdef inline Py_ssize_t count_items(const Item* items, Py_ssize_t size, Item mask) noexcept nogil:
    cdef Py_ssize_t count = 0, i
    for i in range(size):
        count += (items[i] & mask) != 0
    return count


cdef inline void list_items(
    int64_t* out, Py_ssize_t count, const Item* items, Py_ssize_t size, Item mask
) noexcept nogil:
    """Every position is written, and the next overwrites it unless it counts. Nothing branches on
    the data, but for skipping eight bytes of zeros at a time."""
    cdef Py_ssize_t found = 0, i = 0, end, step = 8 // sizeof(Item)
    cdef int64_t eight
    while found < count and i < size:
        end = min(i + step, size)
        if end - i == step:
            memcpy(&eight, items + i, 8)
            if not eight:
                i = end
        while found < count and i < end:
            out[found] = i
            found, i = found + ((items[i] & mask) != 0), i + 1


cdef void spread_positions(
    int64_t* out, Py_ssize_t count, const Py_ssize_t* shape, Py_ssize_t rank
) noexcept nogil:
    """Turns positions into coordinates in place, from the last."""
    cdef Py_ssize_t i, axis, rest
    for i in range(count - 1, -1, -1):
        rest = out[i]
        for axis in range(rank - 1, 0, -1):
            out[i * rank + axis], rest = rest % shape[axis], rest // shape[axis]
        out[i * rank] = rest


cdef Py_ssize_t scan_nonzero(
    int64_t* out, Py_ssize_t count, const void* items, Py_ssize_t size, int item_bytes, int64_t mask
) noexcept nogil:
    """Counts the items that are not zero or, given `out`, lists where `count` of them lie."""
    if item_bytes == 1:
        if not out:
            return count_items[int8_t](<const int8_t*>items, size, mask)
        list_items[int8_t](out, count, <const int8_t*>items, size, mask)
    elif item_bytes == 2:
        if not out:
            return count_items[int16_t](<const int16_t*>items, size, mask)
        list_items[int16_t](out, count, <const int16_t*>items, size, mask)
    elif item_bytes == 4:
        if not out:
            return count_items[int32_t](<const int32_t*>items, size, mask)
        list_items[int32_t](out, count, <const int32_t*>items, size, mask)
    else:
        if not out:
            return count_items[int64_t](<const int64_t*>items, size, mask)
        list_items[int64_t](out, count, <const int64_t*>items, size, mask)
    return count


def find_nonzero(condition, tuple shape, int item_bytes, int64_t mask, allocate):
    """The coordinates of the items that have a bit under `mask`, as int64.

    They are written to the zeroed buffer that `allocate` gives for their number and the rank.
    """
    cdef Py_ssize_t sizes[MAX_COORDINATES]
    cdef Py_ssize_t rank = len(shape), size = 1, axis, count
    if rank > MAX_COORDINATES:
        raise ValueError(f"shape {shape} has too many axes")
    for axis in range(rank):
        sizes[axis] = shape[axis]
        size *= sizes[axis]
    cdef const void* items = address(condition, size * item_bytes)
    with nogil:
        count = scan_nonzero(NULL, 0, items, size, item_bytes, mask)
    result = allocate(count, rank)
    cdef int64_t* out = <int64_t*>address(result, 8 * count * rank)
    if count and rank:
        with nogil:
            scan_nonzero(out, count, items, size, item_bytes, mask)
            if rank > 1:
                spread_positions(out, count, sizes, rank)
    return result
