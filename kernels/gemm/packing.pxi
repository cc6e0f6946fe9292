# Weights in the layout that the matrix product reads: [panel][lane group][channel][group].
#
# Bytes are the fast form, but a uint8 weight less its zero point may not fit one, and AVX2's byte
# product saturates if a pair of weights adds up to more than 128. In trained networks few do. A
# lane group that holds one is clipped, and the panel ends with extra lane groups for what was cut.

cdef enum:
    MAX_ROUNDS = 4  # of clipping, for two weights of 255


cdef inline int16_t clamp_word(int16_t value, int16_t low, int16_t high) noexcept nogil:
    return min(max(value, low), high)


cdef inline bint take_bytes(
    int16_t* target, int16_t* even, int16_t* odd, int pairs
) noexcept nogil:
    """Moves as much of each pair as `dot_bytes` can take, and says whether any is left."""
    cdef int16_t first, second, rest = 0, least = -127 if GROUP == 2 and STAGED_CENTER else -128
    cdef int i
    for i in range(pairs):
        first = clamp_word(even[i], least, 127)
        second = clamp_word(odd[i], least, 127)
        if GROUP == 2 and not STAGED_CENTER:
            second = clamp_word(second, -128 - min(first, 0), 128 - max(first, 0))
        target[i] = (first & 255) | second << 8
        even[i] -= first
        odd[i] -= second
        rest |= even[i] | odd[i]
    return rest != 0


cdef class Weights(Owner):
    """The right side of a product. Each channel has `segments` of `length` elements."""

    cdef Elements kind
    cdef Py_ssize_t segments, length, segment_bytes, lane_groups, groups, element_bytes
    cdef int excess
    cdef const int32_t* totals  # if STAGED_CENTER is left for `Output.make_up_center`
    cdef Py_ssize_t* extra_counts
    cdef Py_ssize_t** extras  # for each panel, the lane groups that it takes again
    cdef Py_ssize_t live_bytes  # of an operand that they are read from, for each image
    cdef Py_ssize_t scratch_bytes

    cdef void lay_out(self, Elements kind, Py_ssize_t segments, Py_ssize_t length) noexcept:
        self.kind, self.segments = kind, segments
        self.length, self.element_bytes = length, 1 << kind
        self.segment_bytes = round_up(length * self.element_bytes, 4)
        self.lane_groups = segments * self.segment_bytes // 4

    cdef void fetch(
        self, Product* product, Py_ssize_t panel, const uint8_t* live, vec* scratch
    ) noexcept nogil:
        """Points the product at a panel."""


@cython.final
cdef class PackedWeights(Weights):
    """Weights of shape [channels, segments, length], in one of these forms:

    "bytes": less their zero point, with extra lane groups, unless those would be more than the
        share `allowance` of the rest. Then `fits` is false.
    "offset": bytes less 128, for `dot_full_bytes`. `excess` times each row's sum of activations
        is taken off again.
    "words": int16, less their zero point.
    "floats": float32, as they are.
    """

    cdef vec** panels
    cdef readonly bint fits

    def __init__(self, weights, Coding coding, Py_ssize_t groups, totals, form, allowance=0):
        """Also fills `totals`, int32, with each channel's sum of weights less their zero point."""
        cdef Py_ssize_t channels = weights.shape[0], group_channels = channels // groups
        cdef Py_ssize_t count = groups * divide_up(group_channels, PANEL)
        cdef Elements kind = {"words": WORDS, "floats": FLOATS}.get(form, BYTES)
        self.lay_out(kind, weights.shape[1], weights.shape[2])
        self.groups = groups
        self.excess = coding.zero_point - 128 if form == "offset" else 0
        self.panels = <vec**>self.allocate((count + 1) * sizeof(vec*))
        self.extras = <Py_ssize_t**>self.allocate(count * sizeof(Py_ssize_t*))
        self.extra_counts = <Py_ssize_t*>self.allocate(count * sizeof(Py_ssize_t))

        cdef const uint8_t* source = <uint8_t*>address(weights, weights.size * coding.item_bytes)
        cdef int32_t* sums = <int32_t*>address(totals, 4 * channels)
        cdef bint clips = form == "bytes" and (GROUP == 2 or coding.zero_point != 128)
        cdef Owner temporary = Owner()
        cdef Py_ssize_t room = self.lane_groups * (MAX_ROUNDS if clips else 1), spent = 0
        cdef vec* draft = <vec*>temporary.allocate(room * 2 * VECTOR_BYTES)
        cdef Py_ssize_t* again = <Py_ssize_t*>temporary.allocate(room * sizeof(Py_ssize_t))
        cdef int16_t* row = <int16_t*>temporary.allocate(4 * self.lane_groups)
        cdef Py_ssize_t panel, first = 0, width, channel, extra = 0, size
        for panel in range(count):
            width = min(group_channels - first % group_channels, PANEL)
            size = vectors_for(width) * VECTOR_BYTES
            if width % LANES:
                memset(draft, coding.zero_point if clips else 0, self.lane_groups * size)
            for channel in range(width):
                if kind == FLOATS:
                    memcpy(row, source, 4 * self.lane_groups)
                else:
                    sums[first] = self.read_channel(row, source, &coding, clips)
                deal(<int32_t*>draft + channel, size // 4, <int32_t*>row, self.lane_groups)
                source += self.segments * self.length * coding.item_bytes
                first += 1
            if clips:
                extra = self.clip_panel(<int16_t*>draft, size // 2, coding.zero_point, again)
                spent += extra
                if spent > allowance * self.lane_groups * min(panel + 3, count):
                    return
                self.extras[panel] = <Py_ssize_t*>self.copy_of(again, extra * sizeof(Py_ssize_t))
            self.panels[panel] = <vec*>self.copy_of(draft, (self.lane_groups + extra) * size)
            self.extra_counts[panel] = extra
        if STAGED_CENTER and kind == BYTES:
            self.totals = <int32_t*>self.copy_of(sums, 4 * channels)
        self.panels[count], self.fits = self.panels[0], True  # the next block starts over

    cdef void fetch(
        self, Product* product, Py_ssize_t panel, const uint8_t* live, vec* scratch
    ) noexcept nogil:
        product.weights, product.upcoming = self.panels[panel], <uint8_t*>self.panels[panel + 1]

    cdef void* copy_of(self, const void* source, Py_ssize_t size) except NULL:
        return memcpy(self.allocate(size), source, size)

    cdef int32_t read_channel(
        self, int16_t* row, const uint8_t* source, const Coding* coding, bint raw
    ) noexcept nogil:
        """Writes the channel's padded segments, and returns its total."""
        cdef Py_ssize_t length = self.length, segment, k
        cdef int16_t zero_point = coding.zero_point
        cdef uint8_t flip = coding.flip, to_stored = flip if raw else flip ^ 128
        cdef uint8_t* bytes_row
        cdef int32_t total = -zero_point * self.segments * length
        for k in range(self.segments * length):
            total += source[k] ^ flip
        for segment in range(self.segments):
            bytes_row = <uint8_t*>row
            if self.element_bytes == 2:
                for k in range(length):
                    row[k] = (source[k] ^ flip) - zero_point
            else:
                memset(bytes_row + self.segment_bytes - 4, zero_point if raw else 0, 4)
                for k in range(length):
                    bytes_row[k] = source[k] ^ to_stored
            row += self.segment_bytes // 2
            source += length
        return total

    cdef Py_ssize_t clip_panel(
        self, int16_t* panel, int pairs, int16_t zero_point, Py_ssize_t* again
    ) noexcept nogil:
        """Centers a panel of unsigned bytes. Returns how many lane groups it added."""
        cdef int16_t even[2 * PANEL]
        cdef int16_t odd[2 * PANEL]
        cdef int16_t* target
        cdef Py_ssize_t lane_group, extra = 0
        cdef int i
        for lane_group in range(self.lane_groups):
            target = panel + lane_group * pairs
            for i in range(pairs):
                even[i] = (target[i] & 255) - zero_point
                odd[i] = (target[i] >> 8 & 255) - zero_point
            while take_bytes(target, even, odd, pairs):
                again[extra], target = lane_group, panel + (self.lane_groups + extra) * pairs
                extra += 1
        return extra


cdef inline void deal(
    int32_t* lane, Py_ssize_t step, const int32_t* row, Py_ssize_t lane_groups
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(lane_groups):
        lane[k * step] = row[k]
