# Finds the keys that some query rows attend to, so that the rest are skipped.
#
# A mask of -1e30 or less makes a key's weight exactly 0, if its row has any key with a higher one.
# A row that has none attends to every key, as it does in the operations that this stands for.

from libc.stdint cimport INT32_MAX, int32_t, uint8_t

cdef enum:  # a key's flags
    MASK_ADDS = 1  # its mask is not 0 in some row
    KEY_COUNTS = 2


cdef void flag_keys(
    vec* flags, const uint8_t* const* masks, Py_ssize_t rows, Py_ssize_t keys
) noexcept nogil:
    cdef Py_ssize_t vectors = divide_up(keys, LANES), row, i
    cdef vec inside = first_lanes(keys - (vectors - 1) * LANES), mask, counts, found
    cdef int32_t everywhere = 0
    for i in range(vectors):
        flags[i] = splat(0)
    for row in range(rows):
        if row and masks[row] == masks[row - 1]:
            continue
        found = counts = splat(0)
        for i in range(vectors):
            found = found | counts
            mask = load(masks[row] + i * VECTOR_BYTES)
            # The next float above -1e30, so that a NaN counts.
            counts = ~is_less_float(as_float(mask), splat_float(-9.9999994e29)) & KEY_COUNTS
            flags[i] = flags[i] | counts | min_lanes(mask & INT32_MAX, splat(MASK_ADDS))
        if not max_of_lanes(found | counts & inside):
            everywhere = KEY_COUNTS
    for i in range(vectors if everywhere else 0):
        flags[i] = flags[i] | everywhere


cdef inline Span attended_span(
    const AttentionForm* form, const vec* flags, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Of a block of keys, less those at its ends that do not count. It may be empty."""
    cdef const int32_t* each = <const int32_t*>flags
    cdef Py_ssize_t end = min(first + size, form.keys)
    if form.has_mask:
        while end - first >= LANES and max_of_lanes(load(each + first)) < KEY_COUNTS:
            first += LANES
        while end - first >= LANES and max_of_lanes(load(each + end - LANES)) < KEY_COUNTS:
            end -= LANES
        while first < end and each[first] < KEY_COUNTS:
            first += 1
        while first < end and each[end - 1] < KEY_COUNTS:
            end -= 1
    return Span(first=first, count=end - first)


cdef inline bint mask_adds(const AttentionForm* form, const vec* flags, Span span) noexcept nogil:
    cdef const int32_t* each = <const int32_t*>flags + span.first
    cdef vec found = splat(0)
    cdef Py_ssize_t i
    if not form.has_mask:
        return False
    for i from 0 <= i < span.count by LANES:
        found = found | load(each + i) & first_lanes(span.count - i)
    return max_of_lanes(found & MASK_ADDS)


cdef inline vec_float masked_scores(vec scores, vec mask, float bound) noexcept nogil:
    return clamp_float(as_float(scores) + as_float(mask), splat_float(-bound), splat_float(bound))
