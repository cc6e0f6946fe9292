# ARGMAX and ARGMIN, along the middle axis. The first of equal values wins.
#
# Each value becomes an int32 key, and the wanted value has the largest. A byte's key has room for
# its index too. The index of a wider value is kept in a vector of its own. int64 is compared
# one value at a time.

from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint8_t

cdef enum:
    INDEX_BITS = 23
    INDEX_MASK = (1 << INDEX_BITS) - 1
    SHORT_ROW = LANES // 2  # rows of up to so many 32-bit values are taken one in each lane

cdef struct ArgMaxRecord:
    Reduced shape
    int32_t flip  # xor this, the wanted value is the largest; a byte is then unsigned
    int item_bytes
    int index_bytes
    bint are_floats


cdef inline void store_index(
    const ArgMaxRecord* record, uint8_t* out, Py_ssize_t position, int32_t index
) noexcept nogil:
    if record.index_bytes == 4:
        (<int32_t*>out)[position] = index
    else:
        (<int64_t*>out)[position] = index


cdef inline void store_leaders(
    const ArgMaxRecord* record, uint8_t* out, Py_ssize_t position, vec indices, Py_ssize_t count
) noexcept nogil:
    store_indices(out + position * record.index_bytes, indices, record.index_bytes, count)


cdef Status run_arg_max_bytes(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    """A key holds the byte above its index, whose bits are inverted so that the first wins."""
    cdef const ArgMaxRecord* record = <const ArgMaxRecord*>data
    cdef Py_ssize_t count = record.shape.count, inner = record.shape.inner, unit, i, channel
    cdef Py_ssize_t whole = (count - 1) // LANES * LANES
    cdef int32_t first_tag = record.flip << INDEX_BITS | INDEX_MASK
    cdef vec last_lanes = first_lanes(count - whole), best, tags, keys
    cdef uint8_t* out = operands[0]
    cdef const uint8_t* source = operands[1] + begin * count * inner
    for unit in range(begin, end):
        if inner == 1:
            tags = first_tag - lane_numbers()
            best = (load_lanes(source + whole) << INDEX_BITS ^ tags - <int32_t>whole) & last_lanes
            for i from 0 <= i < whole by LANES:
                best = max_lanes(best, load_lanes(source + i) << INDEX_BITS ^ tags)
                tags = tags - LANES
            store_index(record, out, unit, ~max_of_lanes(best) & INDEX_MASK)
        else:
            for channel from 0 <= channel < inner by LANES:
                best = splat(0)
                for i in range(count):
                    keys = load_lanes(source + i * inner + channel) << INDEX_BITS
                    best = max_lanes(best, keys ^ splat(first_tag - i))
                store_leaders(
                    record, out, unit * inner + channel, ~best & INDEX_MASK, inner - channel
                )
        source += count * inner
    return OK


cdef struct Leaders:  # in each lane, the largest key so far and where it first came
    vec keys
    vec indices


cdef inline vec ordered_keys(vec values, int32_t flip, bint are_floats) noexcept nogil:
    values = values ^ flip
    return float_keys(values) if are_floats else values


cdef inline void update_leaders(Leaders* best, vec keys, vec indices) noexcept nogil:
    """The indices must rise from one call to the next."""
    best.indices = max_lanes(best.indices, indices & is_less(best.keys, keys))
    best.keys = max_lanes(best.keys, keys)


cdef inline int32_t arg_max_of_row(
    const uint8_t* row, Py_ssize_t count, int size, int32_t flip, bint are_floats
) noexcept nogil:
    cdef Py_ssize_t whole = (count - 1) // LANES * LANES, i
    cdef vec least = splat(INT32_MIN), indices = lane_numbers(), keys
    cdef Leaders best
    best.keys, best.indices = least, splat(0)
    for i from 0 <= i < whole by LANES:
        keys = ordered_keys(load_items(row + i * size, size, 0), flip, are_floats)
        update_leaders(&best, keys, indices)
        indices = indices + LANES
    keys = ordered_keys(load_items(row + whole * size, size, 0), flip, are_floats)
    update_leaders(&best, choose(first_lanes(count - whole), keys, least), indices)
    cdef vec winners = is_equal(best.keys, splat(max_of_lanes(best.keys)))
    return ~max_of_lanes(choose(winners, ~best.indices, least))


cdef inline vec arg_max_of_short_rows(
    const uint8_t* rows, int count, int32_t flip, bint are_floats
) noexcept nogil:
    """Of LANES rows, which fill `count` vectors. Each column is picked out of them in turn."""
    cdef vec places, column
    cdef Leaders best
    cdef int i, k
    best.keys, best.indices = splat(INT32_MIN), splat(0)
    for i in range(count):
        places = lane_numbers() * count + i
        column = permute_lanes(load(rows), places)
        for k in range(1, count):
            column = choose(
                is_less(places, splat(k * LANES)),
                column,
                permute_lanes(load(rows + k * VECTOR_BYTES), places),
            )
        update_leaders(&best, ordered_keys(column, flip, are_floats), splat(i))
    return best.indices


cdef inline void arg_max_wide(
    const ArgMaxRecord* record,
    uint8_t** operands,
    Py_ssize_t unit,
    Py_ssize_t end,
    int size,
    bint are_floats,
) noexcept nogil:
    cdef Py_ssize_t count = record.shape.count, inner = record.shape.inner, channel, i
    cdef const uint8_t* source = operands[1] + unit * count * inner * size
    cdef uint8_t* out = operands[0]
    cdef int32_t flip = record.flip
    cdef Leaders best
    cdef vec keys
    while size == 4 and inner == 1 and count <= SHORT_ROW and unit + LANES <= end:
        if count == 2:  # a mask's two classes
            keys = arg_max_of_short_rows(source, 2, flip, are_floats)
        else:
            keys = arg_max_of_short_rows(source, count, flip, are_floats)
        store_leaders(record, out, unit, keys, LANES)
        unit, source = unit + LANES, source + count * VECTOR_BYTES
    for unit in range(unit, end):
        if inner == 1:
            store_index(record, out, unit, arg_max_of_row(source, count, size, flip, are_floats))
        else:
            for channel from 0 <= channel < inner by LANES:
                best.keys, best.indices = splat(INT32_MIN), splat(0)
                for i in range(count):
                    keys = load_items(source + (i * inner + channel) * size, size, 0)
                    update_leaders(&best, ordered_keys(keys, flip, are_floats), splat(i))
                store_leaders(record, out, unit * inner + channel, best.indices, inner - channel)
        source += count * inner * size


cdef Status run_arg_max_wide(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const ArgMaxRecord* record = <const ArgMaxRecord*>data
    if record.are_floats:
        arg_max_wide(record, operands, begin, end, 4, True)
    else:
        arg_max_wide(record, operands, begin, end, record.item_bytes, False)
    return OK


cdef Status run_arg_max_int64(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const ArgMaxRecord* record = <const ArgMaxRecord*>data
    cdef Py_ssize_t count = record.shape.count, inner = record.shape.inner, position, best, i
    cdef const int64_t* values
    for position in range(begin * inner, end * inner):
        values = <int64_t*>operands[1] + position // inner * count * inner + position % inner
        best = 0
        for i in range(1, count):
            if values[i * inner] ^ record.flip > values[best * inner] ^ record.flip:
                best = i
        store_index(record, operands[0], position, best)
    return OK


@cython.final
cdef class ArgMax(Kernel):
    """Of signed integers, of float32, or of fewer than 2**INDEX_BITS bytes. A unit is an outer
    index."""

    def __init__(self, Reduced shape, int item_bytes, int flip, are_floats, least, index_bytes):
        cdef KernelFunction function = run_arg_max_wide
        cdef int32_t inversion = INT32_MIN if are_floats else -1
        if item_bytes == 1:
            function, inversion = run_arg_max_bytes, 255
        elif item_bytes == 8:
            function = run_arg_max_int64
        cdef ArgMaxRecord* record = <ArgMaxRecord*>self.new_record(sizeof(ArgMaxRecord), function)
        record.shape, record.index_bytes, record.are_floats = shape, index_bytes, are_floats
        record.item_bytes, record.flip = item_bytes, flip ^ (inversion if least else 0)
        self.units = shape.outer
        outputs = shape.outer * shape.inner
        self.extents = outputs * index_bytes, outputs * shape.count * item_bytes
