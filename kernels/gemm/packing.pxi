# Weights in the layout that the matrix product reads: [panel][lane group][channel][group].

from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memcpy, memset


@cython.final
cdef class PackedWeights(WeightsOwner):
    """Constant weights, in one of these forms:

    "bytes": less their zero point, as clipping.pxi says, unless that would add more than the
        share `allowance` to them. Then `fits` is false.
    "offset": bytes less 128, for `dot_full_bytes`. `excess` times each row's sum of activations
        is taken off again.
    "words": int16, less their zero point.
    "narrowed": those words in half the memory. The product widens each panel in its scratch.
    "floats": float32, as they are.
    """

    cdef readonly bint fits

    def __init__(self, pieces, shape, Coding coding, Py_ssize_t groups, totals, form, allowance=0):
        """`shape` is [channels, segments, length], and `pieces` yields contiguous arrays of whole
        channels. Also fills `totals`, int32, with each channel's sum less the zero point.
        """
        cdef Elements kind = {"words": WORDS, "narrowed": WORDS, "floats": FLOATS}.get(form, BYTES)
        self.begin(kind, shape[0], groups, shape[1], shape[2])
        cdef Weights* data = self.data
        data.excess = coding.zero_point - 128 if form == "offset" else 0
        cdef bint clips = form == "bytes" and (GROUP == 2 or coding.zero_point != 128)
        cdef bint narrows = form == "narrowed"
        data.source, data.coding = NARROWED_CONSTANT if narrows else PACKED_CONSTANT, coding
        self.scratch_bytes = 2 * VECTOR_BYTES * data.lane_groups if narrows else 0
        cdef Py_ssize_t count = self.panel_count, lane_groups = data.lane_groups
        cdef Py_ssize_t group_channels = data.channels // groups
        cdef double spare = allowance * lane_groups if clips else 0  # for each panel

        cdef Owner temporary = Owner()
        cdef Py_ssize_t room = 2 * MAX_ROUNDS * lane_groups + 1 if clips else 0  # of one panel
        cdef Py_ssize_t most_spent = <Py_ssize_t>(spare * count)
        cdef Py_ssize_t most_listed = most_spent + room + SATURATES_BYTES * count * lane_groups
        cdef Py_ssize_t drafted = lane_groups if clips or narrows else 0
        cdef vec* draft = <vec*>temporary.allocate(2 * VECTOR_BYTES * drafted)
        cdef int16_t* clipped = <int16_t*>temporary.allocate(2 * VECTOR_BYTES * room)
        cdef int32_t* listed = <int32_t*>temporary.allocate(4 * most_listed * clips)
        cdef int16_t* row = <int16_t*>temporary.allocate(4 * lane_groups)
        cdef Py_ssize_t* starts = <Py_ssize_t*>self.link(
            &data.panel_starts, self.allocate((count + 1) * sizeof(Py_ssize_t))
        )
        if clips:
            self.listed_steps = <PanelSteps*>self.allocate(count * sizeof(PanelSteps))
        data.is_flipped = clips and SATURATES_BYTES
        cdef Py_ssize_t vectors = groups * divide_up(group_channels, LANES) * lane_groups
        vectors += 2 * (most_spent + count * data.is_flipped)
        cdef vec* panels = <vec*>self.allocate(
            (vectors // 2 + groups if narrows else vectors) * VECTOR_BYTES
        )

        cdef ChannelReader reader = ChannelReader(pieces, shape[1] * shape[2] * coding.item_bytes)
        cdef int32_t* sums = <int32_t*>address(totals, 4 * data.channels)
        cdef Py_ssize_t panel, first = 0, width, channel, length, size
        cdef Py_ssize_t spent = 0, used = 0, listed_count = 0
        cdef PanelSteps* steps
        cdef const uint8_t* source
        for panel in range(count):
            width = min(group_channels - first % group_channels, PANEL)
            size = vectors_for(width) * VECTOR_BYTES
            if not (clips or narrows):
                draft = panels + used
            elif width % LANES:
                memset(draft, coding.zero_point if clips else 0, lane_groups * size)
            for channel in range(width):
                source = reader.next_channel()
                if kind == FLOATS:
                    memcpy(row, source, 4 * lane_groups)
                else:
                    sums[first] = read_channel(data, row, source, &coding, clips)
                deal(<int32_t*>draft + channel, size // 4, <int32_t*>row, lane_groups)
                first += 1
            length = lane_groups
            if clips:
                steps = self.listed_steps + panel
                length = fit_panel(data, clipped, draft, width, listed + listed_count, steps)
                listed_count += steps.count
                spent += length - lane_groups - data.is_flipped
                if steps.flipped:  # an extra lane group costs the time of four flips
                    spent += 2 * (steps.count - lane_groups)
                if spent > spare * min(panel + 3, count):
                    return
                memcpy(panels + used, clipped, length * size)
            vectors = length * vectors_for(width)
            if narrows:
                narrow_panel(<uint8_t*>(panels + used), <int16_t*>draft, vectors, coding.zero_point)
            starts[panel] = used
            used += divide_up(vectors, 2) if narrows else vectors
        self.link(&data.panels, self.shrink_newest(used * VECTOR_BYTES))
        if clips:
            size = listed_count * sizeof(int32_t)
            self.listed = <int32_t*>memcpy(self.allocate(size), listed, size)
        self.fits = True


@cython.final
cdef class ChannelReader:
    """Walks through contiguous arrays of whole channels, and holds one array at a time."""

    cdef object pieces, piece
    cdef const uint8_t* source
    cdef Py_ssize_t channel_bytes, channels_left

    def __init__(self, pieces, Py_ssize_t channel_bytes):
        self.pieces, self.channel_bytes = iter(pieces), channel_bytes

    cdef const uint8_t* next_channel(self) except? NULL:
        while not self.channels_left:
            self.piece = next(self.pieces)
            self.channels_left = len(self.piece)
            self.source = <uint8_t*>address(self.piece, self.channels_left * self.channel_bytes)
        self.channels_left -= 1
        self.source += self.channel_bytes
        return self.source - self.channel_bytes


cdef int32_t read_channel(
    const Weights* weights, int16_t* row, const uint8_t* source, const Coding* coding, bint raw
) noexcept nogil:
    """Writes the channel's padded segments, and returns its total. `raw` bytes stay unsigned."""
    cdef Py_ssize_t segments = weights.segments, length = weights.length, k
    cdef int16_t zero_point = coding.zero_point
    cdef uint8_t flip = coding.flip, to_stored = flip if raw else flip ^ 128
    cdef uint8_t* bytes_row
    cdef int32_t total = -zero_point * segments * length
    for k in range(segments * length):
        total += source[k] ^ flip
    for _ in range(segments):
        bytes_row = <uint8_t*>row
        if weights.kind == WORDS:
            for k in range(length):
                row[k] = (source[k] ^ flip) - zero_point
        else:
            memset(bytes_row + weights.segment_bytes - 4, zero_point if raw else 0, 4)
            for k in range(length):
                bytes_row[k] = source[k] ^ to_stored
        row += weights.segment_bytes // 2
        source += length
    return total


cdef void narrow_panel(
    uint8_t* target, const int16_t* words, Py_ssize_t vectors, int zero_point
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(vectors * PANEL):
        target[i] = words[i] + zero_point


cdef inline void deal(
    int32_t* lane, Py_ssize_t step, const int32_t* row, Py_ssize_t lane_groups
) noexcept nogil:
    """Spreads one channel's lane groups down its lane of a panel."""
    cdef Py_ssize_t k
    for k in range(lane_groups):
        lane[k * step] = row[k]
