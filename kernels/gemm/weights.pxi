# The right side of a product: constants that were packed while compiling, or an operand that is
# packed a panel at a time as it is needed.

from libc.stdint cimport uint8_t

cdef enum WeightsSource:
    PACKED_CONSTANT
    NARROWED_CONSTANT  # packed as words, but stored as unsigned bytes; `widen_panel` restores them
    SUBBYTE_CONSTANT  # packed as bytes, but stored in 4 or 2 bits; see subbyte_weights.pxi
    NARROW_FLOAT_CONSTANT  # see narrow_floats.pxi
    OPERAND_BY_DEPTH  # for each image, a matrix of [depth, channels]
    OPERAND_BY_CHANNEL  # for each image, a float32 matrix of [channels, depth]

cdef struct Weights:
    # Each channel has `segments` of `length` elements. A segment is padded to whole lane groups.
    WeightsSource source
    Elements kind
    Py_ssize_t channels, groups, segments, length, segment_bytes, lane_groups
    Coding coding
    int excess  # times each row's sum of activations, it is taken off the row's sums
    # Of a constant:
    const vec* panels
    const Py_ssize_t* panel_starts  # in vectors; after the last panel's comes the first's again
    # Of a subbyte constant:
    int bits, center  # what is stored is the weight plus `center`
    Py_ssize_t chunks, block_chunks
    const vec* block_scales  # NULL, unless it is blockwise
    Py_ssize_t block_values  # of narrow floats, which also have `bits` and `block_scales`
    # Of an operand:
    Py_ssize_t image_bytes
    int input_zero_point  # as the input is staged
    uint8_t zeros[PANEL]  # a row of bytes that are packed as 0


cdef inline const vec* packed_panel(const Weights* weights, Py_ssize_t panel) noexcept nogil:
    return weights.panels + weights.panel_starts[panel]


cdef inline void widen_panel(
    const Weights* weights, vec* target, Py_ssize_t panel, int vectors
) noexcept nogil:
    cdef const uint8_t* source = <const uint8_t*>packed_panel(weights, panel)
    cdef vec_words zero_point = as_words(splat_words(weights.coding.zero_point))
    cdef Py_ssize_t i
    for i in range(weights.lane_groups * vectors):
        target[i] = <vec>(load_words(source + i * PANEL) - zero_point)


@cython.final
cdef class RunTable(Owner):
    """The runs of staged input that each panel multiplies, in the order of its weights."""

    cdef Run* runs
    cdef Py_ssize_t* firsts  # where each panel's runs start, and where the last one's end
    cdef tuple segment_starts
    cdef Py_ssize_t longest


cdef class WeightsOwner(Owner):
    """A subclass fills `data`."""

    cdef Weights* data
    cdef Py_ssize_t panel_count, scratch_bytes
    # If there are any, each panel's extra lane groups, and which lane group each of them repeats.
    cdef Py_ssize_t* extra_counts
    cdef Py_ssize_t* extras
    cdef RunTable last_table

    cdef int begin(
        self,
        Elements kind,
        Py_ssize_t channels,
        Py_ssize_t groups,
        Py_ssize_t segments,
        Py_ssize_t length,
    ) except -1:
        cdef Weights* data = <Weights*>self.allocate(sizeof(Weights))
        self.data, self.panel_count = data, groups * divide_up(channels // groups, PANEL)
        data.kind, data.channels, data.groups = kind, channels, groups
        data.segments, data.length = segments, length
        data.segment_bytes = round_up(length << kind, 4)
        data.lane_groups = segments * data.segment_bytes // 4

    @property
    def input_center(self):
        """What the kernels that multiply these weights take from each activation first."""
        return STAGED_CENTER if self.data.kind == BYTES else 0

    @property
    def is_narrowed(self):
        return self.data.source == NARROWED_CONSTANT

    cdef RunTable run_table(self, tuple segment_starts, Py_ssize_t longest):
        """A panel runs through every segment, and then through its extra lane groups.

        The plans of a fully connected layer all ask for the same table, and so share one.
        """
        cdef RunTable table = self.last_table
        if table and table.segment_starts == segment_starts and table.longest == longest:
            return table
        cdef Py_ssize_t panels = self.panel_count, size = self.data.segment_bytes, panel, start, at
        cdef Py_ssize_t count = panels * self.data.segments * divide_up(size, longest)
        for panel in range(panels if self.extra_counts else 0):
            count += self.extra_counts[panel]
        table = RunTable()
        table.segment_starts, table.longest = segment_starts, longest
        table.runs = <Run*>table.allocate(count * sizeof(Run))
        table.firsts = <Py_ssize_t*>table.allocate((panels + 1) * sizeof(Py_ssize_t))
        cdef Run* run = table.runs
        cdef const Py_ssize_t* extra = self.extras
        for panel in range(panels):
            for start in segment_starts:
                for at from 0 <= at < size by longest:
                    run[0] = Run(start=start + at, end=start + min(at + longest, size))
                    run += 1
            for _ in range(self.extra_counts[panel] if self.extra_counts else 0):
                at, extra = 4 * extra[0], extra + 1
                start = table.runs[at // size].start + at % size
                run[0] = Run(start=start, end=start + 4)
                run += 1
            table.firsts[panel + 1] = run - table.runs
        self.last_table = table
        return table
