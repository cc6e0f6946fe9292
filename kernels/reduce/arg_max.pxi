# ARGMAX and ARGMIN, along the middle axis. The first of equal values wins.
#
# Each value becomes an int32 key, and the wanted value has the largest. A byte's key has room for
# its index too. The index of a wider value is kept in a vector of its own.

from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint8_t

cdef enum:
    INDEX_BITS = 23
    INDEX_MASK = (1 << INDEX_BITS) - 1

cdef struct ArgMaxRecord:
    Reduced shape
    int32_t flip  # xor this, the wanted value is the largest; a byte is then unsigned
    int index_bytes
    bint are_floats


cdef inline void store_index(
    const ArgMaxRecord* record, uint8_t* out, Py_ssize_t position, int32_t index
) noexcept nogil:
    if record.index_bytes == 4:
        (<int32_t*>out)[position] = index
    else:
        (<int64_t*>out)[position] = index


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
                best = ~best & INDEX_MASK
                for i in range(min(inner - channel, LANES)):
                    store_index(record, out, unit * inner + channel + i, lane(best, i))
        source += count * inner
    return OK


cdef struct Leaders:  # in each lane, the largest key so far and where it first came
    vec keys
    vec indices


cdef inline vec ordered_keys(const int32_t* source, int32_t flip, bint are_floats) noexcept nogil:
    """Both zeros of float32 have the same key, and NaN has the least."""
    cdef vec bits = load(source) ^ flip
    if not are_floats:
        return bits
    cdef vec sign = bits >> 31
    return choose(is_nan(as_float(bits)), splat(INT32_MIN), ((bits & INT32_MAX) ^ sign) - sign)


cdef inline void update_leaders(Leaders* best, vec keys, vec indices) noexcept nogil:
    """The indices must rise from one call to the next."""
    best.indices = max_lanes(best.indices, indices & is_less(best.keys, keys))
    best.keys = max_lanes(best.keys, keys)


cdef inline int32_t arg_max_of_row(
    const int32_t* row, Py_ssize_t count, int32_t flip, bint are_floats
) noexcept nogil:
    cdef Py_ssize_t whole = (count - 1) // LANES * LANES, i
    cdef vec least = splat(INT32_MIN), indices = lane_numbers()
    cdef Leaders best
    best.keys, best.indices = least, splat(0)
    for i from 0 <= i < whole by LANES:
        update_leaders(&best, ordered_keys(row + i, flip, are_floats), indices)
        indices = indices + LANES
    cdef vec last = ordered_keys(row + whole, flip, are_floats)
    update_leaders(&best, choose(first_lanes(count - whole), last, least), indices)
    cdef vec winners = is_equal(best.keys, splat(max_of_lanes(best.keys)))
    return ~max_of_lanes(choose(winners, ~best.indices, least))


cdef inline void arg_max_wide(
    const ArgMaxRecord* record, uint8_t** operands, Py_ssize_t unit, bint are_floats
) noexcept nogil:
    cdef Py_ssize_t count = record.shape.count, inner = record.shape.inner, channel, i
    cdef const int32_t* source = <int32_t*>operands[1] + unit * count * inner
    cdef int32_t flip = record.flip
    cdef Leaders best
    cdef vec keys
    if inner == 1:
        store_index(record, operands[0], unit, arg_max_of_row(source, count, flip, are_floats))
        return
    for channel from 0 <= channel < inner by LANES:
        best.keys, best.indices = splat(INT32_MIN), splat(0)
        for i in range(count):
            keys = ordered_keys(source + i * inner + channel, flip, are_floats)
            update_leaders(&best, keys, splat(i))
        for i in range(min(inner - channel, LANES)):
            store_index(record, operands[0], unit * inner + channel + i, lane(best.indices, i))


cdef Status run_arg_max_wide(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const ArgMaxRecord* record = <const ArgMaxRecord*>data
    cdef Py_ssize_t unit
    for unit in range(begin, end):
        if record.are_floats:
            arg_max_wide(record, operands, unit, True)
        else:
            arg_max_wide(record, operands, unit, False)
    return OK


@cython.final
cdef class ArgMax(Kernel):
    """Of int32, of float32, or of fewer than 2**INDEX_BITS bytes. A unit is an outer index."""

    def __init__(self, Reduced shape, Coding input, bint are_floats, bint least, int index_bytes):
        cdef KernelFunction function = run_arg_max_wide
        cdef int32_t inversion = INT32_MIN if are_floats else -1
        if input.item_bytes == 1:
            function, inversion = run_arg_max_bytes, 255
        cdef ArgMaxRecord* record = <ArgMaxRecord*>self.new_record(sizeof(ArgMaxRecord), function)
        record.shape, record.index_bytes, record.are_floats = shape, index_bytes, are_floats
        record.flip = input.flip ^ (inversion if least else 0)
        self.units = shape.outer
        outputs = shape.outer * shape.inner
        self.extents = outputs * index_bytes, outputs * shape.count * input.item_bytes
