# The right side of a product: constants that were packed while compiling, or an operand that is
# packed a panel at a time as it is needed.

from libc.stdint cimport int32_t, uint8_t

cdef enum:
    MOST_FETCHED = 2048  # bytes at once; more would stall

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
    bint is_flipped  # see clipping.pxi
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


cdef struct PanelSteps:  # a panel's lane groups, and how many of those are flipped
    Py_ssize_t count
    Py_ssize_t flipped

cdef struct Route:  # through a staged window, for each panel
    const Run* runs
    const Py_ssize_t* first_runs  # where each panel's runs start, and where the last one's end
    const int32_t* steps  # in place of those, for bytes on a set that SATURATES_BYTES
    const Py_ssize_t* step_bounds  # three for each panel, as in StepList


cdef inline void follow_route(
    Product* product, const Route* route, Py_ssize_t panel, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t length
    if SATURATES_BYTES and route.steps:
        product.steps.first = route.steps + route.step_bounds[3 * panel]
        product.steps.flipped = route.steps + route.step_bounds[3 * panel + 1]
        product.steps.end = route.steps + route.step_bounds[3 * panel + 2]
        length = 2 * (product.steps.end - product.steps.first) - (
            product.steps.flipped - product.steps.first
        )
        product.steps.upcoming_bytes = min(length * 8 * VECTOR_BYTES // rows, MOST_FETCHED)
    else:
        product.runs = route.runs + route.first_runs[panel]
        product.runs_end = route.runs + route.first_runs[panel + 1]


@cython.final
cdef class RunTable(Owner):
    """The staged input that each panel multiplies, in the order of its weights."""

    cdef Route* route
    cdef tuple segment_starts
    cdef Py_ssize_t longest


cdef class WeightsOwner(Owner):
    """A subclass fills `data`."""

    cdef Weights* data
    cdef Py_ssize_t panel_count, scratch_bytes
    # NULL, or which lane group's activations each extra one multiplies. Flipped panels list all.
    cdef int32_t* listed
    cdef PanelSteps* listed_steps  # how many each panel has in that list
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
        """The plans of a fully connected layer all ask for the same table, and so share one."""
        cdef RunTable table = self.last_table
        if table and table.segment_starts == segment_starts and table.longest == longest:
            return table
        table = RunTable()
        table.segment_starts, table.longest = segment_starts, longest
        table.route = <Route*>table.allocate(sizeof(Route))
        if SATURATES_BYTES and self.data.kind == BYTES:
            self.list_steps(table)
        else:
            self.list_runs(table)
        self.last_table = table
        return table

    cdef Py_ssize_t count_listed(self) noexcept:
        cdef Py_ssize_t count = 0, panel
        for panel in range(self.panel_count if self.listed else 0):
            count += self.listed_steps[panel].count
        return count

    cdef int list_runs(self, RunTable table) except -1:
        """A panel runs through every segment, and then through its extra lane groups."""
        cdef Py_ssize_t panels = self.panel_count, size = self.data.segment_bytes, panel, start, at
        cdef Py_ssize_t longest = table.longest
        cdef Py_ssize_t count = panels * self.data.segments * divide_up(size, longest)
        cdef Run* runs = <Run*>table.link(
            &table.route.runs, table.allocate((count + self.count_listed()) * sizeof(Run))
        )
        cdef Py_ssize_t* firsts = <Py_ssize_t*>table.link(
            &table.route.first_runs, table.allocate((panels + 1) * sizeof(Py_ssize_t))
        )
        cdef Run* run = runs
        cdef const int32_t* extra = self.listed
        for panel in range(panels):
            for start in table.segment_starts:
                for at from 0 <= at < size by longest:
                    run[0] = Run(start=start + at, end=start + min(at + longest, size))
                    run += 1
            for _ in range(self.listed_steps[panel].count if self.listed else 0):
                at, extra = 4 * extra[0], extra + 1
                start = runs[at // size].start + at % size
                run[0] = Run(start=start, end=start + 4)
                run += 1
            firsts[panel + 1] = run - runs

    cdef int list_steps(self, RunTable table) except -1:
        """The list starts with the lane groups in their own order, which plain panels share."""
        cdef Py_ssize_t plain = self.data.lane_groups, count = 0, panel, start, at
        cdef int32_t* steps = <int32_t*>table.link(
            &table.route.steps, table.allocate(4 * (plain + self.count_listed()))
        )
        cdef Py_ssize_t* bounds = <Py_ssize_t*>table.link(
            &table.route.step_bounds, table.allocate(3 * self.panel_count * sizeof(Py_ssize_t))
        )
        for start in table.segment_starts:
            for at from 0 <= at < self.data.segment_bytes by 4:
                steps[count], count = start + at, count + 1
        for at in range(self.count_listed()):
            steps[plain + at] = steps[self.listed[at]]
        for panel in range(self.panel_count):
            bounds[0], bounds[1], bounds[2] = 0, plain, plain
            if self.listed and self.listed_steps[panel].count:
                bounds[0], count = count, count + self.listed_steps[panel].count
                bounds[1], bounds[2] = count - self.listed_steps[panel].flipped, count
            bounds += 3
