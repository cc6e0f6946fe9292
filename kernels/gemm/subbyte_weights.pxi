# Weights of 4 or 2 bits, which stay that narrow.
#
# The layout is that of bytes, but a vector holds 2 or 4 successive lane groups, the first in the
# low bits of each byte. A weight is stored plus `center`, so that a shift and a mask give it back.
# Panels are padded to whole chunks.

from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memcpy, memset

cdef enum:
    CHUNK_GROUPS = 8  # lane groups: what `dot_nibbles` adds up, and the shortest block
    CHUNK_VALUES = 4 * CHUNK_GROUPS


cdef inline vec bit_field(vec packed, int place, int bits) noexcept nogil:
    return <vec>(as_words(packed) >> bits * place) & splat_bytes((1 << bits) - 1)


cdef out_of_line unpack_panel(
    const Weights* weights, vec* target, Py_ssize_t panel, int vectors
) noexcept nogil:
    """To signed bytes. No pair of them can saturate `dot_bytes`."""
    cdef const vec* source = packed_panel(weights, panel)
    cdef vec offset = splat_bytes(-weights.center)
    cdef int bits = weights.bits, place, j
    for _ in range(weights.chunks * bits):
        for place in range(8 // bits):
            for j in range(vectors):
                target[j] = add_bytes(bit_field(source[j], place, bits), offset)
            target += vectors
        source += vectors


cdef inline void merge_lane_groups(int32_t* row, Py_ssize_t count, int bits) noexcept nogil:
    """Leaves `count` merged ones at the start of the row."""
    cdef Py_ssize_t k
    cdef int32_t merged, mask = 0x01010101 * ((1 << bits) - 1)
    cdef int place
    for k in range(count):
        merged = 0
        for place in range(8 // bits):
            merged |= (row[k * (8 // bits) + place] & mask) << bits * place
        row[k] = merged


@cython.final
cdef class SubbyteWeights(WeightsOwner):
    def __init__(self, pieces, shape, Coding coding, Py_ssize_t groups, totals, int bits):
        """The arguments are those of PackedWeights. The zero point must fit in `bits` too."""
        self.begin(BYTES, shape[0], groups, shape[1], shape[2])
        cdef Weights* data = self.data
        cdef int lowest = 128 - (1 << bits - 1) if coding.flip else 0
        data.source, data.bits, data.center = SUBBYTE_CONSTANT, bits, coding.zero_point - lowest
        data.chunks = divide_up(data.lane_groups, CHUNK_GROUPS)
        cdef Py_ssize_t length = data.chunks * CHUNK_VALUES, merged = data.chunks * bits
        cdef Py_ssize_t group_channels = data.channels // groups, first = 0, used = 0, k
        self.scratch_bytes = length * PANEL

        cdef Owner temporary = Owner()
        cdef uint8_t* row = <uint8_t*>temporary.allocate(length)
        cdef Py_ssize_t* starts = <Py_ssize_t*>self.link(
            &data.panel_starts, self.allocate((self.panel_count + 1) * sizeof(Py_ssize_t))
        )
        cdef vec* panels = <vec*>self.link(
            &data.panels,
            self.allocate(groups * divide_up(group_channels, LANES) * merged * VECTOR_BYTES),
        )
        cdef ChannelReader reader = ChannelReader(pieces, shape[1] * shape[2])
        cdef int32_t* sums = <int32_t*>address(totals, 4 * data.channels)
        cdef Py_ssize_t panel, width, channel
        cdef const uint8_t* source
        for panel in range(self.panel_count):
            width = min(group_channels - first % group_channels, PANEL)
            for channel in range(width):
                memset(row + length - CHUNK_VALUES, coding.zero_point, CHUNK_VALUES)
                source = reader.next_channel()
                sums[first] = read_channel(data, <int16_t*>row, source, &coding, True)
                for k in range(length):
                    row[k] -= lowest
                if bits == 4:
                    merge_lane_groups(<int32_t*>row, merged, 4)
                else:
                    merge_lane_groups(<int32_t*>row, merged, 2)
                deal(
                    <int32_t*>(panels + used) + channel,
                    vectors_for(width) * LANES,
                    <int32_t*>row,
                    merged,
                )
                first += 1
            starts[panel] = used
            used += vectors_for(width) * merged

    def set_blocks(self, Py_ssize_t block_values, scales):
        """`scales` is float32, [panels, blocks + 1, PANEL]. A panel's last row holds the sums of
        its channels' real weights."""
        cdef Weights* data = self.data
        data.block_chunks = divide_up(block_values, CHUNK_VALUES)
        cdef Py_ssize_t rows = divide_up(data.chunks, data.block_chunks) + 1
        cdef Py_ssize_t size = 4 * self.panel_count * rows * PANEL
        self.link(&data.block_scales, memcpy(self.allocate(size), address(scales, size), size))
