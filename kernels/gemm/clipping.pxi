# Makes a panel of 8-bit weights, less their zero point, fit the build's product of bytes.
#
# A uint8 weight may not fit a signed byte. In trained networks few do not. A lane group that holds
# one is clipped, and extra lane groups multiply the same activations by what was cut.
#
# AVX2's product also saturates, if two adjacent weights of one sign add up to more than 128. But
#
#   a * w = (255 - a) * -w + 255 * w
#
# so the second of such a pair changes its sign, and the bits of its activation are flipped. That
# takes one more instruction in a lane group that needs it. Those come last, each with its masks.

from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy, memset

cdef enum:
    MAX_ROUNDS = 4  # of clipping, for a weight of 255


cdef inline int16_t clamp_word(int16_t value, int16_t low, int16_t high) noexcept nogil:
    return min(max(value, low), high)


cdef inline void split_pairs(
    const int16_t* stored, int16_t* even, int16_t* odd, int pairs, int16_t zero_point
) noexcept nogil:
    cdef int i
    for i in range(pairs):
        even[i] = (stored[i] & 255) - zero_point
        odd[i] = (stored[i] >> 8 & 255) - zero_point


cdef inline bint take_bytes(
    int16_t* target, int16_t* even, int16_t* odd, int pairs
) noexcept nogil:
    """Moves as much of each weight as a byte can take, and says whether any is left."""
    cdef int16_t first, second, rest = 0, least = -127 if GROUP == 2 and STAGED_CENTER else -128
    cdef int i
    for i in range(pairs):
        first = clamp_word(even[i], least, 127)
        second = clamp_word(odd[i], least, 127)
        target[i] = (first & 255) | second << 8
        even[i] -= first
        odd[i] -= second
        rest |= even[i] | odd[i]
    return rest != 0


cdef inline bint may_saturate(const int16_t* even, const int16_t* odd, int pairs) noexcept nogil:
    cdef int16_t most = 0, gains, losses
    cdef int i
    for i in range(pairs):
        gains, losses = max(even[i], 0) + max(odd[i], 0), max(-even[i], 0) + max(-odd[i], 0)
        most = max(most, max(gains, losses))
    return most > 128


cdef inline void flip_pairs(
    const int16_t* even, int16_t* odd, int16_t* masks, int32_t* constants, int pairs
) noexcept nogil:
    cdef int16_t flips
    cdef int i
    for i in range(pairs):
        flips = ~(<int16_t>(even[i] ^ odd[i]) >> 15)
        masks[i] = flips << 8
        constants[i] += 255 * (odd[i] & flips)
        odd[i] = (odd[i] ^ flips) - flips


cdef inline Py_ssize_t clip_panel(
    int16_t* target,
    const int16_t* source,
    Py_ssize_t lane_groups,
    int pairs,
    int16_t zero_point,
    int32_t* repeated,
) noexcept nogil:
    """From unsigned bytes. Returns how many lane groups it added at the end. For each of them,
    `repeated` gets the lane group whose activations it multiplies."""
    cdef int16_t even[2 * PANEL]
    cdef int16_t odd[2 * PANEL]
    cdef int16_t* piece
    cdef Py_ssize_t lane_group, extra = 0
    for lane_group in range(lane_groups):
        split_pairs(source + lane_group * pairs, even, odd, pairs, zero_point)
        piece = target + lane_group * pairs
        while take_bytes(piece, even, odd, pairs):
            repeated[extra], piece = lane_group, target + (lane_groups + extra) * pairs
            extra += 1
    return extra


cdef inline PanelSteps flip_panel(
    int16_t* target,
    const int16_t* source,
    Py_ssize_t lane_groups,
    int pairs,
    int16_t zero_point,
    int32_t* order,
) noexcept nogil:
    """Likewise, but `order` lists every lane group. The panel starts with its constants."""
    cdef int16_t even[2 * PANEL]
    cdef int16_t odd[2 * PANEL]
    cdef int16_t masks[2 * PANEL]
    cdef int32_t constants[2 * PANEL]
    cdef int32_t* first = <int32_t*>target
    cdef Py_ssize_t lane_group, count = 0, passed = 0, plain
    cdef bint is_left
    cdef int i
    for lane_group in range(lane_groups):
        split_pairs(source + lane_group * pairs, even, odd, pairs, zero_point)
        order[count], is_left = lane_group, may_saturate(even, odd, pairs)
        count += not (take_bytes(target + (1 + count) * pairs, even, odd, pairs) | is_left)
    plain, target = count, target + (1 + count) * pairs
    memset(constants, 0, sizeof(constants))
    for lane_group in range(lane_groups):
        if passed < plain and order[passed] == lane_group:
            passed += 1
            continue
        split_pairs(source + lane_group * pairs, even, odd, pairs, zero_point)
        flip_pairs(even, odd, masks, constants, pairs)
        is_left = True
        while is_left:
            is_left = take_bytes(target, even, odd, pairs)
            memcpy(target + pairs, masks, 2 * pairs)
            order[count], count, target = lane_group, count + 1, target + 2 * pairs
    for i in range(pairs // 2):
        first[i] = constants[2 * i] + constants[2 * i + 1]
    return PanelSteps(count=count, flipped=count - plain)


cdef Py_ssize_t fit_panel(
    const Weights* weights,
    int16_t* target,
    const vec* source,
    Py_ssize_t width,
    int32_t* listed,
    PanelSteps* steps,
) noexcept nogil:
    """Returns the panel's length, in which a lane group, its masks and the constants count one."""
    cdef Py_ssize_t lane_groups = weights.lane_groups, length
    cdef const int16_t* words = <const int16_t*>source
    cdef int16_t zero_point = weights.coding.zero_point
    if not SATURATES_BYTES:
        length = vectors_for(width) * PANEL
        steps.count = clip_panel(target, words, lane_groups, length, zero_point, listed)
        return lane_groups + steps.count
    if width > LANES:
        steps[0] = flip_panel(target, words, lane_groups, 2 * PANEL, zero_point, listed)
    else:
        steps[0] = flip_panel(target, words, lane_groups, PANEL, zero_point, listed)
    length = 1 + steps.count + steps.flipped
    steps.count *= steps.flipped > 0
    return length
